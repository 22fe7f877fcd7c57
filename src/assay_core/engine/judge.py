"""Judging one episode. No verdict depends on another episode, so any worker or thread can do it."""

from collections.abc import Collection, Sequence
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from assay_core.engine.details import details_of, task_of
from assay_core.engine.findings import Draft, Drafter, subject_of
from assay_core.engine.grading import grade
from assay_core.engine.hiding import Hider
from assay_core.engine.judged import Judged, Seen, Trial
from assay_core.engine.outcomes import RuleExercises, name_in_trial
from assay_core.engine.pairing import Pairing
from assay_core.model.episode import Episode, tools_of
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem, Score
from assay_core.model.trials import Details, LaterDetails
from assay_core.safety.masking import Hidden
from assay_core.traces.lines import with_line

if TYPE_CHECKING:
    from assay_core.policy.monitor import Monitor
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import Suite, Test

_NO_TESTS: tuple[Sequence[Test], Sequence[Test]] = (), ()


class JudgeSettings(NamedTuple):
    """`selected` has the ids of the tests to run. The first `keep` episodes with findings are kept whole.

    With `may_hold_episodes`, the run may keep each episode until its details are asked for.
    """

    suite: Suite | None
    policy: Policy | None
    selected: frozenset[str]
    redact_prompts: bool
    secrets: Collection[str]
    keep: int
    may_hold_episodes: bool = False


class EpisodeJudge:
    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        suite = self._suite = settings.suite
        self._policy = settings.policy
        self._selected = settings.selected
        self._left_to_keep = settings.keep
        self._exercises = RuleExercises(settings.policy) if settings.policy else None
        self.pairing = Pairing(suite.tests if suite else ())
        self.hider = Hider(suite, settings.policy, settings.redact_prompts, settings.secrets)
        self.drafter = Drafter(suite, settings.policy, self.hider)
        # Prompts and what a rule guards are not held on to, and a rule's pattern needs the limits of the run.
        self._masks_later = settings.may_hold_episodes and not self.hider.hides_more

    def tests_of(self, episode: Episode) -> list[Test]:
        """The selected tests that the episode is tried on at once."""
        owners, sharing = self.pairing.tests_of(episode)
        return [test for test in owners or sharing if test.id in self._selected]

    def examine(self, episode: Episode, seen: Seen, monitor: Monitor | None = None) -> Judged:
        """`monitor` is for a caller that has stepped the episode through the policy already."""
        seen.episodes += 1
        seen.calls += len(episode.calls)
        owners, sharing = _NO_TESTS if self._suite is None else self.pairing.tests_of(episode)
        judged = Judged(episode.id, {})
        tools = [call.tool for call in episode.calls]
        target_failed = False
        if episode.meta:
            judged.retried = episode.marks.get("retried", False)
            target_failed = "error" in episode.marks and not episode.calls
            judged.has_meta = episode.meta.keys() != {"assay"}
        # When the target failed there is no episode to speak of, and its test says so.
        if self._policy is not None and not (owners and target_failed):
            self._take_verdict(self._policy, monitor or self._policy.monitor(episode).run(), judged, seen)
            judged.location = None if owners else with_line(episode.location)
        if self._suite is not None:
            self._try_tests(episode, judged, seen, owners, sharing)
        self._describe(episode, tools, judged, seen)
        if self._left_to_keep and not judged.is_clean:
            self._left_to_keep -= 1
            judged.episode = episode
        return judged

    def _take_verdict(self, policy: Policy, monitor: Monitor, judged: Judged, seen: Seen) -> None:
        assert self._exercises is not None
        episode = monitor.history.episode
        tools = tools_of(episode.calls)
        judged.duration = monitor.duration
        judged.rules = self._exercises.of(tools, monitor)
        policy.observe(episode, tools, seen.shown)
        seen.exercised |= monitor.history.exercised
        if monitor.breaches:
            judged.violations = [self.drafter.violation(breach, episode) for breach in monitor.breaches]
            judged.subject = subject_of(episode)

    def _describe(self, episode: Episode, tools: list[str], judged: Judged, seen: Seen) -> None:
        judged.checksum = crc32(f"{' '.join(tools)}\0{episode.response}".encode(errors="replace"))
        may_stand_alone = self._policy is not None and not judged.owners
        is_sampled = False
        if tools or may_stand_alone:
            judged.task = task_of(episode)
            is_sampled = seen.sampler.takes(judged, seen.episodes, len(tools))
        if is_sampled:
            judged.sampled_calls = len(tools)
        if is_sampled or judged.has_meta:
            make = partial(details_of, episode, self.hider, with_task=may_stand_alone, with_behaviour=is_sampled)
            judged.details = LaterDetails(make) if self._masks_later else make()
        elif may_stand_alone and judged.task:
            judged.details = Details(judged.task)

    def _try_tests(
        self, episode: Episode, judged: Judged, seen: Seen, owners: Sequence[Test], sharing: Sequence[Test]
    ) -> None:
        for test in owners or sharing:
            if test.id in self._selected:
                judged.trials[test.id] = self.trial(test, episode)
        judged.prompt_secrets = secrets = self.hider.secrets_in_prompt(episode)
        if owners:
            judged.owners = [test.id for test in owners]
            # Other tests with this prompt mostly have episodes of their own, so they wait until that is known.
            if len(sharing) > sum(test.goes_by_prompt for test in owners):
                judged.prompt = sharing[0].prompt
                judged.episode = episode
        elif sharing:
            judged.prompt = sharing[0].prompt
        elif episode.prompt:
            prompt = Hidden(secrets=secrets).conceal(episode.prompt) if secrets else episode.prompt
            seen.spare(prompt, episode.location)

    def trial(self, test: Test, episode: Episode | None) -> Trial:
        """The test's checks on an episode; without one, its inline assertions."""
        if episode is not None and episode.meta and (error := episode.marks.get("error")) is not None:
            problem = Unmeasured(str(error.get("message")), code=str(error.get("code"))).problem()
            types = [bound.type for bound in test.checks]
            return Trial([self.drafter.failure(problem, test, None, episode)], {}, unmeasured=types)
        started = perf_counter()
        drafts: tuple[Draft, ...] = ()
        scores: dict[str, float] = {}
        unexercised: tuple[str, ...] = ()
        broken: tuple[str, ...] = ()
        unmeasured: tuple[str, ...] = ()
        for bound in test.inline if episode is None else test.checks:
            problems, score = grade(bound, episode, test.min_floor)
            metric = bound.metric or ""
            value: float | None = 1.0
            if problems or score is not None:
                drafts += tuple([self.drafter.failure(problem, test, bound, episode) for problem in problems])
                value = _value(problems, score)
                if any(problem.severity == "error" and not problem.unmeasured for problem in problems):
                    broken += (bound.type,)
            if value is None:
                unmeasured += (bound.type,)
                continue
            if score is not None and not score.exercised:
                unexercised += (name_in_trial(bound),)
            if metric not in scores or value < scores[metric]:
                scores[metric] = value
        return Trial(drafts, scores, unexercised, perf_counter() - started, broken, unmeasured)


def _value(problems: list[Problem], score: Score | None) -> float | None:
    """A check's score; None if it was not measured."""
    errors = [problem for problem in problems if problem.severity == "error"]
    if any(problem.unmeasured for problem in errors):
        return None
    return float(not errors) if score is None else score.value
