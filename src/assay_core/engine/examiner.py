"""Judging one episode. An examiner keeps no state between episodes, so any worker can run one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from assay_core.engine.drafts import Draft, Drafter, subject_of
from assay_core.engine.pairing import Pairing, prompt_of
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem, Score
from assay_core.model.limits import SUGGESTION_CANDIDATES
from assay_core.model.location import Location
from assay_core.model.masking import presentable
from assay_core.traces.sources import with_line

if TYPE_CHECKING:
    from assay_core.policy.model import Policy
    from assay_core.suite.model import BoundCheck, Suite, Test


class Trial(NamedTuple):
    """One test on one episode. `scores` is by metric, with the assertions under ""."""

    drafts: Sequence[Draft]
    scores: dict[str, float]
    unexercised: Collection[str] = ()
    duration: float = 0.0
    fingerprint: str | None = None
    skipped: bool = False

    @property
    def passed(self) -> bool:
        return not any(draft.kind in ("failure", "unverified", "ignored") for draft in self.drafts)


class Outcome(NamedTuple):
    """All that a run keeps of an episode.

    `owners` are the tests that take it for certain; `prompt` is set if other tests may take it by that.
    `trials` has those of the selected tests. The `episode` itself is kept only while it may be needed.
    """

    id: str
    subject: str
    location: Location | None
    owners: Sequence[str]
    prompt: str | None
    trials: dict[str, Trial]
    violations: Sequence[Draft]
    duration: float
    retried: bool
    episode: Episode | None

    @property
    def clean(self) -> bool:
        return not self.violations and not any(trial.drafts for trial in self.trials.values())


class Seen:
    """What the episodes held, summed up: the ground for saying that a rule was never exercised."""

    def __init__(self) -> None:
        self.episodes = self.calls = 0
        self.tools: set[str] = set()
        self.selected: set[int] = set()
        self.spare_prompts: dict[str, Location | None] = {}

    def add(self, other: "Seen") -> None:
        self.episodes, self.calls = self.episodes + other.episodes, self.calls + other.calls
        self.tools |= other.tools
        self.selected |= other.selected
        for prompt, location in other.spare_prompts.items():
            self.spare(prompt, location)

    def spare(self, prompt: str, location: Location | None) -> None:
        """Remember a prompt that no test has, to suggest it to a test that finds no episode."""
        if len(self.spare_prompts) < SUGGESTION_CANDIDATES:
            self.spare_prompts.setdefault(prompt[:1000], location)


def run_check(bound: "BoundCheck", episode: Any) -> tuple[list[Problem], Score | None]:
    """The problems and any score of one check. Whatever goes wrong in it is a problem too."""
    problems: list[Problem] = []
    score = None
    try:
        for item in bound.check.check(episode):
            if type(item) is Score and item.value - item.value == 0:
                score = item
            elif isinstance(item, Problem):
                problems.append(item)
            else:
                raise TypeError(f"a check yields Problem or a finite Score, not {item!r}")
    except Unmeasured as error:
        problems.append(error.problem())
    except (Exception, SystemExit) as error:
        message = f"the check `{bound.type}` raised {error!r}"
        problems.append(Unmeasured(message, code="E_CHECK_CRASHED").problem())
    # What did not go wrong so far may still have gone wrong after the recording stopped.
    if episode is not None and not episode.complete and not any(p.severity == "error" for p in problems):
        try:
            if not getattr(bound.check, "holds_when_cut_short", False):
                episode.require_complete()
        except Unmeasured as error:
            problems.append(error.problem())
    if bound.negated:
        return _negate(bound, problems, episode), None
    return problems, score


def _negate(bound: "BoundCheck", problems: list[Problem], episode: Any) -> list[Problem]:
    """Only a measured verdict is turned around: not knowing stays not knowing."""
    if unknown := [p for p in problems if p.unmeasured or p.code == "E_JUDGE_UNCERTAIN"]:
        return unknown
    if any(problem.severity == "error" for problem in problems):
        return [problem for problem in problems if problem.code == "W_RECORDING_STALE"]
    expected = {key: value for key, value in bound.node.items() if key != "type"}
    message = f"`{bound.type}` holds, but the check has `not: true`"
    return [Problem(message, expected=expected, actual=episode and episode.response)]


class Examiner:
    """`recall(test, episode)` gives a trial's fingerprint, and its trial if that has passed before."""

    def __init__(
        self,
        suite: "Suite | None",
        policy: "Policy | None",
        selected: Iterable[str],
        redact_prompts: bool = False,
        keep: int = 0,
    ) -> None:
        self.suite, self.policy, self._redact = suite, policy, redact_prompts
        self._selected, self._keep = frozenset(selected), keep
        self.pairing = Pairing(suite.tests if suite else ())
        self.drafter = Drafter(suite, policy, redact_prompts)
        self.recall: Callable[[Test, Episode], tuple[str, Trial | None]] | None = None
        self._floor = suite.settings.thresholding.min_floor if suite else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Examiner, (self.suite, self.policy, self._selected, self._redact, self._keep)

    def tests_of(self, episode: Episode) -> list["Test"]:
        """The selected tests that may take this episode."""
        tests = self.pairing.owners(episode) or self.pairing.sharing_prompt(episode)
        return [test for test in tests if test.id in self._selected]

    def examine(self, episode: Episode, seen: Seen) -> Outcome:
        started = perf_counter()
        seen.episodes += 1
        seen.calls += len(episode.calls)
        violations: Sequence[Draft] = ()
        owners = self.pairing.owners(episode) if self.suite else []
        sharing = self.pairing.sharing_prompt(episode) if self.suite else ()
        if self.suite and episode.prompt and not (owners or sharing):
            seen.spare(episode.prompt, episode.location)
        # When the target failed there is no episode to speak of, and its test says so.
        if self.policy is not None and not (owners and not episode.calls and episode.recorded("error")):
            monitor = self.policy.check(episode)
            seen.tools.update([call.tool for call in episode.calls])
            seen.selected |= monitor.selected
            violations = [self.drafter.violation(breach, episode) for breach in monitor.breaches]
        duration = perf_counter() - started
        # Other tests with this prompt mostly have episodes of their own, so they wait until that is known.
        waiting = bool(owners) and len(sharing) > sum(
            test.prompt is not None and not test.match for test in owners
        )
        trials = {
            test.id: self.trial(test, episode) for test in owners or sharing if test.id in self._selected
        }
        keep = self._keep > 0 and (bool(violations) or any(trial.drafts for trial in trials.values()))
        self._keep -= keep
        return Outcome(
            presentable(episode.id),
            subject_of(episode) if violations else "",
            None if owners else with_line(episode.location),
            [test.id for test in owners],
            prompt_of(episode) if waiting or (sharing and not owners) else None,
            trials,
            violations,
            duration,
            bool(episode.recorded("retried")),
            episode if waiting or keep else None,
        )

    def trial(self, test: "Test", episode: Episode | None) -> Trial:
        """The test's checks on an episode; without one, its inline assertions."""
        if episode is not None and isinstance(error := episode.recorded("error"), dict):
            problem = Unmeasured(str(error.get("message")), code=str(error.get("code"))).problem()
            return Trial([self.drafter.failure(problem, test, None, episode)], {})
        fingerprint = None
        if self.recall is not None and episode is not None:
            fingerprint, earlier = self.recall(test, episode)
            if earlier is not None:
                return earlier
        started = perf_counter()
        drafts: list[Draft] = []
        scores: dict[str, float] = {}
        unexercised: tuple[str, ...] = ()
        for bound in test.inline if episode is None else test.checks:
            problems, score = run_check(bound, episode)
            failed = bool(problems) and any(problem.severity == "error" for problem in problems)
            if (
                score is not None
                and not failed
                and self._floor is not None
                and score.value + 1e-9 < self._floor
            ):
                message = f"the score {score.value:.3f} is below `min_floor` {self._floor}"
                problems.append(
                    Problem(
                        message, code="E_REGRESSION", expected=f"at least {self._floor}", actual=score.value
                    )
                )
            if problems:
                drafts += [self.drafter.failure(problem, test, bound, episode) for problem in problems]
            if not (failed and any(problem.unmeasured for problem in problems)):
                metric, value = bound.metric or "", float(not failed) if score is None else score.value
                scores[metric] = min(value, scores.get(metric, value))
                if score is not None and not score.exercised:
                    unexercised += (metric,)
        return Trial(drafts, scores, unexercised, perf_counter() - started, fingerprint)
