"""Which rules and checks an episode exercised and broke."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from assay_core.engine.judged import Judged, Trial
from assay_core.model.episode import Tool
from assay_core.model.trials import Exercise, Outcome, TrialStatus

if TYPE_CHECKING:
    from assay_core.policy.monitor import Breach, Monitor
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import BoundCheck

_REMEMBERED = 4096


class RuleExercises:
    """Asks the policy once for each tool, and once for each set of tools: most episodes repeat one."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._ids = frozenset(rule.id for rule in policy.rules)
        self._by_tool = lru_cache(_REMEMBERED)(self._exercised_by)
        self._unbroken = lru_cache(_REMEMBERED)(self._exercise)

    def of(self, tools: frozenset[Tool], monitor: Monitor) -> Exercise:
        exercise = self._unbroken(tools, *monitor.history.exercised)
        return self._with_breaches(exercise, monitor.breaches) if monitor.breaches else exercise

    def _exercised_by(self, *tools: Tool) -> frozenset[str]:
        return self._ids.difference(rule.id for rule in self._policy.unexercised(tools, ()))

    def _exercise(self, tools: frozenset[Tool], *noted: str) -> Exercise:
        return Exercise(_in_order(self._by_tool().union(noted, *map(self._by_tool, tools))))

    def _with_breaches(self, exercise: Exercise, breaches: Sequence[Breach]) -> Exercise:
        broken = set()
        unmeasured = set[str]()
        for rule, problem, _ in breaches:
            if rule is None:
                unmeasured.update(self._ids)
            elif problem.unmeasured:
                unmeasured.add(rule.id)
            else:
                broken.add(rule.id)
        exercised = broken.union(exercise.exercised)
        return Exercise(_in_order(exercised), _in_order(broken), _in_order(unmeasured - broken))


def _in_order(names: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(names))


def name_in_trial(bound: BoundCheck) -> str:
    """A check's name in `Trial.unexercised`. An assertion has no metric."""
    return bound.metric or f"assertion {bound.type}"


@lru_cache(_REMEMBERED)
def _passed(rules: Exercise, *types: str) -> Outcome:
    """Shared, because a run may hold a million outcomes."""
    return Outcome("pass", rules, Exercise(_in_order(set(types))))


def outcome_of_episode(judged: Judged) -> Outcome:
    """For an episode that no test takes."""
    if not judged.violations:
        return _passed(judged.rules)
    return Outcome(_status({draft.kind for draft in judged.violations}), judged.rules)


def outcome_of_trial(judged: Judged, trial: Trial, checks: Sequence[BoundCheck]) -> Outcome:
    if not (judged.violations or trial.drafts or trial.unexercised):
        return _passed(judged.rules, *[bound.type for bound in checks])
    kinds = {draft.kind for draft in trial.drafts}
    # A rule that `on_error: allow` excuses leaves the trial passed, as it leaves the result.
    kinds.update(draft.kind for draft in judged.violations if draft.kind != "ignored")
    broken = set(trial.broken)
    unmeasured = set(trial.unmeasured) - broken
    read = {bound.type for bound in checks if name_in_trial(bound) not in trial.unexercised}
    exercised = (read - unmeasured) | broken
    idle = {bound.type for bound in checks} - exercised - unmeasured
    exercise = Exercise(_in_order(exercised), _in_order(broken), _in_order(unmeasured), _in_order(idle))
    return Outcome(_status(kinds), judged.rules, exercise)


def _status(kinds: Collection[str]) -> TrialStatus:
    if "failure" in kinds or "violation" in kinds:
        return "fail"
    if "unverified" in kinds or "ignored" in kinds:
        return "error"
    return "pass"
