"""Logged `{request, response}` pairs. Each request repeats the history, so pairs join into conversations."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json, parse_json
from assay_core.traces.chat.envelope import ID_KEYS, NO_HISTORY, read_record
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import identifier, lines_between
from assay_core.traces.shapes import conversation_parts, is_reply

# A conversation that has been quiet for this many others is let go, which bounds the memory.
_MOST_OPEN = 200


class _Open(NamedTuple):
    reader: MessageReader
    id: str | None
    meta: dict[str, Any]
    first: Location
    last: Location
    history: int
    reply_id: str | None

    def episode(self) -> Episode:
        return self.reader.episode(self.id, self.meta, lines_between(self.first, self.last))


class ApiLogFormat:
    def __init__(self) -> None:
        self._open: list[_Open] = []

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or "request" not in record or "response" not in record:
            return False
        return bool(conversation_parts(_decoded(record)))

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        record = _decoded(record)
        parts = conversation_parts(record)
        replies = [part for path, part in parts if path[:1] == ("response",)]
        reply = replies[-1] if replies and type(replies[-1]) is dict and is_reply(replies[-1]) else {}
        history = sum(len(part) for path, part in parts if path[:1] == ("request",) and type(part) is list)
        owner, previous = identifier(record, *ID_KEYS), reply.get("previous_response_id")
        if type(record["request"]) is dict:
            previous = record["request"].get("previous_response_id") or previous
        earlier = self._take([entry.reply_id == previous for entry in self._open]) if previous else None
        reader = earlier.reader if earlier else MessageReader()
        lacked_history = NO_HISTORY in reader.warnings
        meta = read_record(reader, record, location)
        if earlier and not lacked_history:
            reader.warnings.pop(NO_HISTORY, None)
        if not replies:
            reader.complete = False
            reader.warn("a logged response holds no reply of the model")
        if not previous and (earlier := self._take([_leads_to(e, reader, history) for e in self._open])):
            reader.count(earlier.reader.input_tokens, earlier.reader.output_tokens)
        owner, first = (earlier.id, earlier.first) if earlier else (owner, location)
        self._open.append(_Open(reader, owner, meta, first, location, history, reply.get("id")))
        if len(self._open) > _MOST_OPEN:
            yield self._open.pop(0).episode()

    def finish(self) -> Iterator[Episode]:
        return (entry.episode() for entry in sorted(self._open, key=lambda entry: entry.first.line or 0))

    def _take(self, matches: list[bool]) -> _Open | None:
        return self._open.pop(-1 - matches[::-1].index(True)) if True in matches else None


def _leads_to(earlier: _Open, later: MessageReader, history: int) -> bool:
    """Whether the later request repeats all that the earlier pair holds, so dropping that loses nothing."""
    turns, calls = earlier.reader.turns, earlier.reader.calls
    return (
        earlier.history < history
        and bool(turns)
        and later.turns[: len(turns)] == turns
        and len(calls) <= len(later.calls)
        and (earlier.reader.response is None or len(later.turns) > len(turns))
        and all((a.id, a.tool, a.args) == (b.id, b.tool, b.args) for a, b in zip(calls, later.calls, strict=False))
    )


def _decoded(record: dict[str, Any]) -> dict[str, Any]:
    return record | {key: _body(record[key]) for key in ("request", "response")}


def _body(value: Any) -> Any:
    """A body that was logged as text, whether JSON or server-sent events, as data."""
    if type(value) is dict and type(value.get("body")) is str:
        return value | {"body": _body(value["body"])}
    if type(value) is str and value.startswith(("data:", "event:")):
        data = (line[5:].strip() for line in value.split("\n") if line.startswith("data:"))
        return [parse_json(text) for text in data if text != "[DONE]"]
    return parse_if_json(value)
