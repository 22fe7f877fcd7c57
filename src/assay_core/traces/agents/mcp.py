"""MCP sessions: JSON-RPC messages, bare or in a recorder's wrapping."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.items import result_value
from assay_core.traces.fields import first_of, lines_between, meta_of

_LISTS = ("messages", "interactions", "frames", "entries", "events")
_WRAPPERS = ("request", "payload", "frame", "message", "msg", "data", "raw", "body", "response")
_FAMILIES = ("initialize", "tools/", "resources/", "prompts/", "notifications/", "ping", "server/")
_SERVER_REQUESTS = ("sampling/", "elicitation/", "roots/", "ping")


class McpFormat:
    def __init__(self) -> None:
        self._session = _Session()
        self._lines: tuple[Location, Location] | None = None

    def recognises(self, record: Any) -> bool:
        if type(record) is list:
            # A batch belongs to the session that the lines around it make.
            return bool(record) and all(type(entry) is dict and "jsonrpc" in entry for entry in record)
        return type(record) is dict and (any(_frames(record)) or _list_key(record) is not None)

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        if type(record) is dict and (key := _list_key(record)) is not None:
            session = _Session()
            for index, entry in enumerate(record[key]):
                session.add(entry, location.child(key, index))
            yield session.close(meta_of(record, key), location)
        else:
            self._lines = (self._lines[0] if self._lines else location), location
            self._session.add(record, location)

    def finish(self) -> Iterator[Episode]:
        if self._lines is not None:
            yield self._session.close({}, lines_between(*self._lines))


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


class _Session:
    def __init__(self) -> None:
        self.conversation = EpisodeBuilder()
        # Requests by id. None stands for a request of the client's that is not a call.
        self.waiting: dict[Any, deque[ToolCall | None]] = {}
        self.server_waiting: set[Any] = set()
        self.is_mcp = False
        self.server: str | None = None
        self.duration: float | None = None

    def add(self, entry: Any, place: Location) -> None:
        about = entry if type(entry) is dict else {}
        frames = list(_frames(entry))
        if not frames and "tools/call" in str(entry):
            raise ValueError("an entry mentions `tools/call` but holds no JSON-RPC message")
        for path, frame in frames:
            if frame.get("method") is not None:
                self._request(frame, about.get("sender"), place.child(*path))
            else:
                self._reply(frame, about.get("sender"))
        if type(about.get("t_offset_ms")) in (int, float):
            self.duration = about["t_offset_ms"] / 1000
        elif type(about.get("latency_ms")) in (int, float):
            self.duration = (self.duration or 0) + about["latency_ms"] / 1000

    def _request(self, frame: dict[str, Any], sender: str | None, place: Location) -> None:
        method, request_id, call = frame["method"], frame.get("id"), None
        self.is_mcp = self.is_mcp or method.startswith(_FAMILIES)
        if method == "tools/call":
            params = frame["params"]
            args = params.get("arguments")
            self.conversation.end_reply()
            args = {} if args is None else args
            call = self.conversation.call(params.get("name"), args, request_id, place, server=self.server)
        if request_id is None:
            return
        if call is None and (sender == "server" or (sender != "client" and method.startswith(_SERVER_REQUESTS))):
            self.server_waiting.add(request_id)
        else:
            self.waiting.setdefault(request_id, deque()).append(call)

    def _reply(self, frame: dict[str, Any], sender: str | None) -> None:
        request_id, result = frame.get("id"), frame.get("result")
        result = result if type(result) is dict else {}
        of_tool = "role" not in result and (type(result.get("content")) is list or "structuredContent" in result)
        # Each side numbers its own requests, so the same id may be open in both directions.
        if sender == "client" or (sender != "server" and request_id in self.server_waiting and not of_tool):
            self.server_waiting.discard(request_id)
            return
        self.server = (result.get("serverInfo") or {}).get("name", self.server)
        self.conversation.offer(result.get("tools"), self.server)
        waiting = self.waiting.get(request_id)
        if (call := waiting.popleft() if waiting else None) is None:
            if of_tool:
                self.conversation.warn("a tool result answers no recorded call, so calls may be missing")
        elif frame.get("error") is not None:
            call.result, call.is_error = frame["error"], True
        elif "task" not in result:
            structured = first_of(result, "structuredContent")
            content = result_value(result.get("content", result))
            call.result = (
                content if structured is None else _both(structured, content if result.get("content") else None)
            )
            # The protocol defines a result without `isError` as a success.
            call.is_error = bool(result.get("isError"))

    def close(self, meta: dict[str, Any], location: Location) -> Episode:
        if not self.is_mcp:
            raise ValueError("these JSON-RPC messages hold no MCP request")
        episode = self.conversation.episode(None, meta, location)
        episode.duration = self.duration
        return episode


def _both(structured: Any, content: Any) -> Any:
    """The structured result; with the text beside it if that says more, since the model reads the text."""
    same = (None, structured, *(structured.values() if type(structured) is dict else ()))
    if content in same or parse_if_json(content) in same:
        return structured
    blocks = [{"type": "text", "text": content}] if type(content) is str else content
    return {"content": blocks, "structuredContent": structured}
