"""Rules about the order of a list of tools."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Ineffective
from assay_core.model.finding import Problem
from assay_core.parsing.structure import config_class
from assay_core.policy.exact import ExactList
from assay_core.policy.history import History
from assay_core.policy.operand import EVERY_TOOL, Calls, Operand
from assay_core.policy.rules.base import SEQUENCE_VIOLATION, Rule, RuleState, Wording, state_class


@config_class
class InOrder(Rule):
    """Once begun, the `tools` are called in this order; if `strict`, with nothing in between."""

    described_by = "memory"

    tools: tuple[Operand, ...]
    strict: bool = False

    def validate(self) -> None:
        if len(self.tools) < 2:
            fix = "list more tools, or use `require`"
            raise Ineffective("a sequence of fewer than two tools has no order", fix=fix)

    def default_id(self) -> str:
        return "sequence_" + "_".join(tool.label for tool in self.tools)

    def start(self) -> RuleState:
        return _InOrderState(self, [])

    @cached_property
    def order(self) -> str:
        return " > ".join(tool.label for tool in self.tools)

    @cached_property
    def _members(self) -> Operand:
        return Operand([choice for tool in self.tools for choice in tool.choices])

    def judged_calls(self) -> Sequence[Calls]:
        return (EVERY_TOOL,) if self.strict else self.tools

    def counted_calls(self) -> Sequence[Calls]:
        return self.tools

    def subject(self) -> Calls:
        return self.tools[0]

    def awaited_calls(self) -> Calls:
        return self._members

    def put_in_words(self, progress: int) -> Wording:
        context = {"tools": [tool.label for tool in self.tools], "strict": self.strict, "progress": progress}
        return f"{progress} of {len(self.tools)} in {self.order} done", context


@state_class
class _InOrderState(RuleState):
    """`done` has the step of each member that has been called in its turn."""

    rule: InOrder
    done: list[int]

    def _follows_last(self, history: History, step: int) -> bool:
        return not self.done or history.replies.precedes(self.done[-1], step)

    def _is_next(self, history: History, step: int, call: ToolCall) -> bool:
        return self.rule.tools[len(self.done)].accepts(call) and self._follows_last(history, step)

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        rule = self.rule
        if len(self.done) == len(rule.tools) or self._is_next(history, step, call):
            return
        # What counts is how far the sequence had got before this reply.
        reached = len(self.done) if self._follows_last(history, step) else len(self.done) - 1
        if rule.strict:
            is_out_of_turn = bool(self.done)
        else:
            is_out_of_turn = any(tool.accepts(call) for tool in rule.tools[reached + 1 :])
        if is_out_of_turn:
            yield Problem(
                f"`{call.tool}` was called where {rule.tools[reached]} is next in {rule.order}",
                code=SEQUENCE_VIOLATION,
                cause=self.done[-1] if self.done else None,
                expected=rule.tools[reached].label,
                actual=call.tool,
                fix=f"make the agent call {rule.order} in this order",
            )

    def count(self, history: History, step: int, call: ToolCall) -> None:
        tools = self.rule.tools
        if len(self.done) < len(tools) and tools[len(self.done)].counts(call) and self._follows_last(history, step):
            self.done.append(step)

    def finish(self, history: History) -> Iterator[Problem]:
        rule = self.rule
        if 0 < len(self.done) < len(rule.tools):
            missing = rule.tools[len(self.done)]
            yield Problem(
                f"the episode ended before {missing}, in the middle of {rule.order}",
                code=SEQUENCE_VIOLATION,
                step=self.done[-1],
                cause=self.done[-1],
                expected=missing.label,
                fix=f"make the agent finish {rule.order}",
            )

    def describe(self, history: History, step: int, call: ToolCall) -> int:
        return len(self.done)


@config_class
class ExactOrder(Rule):
    """The calls are exactly these, in this order but for those of one reply: upstream's bare list of names."""

    described_by = "memory"

    names: tuple[str, ...]

    def default_id(self) -> str:
        return "exact_sequence"

    def start(self) -> RuleState:
        return _ExactOrderState(self, ExactList(self.names))

    def named_tools(self) -> Sequence[str]:
        return self.names

    def problem(self, history: History, message: str) -> Problem:
        return Problem(
            message,
            code=SEQUENCE_VIOLATION,
            expected=self.names,
            actual=[call.tool for call in history.calls],
            fix="make the agent call exactly these tools, in this order",
        )


@state_class
class _ExactOrderState(RuleState):
    rule: ExactOrder
    places: ExactList
    has_diverged: bool = False

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        if not self.has_diverged and self.places.place_for(step, call, history.replies.of(step)) is None:
            yield self.rule.problem(history, self.places.misfit(step, call))

    def count(self, history: History, step: int, call: ToolCall) -> None:
        place = None if self.has_diverged else self.places.place_for(step, call, history.replies.of(step))
        if place is None:
            self.has_diverged = True
        else:
            self.places.take(place)

    def finish(self, history: History) -> Iterator[Problem]:
        missing = self.rule.names[self.places.next :]
        if missing and not self.has_diverged:
            yield self.rule.problem(history, f"the calls end where the sequence has `{missing[0]}`")

    def describe(self, history: History, step: int, call: ToolCall) -> str:
        return "the calls have left the sequence" if self.has_diverged else "the calls follow the sequence"
