"""An episode under construction. Every format that records a conversation builds with this."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import Any

from assay_core.model.episode import BlindSpot, Episode, Message, Role, ToolCall, ToolSpec, Turn
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.endings import is_normal_end, name_of
from assay_core.traces.fields import blind_spot, set_args
from assay_core.traces.offers import server_name, tools_in
from assay_core.traces.text_calls import CALLS_IN_TEXT, hands_back_result, writes_call
from assay_core.traces.usage import tokens_in

# The name of a sub-agent whose format gives it none.
SUB_AGENT = "sub-agent"
# Calling a named tuple's class costs twice as much as filling it, and this is done for every message.
_fill = tuple.__new__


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
        self._tools: dict[str, list[ToolSpec]] = {}
        self._first_of_reply: dict[str | None, int] = {}
        self._waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        self._answered: set[int] = set()
        self._running: set[int] = set()
        self._not_calls: set[str] = set()
        self._oldest = 0
        self._agent_acted = False

    def _add(self, role: Role, text: str) -> None:
        self.messages.append(_fill(Message, (role, text, len(self.calls), self.agent)))

    def system(self, text: str) -> None:
        """Instructions to the model."""
        self._add("system", text)

    def user(self, text: str, *, closes: bool = False) -> None:
        """The user's turn. What the agent said before is no answer to it, unless it only `closes` the chat."""
        self.end_reply()
        if self.response is not None and self.agent is None and hands_back_result(text, self.response):
            self.warn(CALLS_IN_TEXT)
        self._add("user", text)
        if self.agent is None:
            self.turns.append(_fill(Turn, (text, len(self.calls))))
            if not closes:
                self.response = None

    def asked(self, text: str, step: int, position: int) -> None:
        """A user's turn that a record keeps apart from its conversation. It goes before the message at `position`."""
        self.turns.append(Turn(text, step))
        while position < len(self.messages) and self.messages[position].role == "system":
            position += 1
        if position == len(self.messages):
            self.response = None
        self.messages.insert(position, Message("user", text, step))

    def say(self, text: str, *, goes_on: bool = False) -> None:
        """The agent's text, which is the answer until a call or other text follows.

        With `goes_on`, it is more of what was just said.
        """
        self._agent_acted = True
        if "<think>" in text:
            text = self._without_thought(text)
        if not text:
            return
        if goes_on and self._has_just_spoken():
            text = self.messages.pop().text + text
        if writes_call(text, self._tools):
            self.warn(CALLS_IN_TEXT)
        self._add("assistant", text)
        if self.agent is None:
            self.response = text

    def _has_just_spoken(self) -> bool:
        if not self.messages:
            return False
        last = self.messages[-1]
        return last.role == "assistant" and last.step == len(self.calls) and last.agent == self.agent

    def _without_thought(self, text: str) -> str:
        if not text.lstrip().startswith("<think>"):
            return text
        thought, _, rest = text.lstrip().removeprefix("<think>").partition("</think>")
        self.think(thought.strip())
        # Some models call their tools before they close the block.
        if "<tool_call>" in thought and not rest.strip():
            self.warn(CALLS_IN_TEXT)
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
        if call_id is not None and type(call_id) is not str:
            call_id = as_text(call_id)
        call = ToolCall(tool, None, None, None, call_id, None, place, item, None, self.agent)
        if server:
            call.server = server_name(server)
        self.calls.append(set_args(call, args))
        self._agent_acted = True
        if self.agent is None:
            self.response = None
        if (first := self._first_of_reply.setdefault(self.reply_id, step)) != step:
            call.group = self.calls[first].group = first
        self._waiting[call_id or ""].append(step)
        return call

    def disown(self, call_id: Any) -> None:
        """This id is not that of a call of the agent's, so its result is passed over."""
        self._not_calls.add(as_text(call_id))

    def result(self, call_id: Any, value: Any, is_error: bool | None = None, *, more: bool = False) -> None:
        """Answer the oldest unanswered call with this id: ids repeat, and may be empty or absent.

        With `more`, the call is still running, and its next result is added to this one.
        """
        self.end_reply()
        key = call_id
        if type(key) is not str:
            key = "" if call_id is None else as_text(call_id)
        step = self._unanswered(key)
        if step is None:
            if key not in self._not_calls:
                self.warn("a tool result answers no recorded call, so calls may be missing")
            return
        if step in self._running:
            value = f"{as_text(self.calls[step].result)}\n{as_text(value)}"
        self.settle(value, is_error, step=step)
        if more:
            self._running.add(step)
            self._answered.discard(step)
            self._waiting[key].appendleft(step)

    def _unanswered(self, call_id: str) -> int | None:
        waiting = self._waiting.get(call_id)
        while waiting:
            step = waiting.popleft()
            if step not in self._answered:
                return step
        while self._oldest in self._answered:
            self._oldest += 1
        return self._oldest if not call_id and self._oldest < len(self.calls) else None

    def settle(self, value: Any, is_error: bool | None, *, step: int | None = None) -> None:
        """Answer the latest call, which the provider ran before the model went on; or else the call at `step`."""
        if step is None:
            self.end_reply()
            step = len(self.calls) - 1
        self._answered.add(step)
        call = self.calls[step]
        call.result = value
        call.is_error = is_error

    def stopped(self, reason: Any) -> None:
        """Why the latest reply ended. Unless that is known to be a normal end, the episode is cut short."""
        self.stop_reason = name_of(reason) if reason else None
        self.complete = not reason or is_normal_end(reason)
        self._agent_acted = self._agent_acted or reason is not None

    def pause(self) -> None:
        """The run waits for someone's leave to go on. The last calls, which have no result, were never made."""
        self.complete = False
        while self.calls and len(self.calls) - 1 not in self._answered:
            self._waiting[self.calls.pop().id or ""].pop()

    def warn(self, why: str, place: Location | None = None) -> None:
        """The part at this place was not read, and calls may be hidden in it."""
        self.warnings[blind_spot(why, place)] = None

    def locate(self, known: int, place: Location) -> None:
        """Give this place to the warnings that have none, other than the first `known`."""
        for spot in islice(self.warnings, known, None):
            if isinstance(spot, BlindSpot) and spot.location is None:
                spot.location = place

    def count(self, input_tokens: Any, output_tokens: Any) -> None:
        if type(input_tokens) is int:
            self.input_tokens = (self.input_tokens or 0) + input_tokens
        if type(output_tokens) is int:
            self._agent_acted = True
            self.output_tokens = (self.output_tokens or 0) + output_tokens

    def use(self, usage: Any) -> None:
        """Add one reply's `usage`, in any provider's spelling."""
        self.count(*tokens_in(usage))

    def offer(self, definitions: Any, server: str | None = None) -> None:
        """Note the tools that the model was offered, in any provider's spelling."""
        self._note(tools_in(definitions, server))

    def take_offers(self, other: EpisodeBuilder) -> None:
        """Note the tools that were offered in another record of this conversation."""
        for versions in other._tools.values():
            self._note(versions)

    def _note(self, specs: Iterable[ToolSpec]) -> None:
        for offered in specs:
            # Another server's tool of this name, or a changed description, is what the tool checks look for.
            if offered not in (versions := self._tools.setdefault(offered.name, [])):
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
