"""Sessions of the pi coding agent: a header, and then an entry a line, most of which wrap one message."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import identifier, lines_between

# A summary hides nothing here: the file keeps the entries that it stands for.
_BESIDE_THE_CONVERSATION = (
    *("model_change", "thinking_level_change", "session_info", "label"),
    *("compaction", "branch_summary", "custom", "custom_message"),
)
# A command that the user ran, and what extensions and summaries add.
_NOT_THE_AGENTS = ("bashExecution", "custom", "branchSummary", "compactionSummary")


class PiFormat:
    def __init__(self) -> None:
        self._reader = MessageReader()
        self._header: dict[str, Any] = {}
        self._places: list[Location] = []

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or "role" in record:
            return False
        if record.get("type") == "session":
            return "id" in record and not any(type(value) in (list, dict) for value in record.values())
        return record.get("type") == "message" and type(record.get("message")) is dict

    def continues(self, record: Any) -> bool:
        return type(record) is dict and type(record.get("type")) is str and "parentId" in record

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        kind = record["type"]
        if kind == "session":
            yield from self.finish()
            self._header = record
        elif kind == "message":
            if record["message"].get("role") not in _NOT_THE_AGENTS:
                self._reader.add(record["message"], location.child("message"))
        elif kind not in _BESIDE_THE_CONVERSATION:
            self._reader.warn(f"an entry of the unknown type `{kind}` was not read", location)
        self._places[1:] = [location]

    def finish(self) -> Iterator[Episode]:
        reader = self._reader
        if reader.messages or reader.calls or reader.warnings:
            place = lines_between(self._places[0], self._places[-1])
            yield reader.episode(identifier(self._header, "id"), dict(self._header), place)
        self._reader = MessageReader()
        self._places = []
