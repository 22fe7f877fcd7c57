"""What the agent did according to the `events` of an Inspect sample."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.model.location import Location
from assay_core.traces.builder import SUB_AGENT, EpisodeBuilder

# A call's id and tool.
Call = tuple[Any, Any]

_PLAIN_EVENTS = frozenset({
    "sample_init", "sample_limit", "state", "store", "sandbox", "anchor", "approval", "review", "sentinel", "swarm",
    "communication", "branch", "checkpoint", "compaction", "input", "interrupt", "score", "score_edit", "error",
    "logger", "info", "span_end", "subtask",
})  # fmt: skip
_STOP_REASONS = (None, "stop", "tool_calls", "max_tokens", "model_length", "content_filter", "unknown")
_SCORING = ("scorer", "scorers")
_AGENTS = ("agent", "handoff")


class Action(NamedTuple):
    """A model's message or a tool event, with the calls that first show in it."""

    part: dict[str, Any]
    calls: list[Call]
    agent: str | None
    place: Location


class _Scope(NamedTuple):
    """Where an event lies. An agent is a sub-agent if it is started within a tool or another agent."""

    agent: str | None = None
    is_nested: bool = False
    is_scoring: bool = False


def calls_in(message: dict[str, Any]) -> list[Call]:
    """The calls that the message makes. A result may only retell those of a sub-agent."""
    if message.get("role") == "tool":
        return []
    blocks = message["content"] if type(message.get("content")) is list else []
    hosted = [(block.get("id"), block.get("name")) for block in blocks if block.get("type") == "tool_use"]
    return hosted + [(call.get("id"), call.get("function")) for call in message.get("tool_calls") or ()]


def actions_of(sample: dict[str, Any], place: Location, conversation: EpisodeBuilder) -> Iterator[Action]:
    """Each reply with calls, and each call's end, in order. A scorer's calls are not the agent's."""
    return _Events(conversation).walk(sample, place, _Scope())


class _Events:
    def __init__(self, conversation: EpisodeBuilder) -> None:
        self._conversation = conversation
        self._spans: dict[Any, _Scope] = {}
        self._asked: list[Call] = []

    def walk(self, holder: dict[str, Any], place: Location, outer: _Scope) -> Iterator[Action]:
        for index, event in enumerate(holder.get("events") or ()):
            kind = event.get("event")
            at = place.child("events", index)
            scope = self._spans.get(event.get("span_id"), outer)
            if kind == "span_begin":
                self._spans[event["id"]] = _within(self._spans.get(event.get("parent_id"), outer), event)
            elif kind == "step":
                # Older logs have no spans. Scoring is the last step.
                outer = _within(outer, event) if event.get("type") in _SCORING else outer
            elif kind not in ("model", "tool") and kind not in _PLAIN_EVENTS:
                self._conversation.warn(f"an event of the type `{kind}` was not read", at)
            elif scope.is_scoring:
                continue
            elif kind == "model":
                yield from self._replies(event, at, scope)
            elif kind == "tool":
                yield self._tool(event, at, scope)
            # Older logs keep a sub-agent's events inside the event that started it.
            if event.get("events"):
                yield from self.walk(event, at, scope._replace(agent=event.get("agent") or SUB_AGENT))

    def _replies(self, event: dict[str, Any], place: Location, scope: _Scope) -> Iterator[Action]:
        # Inspect goes on with the first choice.
        for choice in (event["output"].get("choices") or [])[:1]:
            if choice.get("stop_reason") not in _STOP_REASONS:
                self._conversation.warn(f"a reply ended for the unknown reason `{choice['stop_reason']}`", place)
            if calls := calls_in(choice["message"]):
                self._asked += calls
                yield Action(choice["message"], calls, scope.agent, place.child("output", "choices", 0, "message"))

    def _tool(self, event: dict[str, Any], place: Location, scope: _Scope) -> Action:
        call = (event.get("id"), event.get("function"))
        part = {key: value for key, value in event.items() if key != "events"}
        if call not in self._asked:
            return Action(part, [call], scope.agent, place)
        self._asked.remove(call)
        return Action(part, [], scope.agent, place)


def _within(outer: _Scope, span: dict[str, Any]) -> _Scope:
    kind = span.get("type")
    is_sub_agent = kind == "agent" and outer.is_nested
    return _Scope(
        agent=span.get("name") if is_sub_agent else outer.agent,
        is_nested=outer.is_nested or kind in (*_AGENTS, "tool"),
        is_scoring=outer.is_scoring or kind in _SCORING,
    )
