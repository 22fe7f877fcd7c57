"""What a test's checks and a policy's rules find in an episode. Every command that judges goes through here."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import evolve

from assay_core.model.codes import CODES
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.exit_codes import WRONG_INPUT
from assay_core.model.finding import Kind, Problem, Score
from assay_core.safety.credentials.stand_ins import judging

if TYPE_CHECKING:
    from assay_core.policy.monitor import Breach
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import BoundCheck, Test


class Fault(NamedTuple):
    """A problem, with the kind of finding that it makes. `test` is None for one of the policy."""

    problem: Problem
    kind: Kind
    test: Test | None
    check: BoundCheck | None = None


def faults_in(episode: Episode, tests: Iterable[Test], policy: Policy | None) -> Iterator[Fault]:
    """All that a run would find, without the cost of masking and placing it."""
    for test in tests:
        for bound in test.checks:
            problems, _ = grade(bound, episode, test.min_floor)
            for problem in problems:
                yield Fault(problem, kind_of_problem(problem, test), test, bound)
    if policy is not None:
        for breach in policy.monitor(episode).run().breaches:
            yield Fault(breach.problem, kind_of_breach(breach, policy), None)


def kind_of_problem(problem: Problem, test: Test) -> Kind:
    return _kind(problem, "failure", test.allows_errors)


def kind_of_breach(breach: Breach, policy: Policy) -> Kind:
    if breach.rule and breach.rule.max_rate is not None and not breach.problem.unmeasured:
        return "warning"
    concerned = [breach.rule] if breach.rule else policy.rules
    allows_errors = bool(concerned) and all(rule.origin.allows_errors for rule in concerned)
    return _kind(breach.problem, "violation", allows_errors)


def _kind(problem: Problem, serious: Kind, allows_errors: bool) -> Kind:
    if problem.severity != "error":
        return "warning" if problem.severity == "warning" else "notice"
    if not problem.unmeasured:
        return serious
    # Wrong input is never excused: `on_error` is for a check that could not run.
    return "ignored" if allows_errors and CODES[problem.code or ""].exit_code != WRONG_INPUT else "unverified"


def grade(bound: BoundCheck, episode: Episode | None, floor: float | None) -> tuple[list[Problem], Score | None]:
    """The problems and any score of one check. Without an episode, it is an assertion on inline data."""
    if bound.turn is not None and episode is not None:
        return _grade_turn(bound, bound.turn, episode, floor)
    if episode is None or (episode.complete and not episode.warnings and "assay" not in episode.meta):
        problems, score = _run(bound, episode)
    else:
        problems, score = _run_with_gaps(bound, episode)
    if bound.negated:
        return _negate(bound, problems, episode), None
    if floor is not None and score is not None and score.value + 1e-9 < floor and not _has_error(problems):
        message = f"the score {score.value:.3f} is below `min_floor` {floor}"
        problems.append(Problem(message, code="E_REGRESSION", expected=f"at least {floor}", actual=score.value))
    return problems, score


def _grade_turn(
    bound: BoundCheck, turn: int, episode: Episode, floor: float | None
) -> tuple[list[Problem], Score | None]:
    try:
        part = bound.view_of(episode)
    except Unmeasured as error:
        return [error.problem()], None
    problems, score = grade(evolve(bound, turn=None), part, floor)
    start = episode.turns()[turn].step
    return [_in_conversation(problem, turn, start) for problem in problems], score


def _in_conversation(problem: Problem, turn: int, start: int) -> Problem:
    return evolve(
        problem,
        message=f"turn {turn + 1}: {problem.message}",
        step=None if problem.step is None else start + problem.step,
        cause=None if problem.cause is None else start + problem.cause,
        other_causes=tuple(start + cause for cause in problem.other_causes),
        value=[turn, problem.value],
    )


def _has_error(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def _run(bound: BoundCheck, episode: Any) -> tuple[list[Problem], Score | None]:
    """Whatever goes wrong in a check is a problem too."""
    problems: list[Problem] = []
    score = None
    try:
        for item in bound.check.check(episode):
            if type(item) is Score and isfinite(item.value):
                score = item
            elif isinstance(item, Problem):
                problems.append(item)
            else:
                raise TypeError(f"a check yields Problem or a finite Score, not {item!r}")
    except Unmeasured as error:
        problems.append(error.problem())
    except (Exception, SystemExit) as error:
        problems.append(Unmeasured(f"the check `{bound.type}` raised {error!r}", code="E_CHECK_CRASHED").problem())
    return problems, score


def _run_with_gaps(bound: BoundCheck, episode: Episode) -> tuple[list[Problem], Score | None]:
    """What did not go wrong in the recording may have gone wrong after it stopped, or in a call that it hides."""
    blind_spots = episode.blind_spots()
    calls = _WatchedCalls(episode.calls)
    watched = evolve(episode, calls=calls) if blind_spots else episode
    with judging(watched):
        problems, score = _run(bound, watched)
    hidden = blind_spots if calls.were_read else []
    if _has_error(problems):
        # Turned around, a failure that points at no call would be a pass for want of one.
        is_certain = not bound.negated or any(problem.step is not None for problem in problems)
        return problems if is_certain else [*problems, *hidden], score
    if bound.extras.holds_when_cut_short:
        return problems, score
    try:
        episode.require_complete()
    except Unmeasured as error:
        return [*problems, error.problem()], score
    return [*problems, *hidden], score


class _WatchedCalls(Sequence[ToolCall]):
    """Notes whether a check looks at the calls, so that no check has to say that it does."""

    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self._calls = calls
        self.were_read = False

    def __len__(self) -> int:
        self.were_read = True
        return len(self._calls)

    def __getitem__(self, index: Any) -> Any:
        self.were_read = True
        return self._calls[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def _slips(bound: BoundCheck, episode: Episode | None) -> Iterable[Problem]:
    names = bound.extras.awaited_tools
    if episode is None or not names:
        return ()
    from assay_core.policy.spelling import misspellings_in_check

    return misspellings_in_check(names, episode)


def _negate(bound: BoundCheck, problems: list[Problem], episode: Episode | None) -> list[Problem]:
    """Only a measured verdict is turned around: not knowing stays not knowing."""
    if unknown := [problem for problem in problems if problem.unmeasured or problem.code == "E_JUDGE_UNCERTAIN"]:
        return unknown
    if _has_error(problems):
        return [*_slips(bound, episode), *(problem for problem in problems if problem.code == "W_RECORDING_STALE")]
    expected = {key: value for key, value in bound.node.items() if key != "type"}
    message = f"`{bound.type}` holds, but the check has `not: true`"
    return [Problem(message, expected=expected, actual=episode and episode.response)]
