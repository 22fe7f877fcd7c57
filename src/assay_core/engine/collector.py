"""From the outcomes of episodes, in order, to findings with their keys and to results."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from attrs import evolve

from assay_core.engine.drafts import Draft
from assay_core.engine.events import Events
from assay_core.engine.examiner import Examiner, Outcome, Seen, Trial
from assay_core.engine.inputs import Inputs
from assay_core.engine.statuses import Tally, excuse, rate_is_met, status_of
from assay_core.model import limits
from assay_core.model.errors import AssayError, Unmeasured
from assay_core.model.finding import Finding, KeyCounter, Problem, content_key
from assay_core.model.masking import NOTHING, REDACTED, Hidden, presentable
from assay_core.model.run import Result
from assay_core.parsing.spelling import Suggester, did_you_mean

if TYPE_CHECKING:
    from assay_core.model.episode import Episode
    from assay_core.suite.model import Test


# Shared, because a run may hold a million results of episodes.
_NO_SCORES: dict[str, float] = {}


class _Gathered:
    """One test's trials so far. `settled` of them have had their findings made already."""

    __slots__ = ("findings", "settled", "trials")

    def __init__(self) -> None:
        self.trials: list[tuple[Outcome, Trial]] = []
        self.findings: list[Finding] = []
        self.settled = 0


