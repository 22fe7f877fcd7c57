"""Claude Code sessions and `--output-format stream-json`: Anthropic messages, a block or so to a line."""

import re
from collections.abc import Iterator
from heapq import merge
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.agents.claude_agents import SubAgents
from assay_core.traces.agents.claude_lines import BOOKKEEPING
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.decoding import read_records
from assay_core.traces.endings import is_known_end
from assay_core.traces.fields import elapsed, first_of, lines_between
from assay_core.traces.shapes import holds_calls, unread_calls
from assay_core.traces.sources import TraceFile, subagent_files

Line = tuple[dict[str, Any], Location]

_META_KEYS = ("sessionId", "session_id", "agentId", "cwd", "version", "gitBranch")
_INJECTED = ("<local-command-", "<system-reminder>", "<task-notification>", "[Request interrupted", "<bash-std")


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
        session = first_of(record, "sessionId", "session_id")
        if session and record["type"] in ("user", "assistant", "system") and not _is_side(record):
            # A resumed session goes on under a new id, but its lines still have parents.
            if self._session not in (None, session) and record.get("parentUuid") is None and self._has_messages:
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
        session = _Session()
        for line, place in merge(lines, *agents, key=lambda entry: entry[0].get("timestamp") or ""):
            session.add(line, place, place.file != first.file)
        yield session.close(Location(first.file, first.line) if agents else lines_between(first, lines[-1][1]))


