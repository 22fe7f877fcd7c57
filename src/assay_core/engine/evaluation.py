"""One run, from loaded inputs to a `Run`. Every command that judges episodes is built on this."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import repeat
from time import perf_counter
from typing import TYPE_CHECKING

from attrs import evolve

from assay_core.engine.inputs import Inputs
from assay_core.engine.judge import EpisodeJudge, JudgeSettings
from assay_core.engine.judged import Judged
from assay_core.engine.max_rates import exceeded_rates
from assay_core.engine.notices import unrepeated
from assay_core.engine.plan import plan_of
from assay_core.engine.results import Collector, Listener
from assay_core.model.episode import Episode
from assay_core.model.finding import Finding
from assay_core.model.run import Result, Run, Summary, count_statuses
from assay_core.parsing.budget import run_limits
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.traces.reader import EpisodeReader
from assay_core.traces.sources import are_small_files

if TYPE_CHECKING:
    from assay_core.policy.monitor import Monitor
    from assay_core.suite.model import Test


# With more, the allocator hands memory back and fetches it again for each batch.
_BATCH = 12


def _batches(episodes: Iterable[Episode], size: int) -> Iterator[list[Episode]]:
    """Unlike `itertools.batched`, this gives the episodes before a broken record."""
    batch: list[Episode] = []
    try:
        for episode in episodes:
            batch.append(episode)
            if len(batch) == size:
                yield batch
                batch = []
    except AssayError:
        yield batch
        raise
    yield batch


class _Nobody:
    def finding(self, finding: Finding) -> None:
        pass

    def result(self, result: Result) -> None:
        pass


class Evaluation:
    """Within `running`, go through `replay` or `collect` judged episodes from elsewhere, and then `finish`.

    `troubled` has the first `keep` episodes with something wrong, whole.
    """

    def __init__(self, inputs: Inputs, listener: Listener | None = None, *, keep: int = 0) -> None:
        self.inputs = inputs
        self.plan = plan_of(inputs)
        settings = JudgeSettings(
            suite=inputs.suite,
            policy=inputs.policy,
            selected=frozenset(self.plan.tests),
            redact_prompts=inputs.options.redact_prompts,
            secrets=inputs.secrets,
            keep=keep,
            may_hold_episodes=are_small_files(inputs.sources),
        )
        self.judge = EpisodeJudge(settings)
        self._listener = listener or _Nobody()
        self.collector = Collector(inputs, self.judge, self._listener)
        self.seen = self.collector.seen
        self.diagnostics: list[Finding] = []
        self.troubled: list[Judged] = []
        self.cache_hits = 0
        self.cache_misses = 0
        self._keep = keep
        self._started = perf_counter()

    @cached_property
    def reader(self) -> EpisodeReader:
        return EpisodeReader(self.inputs.extensions.trace_formats, self.inputs.options.trace_format)

    def note(self, findings: Iterable[Finding]) -> None:
        """Report findings that belong to no result."""
        for finding in findings:
            self.diagnostics.append(finding)
            self._listener.finding(finding)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within the limits of one run. What the reader had to say is noted, also if the traces prove broken."""
        notices = self.reader.notices
        try:
            with run_limits():
                yield
        finally:
            if notices:
                self.note(unrepeated(notices.values(), self.collector.results()))

    def episodes(self) -> Iterator[Episode]:
        """Raises `AssayError` if the traces turn out to be unreadable."""
        if self.inputs.is_stubbed:
            yield from self._stub_episodes()
        yield from self.reader.read_all(self.inputs.sources)

    def _stub_episodes(self) -> Iterator[Episode]:
        suite = self.inputs.suite
        tests = [test for test in self.inputs.selected if test.checks]
        if suite is not None and tests:
            message = f"no traces or target were given, so `model: {suite.model}` answers `passed` to every prompt"
            self.note([diagnostic("W_STUB_MODEL", message, suite.source.at("model"), severity="warning")])
        return (Episode(test.id, test.prompt, "passed", steps=1) for test in tests)

    def replay(self) -> Iterator[tuple[Episode, Judged]]:
        """Judge and collect each episode of the traces."""
        for episode in self.episodes():
            yield episode, self.add(episode)

    def add_all(self) -> None:
        """Judge and collect the traces. Taking each step for a batch of episodes at once saves up to a seventh."""
        policy = self.inputs.policy
        size = _BATCH if self.judge.settings.may_hold_episodes else 1
        for episodes in _batches(self.episodes(), size):
            monitors = [policy.monitor(episode).run() if policy else None for episode in episodes]
            for judged in list(map(self.judge.examine, episodes, repeat(self.seen), monitors)):
                self.collect(judged)

    def add(self, episode: Episode, monitor: Monitor | None = None) -> Judged:
        judged = self.judge.examine(episode, self.seen, monitor)
        self.collect(judged)
        return judged

    def collect(self, judged: Judged) -> None:
        self.collector.add(judged)
        if len(self.troubled) < self._keep and judged.episode is not None and not judged.is_clean:
            self.troubled.append(judged)

    def untried(self) -> Iterator[tuple[Judged, Episode, Test]]:
        """The trials that are known to be needed only now that every episode is in."""
        for judged, test in self.collector.claims.untried(self.collector.open_tests):
            assert judged.episode is not None
            yield judged, judged.episode, test

    def finish(self) -> None:
        for judged, episode, test in self.untried():
            judged.trials[test.id] = self.judge.trial(test, episode)
        self.collector.finish()

    def _closing_findings(self) -> Iterator[Finding]:
        policy = self.inputs.policy
        shard = self.plan.shard
        if policy is not None:
            from assay_core.policy.spelling import misspellings

            # A live shard sees only its own tests' calls; `merge` judges the whole.
            if (
                self.plan.needs_calls
                and not self.seen.calls
                and not (self.plan.live and shard)
                and not self._has_errors()
            ):
                yield diagnostic("E_NO_CALLS", "the policy saw no tool call in any episode", policy.location)
            for slip in misspellings(policy, self.seen.shown):
                code = slip.code or ""
                found = diagnostic(code, slip.message, slip.related, fix=slip.fix, rule=slip.rule)
                yield found if slip.unmeasured else evolve(found, kind="warning", severity="warning")
        if not shard and not self.collector.has_results:
            yield diagnostic("E_NOTHING_SELECTED", "no selected test or rule covers the selected episodes")

    def _has_errors(self) -> bool:
        """A target that failed, or a trace that was cut or may hide calls, has said why it shows none."""
        return any(result.status == "error" for result in self.collector.results())

    def conclude(self) -> Run:
        """The run, once it has finished."""
        self.note(self._closing_findings())
        # A shard has only some of the episodes, so there `merge` does this.
        if self.plan.max_rates and self.inputs.policy and not self.plan.shard:
            places = {str(rule.id): rule.location for rule in self.inputs.policy.rules}
            self.note(exceeded_rates(self.run(finished=True), places))
        return self.run(finished=True)

    def run(self, *, finished: bool) -> Run:
        """The run as it stands."""
        policy = self.inputs.policy
        results = self.collector.results()
        idle = policy.unexercised(self.seen.shown.tools, self.seen.exercised) if policy and finished else ()
        summary = Summary(
            counts=count_statuses(results),
            episodes=self.seen.episodes,
            calls=self.seen.calls,
            unexercised_rules=tuple([rule.id for rule in idle]),
            cache_hits=self.cache_hits,
            cache_misses=self.cache_misses,
            duration=perf_counter() - self._started,
        )
        diagnostics = tuple(self.diagnostics)
        return Run(plan=self.plan, results=results, diagnostics=diagnostics, summary=summary, finished=finished)
