"""Claude Code sessions and `--output-format stream-json`: Anthropic messages, a block or so to a line."""

import re
from collections.abc import Iterator
from heapq import merge
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.builder import SUB_AGENT, EpisodeBuilder
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.chat.items import result_value
from assay_core.traces.decoding import read_records
from assay_core.traces.fields import elapsed, first_of, identifier, lines_between
from assay_core.traces.shapes import holds_calls
from assay_core.traces.sources import TraceFile, subagent_files

Line = tuple[dict[str, Any], Location]

_META_KEYS = ("sessionId", "session_id", "agentId", "cwd", "version", "gitBranch")
_STARTS_AGENT = ("Task", "Agent")
_INJECTED = ("<local-command-", "<system-reminder>", "<task-notification>", "[Request interrupted", "<bash-std")


class ClaudeCodeFormat:
    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._session: str | None = None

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
            or kind == "file-history-snapshot"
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
            if self._session not in (None, session) and record.get("parentUuid") is None:
                yield from self.finish()
            self._session = session
        self._lines.append((record, location))

    def finish(self) -> Iterator[Episode]:
        lines, self._lines = self._lines, []
        if not any(type(line.get("message")) is dict for line, _ in lines):
            return
        first, last = lines[0][1], lines[-1][1]
        agents = [list(read_records(TraceFile(path))) for path in subagent_files(first.file)]
        session = _Session()
        for line, place in merge(lines, *agents, key=lambda entry: entry[0].get("timestamp") or ""):
            session.add(line, place, place.file != first.file)
        yield session.close(Location(first.file, first.line) if agents else lines_between(first, last))


class _Session:
    def __init__(self) -> None:
        self.conversation = EpisodeBuilder()
        self.meta: dict[str, Any] = {}
        self.usage: dict[Any, Any] = {}
        self.seen: set[Any] = set()
        self.times: list[Any] = []
        self.speaker: str | None = None
        self.agents: dict[str | None, str] = {}
        self.calls_seen = 0
        self.sides: set[bool] = set()
        self.outcome: dict[str, Any] = {}
        self.awaits_result = False

    def add(self, line: dict[str, Any], place: Location, side: bool) -> None:
        kind, message = line.get("type"), line.get("message")
        if kind == "progress" and type(inner := (line.get("data") or {}).get("message")) is dict:
            self.add(inner, place.child("data", "message"), True)
        elif kind == "result":
            self.outcome, self.awaits_result = line, False
        elif kind == "system" and line.get("subtype") == "init":
            self.awaits_result = True
        elif type(message) is dict:
            if line.get("uuid") is None or line["uuid"] not in self.seen:
                self.seen.add(line.get("uuid"))
                self._message(line, message, place, side or _is_side(line))
        elif kind != "stream_event" and holds_calls(line):
            self.conversation.warn(f"a line of the type `{kind}` may hold tool calls, and was not read")

    def _message(self, line: dict[str, Any], message: dict[str, Any], place: Location, side: bool) -> None:
        conversation = self.conversation
        self.sides.add(side)
        self.times.append(line.get("timestamp"))
        if not self.meta:
            self.meta = {key: line[key] for key in _META_KEYS if key in line}
        reply = message.get("id")
        conversation.end_reply()
        conversation.reply_id = reply
        conversation.agent = self._agent_of(line) if side else None
        text = message.get("content")
        if type(text) is list:
            text = read_blocks(conversation, self._fresh(text, reply), place.child("message", "content"))
        if message.get("usage"):
            # Every line of a reply repeats its usage; the last is the whole.
            self.usage[reply or len(self.usage)] = message["usage"]
        if message.get("role", line["type"]) == "assistant":
            self._reply(line, message, text)
        elif text and not (line.get("isMeta") or line.get("isCompactSummary") or text.startswith(_INJECTED)):
            conversation.user(_typed(text))

    def _agent_of(self, line: dict[str, Any]) -> str:
        """The kind of sub-agent that the call which started it asked for; failing that, its id."""
        calls = self.conversation.calls
        for call in calls[self.calls_seen :]:
            if call.tool in _STARTS_AGENT and type(call.args) is dict:
                kind = identifier(call.args, "subagent_type") or SUB_AGENT
                self.agents[call.id] = self.agents[identifier(call.args, "prompt")] = kind
        self.calls_seen = len(calls)
        own_id = identifier(line, "parent_tool_use_id", "agentId")
        # In a session file, a sub-agent's first line is the prompt that it was started with.
        prompt = result_value(line["message"].get("content"))
        if own_id not in self.agents and type(prompt) is str and prompt in self.agents:
            self.agents[own_id] = self.agents[prompt]
        return self.agents.get(own_id) or own_id or SUB_AGENT

    def _reply(self, line: dict[str, Any], message: dict[str, Any], text: str | None) -> None:
        conversation = self.conversation
        is_models = message.get("model") != "<synthetic>" and not line.get("isApiErrorMessage")
        if is_models and text:
            reply = message.get("id")
            conversation.say(text, goes_on=reply is not None and reply == self.speaker)
            self.speaker = reply
        if conversation.agent is not None:
            return
        conversation.stopped(message.get("stop_reason"))
        if is_models:
            conversation.model = message.get("model") or conversation.model
        elif line.get("isApiErrorMessage"):
            conversation.response = None

    def _fresh(self, blocks: list[Any], reply: str | None) -> list[Any]:
        """The blocks, with those blanked that an earlier line gave: progress lines repeat a sub-agent's."""
        keys = [
            (reply, block.get("id"), block.get("name"), str(block.get("input")))
            if reply and str(block.get("type")).endswith("tool_use")
            else None
            for block in blocks
        ]
        fresh: list[Any] = [{} if key and key in self.seen else block for key, block in zip(keys, blocks, strict=True)]
        self.seen.update(keys)
        return fresh

    def close(self, location: Location) -> Episode:
        conversation = self.conversation
        for usage in [self.outcome["usage"]] if self.outcome.get("usage") else self.usage.values():
            conversation.use(usage)
        started = (c for c in conversation.calls if c.tool in _STARTS_AGENT and not c.is_error)
        if True not in self.sides and any(started):
            conversation.warn("a sub-agent ran, but its calls are not here: keep the `subagents` folder too")
        # Claude Code answers every call, even one that the user interrupts.
        if self.awaits_result or (
            conversation.calls and conversation.calls[-1].result is None and conversation.response is None
        ):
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
