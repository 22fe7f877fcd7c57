"""The call that a tool span records, out of the envelopes that instrumentations put around its values."""

import re
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.parsing.reprs import from_repr
from assay_core.traces.fields import identifier, set_args
from assay_core.traces.results import Outcome, either, error_flag, unwrap
from assay_core.traces.spans.conventions import TOOL_NAMES
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import INPUTS, OUTPUTS, recorded

_NAMES = (*TOOL_NAMES, "traceloop.entity.name")
_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_ADK_ARGS = "gcp.vertex.agent.tool_call_args"
_ADK_RESULT = "gcp.vertex.agent.tool_response"
_ARGS = ("gen_ai.tool.call.arguments", _ADK_ARGS, "gen_ai.tool.args", "tool_arguments", "ai.toolCall.args", *INPUTS)
_RESULTS = (
    *("gen_ai.tool.call.result", _ADK_RESULT, "gen_ai.output", "tool_response", "ai.toolCall.result"),
    *(*OUTPUTS, "gen_ai.tool.result"),
)
_LANGCHAIN_INPUT = {"input_str", "inputs", "tags", "metadata", "kwargs"}
_PYTHON_INPUT = {"args", "kwargs", "sanitize_inputs_outputs"}


def tool_call(span: Span) -> ToolCall:
    attributes = span.attributes
    tool = identifier(attributes, *_NAMES) or span.name.removeprefix("execute_tool ").removeprefix("tools/call ")
    if not tool:
        raise ValueError("a tool span has no name")
    call = ToolCall(tool)
    call.id = identifier(attributes, *_IDS)
    call.place = span.place
    call.server = identifier(attributes, "mcp.server.name")
    args, result = _content_of(span)
    _take_args(call, args)
    call.is_error = span.failed
    if status := attributes.get("gen_ai.tool.status"):
        call.is_error = either(call.is_error, error_flag({"status": status}))
    if result is not None:
        call.result, call.is_error = _outcome(result, call.is_error)
    if call.result is None and call.is_error:
        call.result = dict(span.events).get("exception", {}).get("exception.message")
    return call


def _content_of(span: Span) -> tuple[Any, Any]:
    """The arguments and the result, as they were written."""
    attributes = span.attributes
    # With content capture off, Google's ADK writes these in place of the arguments and the result.
    if attributes.get(_ADK_ARGS) == "{}" and attributes.get(_ADK_RESULT) == "{}":
        return None, None
    args = recorded(attributes, *_ARGS)
    result = recorded(attributes, *_RESULTS)
    if span.events:
        events = dict(span.events)
        if args is None:
            args = recorded(events.get("gen_ai.tool.message", {}), "content")
        if result is None:
            result = recorded(events.get("gen_ai.choice", {}), "message")
    return args, result


def handoff_call(span: Span) -> ToolCall:
    """The call that the OpenAI Agents SDK offers for a handoff by default. The span names only the agents."""
    agent = identifier(span.attributes, "gen_ai.handoff.to_agent") or span.name.removeprefix("handoff to ")
    tool = "transfer_to_" + re.sub(r"\W", "_", agent, flags=re.ASCII).lower()
    return ToolCall(tool, is_error=span.failed, place=span.place)


def _take_args(call: ToolCall, given: Any) -> None:
    call.raw_args = None
    set_args(call, given)
    if (text := call.raw_args) is not None:
        is_structured = text.lstrip().startswith(("{", "[", "("))
        call.args = from_repr(text) if is_structured else text
        call.raw_args = text if call.args is None else None
    args = call.args
    if type(args) is not dict:
        return
    if "INVALID_JSON" in args and len(args) == 1:  # pydantic-ai's wrapper.
        call.raw_args = as_text(args["INVALID_JSON"])
        call.args = None
    elif "input_str" in args and args.keys() <= _LANGCHAIN_INPUT:
        _take_args(call, recorded(args, "inputs", "input_str"))
    elif type(args.get("kwargs")) is dict and args.keys() <= _PYTHON_INPUT:
        _take_named(call, args.get("args") or [], args["kwargs"])


def _take_named(call: ToolCall, positional: Any, named: dict[str, Any]) -> None:
    """Positional arguments have no names, so no rule can read them."""
    if not positional:
        call.args = named
    elif type(positional) is list and len(positional) == 1 and type(positional[0]) is dict:
        call.args = positional[0] | named
    else:
        call.raw_args = as_text(call.args)
        call.args = None


def _outcome(given: Any, failed: bool | None) -> Outcome:
    value = parse_if_json(given)
    if type(value) is dict:
        if "raw_output" in value and "tool_name" in value:  # LlamaIndex's ToolOutput.
            return unwrap(value["raw_output"], either(failed, error_flag(value)))
        if value.keys() == {"output", "kwargs"}:  # OpenLLMetry's callback for LangChain.
            return _outcome(value["output"], failed)
        if "goto" in value and type(value.get("update")) is dict and value["update"].get("messages"):
            return unwrap(value["update"]["messages"][-1], failed)  # LangGraph's Command.
    outcome = unwrap(value, failed)
    # Text that was in no envelope stays as the tool wrote it.
    if outcome.value is value and type(value) is not str:
        return Outcome(given, outcome.failed)
    return outcome
