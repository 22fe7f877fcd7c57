"""The one policy engine: rules wired into a per-tool dispatch table, and a monitor that steps it.

Each rule gives checks and updates. A check looks at a call and may report; it never changes what the
rule remembers, so a refused call leaves no trace. An update then counts the call as made.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from assay_core.model.episode import ToolCall, Turn
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem, Severity
from assay_core.model.location import Location
from assay_core.policy.operand import Match

NEVER = sys.maxsize

Action = Callable[["Monitor", int, ToolCall], None]


class Matcher(Protocol):
    @property
    def names(self) -> Collection[str] | None:
        """The only tools that can match, if they can be listed."""

    def match(self, tool: str) -> Match: ...


class Breach(NamedTuple):
    """A rule that was broken or could not be measured. `rule` is its index in the policy."""

    rule: int
    problem: Problem
    at_end: bool


class Deadline(NamedTuple):
    """`check` runs from the call at its `Monitor.due` on; `expire` then returns the rule's next deadline."""

    check: Action
    expire: Callable[[Monitor, int], int]


class Program:
    """`table` has each tool's checks and updates, worked out when its name is first seen. Safe to share."""

    def __init__(self) -> None:
        self.table: dict[str, tuple[tuple[Action, ...], tuple[Action, ...]]] = {}
        self.wirings: list[Wiring] = []
        self.memories: list[Callable[[], Any]] = []
        self.deadlines: dict[int, Deadline] = {}
        self.endings: list[Callable[[Monitor], None]] = []
        self.first_due: dict[int, int] = {}
        # The rules by the tools that they name; under None, those with a pattern.
        self._concerning: dict[str | None, set[int]] = {}

    def wire_in(self, index: int, calls: Matcher) -> None:
        for name in (None,) if calls.names is None else calls.names:
            self._concerning.setdefault(name, set()).add(index)

    def concerning(self, tool: str) -> list[Wiring]:
        """The rules that may have something to do with this tool, in order."""
        indexes = {*self._concerning.get(tool, ()), *self._concerning.get(None, ())}
        return [self.wirings[index] for index in sorted(indexes)]

    def enter(self, tool: str) -> tuple[tuple[Action, ...], tuple[Action, ...]]:
        wirings = self.concerning(tool)
        checks = tuple(a for w in wirings for a in w.actions_for(tool, w.checks, reports=True))
        updates = tuple(a for w in wirings for a in w.actions_for(tool, w.updates, reports=False))
        # Whether a call counts for an update can be unknown too, and only a check may say so.
        doubts = tuple(a for w in wirings for a in w.doubts_for(tool))
        self.table[tool] = entry = checks + doubts, updates
        return entry


class Wiring:
    """One rule's part of a program. The rule calls these methods once, when the policy is compiled."""

    def __init__(
        self, program: Program, rule_id: str, severity: Severity, message: str | None, place: Location | None
    ) -> None:
        self._program, self.index = program, len(program.wirings)
        self.rule_id, self._severity, self._message, self.place = rule_id, severity, message, place
        self.checks: list[tuple[Matcher, Action]] = []
        self.updates: list[tuple[Matcher, Action]] = []
        self._arguments: set[str] = set()
        # Whether the rule is broken by the lack of a call, which a call with unknown arguments may have been.
        self.requires_calls = False
        self.subject: Matcher | None = None
        # For `explain`: a hashable summary of the rule at a step, and that summary in words and as context.
        self.state: Callable[[Monitor, int, ToolCall], Any] = lambda _m, _step, _call: None
        # Whether the state depends on the current call or step, beyond what the rule remembers.
        self.varies_with: Literal["call", "step"] | None = None
        self.describe: Callable[[Any], tuple[str, dict[str, Any] | None]] = lambda _: ("holds", None)
        program.wirings.append(self)

    def memory(self, factory: Callable[[], Any]) -> int:
        """The index in `Monitor.memory` of a new value that lasts for one episode."""
        self._program.memories.append(factory)
        return len(self._program.memories) - 1

    def check(self, calls: Matcher, action: Action) -> None:
        self.checks.append((calls, action))
        self._arguments.update(getattr(calls, "arguments", ()))
        self._program.wire_in(self.index, calls)

    def update(self, calls: Matcher, action: Action) -> None:
        self.updates.append((calls, action))
        self._program.wire_in(self.index, calls)

    def deadline(self, check: Action, expire: Callable[[Monitor, int], int], first: int = NEVER) -> None:
        self._program.deadlines[self.index] = Deadline(check, expire)
        if first != NEVER:
            self._program.first_due[self.index] = first

    def at_end(self, action: Callable[[Monitor], None]) -> None:
        self._program.endings.append(action)

    def report(self, monitor: Monitor, step: int | None, message: str, code: str, **details: Any) -> None:
        if self.requires_calls and self.index in monitor.doubted:
            self.unmeasured(monitor, step, Unmeasured(f"{message}, unless a call with unknown arguments counts"))
            return
        details.setdefault("related", self.place)
        # What a selector read of the call is an offending value too.
        if self._arguments and step is not None and isinstance(args := monitor.calls[step].args, dict):
            details["value"] = [details.get("value"), {name: args[name] for name in self._arguments if name in args}]
        problem = Problem(
            f"{self._message} ({message})" if self._message else message,
            step=step,
            code=code,
            rule=self.rule_id,
            severity=self._severity,
            **details,
        )
        monitor.breaches.append(Breach(self.index, problem, monitor.ended))

    def unmeasured(self, monitor: Monitor, step: int | None, error: Unmeasured) -> None:
        problem = Problem(
            str(error), fix=error.fix, step=step, code=error.code, rule=self.rule_id,
            severity=self._severity, unmeasured=True, related=self.place,
        )  # fmt: skip
        if not monitor.breaches or monitor.breaches[-1].problem != problem:
            monitor.breaches.append(Breach(self.index, problem, monitor.ended))

    def measuring(self, action: Action, *, doubts: bool = False) -> Action:
        """The check, with `Unmeasured` turned into a report; with `doubts`, also into `Monitor.doubted`."""

        def guarded(monitor: Monitor, step: int, call: ToolCall) -> None:
            try:
                action(monitor, step, call)
            except Unmeasured as error:
                self.unmeasured(monitor, step, error)
                monitor.doubted += (self.index,) * (doubts and self.index not in monitor.doubted)

        return guarded

    def actions_for(self, tool: str, wired: list[tuple[Matcher, Action]], *, reports: bool) -> list[Action]:
        matches = [(calls.match(tool), calls, action) for calls, action in wired]
        return [
            action if match is True else self._selective(match, action, calls is self.subject, reports)
            for match, calls, action in matches
            if match
        ]

    def doubts_for(self, tool: str) -> list[Action]:
        tests = [calls.match(tool) for calls, _ in self.updates]
        return [self.measuring(_asking(test), doubts=True) for test in tests if callable(test)]

    def _selective(self, accepts: Callable[[ToolCall], bool], action: Action, exercises: bool, reports: bool) -> Action:
        def selective(monitor: Monitor, step: int, call: ToolCall) -> None:
            try:
                if not accepts(call):
                    return
            except Unmeasured as error:
                if reports:
                    self.unmeasured(monitor, step, error)
                return
            if exercises:
                monitor.selected.add(self.index)
            action(monitor, step, call)

        return selective


