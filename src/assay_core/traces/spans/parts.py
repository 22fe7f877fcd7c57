"""A message without what only instrumentations write in it."""

from typing import Any

from assay_core.parsing.reprs import from_repr
from assay_core.traces.shapes import is_reply
from assay_core.traces.spans.values import REDACTED, recorded

# Parts of pydantic-ai's and Strands' own that hold no call.
_MEDIA = ("binary", "image-url", "audio-url", "video-url", "document-url", "reasoningContent", "cachePoint")
_SPEAKERS = ("system", "user", "assistant")


def plain_message(message: Any) -> Any:
    """A message without what only the span conventions write: their own parts, and media, which hold no call."""
    if type(message) is not dict or "role" not in message:
        return message
    if "content" not in message and type(message.get("blocks")) is list:
        return message | {"blocks": None, "content": [_llama_index_block(block) for block in message["blocks"]]}
    key = "content" if message.get("parts") is None else "parts"
    if type(parts := message.get(key)) is not list:
        return message
    kinds = [part.get("type") if type(part) is dict else None for part in parts]
    if kinds == ["text"] and (whole := _message_as_text(parts[0].get("content"))):
        return whole if is_reply(whole) else message | {key: None} | whole
    # Most messages are plain text, which the message reader has a short way for.
    is_plain = kinds == ["text"] and len(message) == len(parts[0]) == 2 and message["role"] in _SPEAKERS
    if is_plain and type(text := recorded(parts[0], "content", "text")) is str:
        return {"role": message["role"], "content": text}
    left_out = list(_MEDIA)
    if message["role"] == "tool" and "tool_call_response" in kinds:
        left_out.append("text")  # It repeats the result.
    kept = [_plain_part(part, kind) for part, kind in zip(parts, kinds, strict=True) if kind not in left_out]
    return message | {key: kept}


def _llama_index_block(block: dict[str, Any]) -> dict[str, Any]:
    """The instrumentation leaves out a block's type."""
    if "tool_name" in block:
        call = {"id": block.get("tool_call_id"), "name": block["tool_name"], "arguments": block.get("tool_kwargs")}
        return {"type": "tool_call"} | call
    if "text" in block:
        return {"type": "text", "text": block["text"]}
    if type(block.get("content")) is str:
        return {"type": "reasoning", "text": block["content"]}
    return {"type": block.get("block_type", "block")}


def _message_as_text(text: Any) -> dict[str, Any] | None:
    """The instrumentation of the OpenAI Agents SDK writes a streamed reply, or one without text, as its repr."""
    if type(text) is not str or not text.startswith("{'"):
        return None
    if "'role': 'assistant'" not in text and "'object': 'response'" not in text:
        return None
    if type(message := from_repr(text)) is not dict:
        raise ValueError("a reply is written as Python text that does not parse")
    return message


def _plain_part(part: Any, kind: Any) -> Any:
    if kind == "transcription":
        return part | {"type": "text"}
    # With content capture off, a part has its type and little else.
    if kind == "tool_call_response" and recorded(part, "response", "result") is None:
        return part | {"response": REDACTED}
    if kind == "text" and recorded(part, "content", "text") is None:
        return {"type": "text"}
    if kind not in ("server_tool_call", "server_tool_call_response") or kind not in part:
        return part
    payload = part[kind]
    if type(payload) is dict:
        payload = {key: value for key, value in payload.items() if key != "type"}
    return part | {kind: payload}
