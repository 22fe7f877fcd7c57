"""Whether the gate would notice a mutant."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from assay_core.engine.grading import Fault, faults_in
from assay_core.model.episode import Episode
from assay_core.model.run import Run
from assay_core.model.trials import Exercise
from assay_core.policy.policy import Policy
from assay_core.suite.model import Test


class Subject(NamedTuple):
    """An episode with the tests that cover it. `gating` are those whose failure here would fail the run.

    `at_their_rate` are the rules with a `max_rate` that one more breach, in this episode, would take past it.
    """

    episode: Episode
    tests: Sequence[Test]
    gating: Sequence[Test]
    passing: bool
    at_their_rate: Collection[str] = ()


class Reaction(NamedTuple):
    """The tests and rules that fail on an episode, and why anything could not tell."""

    tests: list[str]
    rules: list[str]
    doubt: str | None

    @property
    def killed(self) -> bool:
        return bool(self.tests or self.rules)

    @property
    def clean(self) -> bool:
        return not self.killed and self.doubt is None


def react(
    episode: Episode,
    tests: Sequence[Test],
    policy: Policy | None,
    *,
    strict: bool = False,
    at_their_rate: Collection[str] = (),
) -> Reaction:
    failing = ("failure", "violation", "warning") if strict else ("failure", "violation")
    failed_tests: dict[str, None] = {}
    failed_rules: dict[str, None] = {}
    doubt = None
    for fault in faults_in(episode, tests, policy):
        if fault.kind == "unverified":
            doubt = doubt or _why_unknown(fault)
        elif fault.kind in failing and fault.test is not None:
            failed_tests[fault.test.id] = None
        elif fault.kind in failing or (fault.test is None and _breaks(fault, at_their_rate)):
            failed_rules[fault.problem.rule or ""] = None
    return Reaction(list(failed_tests), list(failed_rules), doubt)


def _breaks(fault: Fault, rules: Collection[str]) -> bool:
    return fault.problem.rule in rules and not fault.problem.unmeasured


def rules_at_their_rate(run: Run, own: Exercise) -> list[str]:
    """For the episode that met the rules in this way."""
    full = []
    for row in run.rates if run.plan.max_rates else ():
        if row.kind != "rule" or row.name not in run.plan.max_rates or row.name in own.broken:
            continue
        exercised = max(row.exercised + (row.name not in own.exercised), 1)
        if (row.broken + 1) / exercised > run.plan.max_rates[row.name] + 1e-12:
            full.append(row.name)
    return full


def _why_unknown(fault: Fault) -> str:
    if fault.check is not None and fault.problem.code in ("E_REPLAY_STRICT_MISSING", "E_RECORDING_STALE"):
        return f"only a `{fault.check.type}` score could judge it, and that was recorded for the real answer"
    return fault.problem.message
