"""Rules about whether a tool is called, and how often."""

from collections.abc import Iterator, Sequence

from assay_core.model.episode import TRUNCATED, ToolCall
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.json import dumps
from assay_core.parsing.scalars import Count, Text
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.operand import EVERY_TOOL, Calls, Operand
from assay_core.policy.rules.base import (
    SEQUENCE_VIOLATION,
    CallRule,
    Rule,
    RuleState,
    Wording,
    for_value,
    same_value,
    state_class,
)


@config_class
class _Wanted(Rule):
    """A rule that waits for one call of `tool`."""

    tool: Operand

    def judged_calls(self) -> Sequence[Calls]:
        return ()

    def counted_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def awaited_calls(self) -> Calls:
        return self.tool


@config_class
class Require(_Wanted):
    """`tool` is called at some point."""

    described_by = "memory"

    def default_id(self) -> str:
        return f"require_{self.tool.label}"

    def start(self) -> RuleState:
        return _RequireState(self)

    def put_in_words(self, is_called: bool) -> Wording:
        return f"{self.tool} has {'' if is_called else 'not yet '}been called", None


@state_class
class _RequireState(RuleState):
    rule: Require
    is_called: bool = False

    def count(self, history: History, step: int, call: ToolCall) -> None:
        self.is_called = True

    def finish(self, history: History) -> Iterator[Problem]:
        tool = self.rule.tool
        if not self.is_called:
            yield Problem(
                f"{tool} is required but was never called",
                code=SEQUENCE_VIOLATION,
                expected=f"a call of {tool.label}",
                fix=f"make the agent call {tool}",
            )

    def describe(self, history: History, step: int, call: ToolCall) -> bool:
        return self.is_called


@config_class
class Eventually(_Wanted):
    """`tool` is among the first `within` calls."""

    within: Count

    def validate(self) -> None:
        if self.within == 0:
            raise Invalid("`within` must be at least 1", key="within", fix="write 1 for the very first call")

    def default_id(self) -> str:
        return f"eventually_{self.tool.label}_{self.within}"

    def start(self) -> RuleState:
        return _EventuallyState(self)

    def first_deadline(self) -> int:
        return self.within - 1

    def missed(self) -> Problem:
        return Problem(
            f"{self.tool} was not among the first {self.within} calls",
            code=SEQUENCE_VIOLATION,
            expected=f"{self.tool.label} within {self.within} calls",
            fix=f"make the agent call {self.tool} earlier",
        )

    def put_in_words(self, description: tuple[bool, int]) -> Wording:
        is_called, step = description
        context = {"required_tool": self.tool.label, "within": self.within, "current_index": step, "seen": is_called}
        if is_called:
            return f"{self.tool} has been called", context
        return f"{self.tool} is due by call {self.first_deadline()}", context


