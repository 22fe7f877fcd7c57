"""What a tool returned and whether it failed, whichever way a format wraps and spells that."""

from typing import Any, NamedTuple

_FAILURE_KEYS = ("is_error", "isError")
_STATUS_KEYS = ("status", "state", "outcome")
FLAG_KEYS = frozenset({*_FAILURE_KEYS, *_STATUS_KEYS, "error", "success"})
_STATUSES = {
    **dict.fromkeys(("error", "errored", "failed", "failure", "timeout", "timed_out", "cancelled", "canceled"), True),
    **dict.fromkeys(("denied", "declined", "rejected", "aborted", "output-error", "output-denied"), True),
    **dict.fromkeys(("outcome_failed", "outcome_deadline_exceeded"), True),
    **dict.fromkeys(("success", "succeeded", "ok", "outcome_ok"), False),
}
# The Vercel AI SDK's `{type, value}`, and whether each type is a failure.
_TYPED_VALUES = {"text": False, "json": False, "content": False, "error-text": True, "error-json": True}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_MCP_KEYS = frozenset({"content", "structuredContent", "structured_content", "isError", "is_error", "_meta", "meta"})


class Outcome(NamedTuple):
    """A call's result and whether it failed. Each is None if it was not recorded."""

    value: Any
    failed: bool | None


def error_flag(holder: dict[str, Any]) -> bool | None:
    """Whether the message, block or item around a result says that the call failed; None if it does not say.

    Never ask this of the result itself: there, `status` and `error` are the tool's own data.
    """
    if FLAG_KEYS.isdisjoint(holder):
        return None
    flags = [holder.get(key) for key in _FAILURE_KEYS]
    error = holder.get("error")
    if error is not None:
        flags.append(bool(error))
    if type(success := holder.get("success")) is bool:
        flags.append(not success)
    for key in _STATUS_KEYS:
        if isinstance(status := holder.get(key), str):
            flags.append(_STATUSES.get(status.lower()))
    return either(*flags)


def either(*flags: Any) -> bool | None:
    """Several flags of one call as one: any sign of failure outweighs those of success."""
    if True in flags:
        return True
    return False if False in flags else None


def unwrap(value: Any, failed: bool | None = None) -> Outcome:
    """A result without its envelopes, and `failed` joined with what they say.

    Envelopes are a list of text blocks, `{type, value}`, MCP's `{content, isError}`, and a tool message in
    any of LangChain's forms or OpenAI's. Anything else is the tool's own data, and is left as it is.
    """
    if type(value) is list:
        return Outcome(_joined(value), failed)
    if type(value) is not dict:
        return Outcome(value, failed)
    kind = value.get("type")
    if type(kind) is str:
        if kind in _TYPED_VALUES and "value" in value and value.keys() <= {"type", "value", "providerOptions"}:
            return Outcome(_typed_value(value), either(failed, _TYPED_VALUES[kind]))
        if kind == "execution-denied":
            return Outcome(value.get("reason"), True)
        # The block with which one of Anthropic's hosted tools reports its failure.
        if kind.endswith("_tool_result_error"):
            return Outcome(value, True)
    if (message := _tool_message(value)) is not None:
        return unwrap(message.get("content"), either(failed, error_flag(message)))
    if not _is_mcp_result(value):
        return Outcome(value, failed)
    failed = either(failed, error_flag(value))
    if value.get("structuredContent") is None and value.get("structured_content") is None:
        return Outcome(_joined(value["content"]), failed)
    # The text and the structured content may differ, and a rule must see both.
    return Outcome(value, failed)


def _typed_value(envelope: dict[str, Any]) -> Any:
    value = envelope["value"]
    if envelope["type"] == "content" and type(value) is list:
        return _joined(value)
    return value


def _tool_message(value: dict[str, Any]) -> dict[str, Any] | None:
    kind = value.get("type")
    if kind == "constructor" and "ToolMessage" in str(value.get("id")):
        fields = value.get("kwargs")
    elif kind == "tool" and "data" in value:
        fields = value["data"]
    elif value.get("role") == "tool" or "tool_call_id" in value:
        fields = value
    else:
        return None
    return fields if type(fields) is dict and "content" in fields else None


def _is_mcp_result(value: dict[str, Any]) -> bool:
    blocks = value.get("content")
    if type(blocks) is not list or not value.keys() <= _MCP_KEYS:
        return False
    return all(type(block) is dict and "type" in block for block in blocks)


def _joined(blocks: list[Any]) -> Any:
    """Blocks that are all text as their text, and Bedrock's lone `json` block as its value."""
    if len(blocks) == 1 and type(blocks[0]) is dict and blocks[0].keys() == {"json"}:
        return blocks[0]["json"]
    if blocks and all(map(_is_text, blocks)):
        return "\n".join(block["text"] for block in blocks)
    return blocks


def _is_text(block: Any) -> bool:
    if type(block) is not dict or type(block.get("text")) is not str:
        return False
    return len(block) == 1 or block.get("type") in _TEXT_BLOCKS
