"""Logged `{request, response}` pairs. Each request repeats the history, so pairs join into conversations."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import Factory, define

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.chat.envelope import ID_KEYS, NO_HISTORY, question_in, read_record
from assay_core.traces.chat.history import carry_on, continues, likeness
from assay_core.traces.chat.messages import MessageReader, is_failure
from assay_core.traces.endings import has_error
from assay_core.traces.fields import identifier, lines_between
from assay_core.traces.shapes import conversation_parts

# A conversation that has been quiet for this many others is let go, which bounds the memory.
_MOST_OPEN = 200
# The answers of the endpoints that count a request's tokens.
_TOKEN_COUNTS = ("input_tokens", "totalTokens")


@define
class _Conversation:
    """`size` is how much its latest request held. `failed` says that this request got no reply."""

    reader: MessageReader
    id: str | None
    first: Location
    last: Location
    meta: dict[str, Any] = Factory(dict)
    size: int = 0
    failed: bool = False
    server_ids: set[str] = Factory(set)

    def episode(self) -> Episode:
        return self.reader.episode(self.id, self.meta, lines_between(self.first, self.last))


class ApiLogFormat:
    def __init__(self) -> None:
        self._open: list[_Conversation] = []

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or "request" not in record or ("response" not in record and "error" not in record):
            return False
        record = _decoded(record)
        if conversation_parts(record) or _is_aside(record):
            return True
        return _has_failed(record) and question_in(_body(record["request"])) is not None

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        record = _decoded(record)
        if _is_aside(record):
            return
        request = _body(record["request"])
        asked = {key: value for key, value in record.items() if key in ("request", "prompt")}
        answered = {key: value for key, value in record.items() if key not in asked}
        held_at = _held_at(request) or _held_at(_body(record["response"]))
        conversation = self._take_by_id(held_at)
        lacked_history = conversation is None or NO_HISTORY in conversation.reader.warnings
        if conversation is None:
            conversation = self._from_history(asked, location, joins=held_at is None)
        elif not conversation.failed:
            read_record(conversation.reader, asked, location)
        reader = conversation.reader
        conversation.meta = read_record(reader, answered, location)
        if not lacked_history:
            reader.warnings.pop(NO_HISTORY, None)
        replies = [part for path, part in conversation_parts(answered) if path[:1] == ("response",)]
        conversation.failed = not replies
        if not replies:
            reader.complete = False
            if not _has_failed(record):
                reader.warn("a logged response holds no reply of the model", location.child("response"))
        conversation.server_ids = _server_ids(request, replies) if replies else {held_at or ""}
        conversation.id = conversation.id or identifier(record, *ID_KEYS)
        conversation.last = location
        self._open.append(conversation)
        if len(self._open) > _MOST_OPEN:
            yield self._open.pop(0).episode()

    def finish(self) -> Iterator[Episode]:
        return (each.episode() for each in sorted(self._open, key=lambda each: each.first.line or 0))

    def _take_by_id(self, held_at: str | None) -> _Conversation | None:
        for index in reversed(range(len(self._open)) if held_at else ()):
            if held_at in self._open[index].server_ids:
                return self._open.pop(index)
        return None

    def _from_history(self, asked: dict[str, Any], location: Location, *, joins: bool) -> _Conversation:
        """The conversation that the request continues, brought up to date; or else a new one."""
        history = MessageReader()
        read_record(history, asked, location)
        size = len(history.calls) + sum(message.role != "system" for message in history.messages)
        fitting = [
            index
            for index, each in enumerate(self._open if joins else ())
            # The same request again is a new trial, unless it is the retry of one that failed.
            if (size > each.size or (each.failed and size == each.size)) and continues(each.reader, history)
        ]
        if not fitting:
            return _Conversation(history, None, location, location, size=size)
        best = max(reversed(fitting), key=lambda index: likeness(self._open[index].reader, history))
        conversation = self._open.pop(best)
        carry_on(conversation.reader, history)
        conversation.size = size
        return conversation


def _held_at(body: dict[str, Any]) -> str | None:
    """The id under which the provider keeps the history that this request leaves out."""
    kept = body.get("previous_response_id") or body.get("conversation")
    if type(kept) is dict:
        kept = kept.get("id")
    return kept if type(kept) is str else None


def _server_ids(request: dict[str, Any], replies: list[Any]) -> set[str]:
    """The ids by which a later request may continue this exchange."""
    pieces = replies[-1] if type(replies[-1]) is list else replies[-1:]
    wholes = [piece["response"] if type(piece.get("response")) is dict else piece for piece in pieces]
    ids = [_held_at({"conversation": request.get("conversation")}), *(whole.get("id") for whole in wholes)]
    return {each for each in ids if type(each) is str}


def _has_failed(record: dict[str, Any]) -> bool:
    response = record["response"]
    if has_error(record) or (type(response) is dict and has_error(response)):
        return True
    events = response if type(response) is list else [_body(response)]
    return any(type(event) is dict and (is_failure(event) or has_error(event)) for event in events)


def _is_aside(record: dict[str, Any]) -> bool:
    """Whether the exchange asked for embeddings or a count of tokens, which is no part of a conversation."""
    response = _body(record["response"])
    if response.get("object") == "list" and type(rows := response.get("data")) is list:
        return all(type(row) is dict and "embedding" in row for row in rows)
    if response.keys() & {"embedding", "embeddings"}:
        return True
    return any(key in response for key in _TOKEN_COUNTS) and all(type(value) is not str for value in response.values())


def _body(value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        return {}
    return value["body"] if type(value.get("body")) is dict else value


def _decoded(record: dict[str, Any]) -> dict[str, Any]:
    return record | {key: _as_data(record.get(key)) for key in ("request", "response")}


def _as_data(value: Any) -> Any:
    """A body that was logged as text, whether JSON or server-sent events, as data."""
    if type(value) is dict and type(value.get("body")) is str:
        return value | {"body": _as_data(value["body"])}
    if type(value) is str and value.lstrip().startswith(("data:", "event:", "id:", "retry:", ":")):
        return _events(value)
    return parse_if_json(value)


def _events(text: str) -> list[Any]:
    lines = re.split("\r\n|\r|\n", text)
    data = [line.removeprefix("data:").strip() for line in lines if line.startswith("data:")]
    events = [parse_if_json(each) for each in data if each and each != "[DONE]"]
    # A connection that broke leaves half of its last event.
    if events and type(events[-1]) is str:
        events[-1] = {"type": "error"}
    return events
