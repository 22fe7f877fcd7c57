"""Running a live target: bounded concurrency, time limits, trials and retries."""

import asyncio
import inspect
import os
from annotationlib import Format
from collections import deque
from collections.abc import Callable
from copy import copy
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from time import perf_counter
from typing import Any

from assay_core.engine import calling
from assay_core.engine.collector import Collector
from assay_core.engine.examiner import Examiner, Outcome, Seen
from assay_core.engine.inputs import Inputs
from assay_core.engine.recording import Recording
from assay_core.engine.services import Services
from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError, Invalid, Unmeasured
from assay_core.model.masking import Hidden
from assay_core.parsing.json import JsonError, parse_json
from assay_core.suite.model import Test
from assay_core.traces.reading import EpisodeReader, Formats
from assay_core.traces.sources import InMemory, find_sources

Attempt = tuple[Episode, Outcome, Seen]


def _resolve(inputs: Inputs, timeout: float) -> Callable[..., Any]:
    target = inputs.target
    if callable(target):
        return target  # type: ignore[no-any-return]
    from assay_core.providers import targets

    if not isinstance(target, str):
        return targets.command_target(target, timeout=timeout)
    if target.startswith(("openai:", "anthropic:")):
        return targets.model_target(
            target, base_url=(inputs.request.provider_options or {}).get("base_url"), timeout=timeout
        )
    return targets.import_target(target)


class _Agent:
    """The target, asked one prompt at a time. Whatever it does, an episode comes back."""

    def __init__(self, inputs: Inputs, formats: Formats, timeout: float) -> None:
        self._target, self._request, self._formats = _resolve(inputs, timeout), inputs.request, formats
        self._hidden = Hidden(secrets=inputs.secrets)
        try:
            # Its annotations may name what only a type checker imports.
            self._takes = set(inspect.signature(self._target, annotation_format=Format.FORWARDREF).parameters)
        except TypeError, ValueError:
            self._takes = set()

    def ask(self, test: Test, name: str) -> Episode:
        extras = {key: value for key, value in (("context", test.context), ("test_id", test.id)) if key in self._takes}
        started = perf_counter()
        try:
            reply = calling.call_with_timeout(
                lambda: self._target(test.prompt, **extras), self._request.timeout or test.timeout
            )
            episode = self._episode(reply)
            episode.duration = round(perf_counter() - started, 4) if episode.duration is None else episode.duration
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            why = error.findings[0].message if isinstance(error, AssayError) else repr(error)
            failure = (
                error
                if isinstance(error, Unmeasured)
                else Unmeasured(f"the target failed: {why}", code="E_TARGET_FAILED")
            )
            episode = Episode(complete=False)
            episode.record("error", {"code": failure.code, "message": self._hidden.conceal(str(failure))})
        episode.id, episode.prompt, episode.location = name, test.prompt, None
        episode.calls = [copy(call) for call in episode.calls]
        for call in episode.calls:
            call.place = None
        episode.meta = episode.meta | {"test_id": test.id}
        episode.record("live", True)
        return episode

    def _episode(self, reply: Any) -> Episode:
        if isinstance(reply, bytes):
            reply = _parse_output(reply)
        if isinstance(reply, str):
            return Episode(response=reply, meta={"assay": {"text_only": True}})
        if reply is None:
            raise Unmeasured("the target returned nothing", code="E_TARGET_FAILED")
        # Text that a target returns is never taken for a path.
        sources = (
            find_sources(reply)
            if isinstance(reply, os.PathLike)
            else [reply if isinstance(reply, InMemory) else InMemory([reply])]
        )
        reader = EpisodeReader(self._formats, self._request.trace_format)
        episodes = [episode for source in sources for episode in reader.read(source)]
        if len(episodes) != 1:
            raise Unmeasured(f"the target returned {len(episodes)} episodes for one prompt", code="E_TARGET_FAILED")
        return copy(episodes[0])


def _parse_output(output: bytes) -> Any:
    """A command's output: JSON, JSONL, or plain text that cannot be a broken trace."""
    lines = [line for line in output.split(b"\n") if line.strip()]
    if not any(line.lstrip(b"\xef\xbb\xbf \t")[:1] in (b"{", b"[") for line in lines):
        return output.decode().strip() or None
    try:
        return parse_json(output)
    except JsonError:
        pass
    try:
        return InMemory([parse_json(line) for line in lines])
    except JsonError as error:
        message = f"the command's output is not a JSON trace: {error}; write logs to standard error"
        raise Unmeasured(message, code="E_TARGET_FAILED") from None


