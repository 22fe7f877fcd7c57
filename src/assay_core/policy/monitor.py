"""The one policy engine: it shows each call to the states of the rules that it concerns."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from time import perf_counter
from typing import Any, NamedTuple, Self

from attrs import evolve

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.policy.dispatch import Dispatch
from assay_core.policy.history import NEVER, History
from assay_core.policy.operand import Operand
from assay_core.policy.rules.base import Rule
from assay_core.safety.credentials.stand_ins import judging


class Breach(NamedTuple):
    """A rule that was broken or could not be measured. Without a rule, it is about the episode as a whole."""

    rule: Rule | None
    problem: Problem
    at_end: bool


class Monitor:
    """The state of one episode under one policy. Its `breaches` are the verdict."""

    __slots__ = ("_dispatch", "_in_doubt", "breaches", "duration", "has_ended", "history", "states")

    def __init__(self, dispatch: Dispatch, episode: Episode) -> None:
        self._dispatch = dispatch
        self.history = History(episode, dispatch.first_deadlines)
        self.states = [start() for start in dispatch.starters]
        self.breaches: list[Breach] = []
        self.has_ended = False
        self.duration = 0.0
        # The rules for which an awaited call may or may not have been made.
        self._in_doubt: set[int] = set()

    def run(self) -> Self:
        """Step the whole episode."""
        started = perf_counter()
        with judging(self.history.episode):
            self.advance(0, self.history.calls)
            self.finish()
        self.duration = perf_counter() - started
        return self

    def advance(self, start: int, calls: Sequence[ToolCall], *, may_refuse: bool = False) -> bool:
        """Step these calls, the first of which is at `start`.

        With `may_refuse`, a call that draws an error is not counted as made, and the answer is false.
        """
        history = self.history
        states = self.states
        dispatch = self._dispatch
        table = dispatch.table
        for step, call in enumerate(calls, start):
            try:
                checks, counts = table[call.tool if call.server is None else call.full_tool]
            except KeyError:
                checks, counts = dispatch.enter(call.full_tool)
            for position in checks:
                try:
                    if problems := states[position].check(history, step, call):
                        self._report(position, step, problems)
                except Exception as error:
                    self._cannot_tell(position, step, error)
            due = self._check_deadlines(step, call) if step >= history.alarm else None
            if may_refuse and self.has_errors:
                self._in_doubt.clear()
                history.replies.take_back()
                return False
            for position in counts:
                try:
                    states[position].count(history, step, call)
                except Exception as error:
                    self._cannot_tell(position, step, error)
            if due is not None:
                self._pass_deadlines(due, step)
        return True

    @property
    def has_errors(self) -> bool:
        return bool(self.breaches) and any(breach.problem.severity == "error" for breach in self.breaches)

    def _check_deadlines(self, step: int, call: ToolCall) -> list[int]:
        positions = self._dispatch.positions
        due = sorted([positions[rule_id] for rule_id, deadline in self.history.deadlines.items() if deadline <= step])
        for position in due:
            self._ask(position, step, self.states[position].check_deadline, step, call)
        return due

    def _pass_deadlines(self, due: list[int], step: int) -> None:
        for position in due:
            self._ask(position, step, self.states[position].pass_deadline, step)
        self.history.alarm = min(self.history.deadlines.values(), default=NEVER)

    def finish(self) -> None:
        """Settle what can be known only at the end. In an episode cut short, that is nothing."""
        self.has_ended = True
        episode = self.history.episode
        if episode.complete:
            for position in self._dispatch.finishing:
                try:
                    if problems := self.states[position].finish(self.history):
                        self._report(position, None, problems)
                except Exception as error:
                    self._cannot_tell(position, None, error)
        for problem in episode.blind_spots() if episode.warnings or episode.meta else ():
            self._add(None, problem)
        try:
            episode.require_complete()
        except Unmeasured as error:
            self._add(None, error.problem())

    def _ask(self, position: int, step: int, method: Callable[..., Iterable[Problem] | None], *args: Any) -> None:
        try:
            self._report(position, step, method(self.history, *args) or ())
        except Exception as error:
            self._cannot_tell(position, step, error)

    def _report(self, position: int, step: int | None, problems: Iterable[Problem]) -> None:
        rule = self._dispatch.rules[position]
        for problem in problems:
            blamed = step if problem.step is None else problem.step
            if problem.unmeasured:
                self._add_unmeasured(rule, evolve(problem, step=blamed))
            elif other := self._unseen_call(position, step):
                doubt = Unmeasured(f"{problem.message}, unless {other} counts")
                self._add_unmeasured(rule, doubt.problem(blamed))
            else:
                self._add(rule, self._as_breach_of(rule, problem, blamed))

    def _unseen_call(self, position: int, step: int | None) -> str | None:
        """The call that may have satisfied a rule which seems to be broken for want of one."""
        if position in self._in_doubt:
            return "a call with unknown arguments"
        is_for_want = self.has_ended or self._dispatch.rules[position].awaited_calls() is not None
        if is_for_want and self.history.episode.may_hide_calls_before(NEVER if step is None else step):
            return "a hidden call"
        return None

    def _as_breach_of(self, rule: Rule, problem: Problem, step: int | None) -> Problem:
        value = problem.value
        args = None if step is None else self.history.calls[step].args
        # What a selector read of the call is an offending value too.
        read = {name for calls in rule.judged_calls() if isinstance(calls, Operand) for name in calls.arguments}
        if read and isinstance(args, dict):
            value = [value, {name: args[name] for name in read if name in args}]
        return evolve(
            problem,
            message=f"{rule.message} ({problem.message})" if rule.message else problem.message,
            step=step,
            value=value,
            code=problem.code or "E_POLICY_VIOLATION",
            rule=rule.id,
            severity=rule.severity if problem.severity == "error" else problem.severity,
            related=problem.related or rule.location,
        )

    def _cannot_tell(self, position: int, step: int | None, error: Exception) -> None:
        """Whatever a rule raises, the rule is not measured."""
        rule = self._dispatch.rules[position]
        if isinstance(error, RecursionError | MemoryError):
            raise error
        if not isinstance(error, Unmeasured):
            error = Unmeasured(f"the rule `{rule.id}` raised {error!r}", code="E_CHECK_CRASHED")
        self._add_unmeasured(rule, error.problem(step))
        awaited = rule.awaited_calls()
        if awaited is not None and step is not None and awaited.match(self.history.calls[step].full_tool):
            self._in_doubt.add(position)

    def _add_unmeasured(self, rule: Rule, problem: Problem) -> None:
        severity = "error" if problem.code == "E_CHECK_CRASHED" else rule.severity
        problem = evolve(problem, rule=rule.id, severity=severity, related=rule.location)
        at_this_step = takewhile(lambda breach: breach.problem.step == problem.step, reversed(self.breaches))
        if all(breach.problem != problem for breach in at_this_step):
            self._add(rule, problem)

    def _add(self, rule: Rule | None, problem: Problem) -> None:
        self.breaches.append(Breach(rule, problem, self.has_ended))
