"""From judged episodes, in order, to findings with their keys and to results."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol

from assay_core.engine.findings import Draft
from assay_core.engine.inputs import Inputs
from assay_core.engine.judge import EpisodeJudge
from assay_core.engine.judged import Judged, Sampler, Seen, Trial
from assay_core.engine.outcomes import outcome_of_episode, outcome_of_trial
from assay_core.engine.pairing import Claims, trace_miss
from assay_core.engine.statuses import Tally, excuse, rate_is_met, status_of
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Finding, KeyCounter, Problem, content_key
from assay_core.model.run import Result
from assay_core.model.trials import Outcome, TrialRecord
from assay_core.parsing.spelling import Suggester, did_you_mean
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.limits import SUGGESTION_CANDIDATES
from assay_core.safety.masking import NOTHING, REDACTED, Hidden, presentable

if TYPE_CHECKING:
    from assay_core.suite.model import BoundCheck, Test

# Shared, because a run may hold a million results of episodes.
_NO_SCORES: dict[str, float] = {}


class Listener(Protocol):
    """Is told of each finding and result as soon as it is certain."""

    def finding(self, finding: Finding) -> None: ...

    def result(self, result: Result) -> None: ...


class _Gathered:
    """One test's attempts so far. `settled` of them have had their findings made already."""

    __slots__ = ("attempts", "findings", "settled")

    def __init__(self) -> None:
        self.attempts: list[tuple[Judged, Trial]] = []
        self.findings: list[Finding] = []
        self.settled = 0


