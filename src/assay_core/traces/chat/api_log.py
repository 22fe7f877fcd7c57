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
    """`size` is how much its latest request held. `failed_request` is that request, if it failed."""

    reader: MessageReader
    id: str | None
    first: Location
    last: Location
    meta: dict[str, Any] = Factory(dict)
    size: int = 0
    failed_request: dict[str, Any] | None = None
    server_ids: set[str] = Factory(set)

    def add_response(self, record: dict[str, Any], location: Location) -> None:
        # A `usage` beside the response is this exchange's, and must not be taken for the conversation's.
        answered = {key: value for key, value in record.items() if key not in ("request", "prompt", "usage")}
        self.meta = read_record(self.reader, answered, location)
        if _has_failed(record):
            self.reader.complete = False
            self.reader.response = None
        elif not any(path[:1] == ("response",) for path, _ in conversation_parts(answered)):
            self.reader.complete = False
            self.reader.warn("a logged response holds no reply of the model", location.child("response"))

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
        asked = {key: value for key, value in record.items() if key in ("request", "prompt")}
        held_at = _held_at(_body(record["request"])) or _held_at(_body(record["response"]))
        conversation = self._take_by_id(held_at)
        has_history = conversation is not None and NO_HISTORY not in conversation.reader.warnings
        if conversation is None:
            conversation = self._from_history(asked, location, joins=held_at is None)
        elif asked != conversation.failed_request:
            read_record(conversation.reader, asked, location)
        conversation.add_response(record, location)
        if has_history:
            conversation.reader.warnings.pop(NO_HISTORY, None)
        conversation.failed_request = asked if _has_failed(record) else None
        conversation.server_ids = _server_ids(record)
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
            if (size > each.size or (each.failed_request and size == each.size)) and continues(each.reader, history)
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
    kept = body.get("previous_response_id") or body.get("previous_interaction_id") or body.get("conversation")
    if type(kept) is dict:
        kept = kept.get("id")
    return kept if type(kept) is str else None


def _server_ids(record: dict[str, Any]) -> set[str]:
    """The ids by which a later request may continue this exchange, or try it again."""
    request = _body(record["request"])
    ids = [reply.get("id") for reply in _replies(record)]
    if request.get("conversation") or _has_failed(record):
        ids.append(_held_at(request))
    return {each for each in ids if type(each) is str}


def _replies(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The response's body, or each event of its stream. An event that wraps the reply gives that."""
    response = record["response"]
    body = response.get("body", response) if type(response) is dict else response
    events = [event for event in (body if type(body) is list else [body]) if type(event) is dict]
    return [event["response"] if type(event.get("response")) is dict else event for event in events]


def _has_failed(record: dict[str, Any]) -> bool:
    response = record["response"]
    if has_error(record) or (type(response) is dict and has_error(response)):
        return True
    return any(is_failure(reply) or has_error(reply) for reply in _replies(record)[-1:])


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
