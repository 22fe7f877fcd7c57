"""A result as a tool loop has it in hand."""

from typing import Any

from assay_core.traces.chat.blocks import outcome_in
from assay_core.traces.chat.gemini import outcome_of_response
from assay_core.traces.objects import as_json_data
from assay_core.traces.results import Outcome, unwrap

_RESULT_BLOCKS = ("tool_result", "tool-result", "function_call_output", "custom_tool_call_output")


def outcome_of(result: Any, failed: bool) -> Outcome:
    """What a tool returned, or what the block or message that takes it back to the model holds."""
    # In a list, so that any object is turned into data.
    (data,) = as_json_data([result])
    if not isinstance(data, dict):
        return unwrap(data, failed)
    if isinstance(part := data.get("functionResponse") or data.get("function_response"), dict):
        return outcome_of_response(part, failed)
    block = data.get("toolResult", data)
    is_block = isinstance(block, dict) and ("toolUseId" in block or str(block.get("type")) in _RESULT_BLOCKS)
    return outcome_in(block, failed) if is_block else unwrap(data, failed)