class Collector:
    """`passed(trials)` is told of each test that passed, and `enrich` completes a waiting episode."""

    def __init__(self, inputs: Inputs, examiner: Examiner, events: Events) -> None:
        self._inputs, self._request, self._examiner, self._events = inputs, inputs.request, examiner, events
        self._open = {test.id: test for test in inputs.selected}
        self._gathered: defaultdict[str, _Gathered] = defaultdict(_Gathered)
        self._only = set(inputs.request.episodes)
        self._keys = KeyCounter()
        self._ids = {test.id: 1 for test in inputs.suite.tests} if inputs.suite and inputs.policy else {}
        self._owning: set[str] = set()
        self._by_prompt: dict[str | None, list[tuple[int, Outcome]]] = {}
        self._episode_ids: dict[str, None] = {}
        self._position = 0
        self._suggester: Suggester | None = None
        self._tests: list[Result] = []
        self._episodes: list[Result] = []
        self.seen = Seen()
        self.passed: Callable[[Sequence[Trial]], None] | None = None
        self.enrich: Callable[[Episode, Test], None] | None = None

    def results(self) -> tuple[Result, ...]:
        """The tests by id, then the episodes that no test covers, in the order they were read."""
        return *sorted(self._tests, key=attrgetter("id")), *sorted(self._episodes, key=lambda r: r.position or 0)

    def add(self, outcome: Outcome) -> None:
        self._position += 1
        if self._only and (outcome.id in self._only or len(self._episode_ids) < limits.SUGGESTION_CANDIDATES):
            self._episode_ids[outcome.id] = None
        for test_id in outcome.owners:
            self._owning.add(test_id)
            if test_id in self._open:
                test, gathered = self._open[test_id], self._gathered[test_id]
                gathered.trials.append(
                    (evolve(outcome, episode=None) if outcome.episode else outcome, outcome.trials[test_id])
                )
                # Without a pass rate or a retry, nothing that comes later can excuse this trial.
                if test.min_pass_rate is None and not outcome.retried and gathered.settled == len(gathered.trials) - 1:
                    self._settle(test, gathered)
        if outcome.prompt is not None:
            self._by_prompt.setdefault(outcome.prompt, []).append((self._position, outcome))
        elif not outcome.owners:
            self._uncovered(self._position, outcome)

    @property
    def has_results(self) -> bool:
        return bool(self._tests or self._episodes)

    def reports_on(self, outcome: Outcome) -> bool:
        """Whether the filters let anything of this episode through."""
        return self._shown(outcome) and (bool(outcome.trials) or not (self._request.tests or self._request.tags))

    def _shown(self, outcome: Outcome) -> bool:
        return not self._only or outcome.id in self._only

    def _findings(self, drafts: Sequence[Draft], subject: str, test: str | None, shown: bool = True) -> list[Finding]:
        # Hidden episodes take their keys too, so that a finding keeps its key when it is rerun alone.
        findings = [draft.finding(subject, self._keys, test) for draft in drafts]
        for finding in findings if shown else ():
            self._events.finding(finding)
        return findings if shown else []

    def _settle(
        self, test: Test, gathered: _Gathered, flaky: str | None = None, superseded: Collection[int] = ()
    ) -> None:
        for outcome, trial in gathered.trials[gathered.settled :]:
            if trial.drafts or outcome.violations:
                drafts = excuse(
                    trial.drafts, flaky=flaky, retried=id(outcome) in superseded, quarantine=self._quarantine(test)
                )
                gathered.findings += self._findings(
                    [*drafts, *outcome.violations], test.id, test.id, self._shown(outcome)
                )
        gathered.settled = len(gathered.trials)

    def _quarantine(self, test: Test) -> str | None:
        return presentable(test.quarantine) if self._request.quarantine_mode == "warn" else None

    def _uncovered(self, position: int, outcome: Outcome) -> None:
        request = self._request
        if self._inputs.policy is None or request.tests or request.tags:
            return
        result_id = name = presentable(outcome.id)
        while result_id in self._ids:
            self._ids[name] += 1
            result_id = f"{name}#{self._ids[name]}"
        self._ids[result_id] = 1
        index, count = request.shard or (1, 1)
        shown = self._shown(outcome) and (position - index) % count == 0
        findings = self._findings(outcome.violations, outcome.subject, None, shown) if outcome.violations else []
        if shown:
            status = status_of(findings)
            passed = status in ("pass", "warn")
            result = Result(
                id=result_id,
                status=status,
                findings=tuple(findings),
                duration=outcome.duration,
                trials_passed=int(passed),
                trials_run=1,
                location=outcome.location,
                position=position,
                scores=_NO_SCORES,
            )
            self._episodes.append(result)
            self._events.result(result)

    def finish(self) -> None:
        """Settle what depended on the whole of the traces."""
        if unknown := sorted(self._only - self._episode_ids.keys()):
            fix = did_you_mean(unknown[0], self._episode_ids) if self._episode_ids else None
            raise AssayError.of("E_NOTHING_SELECTED", f"the traces have no episode `{unknown[0]}`", fix=fix)
        for prompt, outcomes in self._by_prompt.items() if self._owning else ():
            if all(test.id in self._owning for test in self._examiner.pairing.by_prompt[prompt]):
                for position, outcome in outcomes:
                    if not outcome.owners:
                        self._uncovered(position, outcome)
        for test in list(self._open.values()):
            self.close(test.id)
            # The results take the place of the outcomes in memory.
            if test.prompt in self._by_prompt and self._examiner.pairing.by_prompt[test.prompt][-1] is test:
                del self._by_prompt[test.prompt]

    def close(self, test_id: str) -> None:
        """Make the result of a test whose episodes have all been added."""
        test = self._open.pop(test_id)
        gathered = self._gathered.pop(test_id, None) or _Gathered()
        if test.checks and not test.match and test_id not in self._owning:
            for _, outcome in self._by_prompt.get(test.prompt, ()):
                gathered.trials.append((outcome, outcome.trials.get(test_id) or self._late_trial(test, outcome)))
        shown = [pair for pair in gathered.trials if self._shown(pair[0])] if self._only else gathered.trials
        if self._only and not shown:
            return
        tally = Tally(shown)
        if tally.troubled or self._only:
            met = rate_is_met(test, tally.passed, len(tally.trials))
            self._settle(
                test,
                gathered,
                f"passed {tally.passed} of {len(tally.trials)} trials" if met else None,
                tally.superseded,
            )
        drafts: list[Draft] = []
        for problem, check in self._problems(test, tally):
            drafts.append(self._examiner.drafter.failure(problem, test, check, None))
        if test.inline:
            drafts += (inline := self._examiner.trial(test, None)).drafts
            tally.add_inline(inline)
        if drafts:
            gathered.findings += self._findings(excuse(drafts, quarantine=self._quarantine(test)), test.id, test.id)
        status = status_of(gathered.findings, retried=tally.retries > 0)
        fingerprint = None
        if self.passed is not None and tally.trials:
            fingerprint = content_key(*[trial.fingerprint for trial in tally.trials])
            if status == "pass":
                self.passed(tally.trials)
                status = "skipped" if all(trial.skipped for trial in tally.trials) else status
        result = Result(
            id=test.id,
            status=status,
            findings=tuple(gathered.findings),
            score=tally.score,
            duration=tally.duration,
            trials_passed=tally.passed,
            trials_run=tally.run,
            attempts=1 + tally.retries,
            scores=tally.scores,
            unexercised=tally.unexercised,
            location=test.node.at(),
            prompt=self._shown_prompt(test, gathered),
            tags=test.tags,
            fingerprint=fingerprint,
            skip_reason="passed before with the same test, policy and episodes" if status == "skipped" else None,
        )
        self._tests.append(result)
        self._events.result(result)

    def _shown_prompt(self, test: Test, gathered: _Gathered) -> str | None:
        if self._request.redact_prompts and test.prompt:
            return REDACTED
        secrets = [secret for outcome, _ in gathered.trials for secret in outcome.prompt_secrets]
        return presentable(test.prompt, Hidden(secrets=secrets) if secrets else NOTHING)  # type: ignore[no-any-return]

    def _late_trial(self, test: Test, outcome: Outcome) -> Trial:
        assert outcome.episode is not None
        if self.enrich is not None:
            self.enrich(outcome.episode, test)
        return self._examiner.trial(test, outcome.episode)

    def _problems(self, test: Test, tally: Tally) -> list[tuple[Problem, Any]]:
        """What is wrong with the test as a whole, each with the check that it concerns."""
        problems: list[tuple[Problem, Any]] = []
        trials, wanted = tally.run, self._request.trials or test.trials or 1
        if test.checks and not trials:
            problems.append((self._miss(test), None))
        elif test.checks and trials < wanted and not self._only and not self._inputs.stubbed:
            message = f"the test asks for {wanted} trials, and the traces hold {trials}"
            problems.append((Unmeasured(message, code="E_TRACE_MISS", fix="record the test again").problem(), None))
        elif not (test.checks or test.inline):
            message = "every assertion of this test was left out as ineffective"
            problems.append((Problem(message, severity="warning", code="W_NOT_EXERCISED"), None))
        if test.quarantine is not None and self._request.quarantine_mode == "strict":
            problems.append(
                (Problem(f"quarantined: {test.quarantine}", fix="fix the test and end its quarantine"), None)
            )
        if self._inputs.baseline is not None:
            problems += self._inputs.baseline.compare(test, tally.scores, tally.unexercised)
        return problems

    def _miss(self, test: Test) -> Problem:
        fix, near = None, None
        if test.match:
            wanted = "matches " + ", ".join(f"{key}: {value}" for key, value in test.match.items())
        elif test.prompt is None:
            wanted, fix = (
                f"has the id `{test.id}`",
                "give the episode this id, or give the test an `input` or a `match`",
            )
        elif self._request.redact_prompts:
            wanted = "has this test's prompt"
        else:
            wanted = f"has the prompt {test.prompt!r}"
            self._suggester = self._suggester or Suggester(self.seen.spare_prompts)
            near = self._suggester.nearest(test.prompt[:1000])
            fix = near and f"did you mean {near!r}? Make the test's prompt and the trace's the same"
        return Problem(f"no episode {wanted}", fix=fix, code="E_TRACE_MISS", unmeasured=True, actual=near)
