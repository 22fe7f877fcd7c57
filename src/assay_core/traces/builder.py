"""An episode under construction. Every format that records a conversation builds with this."""

import re
from collections import deque
from typing import Any

from assay_core.model.episode import BlindSpot, Episode, Message, Role, ToolCall, ToolSpec, Turn
from assay_core.model.location import Location
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.fields import set_args

# The name of a sub-agent whose format gives it none.
SUB_AGENT = "sub-agent"

_CALLS_IN_TEXT = ("<tool_call>", "<function_calls>", "<function=", "<tool_use>", "<invoke ", "[TOOL_CALLS]")
# In lower case, without separators. Any other reason may mean that part of the reply is missing.
_NORMAL_ENDS = frozenset(
    {"stop", "stopsequence", "endturn", "eos", "eostoken", "complete", "completed"}
    | {"toolcall", "toolcalls", "tooluse", "functioncall"}
)


class EpisodeBuilder:
    """Tell it what happened, in order, and take the `episode`.

    While `agent` is set, what is added is that sub-agent's: its words are neither the user's nor the answer.
    Calls that follow each other are one model reply, until a result, a user's turn or `end_reply`. Where a format
    names its replies, set `reply_id` instead.
    """

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.messages: list[Message] = []
        self.reasoning: list[Message] = []
        self.turns: list[Turn] = []
        self.warnings: dict[str, None] = {}
        self.response: str | None = None
        self.model: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.complete = True
        self.stop_reason: str | None = None
        self.agent: str | None = None
        self.reply_id: str | None = None
        self._tools: dict[tuple[str, str | None], list[ToolSpec]] = {}
        self._first_of_reply: dict[str | None, int] = {}
        self._waiting: dict[str, deque[int]] = {}
        self._answered: set[int] = set()
        self._oldest = 0
        self._agent_acted = False

    def _add(self, role: Role, text: str) -> None:
        self.messages.append(Message(role, text, len(self.calls), self.agent))

    def system(self, text: str) -> None:
        """Instructions to the model."""
        self._add("system", text)

    def user(self, text: str) -> None:
        self.end_reply()
        self._add("user", text)
        if self.agent is None:
            self.turns.append(Turn(text, len(self.calls)))

    def asked(self, text: str, step: int, position: int) -> None:
        """A user's turn that a record keeps apart from its conversation. It goes before the message at `position`."""
        self.turns.append(Turn(text, step))
        while position < len(self.messages) and self.messages[position].role == "system":
            position += 1
        self.messages.insert(position, Message("user", text, step))

    def say(self, text: str, *, goes_on: bool = False) -> None:
        """The agent's text, which is the answer until a call or other text follows.

        With `goes_on`, it is more of what was just said.
        """
        self._agent_acted = True
        if "<" in text or "[T" in text:
            text = self._without_markup(text)
        if not text:
            return
        if goes_on and self._has_just_spoken():
            text = self.messages.pop().text + text
        self._add("assistant", text)
        if self.agent is None:
            self.response = text

    def _has_just_spoken(self) -> bool:
        if not self.messages:
            return False
        last = self.messages[-1]
        return last.role == "assistant" and last.step == len(self.calls) and last.agent == self.agent

    def _without_markup(self, text: str) -> str:
        if any(mark in text for mark in _CALLS_IN_TEXT):
            self.warn("the agent wrote tool calls as text, which no rule sees")
        if not text.lstrip().startswith("<think>"):
            return text
        thought, _, rest = text.lstrip().removeprefix("<think>").partition("</think>")
        self.think(thought.strip())
        return rest.lstrip()

    def answer(self, text: str) -> None:
        """The final answer, where a record states it beside the conversation, which may or may not hold it."""
        if text != self.response:
            self.response = None
            self.say(text)

    def refuse(self, text: str) -> None:
        """The model declined. Its words are kept, but the episode has not run its course."""
        self.say(text)
        self.stopped("refusal")

    def think(self, text: str) -> None:
        """The model's reasoning, which is no answer."""
        if text:
            self.reasoning.append(Message("assistant", text, len(self.calls), self.agent))

    def end_reply(self) -> None:
        self._first_of_reply.pop(None, None)

    def call(
        self,
        tool: Any,
        args: Any = None,
        call_id: Any = None,
        place: Location | None = None,
        item: int | None = None,
        *,
        server: str | None = None,
    ) -> ToolCall:
        """A call at `place`, or at entry `item` of the list there. `args` may be JSON text."""
        if type(tool) is not str or not tool:
            raise ValueError("a tool call has no name")
        if server is not None and type(server) is not str:
            raise TypeError("a tool's server must be text")
        step = len(self.calls)
        call_id = None if call_id is None else as_text(call_id)
        call = ToolCall(tool, id=call_id, place=place, item=item, agent=self.agent, server=server)
        self.calls.append(set_args(call, args))
        self._agent_acted = True
        if self.agent is None:
            self.response = None
        if (first := self._first_of_reply.setdefault(self.reply_id, step)) != step:
            call.group = self.calls[first].group = first
        self._waiting.setdefault(call_id or "", deque()).append(step)
        return call

    def result(self, call_id: Any, value: Any, is_error: bool | None = None) -> None:
        """Answer the oldest unanswered call with this id: ids repeat, and may be empty or absent."""
        self.end_reply()
        step = self._unanswered("" if call_id is None else as_text(call_id))
        if step is None:
            self.warn("a tool result answers no recorded call, so calls may be missing")
        else:
            self._set_result(step, value, is_error)

    def _unanswered(self, call_id: str) -> int | None:
        waiting = self._waiting.get(call_id)
        while waiting:
            step = waiting.popleft()
            if step not in self._answered:
                return step
        while self._oldest in self._answered:
            self._oldest += 1
        return self._oldest if not call_id and self._oldest < len(self.calls) else None

    def settle(self, value: Any, is_error: bool | None) -> None:
        """Answer the latest call, which the provider ran before the model went on."""
        self.end_reply()
        self._set_result(len(self.calls) - 1, value, is_error)

    def _set_result(self, step: int, value: Any, is_error: bool | None) -> None:
        self._answered.add(step)
        call = self.calls[step]
        call.result = value
        call.is_error = is_error

    def stopped(self, reason: Any) -> None:
        """Why the latest reply ended. Unless that is known to be a normal end, the episode is cut short."""
        self.stop_reason = str(reason) if reason else None
        self.complete = not reason or re.sub("[_-]", "", str(reason).lower()) in _NORMAL_ENDS
        self._agent_acted = self._agent_acted or reason is not None

    def warn(self, why: str, place: Location | None = None) -> None:
        """The part at this place was not read, and calls may be hidden in it."""
        spot = BlindSpot(why)
        spot.location = place
        self.warnings[spot] = None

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
                if offered not in (versions := self._tools.setdefault((name, server), [])):
                    versions.append(offered)

    def episode(
        self, episode_id: str | None = None, meta: dict[str, Any] | None = None, location: Location | None = None
    ) -> Episode:
        # If all that was recorded is the question, the agent's part is missing.
        has_agents_part = self._agent_acted or self.response is not None or not self.turns
        return Episode(
            id=episode_id or "",
            prompt=self.turns[0].text if self.turns else None,
            response=self.response,
            calls=self.calls,
            meta=meta or {},
            location=location,
            user_turns=self.turns,
            tools=tuple([spec for versions in self._tools.values() for spec in versions]),
            model=self.model if type(self.model) is str else None,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            complete=self.complete and has_agents_part,
            warnings=tuple(self.warnings),
            messages=self.messages,
            reasoning=self.reasoning,
        )
