"""From a reply on the wire to what a cassette keeps of it, and back."""

import re
from collections.abc import Iterator
from typing import Any

from assay_core.live.cassettes.deltas import merged
from assay_core.live.cassettes.exchanges import Reply
from assay_core.model.errors import Unmeasured
from assay_core.parsing.json import JsonError, dumps, parse_json

EVENT_STREAM = "text/event-stream"
DONE = "[DONE]"

_CLOSING_EVENTS = ("message_stop", "response.completed", "response.incomplete")
# Clients require these, so they stay, with no time in them.
_TIMES = ("created", "created_at", "completed_at")
_NOISE = ("createTime", "timings", "obfuscation")


def read_reply(data: bytes, *, is_stream: bool) -> Reply:
    """Raises `Unmeasured` unless it is a whole answer. Several clients take half a stream for one."""
    try:
        body = list(_events(data)) if is_stream else parse_json(data)
    except JsonError as error:
        raise Unmeasured(f"the model's reply is not JSON: {error}", code="E_PROVIDER_REFUSED") from None
    pieces = body if isinstance(body, list) else [body]
    try:
        for piece in pieces:
            if piece != DONE:
                _require_no_error(piece)
                _drop_times(piece)
        # Gemini streams a JSON list unless it is asked for events.
        if isinstance(body, list):
            if not any(_is_closing(piece) for piece in pieces if piece != DONE):
                raise Unmeasured("the model's stream was cut before its end", code="E_NETWORK_ERROR")
            body = merged(body)
    except AttributeError, TypeError:
        raise Unmeasured("the model's reply is not in the form of its API", code="E_PROVIDER_REFUSED") from None
    return Reply(body, is_stream)


def on_the_wire(reply: Reply) -> tuple[str, bytes]:
    """The content type and the body."""
    if reply.is_stream:
        return EVENT_STREAM, "".join(map(_event_text, reply.body)).encode()
    return "application/json", dumps(reply.body).encode()


def _events(data: bytes) -> Iterator[Any]:
    for event in re.split(rb"\r?\n\r?\n", data):
        lines = [line.removeprefix(b"data:").strip() for line in event.splitlines() if line.startswith(b"data:")]
        text = b"\n".join(lines)
        if text == DONE.encode():
            yield DONE
        elif text:
            yield parse_json(text)


def _event_text(data: Any) -> str:
    if data == DONE:
        return f"data: {DONE}\n\n"
    if isinstance(data, dict) and "type" in data:
        return f"event: {data['type']}\ndata: {dumps(data)}\n\n"
    return f"data: {dumps(data)}\n\n"


def _require_no_error(piece: dict[str, Any]) -> None:
    error = piece.get("error") or (piece.get("response") or {}).get("error")
    if error or piece.get("type") == "error":
        raise Unmeasured(f"the model's reply is an error: {dumps(error or piece)}", code="E_PROVIDER_5XX")


def _drop_times(piece: dict[str, Any]) -> None:
    for holder in piece, piece.get("response") or {}:
        holder.update({name: 0 for name in _TIMES if holder.get(name)})
        for name in _NOISE:
            holder.pop(name, None)


def _is_closing(event: dict[str, Any]) -> bool:
    return (
        event.get("type") in _CLOSING_EVENTS
        or any(choice.get("finish_reason") for choice in event.get("choices") or ())
        or any(candidate.get("finishReason") for candidate in event.get("candidates") or ())
        or "blockReason" in (event.get("promptFeedback") or {})
    )