@state_class
class _EventuallyState(RuleState):
    rule: Eventually
    is_called: bool = False
    is_missed: bool = False

    def count(self, history: History, step: int, call: ToolCall) -> None:
        if not self.is_called and (self.is_missed or self.rule.id in history.deadlines):
            self.is_called = True
            history.set_deadline(self.rule.id, None)

    def check_deadline(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        if history.ends_reply(step) and not self.rule.tool.accepts(call):
            yield self.rule.missed()

    def pass_deadline(self, history: History, step: int) -> None:
        if history.ends_reply(step) and not self.is_called:
            # A call that fits but for its outcome was let through; `finish` reports that.
            self.is_missed = not self.rule.tool.accepts(history.calls[step])
            history.set_deadline(self.rule.id, None)

    def finish(self, history: History) -> list[Problem] | None:
        return None if self.is_called or self.is_missed else [self.rule.missed()]

    def describe(self, history: History, step: int, call: ToolCall) -> tuple[bool, int]:
        return self.is_called, step


@config_class
class MaxCalls(Rule):
    """`tool` is called at most `max` times."""

    described_by = "call"

    tool: Operand
    max: Count
    same: Text | None = None

    def default_id(self) -> str:
        return f"max_calls_{self.tool.label}_{self.max}"

    def start(self) -> RuleState:
        return _MaxCallsState(self, {})

    def judged_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def counted_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def exceeded(self, number: int, value: str | None) -> Problem:
        which = f"this call comes after {number - 1}" if self.tool.reads_outcome else f"this is call number {number}"
        return Problem(
            f"{which} of {self.tool}{for_value(self.same, value)}; the limit is {self.max}",
            code=SEQUENCE_VIOLATION,
            expected=f"at most {self.max}",
            actual=number,
            value=value,
            fix=f"make the agent call {self.tool} less often",
        )

    def put_in_words(self, made: int) -> Wording:
        context = {"tool": self.tool.label, "max": self.max, "current_count": made}
        return f"{made} of at most {self.max} calls of {self.tool}", context


@state_class
class _MaxCallsState(RuleState):
    rule: MaxCalls
    made: dict[str | None, int]

    def check(self, history: History, step: int, call: ToolCall) -> list[Problem] | None:
        rule = self.rule
        value = rule.same and same_value(call, rule.same)
        made = self.made.get(value, 0)
        return None if made < rule.max else [rule.exceeded(made + 1, value)]

    def count(self, history: History, step: int, call: ToolCall) -> None:
        value = self.rule.same and same_value(call, self.rule.same)
        self.made[value] = self.made.get(value, 0) + 1

    def describe(self, history: History, step: int, call: ToolCall) -> int:
        try:
            return self.made.get(same_value(call, self.rule.same), 0)
        except Unmeasured:
            return 0


@config_class
class Limit(CallRule):
    """An episode has at most `max` calls. `key` is the policy's name for the limit."""

    key: str
    max: int

    def default_id(self) -> str:
        return self.key

    def check(self, history: History, step: int, call: ToolCall) -> list[Problem] | None:
        if step < self.max:
            return None
        problem = Problem(
            f"this is call number {step + 1}; the limit is {self.max}",
            code="E_RATE_LIMIT",
            expected=f"at most {self.max}",
            actual=step + 1,
            fix="make the agent finish in fewer calls",
        )
        return [problem]


@config_class
class MaxRepeats(Rule):
    """The same tool is not called with the same arguments more than `max` times running."""

    described_by = "call"

    max: Count
    tool: Operand = EVERY_TOOL

    def validate(self) -> None:
        if self.max == 0:
            raise Invalid("`max` must be at least 1", key="max", fix="write 1 to forbid any repeat")

    def default_id(self) -> str:
        return f"max_repeats_{self.max}"

    def start(self) -> RuleState:
        return _MaxRepeatsState(self)

    def judged_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def counted_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def subject(self) -> Calls:
        return self.tool

    def put_in_words(self, length: int) -> Wording:
        return f"{length} of at most {self.max} equal calls running", {"max": self.max}


@state_class
class _MaxRepeatsState(RuleState):
    """`length` equal calls end at the step `latest`. It is doubtful if unknown arguments were taken as equal."""

    rule: MaxRepeats
    latest: int | None = None
    length: int = 0
    is_doubtful: bool = False

    def _with(self, history: History, step: int, call: ToolCall) -> tuple[int, bool]:
        """The length, and whether it is doubtful, once this call is made."""
        repeats = self.latest == step - 1 and _repeats(call, history.calls[step - 1])
        if repeats is False:
            return 1, False
        return self.length + 1, self.is_doubtful or repeats is None

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        most = self.rule.max
        length, is_doubtful = self._with(history, step, call)
        if length <= most:
            return
        running = f"`{call.tool}` was called {length} times running"
        if is_doubtful:
            fix = "record the calls' whole arguments as JSON"
            raise Unmeasured(f"{running}, and its whole arguments are unknown", fix=fix)
        yield Problem(
            f"{running} with the same arguments; the limit is {most}",
            code=SEQUENCE_VIOLATION,
            cause=step - length + 1,
            expected=f"at most {most}",
            actual=length,
            value=call.args,
            fix="make the agent stop or change course when a call does not help",
        )

    def count(self, history: History, step: int, call: ToolCall) -> None:
        self.length, self.is_doubtful = self._with(history, step, call)
        self.latest = step

    def describe(self, history: History, step: int, call: ToolCall) -> int:
        return self.length if self.latest == step else 0


def _repeats(call: ToolCall, previous: ToolCall) -> bool | None:
    """Whether the two calls are equal; None if the trace does not hold enough of them to tell."""
    if call.full_tool != previous.full_tool:
        return False
    if call.args is None or previous.args is None:
        is_same_text = call.raw_args is not None and call.raw_args == previous.raw_args
        return is_same_text or None
    text = dumps(call.args, sort_keys=True)
    earlier = dumps(previous.args, sort_keys=True)
    if TRUNCATED in text or TRUNCATED in earlier:
        return None
    return text == earlier
