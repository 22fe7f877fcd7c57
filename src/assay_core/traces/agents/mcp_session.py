"""One MCP session: its calls, and their results however late and by whichever way they come."""

from collections import deque
from typing import Any, NamedTuple

from attrs import define

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.agents.result_blocks import flag_unknown_blocks
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.fields import first_of, identifier, lines_between
from assay_core.traces.results import unwrap
from assay_core.traces.shapes import holds_calls

_SERVER_METHODS = ("sampling/createMessage", "elicitation/create", "roots/list", "ping")
_METHODS = frozenset({
    *_SERVER_METHODS, "initialize", "server/discover", "logging/setLevel", "completion/complete",
    "tools/list", "tools/call", "prompts/list", "prompts/get", "subscriptions/listen",
    "resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "resources/unsubscribe",
    "tasks/get", "tasks/result", "tasks/list", "tasks/cancel", "tasks/update",
})  # fmt: skip
_RESULT_TYPES = (None, "complete", "input_required", "task")
_TASK_STATUSES = ("working", "input_required", "completed", "failed", "cancelled")
_BLOCKS = ("text", "image", "audio", "resource", "resource_link")
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"


@define
class _Flight:
    """A call, with the numbers of the messages in which it was sent and answered."""

    call: ToolCall
    sent: int
    answered: int | None = None


class _Request(NamedTuple):
    """A request of the client's, and the call that it makes or asks after."""

    method: str
    flight: _Flight | None


