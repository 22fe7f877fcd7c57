"""The content of a message: text, and the blocks in which some dialects put calls and results."""

from collections.abc import Container
from typing import Any

from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.items import add_item, is_call_item, reasoning_of, result_value
from assay_core.traces.fields import first_of
from assay_core.traces.shapes import holds_calls

_TEXT = ("text", "input_text", "output_text", "refusal", None)
_CALLS = ("tool_use", "tool_call", "tool-call", "toolCall")
_RESULTS = ("tool_result", "tool_call_response", "tool-result", "tool_call_result")
_IDS = ("tool_use_id", "tool_call_id", "toolCallId", "toolUseId", "call_id", "id")
# Bedrock and Gemini name a block by its only key.
_KEYED = {
    **dict.fromkeys(("toolUse", "functionCall", "function_call"), "tool_use"),
    **dict.fromkeys(("toolResult", "functionResponse", "function_response"), "tool_result"),
}


def read_blocks(
    conversation: EpisodeBuilder, blocks: list[Any], place: Location, repeated: Container[Any] = ()
) -> str | None:
    """Add the calls and results, except calls with a `repeated` id. Returns the text after the last call."""
    texts: list[str] = []
    for index, block in enumerate(blocks):
        if type(block) is str:
            texts.append(block)
            continue
        kind = block.get("type")
        if kind is None and (key := next((key for key in _KEYED if block.get(key)), None)):
            kind, block = _KEYED[key], block[key]
        if kind in _TEXT and type(text := first_of(block, "text", "content", "refusal")) is str:
            if block.get("thought"):
                conversation.think(text)
            else:
                texts.append(text)
        elif kind == "text" and block.get("text") is not None:
            raise TypeError("the `text` of a block must be text")
        elif kind in ("thinking", "reasoning"):
            conversation.think(reasoning_of(block))
        elif kind is not None and (kind.endswith(_CALLS) or is_call_item(kind)):
            if first_of(block, "call_id", *_IDS) not in repeated:
                if texts:
                    conversation.say("".join(texts))
                    texts.clear()
                _call(conversation, kind, block, place, index)
        elif kind is not None and kind.endswith(_RESULTS):
            _result(conversation, block)
        elif (kind and "tool" in kind and kind != "tool_reference") or holds_calls(block):
            conversation.warn(f"a content block of the type `{kind}` may be a tool call, and was not read")
    return "".join(texts) if texts else None


def _call(conversation: EpisodeBuilder, kind: str, block: dict[str, Any], place: Location, index: int) -> None:
    if kind == "custom_tool_call" or not kind.endswith(_CALLS):
        add_item(conversation, block, place, index)
        return
    args = first_of(block, "input", "arguments", "args")
    tool = first_of(block, "name", "toolName")
    conversation.call(tool, args, first_of(block, *_IDS), place, index, server=block.get("server_name"))


def _result(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    value, failed = first_of(block, "content", "response", "result", "output"), block.get("is_error")
    if type(failed) is not bool:
        failed = {"error": True, "success": False}.get(block.get("status") or "")
    conversation.result(first_of(block, *_IDS), result_value(value), failed)
