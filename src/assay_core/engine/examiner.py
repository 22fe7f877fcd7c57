"""Judging one episode. An examiner keeps no state between episodes, so any worker can run one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

from attrs import define

from assay_core.engine.drafts import Draft, Drafter, subject_of
from assay_core.engine.pairing import Pairing
from assay_core.model.credentials.stand_ins import judging
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem, Score
from assay_core.model.limits import SUGGESTION_CANDIDATES
from assay_core.model.location import Location
from assay_core.model.masking import Hidden
from assay_core.traces.sources import with_line

if TYPE_CHECKING:
    from assay_core.policy.model import Policy
    from assay_core.suite.model import BoundCheck, Suite, Test


@define(eq=False, repr=False, weakref_slot=False, getstate_setstate=False)
class Trial:
    """One test on one episode. `scores` is by metric, with the assertions under ""."""

    drafts: Sequence[Draft]
    scores: dict[str, float]
    unexercised: Collection[str] = ()
    duration: float = 0.0
    fingerprint: str | None = None
    skipped: bool = False

    @property
    def passed(self) -> bool:
        return not self.drafts or all(d.kind not in ("failure", "unverified", "ignored") for d in self.drafts)


@define(eq=False, repr=False, weakref_slot=False, getstate_setstate=False)
class Outcome:
    """All that a run keeps of an episode.

    `owners` are the tests that take it for certain; `prompt` is set if other tests may take it by that.
    `trials` has those of the selected tests. The `episode` itself is kept only while it may be needed.
    `prompt_secrets` are the credentials in its prompt that only the rest of it gives away.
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
    prompt_secrets: Collection[str]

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

    def add(self, other: Seen) -> None:
        self.episodes, self.calls = self.episodes + other.episodes, self.calls + other.calls
        self.tools |= other.tools
        self.selected |= other.selected
        for prompt, location in other.spare_prompts.items():
            self.spare(prompt, location)

    def spare(self, prompt: str, location: Location | None) -> None:
        """Remember a prompt that no test has, to suggest it to a test that finds no episode."""
        if len(self.spare_prompts) < SUGGESTION_CANDIDATES:
            self.spare_prompts.setdefault(prompt[:1000], location)


def run_check(bound: BoundCheck, episode: Any) -> tuple[list[Problem], Score | None]:
    """The problems and any score of one check. Whatever goes wrong in it is a problem too."""
    problems: list[Problem] = []
    score = None
    try:
        with judging(episode):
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
        problems, score = _negate(bound, problems, episode), None
    if episode is not None and (episode.warnings or episode.meta) and not problems:
        unseen = [*episode.warnings, *["the target returned only text"] * bool(episode.marks.get("text_only"))]
        for why in unseen if getattr(bound.check, "reads_all_calls", False) else ():
            problems.append(
                Problem(
                    f"the check may not have seen every call: {why}",
                    severity="warning",
                    code="W_TRACE_PARTIAL",
                    value=why,
                )
            )
    return problems, score


def _negate(bound: BoundCheck, problems: list[Problem], episode: Any) -> list[Problem]:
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
        suite: Suite | None,
        policy: Policy | None,
        selected: Iterable[str],
        redact_prompts: bool = False,
        keep: int = 0,
        secrets: Collection[str] = (),
    ) -> None:
        self.suite, self.policy, self._redact = suite, policy, redact_prompts
        self._selected, self._keep = frozenset(selected), keep
        self.pairing = Pairing(suite.tests if suite else ())
        self.drafter = Drafter(suite, policy, redact_prompts, secrets)
        self.recall: Callable[[Test, Episode], tuple[str, Trial | None]] | None = None
        self._floor = suite.settings.thresholding.min_floor if suite else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Examiner, (self.suite, self.policy, self._selected, self._redact, self._keep)

    def tests_of(self, episode: Episode) -> list[Test]:
        """The selected tests that may take this episode."""
        owners, sharing = self.pairing.tests_of(episode)
        return [test for test in owners or sharing if test.id in self._selected]

    def examine(self, episode: Episode, seen: Seen) -> Outcome:
        seen.episodes += 1
        seen.calls += len(episode.calls)
        owners, sharing = self.pairing.tests_of(episode)
        marks = episode.marks
        violations: Sequence[Draft] = ()
        duration, location = 0.0, None
        # When the target failed there is no episode to speak of, and its test says so.
        if self.policy is not None and not (owners and marks.get("error") and not episode.calls):
            started = perf_counter()
            monitor = self.policy.check(episode)
            seen.tools.update([call.tool for call in episode.calls])
            seen.selected |= monitor.selected
            if monitor.breaches:
                violations = [self.drafter.violation(breach, episode) for breach in monitor.breaches]
            duration, location = perf_counter() - started, None if owners else with_line(episode.location)
        trials, troubled = {}, bool(violations)
        for test in owners or sharing:
            if test.id in self._selected:
                trials[test.id] = trial = self.trial(test, episode)
                troubled = troubled or bool(trial.drafts)
        prompt_secrets = self.drafter.secrets_in_prompt(episode) if self.suite else ()
        if not (owners or sharing) and episode.prompt and self.suite:
            prompt = Hidden(secrets=prompt_secrets).conceal(episode.prompt) if prompt_secrets else episode.prompt
            seen.spare(prompt, episode.location)
        # Other tests with this prompt mostly have episodes of their own, so they wait until that is known.
        waiting = bool(owners) and len(sharing) > sum(t.prompt is not None and not t.match for t in owners)
        if keep := troubled and self._keep > 0:
            self._keep -= 1
        return Outcome(
            episode.id,
            subject_of(episode) if violations else "",
            location,
            [test.id for test in owners] if owners else (),
            sharing[0].prompt if waiting or (sharing and not owners) else None,
            trials,
            violations,
            duration,
            bool(marks.get("retried")),
            episode if waiting or keep else None,
            prompt_secrets,
        )

    def trial(self, test: Test, episode: Episode | None) -> Trial:
        """The test's checks on an episode; without one, its inline assertions."""
        fingerprint = None
        if episode is not None and episode.meta and isinstance(error := episode.marks.get("error"), dict):
            problem = Unmeasured(str(error.get("message")), code=str(error.get("code"))).problem()
            return Trial([self.drafter.failure(problem, test, None, episode)], {})
        if episode is not None and self.recall is not None:
            fingerprint, earlier = self.recall(test, episode)
            if earlier is not None:
                return earlier
        started = perf_counter()
        drafts: tuple[Draft, ...] = ()
        scores: dict[str, float] = {}
        unexercised: tuple[str, ...] = ()
        for bound in test.inline if episode is None else test.checks:
            problems, score = run_check(bound, episode)
            metric, value = bound.metric or "", 1.0
            if problems or score is not None:
                errors = [problem for problem in problems if problem.severity == "error"]
                if score is not None and not errors:
                    problems += self._below_floor(score.value)
                drafts += tuple([self.drafter.failure(problem, test, bound, episode) for problem in problems])
                if any(problem.unmeasured for problem in errors):
                    continue
                value = float(not errors) if score is None else score.value
                unexercised += (metric,) * (score is not None and not score.exercised)
            if metric not in scores or value < scores[metric]:
                scores[metric] = value
        return Trial(drafts, scores, unexercised, perf_counter() - started, fingerprint, False)

    def _below_floor(self, score: float) -> list[Problem]:
        if self._floor is None or score + 1e-9 >= self._floor:
            return []
        message = f"the score {score:.3f} is below `min_floor` {self._floor}"
        return [Problem(message, code="E_REGRESSION", expected=f"at least {self._floor}", actual=score)]
