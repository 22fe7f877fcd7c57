"""Codex rollouts, which wrap Responses items, and the events of `codex exec --json`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.agents.codex_items import add_activity, kind_of, outcome_of
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.chat.items import reasoning_of
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import elapsed, first_of, lines_between
from assay_core.traces.shapes import holds_calls

Line = tuple[dict[str, Any], Location]

_ROLLOUT = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EXEC = ("thread.started", "turn.started", "turn.completed", "turn.failed", "item.started", "item.completed")
_ENDS = {
    "exec_command_end": "command_execution",
    "patch_apply_end": "file_change",
    "mcp_tool_call_end": "mcp_tool_call",
}
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<subagent_")


class CodexFormat:
    def __init__(self) -> None:
        self._lines: list[Line] = []

    def recognises(self, record: Any) -> bool:
        kind = record.get("type") if type(record) is dict else None
        return kind in _EXEC or (kind in _ROLLOUT and type(record.get("payload")) is dict)

    def continues(self, record: Any) -> bool:
        kind = record.get("type") if type(record) is dict else None
        return kind in (*_EXEC, "item.updated", "error") or (kind is not None and "payload" in record)

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        # A forked thread opens with its own `session_meta` and then its parent's.
        opens = record["type"] in ("session_meta", "thread.started")
        if opens and len(self._lines) > 1 and _name(record) != _name(self._lines[0][0]):
            yield from self.finish()
        self._lines.append((record, location))

    def finish(self) -> Iterator[Episode]:
        lines, self._lines = self._lines, []
        thread = _Thread(lines)
        for line, place in lines:
            thread.add(line, place)
        episode = thread.close(_name(lines[0][0]), lines_between(lines[0][1], lines[-1][1]))
        episode.duration = elapsed(line.get("timestamp") for line, _ in lines)
        yield episode


def _name(line: dict[str, Any]) -> str | None:
    name = line["payload"].get("id") if line["type"] == "session_meta" else line.get("thread_id")
    return None if name is None else str(name)


class _Thread:
    """Events repeat the items, so an event counts only where it has no item."""

    def __init__(self, lines: list[Line]) -> None:
        self.reader = MessageReader()
        self.meta: dict[str, Any] = {}
        items = [line["payload"] for line, _ in lines if line["type"] == "response_item"]
        events = [line["payload"] for line, _ in lines if line["type"] == "event_msg"]
        self.asked = {first_of(item, "call_id", "id") for item in items} - {None}
        self.has_searches = any(item.get("type") == "web_search_call" for item in items)
        kinds = {event.get("type") for event in events} | {kind_of(e.get("item") or {}) for e in events}
        # The user's words are taken from one layer: the first of these that the file has.
        self.user_layer = next((k for k in ("user_message", "usermessage") if k in kinds), "items")
        self.activities: dict[Any, ToolCall] = {}
        self.outcomes: dict[Any, bool | None] = {}
        self.totals: Any = None
        self.in_turn = self.saw_activity = False

    def add(self, line: dict[str, Any], place: Location) -> None:
        kind, payload = line["type"], line.get("payload") or {}
        if kind == "response_item":
            self._item(payload, place.child("payload"))
        elif kind == "event_msg":
            self._event(payload, place.child("payload"))
        elif kind == "session_meta":
            self.meta = self.meta or {k: v for k, v in payload.items() if not k.endswith("instructions")}
        elif kind == "turn_context":
            self.reader.model = payload.get("model") or self.reader.model
        elif kind.startswith("item."):
            self._activity(line["item"], place.child("item"))
        elif kind.startswith("turn."):
            self.in_turn = kind == "turn.started"
            self.reader.use(line.get("usage"))
            # Each run of `codex exec` numbers its items from 0.
            self.activities.clear()
            if kind == "turn.failed":
                self.reader.response = None
        elif kind != "compacted" and holds_calls(line):
            self.reader.warn(f"a line of the type `{kind}` may hold tool calls, and was not read")

    def _item(self, item: dict[str, Any], place: Location) -> None:
        if item.get("role") != "user":
            self.reader.add(item, place)
        elif self.user_layer == "items":
            text = read_blocks(self.reader, item["content"], place)
            if text and not text.startswith(_INJECTED):
                self.reader.user(text)

    def _event(self, event: dict[str, Any], place: Location) -> None:
        kind, reader = event.get("type"), self.reader
        if kind == "user_message":
            reader.user(event["message"])
        elif kind in ("task_started", "turn_started"):
            self.in_turn = True
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            self.in_turn = False
            if kind == "turn_aborted" or "last_agent_message" in event:
                reader.answer(event.get("last_agent_message") or "")
        elif kind == "token_count":
            self.totals = (event.get("info") or {}).get("total_token_usage") or self.totals
        elif kind == "item_completed":
            self._activity(event["item"], place.child("item"))
        elif kind in _ENDS:
            about = {"type": _ENDS[kind], "id": event.get("call_id")}
            self._activity(event | (event.get("invocation") or {}) | about, place)

    def _activity(self, item: dict[str, Any], place: Location) -> None:
        kind, name = kind_of(item), item.get("id")
        if name in self.asked:
            self.outcomes[name] = outcome_of(item)
        elif kind == self.user_layer:
            self.reader.user(read_blocks(self.reader, item["content"], place) or "")
        elif kind in ("agentmessage", "assistantmessage") and item.get("text"):
            self.reader.say(item["text"])
        elif kind == "reasoning":
            self.reader.think(reasoning_of(item))
        elif not (kind == "websearch" and self.has_searches):
            call = add_activity(self.reader, item, place, self.activities.get(name))
            if call is not None:
                self.saw_activity = True
                if name is not None:
                    self.activities[name] = call

    def close(self, name: str | None, location: Location) -> Episode:
        reader = self.reader
        reader.use(self.totals)
        reader.complete = reader.complete and not self.in_turn
        for call in reader.calls:
            call.is_error = self.outcomes.get(call.id, call.is_error)
            if call.tool == "spawn_agent":
                reader.warn("a child thread ran; its calls are in a rollout of its own, so gate that too")
            elif call.tool == "exec" and not self.saw_activity:
                reader.warn("`exec` ran a script, but the commands that the script ran are not recorded")
        return reader.episode(name, self.meta, location)
