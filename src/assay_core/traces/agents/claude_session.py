"""From the lines of one Claude Code session to its episode."""

import re
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import as_text, dumps
from assay_core.traces.agents.claude_agents import SubAgents
from assay_core.traces.agents.claude_lines import ATTACHMENTS, BOOKKEEPING
from assay_core.traces.agents.result_blocks import flag_unknown_blocks
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.endings import is_known_end
from assay_core.traces.fields import elapsed, first_of
from assay_core.traces.shapes import holds_calls, unread_calls

_META_KEYS = ("sessionId", "session_id", "agentId", "cwd", "version", "gitBranch")
# A message with no other field, as most are, has no other place for a call.
_USUAL_KEYS = frozenset({"role", "content", "id", "type", "model", "usage", "stop_reason", "stop_sequence"})
_RESULT_BLOCKS = ("text", "image", "document", "search_result", "tool_reference", "browser_state")
_INJECTED = ("<local-command-", "<system-reminder>", "<task-notification>", "[Request interrupted", "<bash-std")


class Session:
    """Takes the lines of a session and of its sub-agents, in the order of time."""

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
        side = side or is_side(line)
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
            self._attachment(line, place, side)
        elif kind not in ("system", "progress") or holds_calls(line):
            self.conversation.warn(f"a line of the type `{kind}` was not read", place)
        elif line.get("subtype") == "init":
            self.awaits_result = True
        elif line.get("subtype") == "api_error" and not side:
            self.conversation.stopped("api_error")

    def _is_repeated(self, line: dict[str, Any]) -> bool:
        uuid = line.get("uuid")
        if uuid is None or line.get("type") not in ("user", "assistant", "attachment"):
            return False
        is_repeated = uuid in self.seen
        self.seen.add(uuid)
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

    def _attachment(self, line: dict[str, Any], place: Location, side: bool) -> None:
        """Context that Claude Code gives the model. What the user types while the agent works comes this way too."""
        attachment = line.get("attachment") or {}
        kind = attachment.get("type")
        if kind not in ATTACHMENTS and not _is_only_text(line):
            self.conversation.warn(f"an attachment of the type `{kind}` was not read", place)
        is_typed = kind == "queued_command" and attachment.get("commandMode") == "prompt"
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
            self._check_results(text, place)
            text = read_blocks(conversation, self._fresh(text, reply), place.child("message", "content"))
            self.agents.note_result(line)
        elif type(text) is not str:
            conversation.warn("a message without `content` was not read", place)
            return
        if not _USUAL_KEYS.issuperset(message):
            for warning in unread_calls({key: value for key, value in message.items() if key not in _USUAL_KEYS}):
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

    def _check_results(self, blocks: list[Any], place: Location) -> None:
        for block in blocks:
            if (
                type(block) is dict
                and type(content := block.get("content")) is list
                and block.get("type") == "tool_result"
            ):
                flag_unknown_blocks(self.conversation, content, place, known=_RESULT_BLOCKS)

    def _fresh(self, blocks: list[Any], reply: str | None) -> list[Any]:
        """The blocks, with those blanked that an earlier line gave: progress lines repeat a sub-agent's."""
        if not reply:
            return blocks
        fresh = []
        keys = []
        for block in blocks:
            if str(block.get("type")).endswith("tool_use"):
                key = (reply, block.get("id"), block.get("name"), dumps(block.get("input")))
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


def is_side(line: dict[str, Any]) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _is_only_text(line: dict[str, Any]) -> bool:
    """Nearly every version adds attachments, but the newer ones record what the model was shown for each."""
    shown = line.get("rendered")
    if type(shown) is not list or not shown or holds_calls(line):
        return False
    return all(type(part) is dict and type(part.get("content")) is str for part in shown)


def _typed(text: str) -> str:
    """What the user typed: a slash command is recorded in tags."""
    if not text.startswith("<command-") or not (name := re.search(r"<command-name>([^<]*)", text)):
        return text
    return f"{name[1]} {text.partition('<command-args>')[2].partition('</command-args>')[0]}".strip()
