"""Whether the gate would notice a mutant."""

from collections.abc import Sequence
from typing import NamedTuple

from assay_core.engine.examiner import run_check
from assay_core.model.episode import Episode
from assay_core.model.finding import Problem
from assay_core.policy.model import Policy
from assay_core.suite.model import BoundCheck, Test


class Subject(NamedTuple):
    """An episode with the tests that cover it. `gating` are those whose failure here would fail the run."""

    episode: Episode
    tests: Sequence[Test]
    gating: Sequence[Test]
    passing: bool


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
    checks: Sequence[tuple[str, BoundCheck]],
    policy: Policy | None,
    *,
    strict: bool = False,
    new_answer: bool = False,
) -> Reaction:
    tests: dict[str, None] = {}
    rules: dict[str, None] = {}
    doubt = None

    def weigh(problem: Problem, name: str, failed: dict[str, None]) -> None:
        nonlocal doubt
        if problem.unmeasured:
            doubt = doubt or problem.message
        elif problem.severity == "error" or (strict and problem.severity == "warning"):
            failed[name] = None

    for name, bound in checks:
        if new_answer and hasattr(bound.check, "wants"):
            doubt = doubt or f"only a `{bound.type}` score could judge it, and that was recorded for the real answer"
            continue
        for problem in run_check(bound, episode)[0]:
            weigh(problem, name, tests)
    for breach in policy.check(episode).breaches if policy else ():
        weigh(breach.problem, breach.problem.rule or "", rules)
    return Reaction(list(tests), list(rules), doubt)


def checks_of(tests: Sequence[Test]) -> list[tuple[str, BoundCheck]]:
    return [(test.id, bound) for test in tests for bound in test.checks]
