"""Whether the gate would notice a mutant."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from assay_core.engine.grading import Fault, faults_in
from assay_core.model.episode import Episode
from assay_core.policy.policy import Policy
from assay_core.suite.model import Test


class Subject(NamedTuple):
    """An episode with the tests that cover it. `gating` are those whose failure here would fail the run.

    `rated_rules` have a `max_rate`, and the episode keeps them. A breach only warns in a run, but a guard refuses it.
    """

    episode: Episode
    tests: Sequence[Test]
    gating: Sequence[Test]
    passing: bool
    rated_rules: Collection[str] = ()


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
    rated_rules: Collection[str] = (),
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
        elif fault.kind in failing or (fault.test is None and _breaks(fault, rated_rules)):
            failed_rules[fault.problem.rule or ""] = None
    return Reaction(list(failed_tests), list(failed_rules), doubt)


def _breaks(fault: Fault, rules: Collection[str]) -> bool:
    problem = fault.problem
    return problem.rule in rules and problem.severity == "error" and not problem.unmeasured


def _why_unknown(fault: Fault) -> str:
    if fault.check is not None and fault.problem.code in ("E_REPLAY_STRICT_MISSING", "E_RECORDING_STALE"):
        return f"only a `{fault.check.type}` score could judge it, and that was recorded for the real answer"
    return fault.problem.message
