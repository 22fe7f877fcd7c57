"""What a rule's condition may read about a call."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from operator import attrgetter
from typing import Any

from assay_core.model.episode import Episode, Message, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.parsing.cel import Kind, as_cel
from assay_core.policy.condition import Condition
from assay_core.policy.facts import ALL, Entry, Facts, KnownFact
from assay_core.policy.history import History
from assay_core.policy.operand import MAIN_AGENT

VARIABLES: Mapping[str, Kind] = {
    "tool": "text",
    "args": "any",
    "agent": "any",
    "meta": "map",
    "user": "text",
    "messages": "list",
    "reply": "map",
}
REPLY_FIELDS = ("text", "size", "index")

_step = attrgetter("step")


def meta_of(episode: Episode) -> Any:
    return as_cel({key: value for key, value in episode.meta.items() if key != "assay"}, "the episode's `meta`")


def tool_of(call: ToolCall, condition: Condition) -> str:
    return condition.tools.find(call.full_tool) or call.tool


def agent_of(call: ToolCall, condition: Condition) -> str | None:
    """`null` for the agent itself, unless the condition calls it what a selector does."""
    return MAIN_AGENT if call.agent is None and MAIN_AGENT in condition.expression.texts else call.agent


def as_data(messages: Iterable[Message]) -> list[Any]:
    return [{"role": message.role, "text": as_cel(message.text, "a message")} for message in messages]


class CallScene:
    """One episode, as the conditions of one policy file see it from the call that is being judged."""

    def __init__(self, history: History, facts: Facts) -> None:
        self._history = history
        self._facts = facts
        self._known: dict[str, KnownFact] = {}
        self._step = 0
        self._call: ToolCall | None = None
        self._values: dict[str, Any] = {}
        self._meta: Any = None

    @staticmethod
    def at(history: History, facts: Facts, step: int, call: ToolCall) -> CallScene:
        """The rules of a file share one, so that each result is read once, and each call."""
        scene: CallScene | None = history.shared.get(id(facts))
        if scene is None:
            scene = history.shared[id(facts)] = CallScene(history, facts)
        if scene._call is not call or scene._step != step:
            scene._step = step
            scene._call = call
            scene._values = {}
        return scene

    def variable(self, name: str, condition: Condition) -> Any:
        if name == "reply":
            return self._reply(with_text="text" in condition.text)
        if name == "tool":
            return tool_of(self._history.calls[self._step], condition)
        if name == "agent":
            return agent_of(self._history.calls[self._step], condition)
        if name not in self._values:
            self._values[name] = self._read(name)
        return self._values[name]

    def fact(self, name: str, *key: Any) -> Entry | list[Entry] | None:
        own_name = name.removeprefix(ALL)
        known = self._known.get(own_name)
        if known is None:
            known = self._known[own_name] = KnownFact(own_name, self._facts[own_name])
        if name != own_name:
            return known.all(self._history, self._step)
        return known.latest(self._history, self._step, *key)

    def _read(self, name: str) -> Any:
        call = self._history.calls[self._step]
        match name:
            case "args":
                return as_cel(call.require_args(), f"an argument of `{call.tool}`")
            case "user":
                return self._user()
            case "messages":
                messages = self._messages()
                return as_data(messages[: bisect_right(messages, self._last_step(), key=_step)])
        self._meta = self._meta or meta_of(self._history.episode)
        return self._meta

    def _user(self) -> Any:
        turns = self._history.episode.turns()
        said = bisect_right(turns, self._step, key=_step)
        if not said:
            raise Unmeasured(
                "the trace holds nothing that the user said before this call", fix="record the user's turns"
            )
        return as_cel(turns[said - 1].text, "what the user said")

    def _messages(self) -> Sequence[Message]:
        history = self._history
        if not history.episode.recorded_messages and not history.is_growing:
            fix = "record the whole conversation, in a chat format or under `messages`"
            raise Unmeasured("the trace does not hold what was said around the calls", fix=fix)
        return history.episode.recorded_messages

    def _last_step(self) -> int:
        """A reply's text may stand between its calls. Where other calls come between those, so may other text."""
        steps = self._history.replies.of(self._step)
        return steps[-1] if steps[-1] - steps[0] < len(steps) else self._step

    def _reply(self, *, with_text: bool) -> dict[str, Any]:
        steps = self._history.replies.of(self._step)
        reply: dict[str, Any] = {"size": len(steps), "index": bisect_left(steps, self._step)}
        if with_text:
            reply["text"] = as_cel(self._reply_text(steps[0]), "the reply's text")
        return reply

    def _reply_text(self, first: int) -> str:
        messages = self._messages()
        agent = self._history.calls[first].agent
        start = max(bisect_left(messages, first, key=_step), self._history.stale_messages)
        around = messages[start : bisect_right(messages, self._last_step(), key=_step)]
        # What the agent said before the user's last turn was another reply.
        own = takewhile(lambda message: message.role != "user" or message.agent != agent, reversed(around))
        texts = [message.text for message in own if message.role == "assistant" and message.agent == agent]
        return "\n".join(reversed(texts))