class _Session:
    def __init__(self) -> None:
        self.conversation = EpisodeBuilder()
        self.meta: dict[str, Any] = {}
        self.usage: dict[Any, Any] = {}
        self.seen: set[Any] = set()
        self.times: list[Any] = []
        self.speaker: str | None = None
        self.agents = SubAgents(self.conversation.calls)
        self.sides: set[bool] = set()
        self.outcome: dict[str, Any] = {}
        self.awaits_result = False
        self.broke_off = False

    def add(self, line: dict[str, Any], place: Location, side: bool) -> None:
        kind = line.get("type")
        side = side or _is_side(line)
        if kind in BOOKKEEPING or self._is_repeated(line):
            return
        if kind in ("user", "assistant") and type(line.get("message")) is dict:
            self._message(line, place, side)
        elif kind == "progress" and type(inner := (line.get("data") or {}).get("message")) is dict:
            owner = {"parent_tool_use_id": first_of(line, "parentToolUseID", "parent_tool_use_id")}
            self.add(owner | inner, place.child("data", "message"), True)
        elif kind == "result":
            self._result(line)
        elif kind == "attachment":
            self._attachment(line.get("attachment") or {}, side)
        elif kind not in ("system", "progress") or holds_calls(line):
            self.conversation.warn(f"a line of the type `{kind}` was not read", place)
        elif line.get("subtype") == "init":
            self.awaits_result = True
        elif line.get("subtype") == "api_error" and not side:
            self.conversation.stopped("api_error")

    def _is_repeated(self, line: dict[str, Any]) -> bool:
        if line.get("uuid") is None or line.get("type") not in ("user", "assistant", "attachment"):
            return False
        is_repeated = line["uuid"] in self.seen
        self.seen.add(line["uuid"])
        return is_repeated

    def _result(self, line: dict[str, Any]) -> None:
        conversation = self.conversation
        conversation.agent = None
        self.outcome = line
        self.awaits_result = False
        if line.get("structured_output") is not None:
            conversation.answer(as_text(line["structured_output"]))
        if line.get("is_error") or line.get("subtype") not in (None, "success"):
            conversation.stopped("error")
        for key in "stop_reason", "terminal_reason":
            if conversation.complete:
                conversation.stopped(line.get(key))

    def _attachment(self, attachment: dict[str, Any], side: bool) -> None:
        """Context that Claude Code gives the model. What the user types while the agent works comes this way too."""
        is_typed = attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt"
        if is_typed and not side and type(text := attachment.get("prompt")) is str:
            self.conversation.agent = None
            self._user(attachment, text)

    def _message(self, line: dict[str, Any], place: Location, side: bool) -> None:
        conversation = self.conversation
        message = line["message"]
        self.sides.add(side)
        self.times.append(line.get("timestamp"))
        if not self.meta:
            self.meta = {key: line[key] for key in _META_KEYS if key in line}
        reply = message.get("id")
        conversation.end_reply()
        conversation.reply_id = reply
        conversation.agent = self.agents.name_for(line) if side else None
        text = message.get("content")
        if type(text) is list:
            text = read_blocks(conversation, self._fresh(text, reply), place.child("message", "content"))
            self.agents.note_result(line)
        elif type(text) is not str:
            conversation.warn("a message without `content` was not read", place)
            return
        for warning in unread_calls({key: value for key, value in message.items() if key != "content"}):
            conversation.warn(warning, place)
        if message.get("usage"):
            # Every line of a reply repeats its usage; the last is the whole.
            self.usage[reply or len(self.usage)] = message["usage"]
        if message.get("role", line["type"]) == "assistant":
            self._reply(line, message, text)
        elif text:
            self._user(line, text)

    def _user(self, line: dict[str, Any], text: str) -> None:
        if text.startswith("[Request interrupted") and self.conversation.agent is None:
            self.conversation.stopped("interrupted")
        if not (line.get("isMeta") or line.get("isCompactSummary") or text.startswith(_INJECTED)):
            self.conversation.user(_typed(text))

    def _reply(self, line: dict[str, Any], message: dict[str, Any], text: str | None) -> None:
        conversation = self.conversation
        is_error = bool(line.get("isApiErrorMessage") or line.get("error"))
        is_models = message.get("model") != "<synthetic>" and not is_error
        if is_models and text:
            reply = message.get("id")
            conversation.say(text, goes_on=reply is not None and reply == self.speaker)
            self.speaker = reply
        was_complete = conversation.complete
        if is_models:
            reason = message.get("stop_reason")
            conversation.stopped(reason)
            if reason and not is_known_end(reason):
                self.broke_off = True
        if conversation.agent is not None:
            conversation.complete = was_complete
        elif is_models:
            conversation.model = message.get("model") or conversation.model
        elif is_error or str(text).lower().startswith("api error"):
            conversation.response = None
            conversation.stopped("api_error")

    def _fresh(self, blocks: list[Any], reply: str | None) -> list[Any]:
        """The blocks, with those blanked that an earlier line gave: progress lines repeat a sub-agent's."""
        fresh = []
        keys = []
        for block in blocks:
            if reply and str(block.get("type")).endswith("tool_use"):
                key = (reply, block.get("id"), block.get("name"), str(block.get("input")))
                if key in self.seen:
                    block = {"type": "text", "text": ""}
                keys.append(key)
            fresh.append(block)
        self.seen.update(keys)
        return fresh

    def close(self, location: Location) -> Episode:
        conversation = self.conversation
        for usage in [self.outcome["usage"]] if self.outcome.get("usage") else self.usage.values():
            conversation.use(usage)
        for call in conversation.calls:
            if call.server is None and call.tool.startswith("mcp__"):
                call.server = call.tool.split("__")[1]
        for call in self.agents.unrecorded():
            why = "a sub-agent ran, but its calls are not here: keep the `subagents` folder too"
            conversation.warn(why, call.location)
        # Claude Code answers every call, even one that the user interrupts.
        ends_on_call = conversation.calls and conversation.calls[-1].result is None and conversation.response is None
        if self.awaits_result or self.broke_off or ends_on_call:
            conversation.complete = False
        name = first_of(self.meta, "sessionId", "session_id")
        if name and False not in self.sides and "agentId" in self.meta:
            name = f"{name}/{self.meta['agentId']}"
        episode = conversation.episode(name, self.meta, location)
        spent = self.outcome.get("duration_ms")
        episode.duration = elapsed(self.times) if spent is None else spent / 1000
        return episode


def _is_side(line: dict[str, Any]) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _typed(text: str) -> str:
    """What the user typed: a slash command is recorded in tags."""
    if not text.startswith("<command-") or not (name := re.search(r"<command-name>([^<]*)", text)):
        return text
    return f"{name[1]} {text.partition('<command-args>')[2].partition('</command-args>')[0]}".strip()
