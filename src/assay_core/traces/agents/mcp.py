"""MCP logs: JSON-RPC messages, bare or in a recorder's wrapping, sorted into sessions."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.agents.mcp_session import Session
from assay_core.traces.fields import identifier, meta_of

_LISTS = ("messages", "interactions", "frames", "entries", "events")
_WRAPPERS = ("request", "payload", "frame", "message", "msg", "data", "raw", "body", "response")
_SESSION_KEYS = ("session_id", "sessionId", "session", "mcp_session_id", "mcp-session-id")
# What recorders write of the transport: a stream that opens or closes, a line that is not JSON.
_TRANSPORT = ("lifecycle", "raw", "stderr")


class McpFormat:
    def __init__(self) -> None:
        self._log = _Log()

    def recognises(self, record: Any) -> bool:
        if type(record) is list:
            # A batch belongs to the session that the lines around it make.
            return bool(record) and all(type(entry) is dict and "jsonrpc" in entry for entry in record)
        return type(record) is dict and (any(_frames(record)) or _list_key(record) is not None)

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        if type(record) is dict and (key := _list_key(record)) is not None:
            log = _Log()
            for index, entry in enumerate(record[key]):
                log.add(entry, location.child(key, index))
            episodes = log.episodes()
            for episode in episodes:
                episode.meta = meta_of(record, key)
                episode.location = location if len(episodes) == 1 else episode.location
            yield from episodes
        else:
            self._log.add(record, location)

    def finish(self) -> list[Episode]:
        return self._log.episodes()


class _Log:
    """Sessions are told apart by the id that a recorder gives each entry, and by a new `initialize`."""

    def __init__(self) -> None:
        self._sessions: list[Session] = []
        self._open: dict[str | None, Session] = {}

    def add(self, entry: Any, place: Location) -> None:
        about = entry if type(entry) is dict else {}
        frames = list(_frames(entry))
        if not frames and "tools/call" in str(entry):
            raise ValueError("an entry mentions `tools/call` but holds no JSON-RPC message")
        if type(entry) is list and len(frames) < len(entry):
            raise ValueError("a batch holds something that is not a JSON-RPC message")
        session = self._session_for(about, place, greets=False)
        if not frames and identifier(about, "kind", "type") not in _TRANSPORT:
            session.conversation.warn("an entry that holds no JSON-RPC message was not read", place)
        for path, frame in frames:
            session = self._session_for(about, place, greets=frame.get("method") == "initialize")
            session.add(frame, about, place.child(*path))
        session.end_entry(about, place)

    def _session_for(self, about: dict[str, Any], place: Location, *, greets: bool) -> Session:
        name = identifier(about, *_SESSION_KEYS)
        session = self._open.get(name)
        if session is None or (greets and session.has_called(about)):
            session = self._open[name] = Session(place)
            self._sessions.append(session)
        return session

    def episodes(self) -> list[Episode]:
        if self._sessions and not any(session.is_mcp for session in self._sessions):
            raise ValueError("these JSON-RPC messages hold no MCP request")
        # Over HTTP, a session has no id until its `initialize` is answered.
        unnamed = self._open.get(None) if len(self._open) > 1 else None
        return [session.close() for session in self._sessions if session is not unnamed or not session.is_empty()]


def _list_key(record: dict[str, Any]) -> str | None:
    return next((key for key in _LISTS if type(record.get(key)) is list and any(_frames(record[key]))), None)


def _frames(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if type(value) is str and '"jsonrpc"' in value:
        value = parse_if_json(value)
    if type(value) is list and len(path) < 2:
        for index, entry in enumerate(value):
            yield from _frames(entry, (*path, index))
    elif type(value) is dict:
        if "jsonrpc" in value or value.get("method") == "tools/call":
            inner = any(type(value.get(key)) is dict for key in _WRAPPERS)
            if "jsonrpc" in value or not inner:
                yield path, value
                return
        for key in _WRAPPERS if len(path) < 3 else ():
            if key in value:
                yield from _frames(value[key], (*path, key))
