"""One run, from loaded inputs to a `Run`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from time import perf_counter
from typing import Any

from assay_core.engine.collector import Collector
from assay_core.engine.events import Events
from assay_core.engine.examiner import Examiner, Outcome
from assay_core.engine.inputs import Inputs
from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.finding import Finding
from assay_core.model.limits import TIMELINES
from assay_core.model.run import Plan, Run, Summary, count_statuses
from assay_core.parsing.budget import run_limits
from assay_core.traces.reading import EpisodeReader, Formats


class Runner:
    """`narrator(policy, drafter)` gives a function from an episode to what `assay_timeline` is given.

    `watch`, if set, sees every episode that this process reads, with its outcome.
    """

    def __init__(
        self, inputs: Inputs, plan: Plan, formats: Formats, events: Events, narrator: Callable[..., Any] | None = None
    ) -> None:
        self._inputs, self._plan, self._events, self._formats = inputs, plan, events, formats
        self._timelines_left = keep = TIMELINES if events.listens("timeline") and narrator else 0
        redact = inputs.request.redact_prompts
        self.examiner = Examiner(inputs.suite, inputs.policy, plan.tests, redact, keep, inputs.secrets)
        self._timeline = narrator(inputs.policy, self.examiner.drafter) if narrator and keep else None
        self.collector = Collector(inputs, self.examiner, events)
        self.reader = EpisodeReader(formats)
        self.diagnostics: list[Finding] = []
        self.watch: Callable[[Episode, Outcome], None] | None = None
        self._services: Any = None
        self._started = perf_counter()

    def note(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.diagnostics.append(finding)
            self._events.finding(finding)

    def execute(self) -> None:
        """Judge everything. Raises `AssayError` if the input turns out to be unreadable."""
        inputs, request = self._inputs, self._inputs.request
        self.reader = EpisodeReader(self._formats, request.trace_format)
        with run_limits(), ExitStack() as cleanup:
            cleanup.callback(lambda: self.note(self.reader.notices.values()))
            if inputs.target is not None or request.judge or request.embedder or request.record or request.incremental:
                from assay_core.engine.services import Services

                self._services = cleanup.enter_context(Services(inputs, self.examiner, self.collector, self.note))
            if inputs.target is not None:
                from assay_core.engine.live import run_live

                run_live(inputs, self.examiner, self.collector, self._services, self._formats, self._add)
            else:
                for outcome in self._replay():
                    self._add(outcome)
            self.collector.finish()
        self.note(self._closing_findings())

    def _replay(self) -> Iterator[Outcome]:
        inputs, seen = self._inputs, self.collector.seen
        if inputs.request.executor is not None and inputs.sources:
            from assay_core.engine.workers import examine_in_workers

            yield from examine_in_workers(inputs, self.examiner, self.reader, self._formats, seen)
            return
        episodes = (
            self._stub() if inputs.stubbed else (e for source in inputs.sources for e in self.reader.read(source))
        )
        for episode in self._services.prepared(episodes) if self._services else episodes:
            outcome = self.examiner.examine(episode, seen)
            if self.watch is not None:
                self.watch(episode, outcome)
            yield outcome

    def _stub(self) -> Iterator[Episode]:
        assert self._inputs.suite is not None
        suite, tests = self._inputs.suite, [test for test in self._inputs.selected if test.checks]
        if tests:
            message = f"no traces or target were given, so `model: {suite.model}` answers `passed` to every prompt"
            self.note([diagnostic("W_STUB_MODEL", message, suite.source.at("model"), severity="warning")])
        return (Episode(test.id, test.prompt, "passed", steps=1) for test in tests)

    def _add(self, outcome: Outcome) -> None:
        self.collector.add(outcome)
        if (
            self._timelines_left
            and outcome.episode is not None
            and not outcome.clean
            and self.collector.reports_on(outcome)
        ):
            assert self._timeline is not None
            self._timelines_left -= 1
            self._events.timeline(self._timeline(outcome.episode))

    def _closing_findings(self) -> Iterator[Finding]:
        policy, seen, request = self._inputs.policy, self.collector.seen, self._inputs.request
        if policy is not None:
            # A live shard sees only its own tests' calls; `merge` judges the whole.
            if not seen.calls and self._plan.needs_calls and not (self._plan.live and request.shard):
                yield diagnostic("E_NO_CALLS", "the policy saw no tool call in any episode", policy.location)
            yield from policy.misspellings(seen.tools)
        if not request.shard and not self.collector.has_results:
            yield diagnostic("E_NOTHING_SELECTED", "no selected test or rule covers the selected episodes")

    def run(self, *, finished: bool) -> Run:
        policy, seen, results = self._inputs.policy, self.collector.seen, self.collector.results()
        idle: tuple[str, ...] = ()
        if policy is not None and finished:
            exercised = policy.exercised(seen.tools, seen.selected)
            idle = tuple([rule.id for rule, used in zip(policy.rules, exercised, strict=True) if not used])
        summary = Summary(
            counts=count_statuses(results),
            episodes=seen.episodes,
            calls=seen.calls,
            unexercised_rules=idle,
            cache_hits=self._services.cache.hits if self._services else 0,
            cache_misses=self._services.cache.misses if self._services else 0,
            duration=perf_counter() - self._started,
        )
        return Run(
            plan=self._plan, results=results, diagnostics=tuple(self.diagnostics), summary=summary, finished=finished
        )

    def export_baseline(self) -> None:
        """Write the baseline, unless some score could not be measured: the old one is better than that."""
        path, suite = self._inputs.request.export_baseline, self._inputs.suite
        if path is None or suite is None:
            return
        from assay_core.engine.baseline import write_baseline

        run = self.run(finished=True)
        try:
            if run.exit_code > 1:
                message, fix = (
                    "the baseline was not written: the run could not measure everything",
                    "fix the errors above",
                )
                self.note([diagnostic("W_BASELINE", message, fix=fix, severity="warning")])
            else:
                scores = [(r.id, m, s, m not in r.unexercised) for r in run.results for m, s in r.scores.items()]
                write_baseline(path, suite.name, suite.source.document, scores)
        except AssayError as error:
            self.note(error.findings)