class Session:
    def __init__(self, first: Location) -> None:
        self.conversation = EpisodeBuilder()
        self.is_mcp = False
        self._first = self._last = first
        self._frames = 0
        self._duration: float | None = None
        self._flights: list[_Flight] = []
        self._awaiting_input: list[_Flight] = []
        # Each server numbers requests and tasks for itself. `_label` is the recorder's name for the entry's server.
        self._label: str | None = None
        self._waiting: dict[tuple[str | None, Any], deque[_Request]] = {}
        self._server_waiting: set[tuple[str | None, Any]] = set()
        self._tasks: dict[tuple[str | None, Any], _Flight] = {}
        self._labels_called: set[str | None] = set()
        self._server: str | None = None
        self._server_of_tool: dict[str | None, str | None] = {}

    def has_called(self, about: dict[str, Any]) -> bool:
        """Whether a tool of this entry's server has been called."""
        return _label_of(about) in self._labels_called

    def is_empty(self) -> bool:
        return not (self._flights or self._server_of_tool or self.conversation.warnings)

    def add(self, frame: dict[str, Any], about: dict[str, Any], place: Location) -> None:
        """One message, and what the recorder wrote about it."""
        self._frames += 1
        self._label = _label_of(about)
        if frame.get("method") is None:
            self._reply(frame, about.get("sender"), place)
        else:
            self._request(frame, about.get("sender"), place)

    def end_entry(self, about: dict[str, Any], place: Location) -> None:
        self._last = place
        if type(about.get("t_offset_ms")) in (int, float):
            self._duration = about["t_offset_ms"] / 1000
        elif type(about.get("latency_ms")) in (int, float):
            self._duration = (self._duration or 0) + about["latency_ms"] / 1000

    def _request(self, frame: dict[str, Any], sender: str | None, place: Location) -> None:
        method = frame["method"]
        params = frame["params"] if type(frame.get("params")) is dict else {}
        flight = self._tasks.get((self._label, params.get("taskId")))
        if method in _METHODS or (method.startswith("notifications/") and not holds_calls(params)):
            self.is_mcp = True
        else:
            self.conversation.warn(f"a message with the unknown method `{method}` was not read", place)
        for answer in (params.get("inputResponses") or {}).values():
            self._check_sampled(answer, place)
        if method == "tools/call":
            flight = self._call(params, frame.get("id"), place)
        elif method.startswith("notifications/tasks") and flight is not None:
            self._task_state(flight, params, place)
        if frame.get("id") is None:
            return
        key = (self._label, frame["id"])
        if method != "tools/call" and (sender == "server" or (sender != "client" and method in _SERVER_METHODS)):
            self._server_waiting.add(key)
        else:
            self._waiting.setdefault(key, deque()).append(_Request(method, flight))

    def _call(self, params: dict[str, Any], request_id: Any, place: Location) -> _Flight:
        name = params.get("name")
        args = {} if params.get("arguments") is None else params["arguments"]
        if "requestState" in params or "inputResponses" in params:
            for index, flight in enumerate(self._awaiting_input):
                if flight.call.tool == name and flight.call.args == args:
                    return self._awaiting_input.pop(index)
        self.conversation.end_reply()
        server = self._label or self._server_of_tool.get(name) or self._server
        self._labels_called.add(self._label)
        self._flights.append(
            _Flight(self.conversation.call(name, args, request_id, place, server=server), self._frames)
        )
        return self._flights[-1]

    def _reply(self, frame: dict[str, Any], sender: str | None, place: Location) -> None:
        key = (self._label, frame.get("id"))
        result = frame["result"] if type(frame.get("result")) is dict else {}
        of_tool = "role" not in result and (type(result.get("content")) is list or "structuredContent" in result)
        if "result" not in frame and "error" not in frame:
            self.conversation.warn("a message that is neither a request nor a reply was not read", place)
            return
        # Each side numbers its own requests, so the same id may be open in both directions.
        if (
            sender == "client"
            or "role" in result
            or (sender != "server" and key in self._server_waiting and not of_tool)
        ):
            self._server_waiting.discard(key)
            self._check_sampled(result, place)
            return
        if result.get("resultType") not in _RESULT_TYPES:
            self.conversation.warn(f"a result of the type `{result['resultType']}` was not read", place)
            return
        waiting = self._waiting.get(key)
        method, flight = waiting.popleft() if waiting else _Request("", None)
        self._note_server(result, flight)
        if flight is None:
            if of_tool or (method == "tasks/get" and result.get("result")):
                self.conversation.warn("a tool result answers no recorded call, so calls may be missing", place)
        elif method not in ("tools/call", "tasks/result"):
            self._task_state(flight, result, place)
        elif frame.get("error") is not None:
            self._settle(flight, frame["error"], True)
        else:
            self._tool_result(flight, result, place)

    def _note_server(self, result: dict[str, Any], flight: _Flight | None) -> None:
        about = result.get("serverInfo") or (result.get("_meta") or {}).get(_SERVER_INFO) or {}
        if (name := identifier(about, "name")) is not None:
            self._server = name
            if flight is not None:
                flight.call.server = self._label or name
        if type(tools := result.get("tools")) is list:
            self.conversation.offer(tools, self._label or self._server)
            self._server_of_tool |= {identifier(tool, "name"): self._server for tool in tools}

    def _tool_result(self, flight: _Flight, result: dict[str, Any], place: Location) -> None:
        task = result if result.get("resultType") == "task" else result.get("task")
        if result.get("resultType") == "input_required":
            self._awaiting_input.append(flight)
        elif task is not None:
            self._tasks[self._label, task.get("taskId")] = flight
            self._task_state(flight, task, place)
        else:
            self._check_blocks(result, place)
            # The protocol defines a result without `isError` as a success.
            self._settle(flight, _value_of(result), bool(result.get("isError")))

    def _task_state(self, flight: _Flight, task: dict[str, Any], place: Location) -> None:
        status = task.get("status")
        if status is not None and status not in _TASK_STATUSES:
            self.conversation.warn(f"a task with the unknown status `{status}` was not read", place)
        elif flight.answered is not None:
            return
        elif type(task.get("result")) is dict:
            self._tool_result(flight, task["result"], place)
        elif status in ("failed", "cancelled"):
            self._settle(flight, first_of(task, "error", "statusMessage"), True)

    def _settle(self, flight: _Flight, value: Any, failed: bool) -> None:
        flight.call.result = value
        flight.call.is_error = failed or bool(flight.call.is_error)
        flight.answered = flight.answered or self._frames

    def _check_sampled(self, answer: dict[str, Any], place: Location) -> None:
        """A server may have the client's model choose tools, which the server then runs out of sight."""
        if "role" in answer:
            self._check_blocks(answer, place)

    def _check_blocks(self, result: dict[str, Any], place: Location) -> None:
        flag_unknown_blocks(self.conversation, result.get("content"), place, known=_BLOCKS)

    def close(self) -> Episode:
        self._group()
        location = self._first if self._first.pointer else lines_between(self._first, self._last)
        episode = self.conversation.episode(None, {}, location)
        episode.duration = self._duration
        return episode

    def _group(self) -> None:
        """Calls in flight together are one reply. One that is never answered does not hold up those after it."""
        first = 0
        busy_until = 0
        for step, flight in enumerate(self._flights):
            if flight.sent <= busy_until:
                flight.call.group = self._flights[first].call.group = first
            else:
                first = step
            busy_until = max(busy_until, flight.answered or flight.sent)


def _label_of(about: dict[str, Any]) -> str | None:
    label = first_of(about, "server", "server_name", "serverName")
    return label if type(label) is str else None


def _value_of(result: dict[str, Any]) -> Any:
    """The structured result; with the text beside it if that says more, since the model reads the text."""
    structured = result.get("structuredContent")
    blocks = result.get("content")
    content = unwrap(blocks).value
    if structured is None:
        return content if "content" in result else result or None
    same = (structured, *(structured.values() if type(structured) is dict else ()))
    if not blocks or content in same or parse_if_json(content) in same:
        return structured
    return {"content": blocks, "structuredContent": structured}
