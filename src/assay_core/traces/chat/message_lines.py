"""One conversation written one message, item or streamed piece to a line."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader, is_failure
from assay_core.traces.fields import identifier, lines_between
from assay_core.traces.shapes import is_message, is_reply

_OWNER_KEYS = ("episode_id", "conversation_id", "session_id", "thread_id")


class MessageLinesFormat:
    def __init__(self) -> None:
        self._open: dict[str, tuple[MessageReader, Location, Location]] = {}
        self._owner = ""

    def recognises(self, record: Any) -> bool:
        return is_message(record) and not is_reply(record)

    def continues(self, record: Any) -> bool:
        return is_message(record) or (type(record) is dict and (is_reply(record) or is_failure(record)))

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        self._owner = owner = identifier(record, *_OWNER_KEYS) or self._owner
        reader, first, _ = self._open.get(owner) or (MessageReader(), location, location)
        self._open[owner] = reader, first, location
        reader.add(record, location)
        return iter(())

    def finish(self) -> Iterator[Episode]:
        for owner, (reader, first, last) in self._open.items():
            reader.flush()
            yield reader.episode(owner, {}, lines_between(first, last))