class Collector:
    """Does all that depends on the whole run: the final pairing, pass rates, keys and statuses."""

    def __init__(self, inputs: Inputs, judge: EpisodeJudge, listener: Listener) -> None:
        self._inputs = inputs
        self._options = inputs.options
        self._judge = judge
        self._listener = listener
        self.seen = Seen()
        self.claims = Claims(judge.pairing)
        self.open_tests = {test.id: test for test in inputs.selected}
        self._gathered: defaultdict[str, _Gathered] = defaultdict(_Gathered)
        self._only = set(inputs.options.episodes)
        self._reports_uncovered = inputs.policy is not None and not inputs.options.selects_tests
        self._is_narrowed = bool(self._only or inputs.options.shard)
        self._is_live = inputs.target is not None
        self._keys = KeyCounter()
        self._result_ids = {test.id: 1 for test in inputs.suite.tests} if inputs.suite and inputs.policy else {}
        self._episode_ids: dict[str, None] = {}
        self._position = 0
        self._sampler = Sampler()
        self._tests: list[Result] = []
        self._episodes: list[Result] = []

    def results(self) -> tuple[Result, ...]:
        """The tests by id, then the episodes that no test covers, in the order they were read."""
        return *sorted(self._tests, key=attrgetter("id")), *sorted(self._episodes, key=attrgetter("position"))

    @property
    def has_results(self) -> bool:
        return bool(self._tests or self._episodes)

    def is_shown(self, judged: Judged) -> bool:
        return not self._only or judged.id in self._only

    def add(self, judged: Judged) -> None:
        self._position += 1
        judged.position = self._position
        if judged.sampled_calls is not None:
            self._sample_again(judged, judged.sampled_calls)
        if self._only and (judged.id in self._only or len(self._episode_ids) < SUGGESTION_CANDIDATES):
            self._episode_ids[judged.id] = None
        if not judged.owners and judged.prompt is None:
            self._add_uncovered(judged)
            return
        self.claims.add(judged)
        for test_id in judged.owners:
            if test_id in self.open_tests:
                self._add_attempt(self.open_tests[test_id], judged)

    def _sample_again(self, judged: Judged, calls: int) -> None:
        """A worker samples its own share, so the choice is made again for the whole run."""
        if not self._sampler.takes(judged, judged.position, calls):
            judged.sampled_calls = None
            judged.details = judged.details.ready()._replace(behaviour=None)

    def _add_attempt(self, test: Test, judged: Judged) -> None:
        gathered = self._gathered[test.id]
        is_next = gathered.settled == len(gathered.attempts)
        gathered.attempts.append((judged, judged.trials[test.id]))
        # Without a pass rate or a retry, nothing that comes later can excuse this trial.
        if is_next and test.min_pass_rate is None and not judged.retried:
            self._settle(test, gathered)

    def _report(self, drafts: Sequence[Draft], test: Test | None, judged: Judged | None) -> list[Finding]:
        """Give the drafts their keys, and tell the listener of those that no filter hides."""
        subject = test.id if test else judged.subject if judged else ""
        # Hidden episodes take their keys too, so that a finding keeps its key when it is rerun alone.
        findings = [draft.finding(subject, self._keys, test.id if test else None) for draft in drafts]
        if judged is not None:
            if not self.is_shown(judged) or (test is None and not self._is_in_shard(judged)):
                return []
            judged.reported = [*judged.reported, *zip(drafts, findings, strict=True)]
        for finding in findings:
            self._listener.finding(finding)
        return findings

    def _settle(
        self, test: Test, gathered: _Gathered, flaky: str | None = None, superseded: Collection[Judged] = ()
    ) -> None:
        for judged, trial in gathered.attempts[gathered.settled :]:
            if trial.drafts or judged.violations:
                was_retried = judged in superseded
                drafts = excuse(trial.drafts, flaky=flaky, retried=was_retried, quarantine=self._quarantine(test))
                gathered.findings += self._report([*drafts, *judged.violations], test, judged)
        gathered.settled = len(gathered.attempts)

    def _quarantine(self, test: Test) -> str | None:
        return presentable(test.quarantine) if self._options.quarantine_mode == "warn" else None

    def _is_in_shard(self, judged: Judged) -> bool:
        index, count = self._options.shard or (1, 1)
        return (judged.position - index) % count == 0

    def _add_uncovered(self, judged: Judged) -> None:
        """An episode that no test takes is a result of its own, if there is a policy to judge it."""
        if not self._reports_uncovered:
            return
        name = presentable(judged.id)
        result_id = self._unique_id(name)
        findings = self._report(judged.violations, None, judged) if judged.violations else []
        if self._is_narrowed and not (self.is_shown(judged) and self._is_in_shard(judged)):
            return
        status = status_of(findings)
        result = Result(
            id=result_id,
            status=status,
            findings=tuple(findings),
            duration=judged.duration,
            trials_passed=int(status in ("pass", "warn")),
            trials_run=1,
            location=judged.location,
            position=judged.position,
            scores=_NO_SCORES,
            trials=(self._record(name, judged, outcome_of_episode(judged)),),
        )
        self._episodes.append(result)
        self._listener.result(result)

    def _record(self, name: str, judged: Judged, outcome: Outcome, is_retry: bool = False) -> TrialRecord:
        # Live trials are numbered as they finish, which differs from run to run.
        position = 0 if self._is_live else judged.position
        return TrialRecord(name, position, outcome, judged.checksum, judged.details, is_retry)

    def _records(self, test: Test, attempts: Sequence[tuple[Judged, Trial]]) -> tuple[TrialRecord, ...]:
        records = []
        is_retry = False
        for judged, trial in attempts:
            outcome = outcome_of_trial(judged, trial, test.checks)
            # Masking every id would cost a large suite more than all the rest of its records.
            has_details = judged.has_meta or judged.sampled_calls is not None or judged.violations or trial.drafts
            name = presentable(judged.id) if has_details else ""
            records.append(self._record(name, judged, outcome, is_retry=is_retry))
            is_retry = judged.retried
        return tuple(records)

    def _unique_id(self, name: str) -> str:
        result_id = name
        while result_id in self._result_ids:
            self._result_ids[name] += 1
            result_id = f"{name}#{self._result_ids[name]}"
        self._result_ids[result_id] = 1
        return result_id

    def finish(self) -> None:
        """Settle what depended on the whole of the traces. Every trial in `claims.untried` has been made."""
        if unknown := sorted(self._only - self._episode_ids.keys()):
            fix = did_you_mean(unknown[0], self._episode_ids) if self._episode_ids else None
            raise AssayError.of("E_NOTHING_SELECTED", f"the traces have no episode `{unknown[0]}`", fix=fix)
        for judged in self.claims.left_over():
            self._add_uncovered(judged)
        for test in list(self.open_tests.values()):
            self.close(test)
            self.claims.release(test)

    def close(self, test: Test) -> None:
        """Make the result of a test whose episodes have all been added."""
        del self.open_tests[test.id]
        gathered = self._gathered.pop(test.id, None) or _Gathered()
        for judged in self.claims.shared_with(test):
            gathered.attempts.append((judged, judged.trials[test.id]))
        shown = gathered.attempts
        if self._only:
            shown = [attempt for attempt in shown if self.is_shown(attempt[0])]
            if not shown:
                return
        tally = Tally(shown)
        if tally.troubled or self._only:
            is_flaky = rate_is_met(test, tally.passed, tally.run)
            flaky = f"passed {tally.passed} of {tally.run} trials" if is_flaky else None
            self._settle(test, gathered, flaky, tally.superseded)
        drafts = [self._judge.drafter.failure(*fault, None) for fault in self._faults_of(test, tally)]
        records = self._records(test, shown)
        if test.inline:
            inline = self._judge.trial(test, None)
            if not test.checks:
                records = (TrialRecord("", 0, outcome_of_trial(Judged("", {}), inline, test.inline)),)
            drafts += inline.drafts
            tally.add_inline(inline)
        if drafts:
            gathered.findings += self._report(excuse(drafts, quarantine=self._quarantine(test)), test, None)
        result = self._result(test, gathered, tally, records)
        self._tests.append(result)
        self._listener.result(result)

    def _result(self, test: Test, gathered: _Gathered, tally: Tally, records: tuple[TrialRecord, ...]) -> Result:
        status = status_of(gathered.findings, retried=tally.retries > 0)
        fingerprint = None
        if self._options.incremental and any(trial.fingerprint for trial in tally.trials):
            fingerprint = content_key(*[trial.fingerprint for trial in tally.trials])
            if status == "pass" and all(trial.skipped for trial in tally.trials):
                status = "skipped"
        return Result(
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
            trials=records,
            fingerprint=fingerprint,
            skip_reason="passed before with the same test, policy and episodes" if status == "skipped" else None,
        )

    def _shown_prompt(self, test: Test, gathered: _Gathered) -> str | None:
        if self._options.redact_prompts and test.prompt:
            return REDACTED
        secrets = [secret for judged, _ in gathered.attempts for secret in judged.prompt_secrets]
        shown: str | None = presentable(test.prompt, Hidden(secrets=secrets) if secrets else NOTHING)
        return shown

    def _faults_of(self, test: Test, tally: Tally) -> list[tuple[Problem, Test, BoundCheck | None]]:
        """What is wrong with the test as a whole, each with the check that it concerns."""
        faults: list[tuple[Problem, Test, BoundCheck | None]] = []
        if lack := self._lack_of_trials(test, tally.run):
            faults.append((lack, test, None))
        if test.quarantine is not None and self._options.quarantine_mode == "strict":
            problem = Problem(f"quarantined: {test.quarantine}", fix="fix the test and end its quarantine")
            faults.append((problem, test, None))
        if self._inputs.baseline is not None:
            drops = self._inputs.baseline.compare(test, tally.scores, tally.unexercised)
            faults += [(problem, test, check) for problem, check in drops]
        return faults

    def _lack_of_trials(self, test: Test, trials: int) -> Problem | None:
        if not test.checks:
            message = "every assertion of this test was left out as ineffective"
            return None if test.inline else Problem(message, severity="warning", code="W_NOT_EXERCISED")
        if not trials:
            return trace_miss(test, None if self._options.redact_prompts else self._suggester)
        wanted = self._inputs.trials_of(test)
        if trials < wanted and not self._only and not self._inputs.is_stubbed:
            message = f"the test asks for {wanted} trials, and the traces hold {trials}"
            return Unmeasured(message, code="E_TRACE_MISS", fix="record the test again").problem()
        return None

    @cached_property
    def _suggester(self) -> Suggester:
        return Suggester(self.seen.spare_prompts)