def _asking(test: Callable[[ToolCall], bool]) -> Action:
    def ask(_monitor: Monitor, _step: int, call: ToolCall) -> None:
        test(call)

    return ask


class Monitor:
    """The state of one episode under one policy.

    `selected` holds the rules whose subject matched by its arguments, and `doubted` those for which a call may or
    may not have counted. `late` has the calls whose results a live caller handed in. `due` has the step at which
    each rule's next deadline falls, and none falls before `alarm`.
    """

    __slots__ = (
        "_groups",
        "alarm",
        "breaches",
        "calls",
        "doubted",
        "due",
        "ended",
        "late",
        "memory",
        "program",
        "selected",
        "turns",
    )

    def __init__(self, program: Program, calls: Sequence[ToolCall], turns: Sequence[Turn] = ()) -> None:
        self.program, self.calls, self.turns = program, calls, turns
        self.memory = [factory() for factory in program.memories]
        self.breaches: list[Breach] = []
        self.selected: set[int] = set()
        self.doubted: tuple[int, ...] = ()
        self.late: list[int] = []
        self.due, self.ended = program.first_due.copy(), False
        self.alarm = min(self.due.values(), default=NEVER)
        self._groups: tuple[int, dict[int, tuple[int, int]]] | None = None

    def advance(self, start: int, calls: Sequence[ToolCall], *, refuse: bool = False) -> bool:
        """Step these calls, the first of which is at `start`.

        With `refuse`, a call that draws an error is not counted as made, and the answer is false.
        """
        program, breaches, table = self.program, self.breaches, self.program.table
        for step, call in enumerate(calls, start):
            try:
                checks, updates = table[call.tool]
            except KeyError:
                checks, updates = program.enter(call.tool)
            if checks:
                for check in checks:
                    check(self, step, call)
            due = self._check_deadlines(step, call) if step >= self.alarm else None
            if refuse and breaches and any(breach.problem.severity == "error" for breach in breaches):
                self._groups, self.doubted = None, ()
                return False
            if updates:
                for update in updates:
                    update(self, step, call)
            if due is not None:
                for rule in due:
                    self.schedule(rule, program.deadlines[rule].expire(self, step))
                self.alarm = min(self.due.values(), default=NEVER)
        return True

    def schedule(self, rule: int, step: int) -> None:
        """Move a rule's next deadline to this step, or end it with `NEVER`."""
        if step == NEVER:
            self.due.pop(rule, None)
        else:
            self.due[rule], self.alarm = step, min(self.alarm, step)

    def _check_deadlines(self, step: int, call: ToolCall) -> list[int]:
        rules = sorted([rule for rule, due in self.due.items() if due <= step])
        for rule in rules:
            self.program.deadlines[rule].check(self, step, call)
        return rules

    def finish(self, *, complete: bool = True) -> None:
        """Settle what can be known only at the end. In an episode cut short, that is nothing."""
        self.ended = True
        if complete:
            for ending in self.program.endings:
                ending(self)

    def span(self, step: int) -> tuple[int, int]:
        """The first and last step of the model reply that this step's call came in."""
        group = self.calls[step].group
        if group is None:
            return step, step
        known, spans = self._groups or (0, {})
        if group not in spans or known < len(self.calls):
            known = min(known, step)
            for index in range(known, len(self.calls)):
                if (other := self.calls[index].group) is not None:
                    spans[other] = spans.get(other, (index,))[0], index
            self._groups = len(self.calls), spans
        return spans[group]