def run_live(
    inputs: Inputs,
    examiner: Examiner,
    collector: Collector,
    services: Services,
    formats: Formats,
    add: Callable[[Outcome], None],
) -> None:
    suite = inputs.suite
    assert suite is not None
    request, tests = inputs.request, [test for test in inputs.selected if test.checks]
    if silent := [test for test in tests if test.prompt is None]:
        error = Invalid("a live run needs the test's `input`", fix="add `input:`, or replay traces")
        raise AssayError(test.node.finding(error) for test in silent)
    agent = _Agent(inputs, formats, request.timeout or max((test.timeout for test in tests), default=30))
    wanted = {test.id: request.trials or test.trials or 1 for test in tests}
    jobs = deque((test, n) for test in tests for n in range(1, wanted[test.id] + 1))
    finished: dict[str, dict[int, list[Attempt]]] = {test.id: {} for test in tests}
    done: SimpleQueue[str | BaseException] = SimpleQueue()
    stop = calling.cancelled.get() or Event()

    def trial(test: Test, n: int) -> list[Attempt]:
        attempts: list[Attempt] = []
        name = test.id if wanted[test.id] == 1 else f"{test.id}#{n}"
        while True:
            started, seen = perf_counter(), Seen()
            episode = agent.ask(test, name + (f"#retry{len(attempts)}" if attempts else ""))
            services.enrich([episode])
            outcome = examiner.examine(episode, seen)
            last = outcome.trials[test.id].passed or len(attempts) == request.rerun_failures or stop.is_set()
            outcome.duration, outcome.retried = perf_counter() - started, not last
            if not last:
                episode.record("retried", True)
            attempts.append((episode, outcome, seen))
            if last:
                return attempts

    def work() -> None:
        try:
            while not stop.is_set():
                try:
                    test, n = jobs.popleft()
                except IndexError:
                    return
                # Stored here, not by the main thread, which Ctrl-C may stop at any line.
                finished[test.id][n] = trial(test, n)
                done.put(test.id)
        except BaseException as error:
            done.put(error)

    def attempts_of(test_id: str) -> list[Attempt]:
        """In the order of the trials, whatever order they finished in."""
        return [attempt for _, tried in sorted(finished[test_id].copy().items()) for attempt in tried]

    def record(recording: Recording) -> None:
        for test in tests:
            if 0 < len(finished[test.id]) < wanted[test.id]:
                recording.add(_unfinished(test), test.id)
            for episode, _, _ in attempts_of(test.id):
                recording.add(episode, test.id)
        recording.write_live([test.id for test in suite.tests if test.checks])

    calling.prepare_loop()
    folder, waiting = os.getcwd(), dict(wanted)
    try:
        for _ in range(min(len(jobs), request.concurrency or suite.settings.parallel)):
            calling.in_background(work)
        while waiting:
            if stop.is_set():
                raise asyncio.CancelledError
            try:
                test_id = done.get(timeout=0.1)
            except Empty:
                continue
            if isinstance(test_id, BaseException):
                raise test_id
            waiting[test_id] -= 1
            if not waiting[test_id]:
                del waiting[test_id]
                for _, outcome, seen in attempts_of(test_id):
                    collector.seen.add(seen)
                    add(outcome)
                collector.close(test_id)
                if services.recording is None:
                    finished[test_id].clear()
    finally:
        stop.set()
        # Agents change directory, and the recording and the reports are still to be written.
        os.chdir(folder)
        if services.recording is not None:
            calling.uninterrupted(partial(record, services.recording))


def _unfinished(test: Test) -> Episode:
    """Stands for the trials that never ran, so that replaying the others is not taken for the whole test."""
    error = {"code": "E_INTERRUPTED", "message": "the recording stopped before all trials had run"}
    meta = {"test_id": test.id, "assay": {"live": True, "error": error}}
    return Episode(f"{test.id}#rest", test.prompt, meta=meta, complete=False)
