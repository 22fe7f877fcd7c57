"""Codex rollouts, which wrap Responses items, and the events of `codex exec --json`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.agents.codex_items import (
    ACTIVITY_EVENTS,
    PLAIN_EVENTS,
    add_activity,
    item_of,
    kind_of,
    outcome_of,
    text_of,
)
from assay_core.traces.agents.result_blocks import flag_unknown_blocks
from assay_core.traces.chat.content import read_blocks, read_item
from assay_core.traces.chat.items import ITEMS, reasoning_of
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.endings import has_died
from assay_core.traces.fields import elapsed, first_of, identifier, lines_between
from assay_core.traces.results import either

Line = tuple[dict[str, Any], Location]

_ROLLOUT = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EXEC = ("thread.started", "turn.started", "turn.completed", "turn.failed", "item.started", "item.completed")
_TURN_EVENTS = ("task_started", "turn_started", "task_complete", "turn_complete", "error", "turn_aborted")
_SPAWN_EVENTS = ("collab_agent_spawn_begin", "collab_agent_spawn_end", "sub_agent_activity")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
_RESULT_BLOCKS = ("input_text", "input_image", "input_audio", "input_file", "encrypted_content")
_PLAIN_LINES = (
    *("compacted", "world_state", "token_usage_record", "dynamic_tools_updated", "security_risk_score"),
    *("inter_agent_communication", "inter_agent_communication_metadata"),
)
# A rollout keeps the history that was compacted, so a compaction hides nothing here.
_PLAIN_ITEMS = (
    *("compaction", "compaction_summary", "context_compaction", "compaction_trigger", "ghost_snapshot"),
    *("configuration_update", "agent_message"),
)
_CHILD_THREAD = "a child thread ran; its calls are in a rollout of its own, which is not part of this episode"
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<subagent_")


class CodexFormat:
    def __init__(self) -> None:
        self._lines: list[Line] = []

    def recognises(self, record: Any) -> bool:
        kind = record.get("type") if type(record) is dict else None
        return kind in _EXEC or (kind in _ROLLOUT and type(record.get("payload")) is dict)

    def continues(self, record: Any) -> bool:
        kind = record.get("type") if type(record) is dict else None
        return kind is not None and ("payload" in record or kind in (*_EXEC, "item.updated", "error"))

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        # A forked thread opens with its own `session_meta` and then its parent's.
        opens = record["type"] in ("session_meta", "thread.started")
        if opens and len(self._lines) > 1 and _name(record) != _name(self._lines[0][0]):
            yield from self.finish()
        self._lines.append((record, location))

    def finish(self) -> Iterator[Episode]:
        lines = self._lines
        self._lines = []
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
        kinds = {event.get("type") for event in events}
        kinds |= {kind_of(event["item"]) for event in events if event.get("item")}
        # The user's words are taken from one layer: the first of these that the file has.
        self.user_layer = next((k for k in ("user_message", "usermessage") if k in kinds), "items")
        self.activities: dict[Any, ToolCall] = {}
        self.reports: dict[Any, dict[str, Any]] = {}
        self.totals: Any = None
        self.in_turn = False
        self.failed = False
        self.saw_activity = False

    def add(self, line: dict[str, Any], place: Location) -> None:
        kind = line["type"]
        payload = line.get("payload") or {}
        if kind == "response_item":
            self._item(payload, place.child("payload"))
        elif kind == "event_msg":
            self._event(payload, place)
        elif kind == "session_meta":
            self.meta = self.meta or {k: v for k, v in payload.items() if not k.endswith("instructions")}
        elif kind == "turn_context":
            self.reader.model = payload.get("model") or self.reader.model
        elif kind in ("item.started", "item.updated", "item.completed"):
            self._activity(line["item"], place.child("item"))
        elif kind == "turn.started":
            self._start_turn()
        elif kind in ("turn.completed", "turn.failed"):
            # An `error` before `turn.completed` was one that Codex got over.
            self.failed = kind == "turn.failed"
            self._end_turn(line)
            self.reader.use(line.get("usage"))
        elif kind == "error":
            self.failed = True
        elif kind != "thread.started" and kind not in _PLAIN_LINES:
            self.reader.warn(f"a line of the type `{kind}` was not read", place)

    def _start_turn(self) -> None:
        self.in_turn = True
        self.failed = False
        # Each run of `codex exec` numbers its items from 0.
        self.activities.clear()

    def _end_turn(self, end: dict[str, Any]) -> None:
        self.in_turn = False
        if has_died(end):
            self.failed = True

    def _item(self, item: dict[str, Any], place: Location) -> None:
        kind = item.get("type", "message")
        if kind in _PLAIN_ITEMS:
            return
        if kind == "additional_tools":
            self._offer(item.get("tools") or [])
        elif "role" in item and kind != "message":
            self.reader.warn(f"an item of the type `{kind}` was not read", place)
        elif kind in ITEMS:
            if kind in _RESULT_ITEMS and type(item.get("output")) is list:
                flag_unknown_blocks(self.reader, item["output"], place, known=_RESULT_BLOCKS)
            read_item(self.reader, item, place, None)
        elif item.get("role") != "user":
            self.reader.add(item, place)
        else:
            text = read_blocks(self.reader, item["content"], place.child("content"))
            if text and self.user_layer == "items" and not text.startswith(_INJECTED):
                self.reader.user(text)

    def _offer(self, tools: list[Any]) -> None:
        for tool in tools:
            if tool.get("type") == "namespace":
                self.reader.offer(tool.get("tools"), _server(tool.get("name")))
            else:
                self.reader.offer([tool])

    def _event(self, event: dict[str, Any], line: Location) -> None:
        kind = event.get("type")
        if kind in PLAIN_EVENTS:
            return
        if kind == "token_count":
            self.totals = (event.get("info") or {}).get("total_token_usage") or self.totals
        elif kind == "user_message":
            # Older versions mark no turns.
            self.failed = False
            self.reader.user(event["message"])
        elif kind in _TURN_EVENTS:
            self._turn_event(event)
        elif kind in ("item_started", "item_completed"):
            if kind == "item_completed" or kind_of(event["item"]) != self.user_layer:
                self._activity(event["item"], line.child("payload", "item"))
        elif kind in ACTIVITY_EVENTS:
            self._activity(item_of(event), line.child("payload"))
        elif kind in _SPAWN_EVENTS:
            self.reader.warn(_CHILD_THREAD, line.child("payload"))
        else:
            self.reader.warn(f"an event of the type `{kind}` was not read", line.child("payload"))

    def _turn_event(self, event: dict[str, Any]) -> None:
        if event["type"] in ("task_started", "turn_started"):
            self._start_turn()
        elif event["type"] in ("error", "turn_aborted"):
            self.failed = True
        else:
            self._end_turn(event)
            if event.get("last_agent_message"):
                self.reader.answer(event["last_agent_message"])
            elif "last_agent_message" in event:
                self.reader.response = None

    def _activity(self, item: dict[str, Any], place: Location) -> None:
        kind = kind_of(item)
        name = item.get("id")
        if kind == "usermessage":
            text = text_of(self.reader, item, place)
            if kind == self.user_layer:
                self.reader.user(text)
        elif kind in ("agentmessage", "assistantmessage"):
            text_of(self.reader, item, place)
            if item.get("text") and name not in self.asked:
                self.reader.say(item["text"])
        elif kind == "subagentactivity":
            self.reader.warn(_CHILD_THREAD, place)
        elif name in self.asked:
            self.reports[name] = item
        elif kind == "reasoning":
            self.reader.think(reasoning_of(item))
        elif item.get("source") not in ("user_shell", "userShell") and not (kind == "websearch" and self.has_searches):
            call = add_activity(self.reader, item, place, self.activities.get(name))
            if call is not None:
                self.saw_activity = True
                if name is not None:
                    self.activities[name] = call

    def close(self, name: str | None, location: Location) -> Episode:
        reader = self.reader
        reader.use(self.totals)
        if self.failed:
            reader.response = None
        if self.failed or self.in_turn:
            reader.complete = False
        for call in reader.calls:
            call.server = _server(call.server)
            if report := self.reports.get(call.id):
                call.is_error = either(outcome_of(report), call.is_error)
                call.server = identifier(report, "server") or call.server
            if call.tool in ("spawn_agent", "spawnAgent"):
                reader.warn(_CHILD_THREAD, call.location)
            elif call.tool == "exec" and not self.saw_activity:
                reader.warn("`exec` ran a script, but the commands that the script ran are not recorded", call.location)
        return reader.episode(name, self.meta, location)


def _server(namespace: str | None) -> str | None:
    """Codex puts the tools of an MCP server in the namespace `mcp__SERVER`, and its own in `functions`."""
    if namespace is None or namespace == "functions":
        return None
    return namespace.removeprefix("mcp__").removesuffix("__")
