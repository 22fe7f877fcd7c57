"""Rules about the order of two calls.

Calls of one model reply are parallel. They never satisfy an ordering for each other, and the verdict does
not depend on the order in which the reply lists them.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.scalars import Count, Text
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.operand import Calls, Operand
from assay_core.policy.rules.base import (
    SEQUENCE_VIOLATION,
    Rule,
    RuleState,
    Wording,
    for_value,
    same_value,
    state_class,
)

# How many calls of a reply are searched for the hint that the awaited call came beside this one.
_MOST_BESIDE = 50


@config_class
class Before(Rule):
    """Each `then` call needs an earlier `first` call."""

    described_by = "call"

    first: Operand
    then: Operand
    same: Text | None = None

    def validate(self) -> None:
        if self.first.covers(self.then):
            raise Ineffective("every `then` call is itself a `first` call", fix="name the tool that must come first")

    def default_id(self) -> str:
        return f"before_{self.first.label}_then_{self.then.label}"

    def start(self) -> RuleState:
        return _BeforeState(self, {}, {})

    def judged_calls(self) -> Sequence[Calls]:
        return (self.then,)

    def counted_calls(self) -> Sequence[Calls]:
        return (self.first,)

    def subject(self) -> Calls:
        return self.then

    def awaited_calls(self) -> Calls:
        return self.first

    def heeds_outcomes(self) -> bool:
        return True

    def unprepared(self, history: History, step: int, value: str | None, failed: int | None) -> Problem:
        tool = history.calls[step].tool
        first = self.first
        message = f"`{tool}` was called{for_value(self.same, value)} without {first} before it"
        if failed is not None:
            message += f"; the one at call {failed} failed"
        elif any(self._prepares(history.calls[other], value) for other in history.replies.of(step)[:_MOST_BESIDE]):
            message += " in an earlier reply; calls of one reply are parallel"
        return Problem(
            message,
            code=SEQUENCE_VIOLATION,
            cause=failed,
            expected=f"{first.label} before {tool}",
            actual=f"no earlier {first.label}{for_value(self.same, value)}",
            value=value,
            fix=f"make the agent call {first} first" + (f", with the same `{self.same}`" if self.same else ""),
        )

    def _prepares(self, call: ToolCall, value: str | None) -> bool:
        try:
            return self.first.accepts(call) and same_value(call, self.same) == value
        except Unmeasured:
            return False

    def put_in_words(self, description: tuple[bool, bool]) -> Wording:
        first_seen, is_then_call = description
        text = f"{self.first} has been called" if first_seen else f"{self.then} has to wait for {self.first}"
        context = {"first": self.first.label, "then": self.then.label}
        return text, context | {"first_seen": first_seen, "is_then_call": is_then_call}


@state_class
class _BeforeState(RuleState):
    """`firsts` has the step of the earliest `first` call for each value of `same`, and `failed` of one that failed."""

    rule: Before
    firsts: dict[str | None, int]
    failed: dict[str | None, int]
    has_unreadable_first: bool = False

    def check(self, history: History, step: int, call: ToolCall) -> list[Problem] | None:
        rule = self.rule
        value = rule.same and same_value(call, rule.same)
        first = self.firsts.get(value)
        if first is not None and (call.group is None or history.replies.precedes(first, step)):
            return None
        # A call that is itself a `first` needs no other.
        if rule.first.accepts(call):
            return None
        if self.has_unreadable_first:
            raise Unmeasured(f"an earlier {rule.first} has no readable arguments, so its `{rule.same}` is unknown")
        return [rule.unprepared(history, step, value, self.failed.get(value))]

    def count(self, history: History, step: int, call: ToolCall) -> None:
        same = self.rule.same
        has_failed = call.is_error and not self.rule.first.counts_unless_failed(call)
        try:
            (self.failed if has_failed else self.firsts).setdefault(same and same_value(call, same), step)
        except Unmeasured:
            # A lookup by some other argument says nothing about `same`; one without arguments might.
            if not has_failed and (not isinstance(call.args, dict) or call.args.get(same) is not None):
                self.has_unreadable_first = True

    def describe(self, history: History, step: int, call: ToolCall) -> tuple[bool, bool]:
        first_seen = self.has_unreadable_first or bool(self.firsts)
        try:
            return first_seen, self.rule.then.accepts(call)
        except Unmeasured:
            return first_seen, False


@config_class
class After(Rule):
    """Each `trigger` call needs a `then` call within the next `within` calls."""

    described_by = "memory"

    trigger: Operand
    then: Operand
    within: Count = Count(1)
    same: Text | None = None

    def validate(self) -> None:
        if self.within == 0:
            raise Invalid("`within` must be at least 1", key="within", fix="write 1 for the very next call")

    def default_id(self) -> str:
        return f"after_{self.trigger.label}_then_{self.then.label}"

    def start(self) -> RuleState:
        return _AfterState(self, OrderedDict(), defaultdict(deque))

    def judged_calls(self) -> Sequence[Calls]:
        # Only a deadline breaks the rule, but a call without its `same` cannot be counted.
        return self.counted_calls() if self.same else ()

    def counted_calls(self) -> Sequence[Calls]:
        return self.trigger, self.then

    def subject(self) -> Calls:
        return self.trigger

    def awaited_calls(self) -> Calls:
        return self.then

    def put_in_words(self, is_waiting: bool) -> Wording:
        text = f"waiting for {self.then}" if is_waiting else f"no {self.trigger} is waiting for {self.then}"
        return text, {"trigger": self.trigger.label, "then": self.then.label, "within": self.within}

    def context_at_end(self, cause: int | None, steps: int) -> dict[str, Any]:
        return {"trigger": self.trigger.label, "deadline": (cause or 0) + self.within, "trace_len": steps}


@state_class
class _AfterState(RuleState):
    """The triggers that have no answer yet, oldest first: their values by step, and their steps by value."""

    rule: After
    waiting: OrderedDict[int, str | None]
    by_value: defaultdict[str | None, deque[int]]
    # What is wrong because the last call of a window, which was let through, had the wrong outcome.
    late_problems: tuple[Problem, ...] = ()

    def check(self, history: History, step: int, call: ToolCall) -> None:
        same_value(call, self.rule.same)

    def count(self, history: History, step: int, call: ToolCall) -> None:
        rule = self.rule
        try:
            value = rule.same and same_value(call, rule.same)
        except Unmeasured:
            return
        # The call is a trigger, an answer or both, or it would not be counted.
        is_trigger = rule.trigger.counts(call)
        if self.waiting and (not is_trigger or rule.then.counts(call)):
            triggers = self.by_value[value]
            while triggers and (call.group is None or history.replies.precedes(triggers[0], step)):
                self.waiting.pop(triggers.popleft(), None)
        if is_trigger:
            self.waiting[step] = value
            self.by_value[value].append(step)
            if rule.id not in history.deadlines:
                history.set_deadline(rule.id, step + rule.within)

    def _overdue(self, history: History, step: int) -> list[int]:
        """A window starts and ends at whole replies."""
        if not history.ends_reply(step):
            return []
        latest = step - self.rule.within
        return list(takewhile(lambda trigger: history.replies.of(trigger)[-1] <= latest, self.waiting))

    def check_deadline(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        for trigger in self._overdue(history, step):
            if not self._answers(call, trigger):
                yield self._overrun(history, trigger, step)

    def _answers(self, call: ToolCall, trigger: int) -> bool:
        return self.rule.then.accepts(call) and same_value(call, self.rule.same) == self.waiting[trigger]

    def _overrun(self, history: History, trigger: int, step: int) -> Problem:
        within = self.rule.within
        return self._unanswered(history, trigger, step, f"within {within} call{'s' * (within > 1)}")

    def pass_deadline(self, history: History, step: int) -> None:
        for trigger in self._overdue(history, step):
            with suppress(Unmeasured):
                if self.rule.then.reads_outcome and self._answers(history.calls[step], trigger):
                    self.late_problems += (self._overrun(history, trigger, step),)
            del self.waiting[trigger]
        oldest = next(iter(self.waiting), None)
        history.set_deadline(self.rule.id, None if oldest is None else oldest + self.rule.within)

    def finish(self, history: History) -> list[Problem]:
        when = "before the episode ended"
        return [*self.late_problems, *(self._unanswered(history, trigger, trigger, when) for trigger in self.waiting)]

    def _unanswered(self, history: History, trigger: int, blamed: int, when: str) -> Problem:
        rule = self.rule
        tool = history.calls[trigger].tool
        value = self.waiting[trigger]
        return Problem(
            f"`{tool}` at call {trigger} was not followed by {rule.then}{for_value(rule.same, value)} {when}",
            code=SEQUENCE_VIOLATION,
            step=blamed,
            cause=trigger,
            expected=f"{rule.then.label} within {rule.within} of call {trigger}",
            value=[tool, value],
            fix=f"make the agent call {rule.then} after `{tool}`",
        )

    def describe(self, history: History, step: int, call: ToolCall) -> bool:
        return bool(self.waiting)


@config_class
class NeverAfter(Rule):
    """No `forbidden` call comes after a `trigger` call, or in the same reply as one."""

    described_by = "memory"

    trigger: Operand
    forbidden: Operand
    same: Text | None = None

    def default_id(self) -> str:
        return f"never_after_{self.trigger.label}_forbidden_{self.forbidden.label}"

    def start(self) -> RuleState:
        return _NeverAfterState(self, {}, {})

    def judged_calls(self) -> Sequence[Calls]:
        return self.trigger, self.forbidden

    def counted_calls(self) -> Sequence[Calls]:
        return self.trigger, self._forbidden_however_it_ended

    @cached_property
    def _forbidden_however_it_ended(self) -> Operand:
        # A forbidden call is remembered only to be judged once its reply is whole, so its outcome has no say.
        return Operand(choice._replace(outcome=None) for choice in self.forbidden.choices)

    def subject(self) -> Calls:
        return self.trigger

    def forbidden_tools(self) -> Sequence[str]:
        return self.forbidden.tools

    def too_late(self, history: History, step: int, trigger: int, value: str | None) -> Problem:
        tool = history.calls[step].tool
        cause = history.calls[trigger].tool
        is_parallel = history.replies.of(step)[0] == history.replies.of(trigger)[0]
        when = "in the same reply as" if is_parallel else "after"
        return Problem(
            f"`{tool}` was called{for_value(self.same, value)} {when} `{cause}` at call {trigger}",
            code=SEQUENCE_VIOLATION,
            step=step,
            cause=trigger,
            expected=f"no {tool} after {cause}",
            value=value,
            fix=f"stop the agent from calling `{tool}` once it has called `{cause}`",
        )

    def put_in_words(self, is_triggered: bool) -> Wording:
        text = f"{self.forbidden} is now forbidden" if is_triggered else f"{self.trigger} has not been called"
        return text, {"trigger": self.trigger.label, "forbidden": self.forbidden.label, "triggered": is_triggered}


@state_class
class _NeverAfterState(RuleState):
    """`triggers` has the first for each value of `same`.

    `unblamed` has the forbidden calls that a trigger later in their reply would make wrong, by group and value;
    under the group alone, those whose value is unknown.
    """

    rule: NeverAfter
    triggers: dict[str | None, int]
    unblamed: dict[tuple[int, str | None] | int, list[int]]

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem] | None:
        if self.triggers or self.unblamed or self.rule.same:
            return self._problems(history, step, call)
        return None

    def _problems(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        rule = self.rule
        if self.triggers and rule.forbidden.accepts(call):
            value = same_value(call, rule.same)
            if value in self.triggers:
                yield rule.too_late(history, step, self.triggers[value], value)
        if not rule.trigger.accepts(call):
            return
        value = same_value(call, rule.same)
        if call.group is not None:
            for earlier in self.unblamed.get((call.group, value), ()):
                yield rule.too_late(history, earlier, step, value)
            if call.group in self.unblamed:
                raise Unmeasured(f"a call of {rule.forbidden} in the same reply has no `{rule.same}`")

    def count(self, history: History, step: int, call: ToolCall) -> None:
        rule = self.rule
        group = call.group
        if group is None and not rule.trigger.counts(call):
            return
        try:
            value = rule.same and same_value(call, rule.same)
        except Unmeasured:
            if group is not None and rule.forbidden.accepts(call):
                self.unblamed.setdefault(group, []).append(step)
            return
        if rule.trigger.counts(call):
            self.triggers.setdefault(value, step)
            if group is not None:
                self.unblamed.pop((group, value), None)
        if group is not None and self.triggers.get(value, step) == step and rule.forbidden.accepts(call):
            self.unblamed.setdefault((group, value), []).append(step)

    def describe(self, history: History, step: int, call: ToolCall) -> bool:
        return bool(self.triggers)
