"""An episode under construction: turns, calls and results in the order in which they happened."""

from collections import deque
from typing import Any

from assay_core.model.episode import Episode, ToolCall, ToolSpec, Turn
from assay_core.model.location import Location
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.fields import set_args

_CALLS_IN_TEXT = ("<tool_call>", "<function_calls>", "<function=", "<tool_use>", "<invoke ", "[TOOL_CALLS]")
_CUT_SHORT = ("length", "max_tokens", "MAX_TOKENS", "pause_turn", "content_filter", "model_context_window_exceeded")


class Conversation:
    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.turns: list[Turn] = []
        self.tools: dict[tuple[str, str | None], list[ToolSpec]] = {}
        self.warnings: dict[str, None] = {}
        self.response: str | None = None
        self.model: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.complete = True
        # Where a format names its replies, calls are grouped by this name and not by being adjacent.
        self.reply_id: str | None = None
        self._first_of_reply: dict[str | None, int] = {}
        self._waiting: dict[str, deque[int]] = {}
        self._answered: set[int] = set()
        self._oldest = 0
        self._agent_acted = False

    def user(self, text: str) -> None:
        self.end_reply()
        self.turns.append(Turn(text, len(self.calls)))

    def say(self, text: str) -> None:
        """The agent's text, which is the final answer until a call or other text follows."""
        self.response, self._agent_acted = text, True
        if ("<" in text or "[T" in text) and any(mark in text for mark in _CALLS_IN_TEXT):
            self.warn("the agent wrote tool calls as text, which no rule sees")

    def end_reply(self) -> None:
        self._first_of_reply.pop(None, None)

    def call(self, tool: Any, args: Any, call_id: Any, place: Location, item: int | None = None) -> ToolCall:
        if type(tool) is not str or not tool:
            raise ValueError("a tool call has no name")
        step, self.response, self._agent_acted = len(self.calls), None, True
        call_id = None if call_id is None else as_text(call_id)
        call = set_args(ToolCall(tool, None, None, None, call_id, None, place, item), args)
        self.calls.append(call)
        if (first := self._first_of_reply.setdefault(self.reply_id, step)) != step:
            call.group = self.calls[first].group = first
        self._waiting.setdefault(call_id or "", deque()).append(step)
        return call

    def result(self, call_id: Any, value: Any, is_error: bool | None = None) -> None:
        """Answer the oldest unanswered call with this id: ids repeat, and may be empty or absent."""
        self.end_reply()
        key = "" if call_id is None else as_text(call_id)
        waiting = self._waiting.get(key)
        while waiting and waiting[0] in self._answered:
            waiting.popleft()
        while self._oldest in self._answered:
            self._oldest += 1
        if waiting:
            step = waiting.popleft()
            if not waiting:
                del self._waiting[key]
        elif not key and self._oldest < len(self.calls):
            step = self._oldest
        else:
            self.warn("a tool result answers no recorded call, so calls may be missing")
            return
        self._answered.add(step)
        self.calls[step].result, self.calls[step].is_error = value, is_error

    def settle(self, value: Any, is_error: bool | None) -> None:
        """Answer the latest call, which the provider ran before the model went on."""
        self.end_reply()
        self._answered.add(len(self.calls) - 1)
        self.calls[-1].result, self.calls[-1].is_error = value, is_error

    def stopped(self, reason: Any) -> None:
        self.complete = reason not in _CUT_SHORT
        self._agent_acted = self._agent_acted or reason is not None

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def count(self, input_tokens: Any, output_tokens: Any) -> None:
        if type(input_tokens) is int:
            self.input_tokens = (self.input_tokens or 0) + input_tokens
        if type(output_tokens) is int:
            self._agent_acted = True
            self.output_tokens = (self.output_tokens or 0) + output_tokens

    def use(self, usage: Any) -> None:
        """Add one reply's `usage`, in any provider's spelling."""
        if type(usage) is not dict:
            return
        self.count(usage.get("input_tokens"), usage.get("output_tokens"))
        if usage.get("input_tokens") is None:
            self.count(usage.get("prompt_tokens"), usage.get("completion_tokens"))
        else:
            # Anthropic alone leaves cached tokens out of `input_tokens`.
            self.count(usage.get("cache_read_input_tokens"), None)
            self.count(usage.get("cache_creation_input_tokens"), None)

    def offer(self, definitions: Any, server: str | None = None) -> None:
        """Note the tools that the model was offered, in any provider's spelling."""
        for entry in definitions if type(definitions) is list else ():
            spec = (entry.get("function") or entry.get("custom") or entry) if type(entry) is dict else None
            if type(spec) is dict and type(name := spec.get("name")) is str:
                schema = spec.get("parameters", spec.get("input_schema", spec.get("inputSchema")))
                # Another server's tool of this name, or a changed description, is what the tool checks look for.
                offered = ToolSpec(name, spec.get("description"), parse_if_json(schema), server)
                if offered not in (versions := self.tools.setdefault((name, server), [])):
                    versions.append(offered)

    def episode(self, episode_id: str | None, meta: dict[str, Any], location: Location | None) -> Episode:
        return Episode(
            episode_id or "",
            self.turns[0].text if self.turns else None,
            self.response,
            self.calls,
            meta,
            location,
            self.turns,
            tuple([spec for versions in self.tools.values() for spec in versions]),
            self.model if type(self.model) is str else None,
            self.input_tokens,
            self.output_tokens,
            # If all that was recorded is the question, the agent's part is missing.
            complete=self.complete and (self._agent_acted or self.response is not None or not self.turns),
            warnings=tuple(self.warnings),
        )
