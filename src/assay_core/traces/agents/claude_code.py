"""Claude Code sessions and `--output-format stream-json`: Anthropic messages, a block or so to a line."""

from collections.abc import Iterator
from heapq import merge
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.agents.claude_lines import BOOKKEEPING
from assay_core.traces.agents.claude_session import Session, is_side
from assay_core.traces.decoding import read_records
from assay_core.traces.fields import lines_between
from assay_core.traces.sources import TraceFile, subagent_files

Line = tuple[dict[str, Any], Location]


class ClaudeCodeFormat:
    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._session: str | None = None
        self._has_messages = False

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or type(kind := record.get("type")) is not str:
            return False
        if kind in ("user", "assistant") and type(record.get("message")) is dict:
            return True
        if "role" in record or "messages" in record:
            return False
        return (
            "sessionId" in record
            or "leafUuid" in record
            or kind in ("file-history-snapshot", "file-history-delta", "attribution-snapshot")
            or ("session_id" in record and kind in BOOKKEEPING)
            or ("session_id" in record and kind in ("system", "result") and "subtype" in record)
        )

    def continues(self, record: Any) -> bool:
        # Each version adds line types. None of Assay's own has a place in a session.
        kind = record.get("type") if type(record) is dict else None
        return type(kind) is str and kind != "assay.trace" and "episode_id" not in record

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        session = record.get("sessionId") or record.get("session_id")
        is_another = session and session != self._session
        if is_another and record["type"] in ("user", "assistant", "system") and not is_side(record):
            # A resumed session goes on under a new id, but its lines still have parents.
            if self._session is not None and record.get("parentUuid") is None and self._has_messages:
                yield from self.finish()
            self._session = session
        self._has_messages = self._has_messages or record["type"] in ("user", "assistant", "progress")
        self._lines.append((record, location))

    def finish(self) -> Iterator[Episode]:
        if not self._has_messages:
            return
        lines = self._lines
        self._lines = []
        self._has_messages = False
        first = lines[0][1]
        agents = [list(read_records(TraceFile(path))) for path in subagent_files(first.file)]
        session = Session()
        for line, place in merge(lines, *agents, key=lambda entry: entry[0].get("timestamp") or ""):
            session.add(line, place, place.file != first.file)
        yield session.close(Location(first.file, first.line) if agents else lines_between(first, lines[-1][1]))
