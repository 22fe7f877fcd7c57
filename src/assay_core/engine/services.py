"""What a run needs beyond replay: the store, an embedder and a judge, and a recording."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from itertools import islice
from typing import Self

from assay_core.engine.cache import Cache, Incremental
from assay_core.engine.collector import Collector
from assay_core.engine.examiner import Examiner, run_check
from assay_core.engine.inputs import Inputs
from assay_core.engine.recording import Recording
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Finding

_BATCH = 64


class Services:
    def __init__(
        self, inputs: Inputs, examiner: Examiner, collector: Collector, note: Callable[[Iterable[Finding]], None]
    ) -> None:
        request = inputs.request
        self._inputs, self._examiner, self._note = inputs, examiner, note
        self._only = set(request.episodes)
        self.cache = Cache(inputs)
        self.recording = None
        if request.record is not None:
            self.recording = Recording(
                request.record, verdict=self._verdict, carry_over=self._carry_over, secrets=inputs.secrets
            )
        self._enricher = None
        if (request.judge or request.embedder) and inputs.suite is not None and not request.replay_strict:
            from assay_core.engine.enrichment import Enricher

            self._enricher = enricher = Enricher(inputs, self.cache)
            collector.enrich = lambda episode, test: enricher.enrich([(episode, [test])])
        # A live target may answer differently each time, so it is never skipped.
        if request.incremental and inputs.suite is not None and inputs.target is None:
            incremental = Incremental(inputs, self.cache)
            examiner.recall, collector.passed = incremental.recall, incremental.passed

    def _carry_over(self, real: Episode, replayed: Episode) -> None:
        for test in self._examiner.tests_of(real):
            for bound in test.checks:
                if hasattr(bound.check, "carry_over"):
                    with suppress(Unmeasured):
                        bound.check.carry_over(real, replayed)

    def _verdict(self, episode: Episode) -> object:
        examiner = self._examiner
        problems = [
            p for test in examiner.tests_of(episode) for bound in test.checks for p in run_check(bound, episode)[0]
        ]
        problems += [breach.problem for breach in examiner.policy.check(episode).breaches] if examiner.policy else ()
        return [(problem.rule, problem.code, problem.step, problem.severity) for problem in problems]

    def enrich(self, episodes: Iterable[Episode]) -> None:
        only = self._only
        if self._enricher is not None:
            self._enricher.enrich([(e, self._examiner.tests_of(e)) for e in episodes if not only or e.id in only])

    def prepared(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        """Replayed episodes, enriched in batches and recorded. The caller's own are left as they are."""
        stream = map(copy, episodes)
        while batch := list(islice(stream, _BATCH)):
            self.enrich(batch)
            for episode in batch:
                if self.recording is not None:
                    self.recording.add(episode)
                yield episode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.cache.store.close()
        self._note(self.cache.store.notices)
        if self.recording is not None and self._inputs.target is None and kind is None:
            request = self._inputs.request
            self.recording.write_replayed(is_partial=bool(request.shard or request.tests or request.tags))
