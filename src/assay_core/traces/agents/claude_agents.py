"""The sub-agents of a Claude Code session: whose a line is, and whether any ran without leaving lines."""

from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.traces.builder import SUB_AGENT
from assay_core.traces.fields import identifier
from assay_core.traces.results import unwrap

_STARTS_AGENT = ("Task", "Agent", "Workflow")


class SubAgents:
    """A line is tied to the call that started its agent by that call's id, its prompt, or the id in its result."""

    def __init__(self, calls: list[ToolCall]) -> None:
        self._calls = calls
        self._calls_seen = 0
        self._starts: list[ToolCall] = []
        self._by_id: dict[str | None, ToolCall] = {}
        self._by_prompt: dict[str | None, list[ToolCall]] = {}
        self._recorded: set[str | None] = set()
        self._speakers: set[str | None] = set()
        self._reported: dict[str | None, str] = {}

    def name_for(self, line: dict[str, Any]) -> str:
        """The kind of sub-agent that the call which started it asked for; failing that, its id."""
        self._find_starts()
        own_id = identifier(line, "parent_tool_use_id", "agentId")
        self._speakers.add(own_id)
        # In a session file, a sub-agent's first line is the prompt that it was started with.
        prompt = unwrap(line["message"].get("content")).value
        if type(prompt) is str and self._by_prompt.get(prompt) and (own_id is None or own_id not in self._by_id):
            self._by_id[own_id] = self._by_prompt[prompt].pop(0)
        start = self._by_id.get(own_id)
        if start is None:
            return own_id or SUB_AGENT
        self._recorded.add(start.id)
        return _argument(start, "subagent_type") or SUB_AGENT

    def note_result(self, line: dict[str, Any]) -> None:
        """The result of a call that started an agent may give that agent's id."""
        about = line.get("toolUseResult")
        if type(about) is dict and (agent_id := identifier(about, "agentId")):
            for block in line["message"]["content"]:
                self._reported[identifier(block, "tool_use_id")] = agent_id

    def unrecorded(self) -> list[ToolCall]:
        """The calls whose agents left no line."""
        self._find_starts()
        heard = self._recorded | {call_id for call_id, agent in self._reported.items() if agent in self._speakers}
        silent = [call for call in self._starts if not call.is_error and call.id not in heard]
        # An agent that is tied to no call stands for one call that is tied to no agent.
        strays = self._speakers - self._by_id.keys() - set(self._reported.values())
        return silent[len(strays) :]

    def _find_starts(self) -> None:
        for call in self._calls[self._calls_seen :]:
            if call.tool in _STARTS_AGENT:
                self._starts.append(call)
                self._by_id[call.id] = call
                self._by_prompt.setdefault(_argument(call, "prompt"), []).append(call)
        self._calls_seen = len(self._calls)


def _argument(call: ToolCall, name: str) -> str | None:
    return identifier(call.args, name) if type(call.args) is dict else None
