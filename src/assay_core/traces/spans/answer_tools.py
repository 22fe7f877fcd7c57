"""The tools through which frameworks have a model hand in a structured answer. Nothing is done by calling them."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.traces.answers import ADK_ANSWER_TOOL, LANGCHAIN_ACCEPTED, strands_accepted
from assay_core.traces.results import unwrap
from assay_core.traces.spans.exchanges import Exchange
from assay_core.traces.spans.values import object_in


def answer_tools(exchanges: list[Exchange], ran: list[ToolCall], state: dict[str, Any]) -> set[str]:
    """`ran` is the calls that have a span, and `state` is what `state_in` found."""
    tools = {tool for exchange in exchanges for tool in exchange.answer_tools}
    for call in ran:
        if call.tool == ADK_ANSWER_TOOL or strands_accepted(call):
            tools.add(call.tool)
    # A tool that ran is a real one, whatever it returned.
    return tools | (set(_accepted_by_langchain(state)) - {call.tool for call in ran})


def state_in(output: Any) -> dict[str, Any]:
    """The LangGraph state in a span's output, if it may have a structured response."""
    if type(output) is str and "structured_response" not in output:
        return {}
    state = object_in(output)
    # OpenLLMetry wraps it.
    return object_in(state.get("outputs")) or state


def _accepted_by_langchain(state: dict[str, Any]) -> Iterator[str]:
    if "structured_response" not in state:
        return
    for message in state.get("messages") or ():
        text = unwrap(message).value
        if type(message) is dict and type(text) is str and text.startswith(LANGCHAIN_ACCEPTED):
            fields = message.get("data") or message.get("kwargs") or message
            yield str(fields.get("name"))
