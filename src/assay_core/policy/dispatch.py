"""Which rules a call is shown to, worked out once for each tool."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from assay_core.model.episode import Tool, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.policy.history import History
from assay_core.policy.names import all_names
from assay_core.policy.operand import Calls, Operand
from assay_core.policy.rules.base import Rule, RuleState, state_class

# The positions, among a policy's rules, of those that check a tool's calls and of those that count them.
Entry = tuple[tuple[int, ...], tuple[int, ...]]


class Dispatch:
    """What the monitors of one policy share, across threads too. `table` gains a tool's entry when it is first seen."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.positions: dict[str, int] = {rule.id: position for position, rule in enumerate(rules)}
        self.starters = [_starter(rule) for rule in rules]
        self.first_deadlines: dict[str, int] = {
            rule.id: step for rule in rules if (step := rule.first_deadline()) is not None
        }
        # Most rules have nothing to say at the end.
        self.finishing = [n for n, start in enumerate(self.starters) if type(start()).finish is not RuleState.finish]
        self.table: dict[Tool, Entry] = {}
        self._judged = [rule.judged_calls() for rule in rules]
        self._counted = [rule.counted_calls() for rule in rules]
        # The rules by the tools that they name; under None, those that may concern any tool.
        self._by_name: dict[str | None, set[int]] = {}
        for position, (judged, counted) in enumerate(zip(self._judged, self._counted, strict=True)):
            for calls in *judged, *counted:
                for name in (None,) if calls.names is None else calls.names:
                    self._by_name.setdefault(name, set()).add(position)

    def concerning(self, tool: Tool) -> list[int]:
        """The rules that may have something to do with this tool, in order."""
        return sorted({position for name in (*all_names(tool), None) for position in self._by_name.get(name, ())})

    def enter(self, tool: Tool) -> Entry:
        checks = []
        counts = []
        for position in self.concerning(tool):
            counted = [calls.match(tool) for calls in self._counted[position]]
            # Whether a selector matches may be unknown, which has to come out before the call is counted.
            if any(map(callable, counted)) or any(calls.match(tool) for calls in self._judged[position]):
                checks.append(position)
            if any(counted):
                counts.append(position)
        self.table[tool] = entry = tuple(checks), tuple(counts)
        return entry


@state_class
class Selective(RuleState):
    """The state of a rule with selectors. The table knows only names, so this asks about each call."""

    rule: Rule
    state: RuleState

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        judged = self.rule.judged_calls()
        if any(_surely_holds(calls, call) for calls in judged):
            self._note_subject(history, call)
            yield from self.state.check(history, step, call) or ()
        # What is certain has been said. Now any selector that cannot tell raises.
        for calls in *judged, *self.rule.counted_calls():
            _holds(calls, call)

    def count(self, history: History, step: int, call: ToolCall) -> None:
        if any(_surely_counts(calls, call) for calls in self.rule.counted_calls()):
            self._note_subject(history, call)
            self.state.count(history, step, call)

    def _note_subject(self, history: History, call: ToolCall) -> None:
        subject = self.rule.subject()
        if subject is not None and _surely_holds(subject, call):
            history.exercised.add(self.rule.id)

    def check_deadline(self, history: History, step: int, call: ToolCall) -> Iterable[Problem] | None:
        return self.state.check_deadline(history, step, call)

    def pass_deadline(self, history: History, step: int) -> None:
        self.state.pass_deadline(history, step)

    def finish(self, history: History) -> Iterable[Problem] | None:
        return self.state.finish(history)

    def describe(self, history: History, step: int, call: ToolCall) -> Hashable:
        return self.state.describe(history, step, call)


def _starter(rule: Rule) -> Callable[[], RuleState]:
    """What makes the rule's state for an episode."""
    if any(operand.is_selective for operand in rule.operands()):
        return lambda: Selective(rule, rule.start())
    return rule.start


def _holds(calls: Calls, call: ToolCall) -> bool:
    match = calls.match(call.full_tool)
    return match(call) if callable(match) else match


def _surely_holds(calls: Calls, call: ToolCall) -> bool:
    try:
        return _holds(calls, call)
    except Unmeasured:
        return False


def _surely_counts(calls: Calls, call: ToolCall) -> bool:
    try:
        return calls.counts(call) if isinstance(calls, Operand) else _holds(calls, call)
    except Unmeasured:
        return False
