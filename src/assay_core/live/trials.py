"""The trials of a live run: bounded concurrency, retries, and a recording that survives Ctrl-C."""

import asyncio
import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from assay_core.engine.evaluation import Evaluation
from assay_core.engine.judged import Judged, Seen
from assay_core.live import calling
from assay_core.live.agent import Agent
from assay_core.live.enrichment import Enricher
from assay_core.live.recording import Recording
from assay_core.model.episode import Episode
from assay_core.model.errors import Invalid
from assay_core.model.marks import Failure
from assay_core.safety.diagnostics import AssayError
from assay_core.suite.model import Suite, Test

if TYPE_CHECKING:
    from assay_core.live.cassettes.deck import Deck


class _Attempt(NamedTuple):
    episode: Episode
    judged: Judged
    seen: Seen


class Trials:
    def __init__(
        self, evaluation: Evaluation, enricher: Enricher, recording: Recording | None, deck: Deck | None
    ) -> None:
        inputs = evaluation.inputs
        self._evaluation = evaluation
        self._enricher = enricher
        self._recording = recording
        self._deck = deck
        self._options = inputs.options
        self._tests = [test for test in inputs.selected if test.checks]
        if silent := [test for test in self._tests if test.prompt is None]:
            error = Invalid("a live run needs the test's `input`", fix="add `input:`, or replay traces")
            raise AssayError(test.node.finding(error) for test in silent)
        longest = max((test.timeout for test in self._tests), default=30)
        self._agent = Agent(inputs, self._options.timeout or longest)
        self._wanted = {test.id: inputs.trials_of(test) for test in self._tests}
        self._jobs = deque((test, n) for test in self._tests for n in range(1, self._wanted[test.id] + 1))
        self._finished: dict[str, dict[int, list[_Attempt]]] = {test.id: {} for test in self._tests}
        self._done: SimpleQueue[Test | BaseException] = SimpleQueue()
        self._stop = calling.cancelled.get() or Event()

    def run(self, suite: Suite) -> None:
        """Ask the target, and give each test to the evaluation as soon as all of its trials are in."""
        calling.prepare_loop()
        folder = os.getcwd()
        threads = self._options.concurrency or suite.settings.parallel
        if self._deck is not None and self._deck.is_serial:
            threads = 1
        try:
            for _ in range(min(len(self._jobs), threads)):
                calling.in_background(self._work)
            for test in self._finished_tests():
                self._collect(test)
        finally:
            self._stop.set()
            # Agents change directory, and the recording and the reports are still to be written.
            os.chdir(folder)
            if self._recording is not None:
                calling.uninterrupted(partial(self._record, self._recording, suite))

    def _work(self) -> None:
        try:
            while not self._stop.is_set():
                try:
                    test, number = self._jobs.popleft()
                except IndexError:
                    return
                # Stored here, not by the main thread, which Ctrl-C may stop at any line.
                self._finished[test.id][number] = self._trial(test, number)
                self._done.put(test)
        except BaseException as error:
            self._done.put(error)

    def _trial(self, test: Test, number: int) -> list[_Attempt]:
        name = test.id if self._wanted[test.id] == 1 else f"{test.id}#{number}"
        attempts = [self._attempt(test, name, number)]
        while len(attempts) <= self._options.rerun_failures and not self._stop.is_set():
            episode, judged, _ = attempts[-1]
            if judged.trials[test.id].passed:
                break
            judged.retried = True
            episode.mark(retried=True)
            attempts.append(self._attempt(test, f"{name}#retry{len(attempts)}", number))
        return attempts

    def _attempt(self, test: Test, name: str, number: int) -> _Attempt:
        judge = self._evaluation.judge
        started = perf_counter()
        if self._deck is None:
            episode = self._agent.ask(test, name)
            self._enrich(episode)
        else:
            episode = self._with_cassette(self._deck, test, name=name, number=number)
        seen = Seen()
        judged = judge.examine(episode, seen)
        judged.duration = perf_counter() - started
        judged.retried = False
        return _Attempt(episode, judged, seen)

    def _with_cassette(self, deck: Deck, test: Test, *, name: str, number: int) -> Episode:
        if (objection := deck.objection(test, number)) is not None:
            return self._agent.failed(test, name, objection)
        with deck.take(test, number) as take:
            episode = self._agent.ask(test, name, take)
        deck.conclude(take, episode)
        self._enrich(episode)
        deck.keep(take, episode)
        return episode

    def _enrich(self, episode: Episode) -> None:
        self._enricher.enrich([(episode, self._evaluation.judge.tests_of(episode))])

    def _finished_tests(self) -> Iterator[Test]:
        waiting = dict(self._wanted)
        while waiting:
            if self._stop.is_set():
                raise asyncio.CancelledError
            try:
                test = self._done.get(timeout=0.1)
            except Empty:
                continue
            if isinstance(test, BaseException):
                raise test
            waiting[test.id] -= 1
            if not waiting[test.id]:
                del waiting[test.id]
                yield test

    def _attempts_of(self, test: Test) -> list[_Attempt]:
        """In the order of the trials, whatever order they finished in."""
        trials = self._finished[test.id].copy()
        return [attempt for number in sorted(trials) for attempt in trials[number]]

    def _collect(self, test: Test) -> None:
        for attempt in self._attempts_of(test):
            self._evaluation.seen.add(attempt.seen)
            self._evaluation.collect(attempt.judged)
        self._evaluation.collector.close(test)
        if self._recording is None:
            self._finished[test.id].clear()

    def _record(self, recording: Recording, suite: Suite) -> None:
        for test in self._tests:
            if 0 < len(self._finished[test.id]) < self._wanted[test.id]:
                recording.add(_unfinished(test), test.id)
            for attempt in self._attempts_of(test):
                recording.add(attempt.episode, test.id)
        recording.write_live([test.id for test in suite.tests if test.checks])


def _unfinished(test: Test) -> Episode:
    """Stands for the trials that never ran, so that replaying the others is not taken for the whole test."""
    episode = Episode(f"{test.id}#rest", test.prompt, meta={"test_id": test.id}, complete=False)
    error = Failure(code="E_INTERRUPTED", message="the recording stopped before all trials had run")
    episode.mark(live=True, error=error)
    return episode
