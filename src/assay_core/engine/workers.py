"""Spreading a replay over any `concurrent.futures.Executor`.

Work is split by file and by byte range. Workers read the traces themselves and send back outcomes, which
are taken in the order of a serial run, so results and keys do not depend on the split.
"""

import os
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future
from functools import lru_cache
from typing import NamedTuple

from assay_core.engine.examiner import Examiner, Outcome, Seen
from assay_core.engine.inputs import Inputs
from assay_core.model.errors import AssayError
from assay_core.model.finding import Finding
from assay_core.model.limits import MIB
from assay_core.parsing.budget import given_up, run_limits
from assay_core.parsing.json import JsonError, parse_json
from assay_core.traces.reading import EpisodeReader, Formats, SpansLines
from assay_core.traces.sources import Source, TraceFile

SHARE_BYTES = 8 * MIB
_SHARE_FILES = 250
# Shares in flight: enough to keep a large pool busy, few enough that their outcomes fit in memory.
_WINDOW = 256


class _Done(NamedTuple):
    outcomes: list[Outcome]
    seen: Seen
    notices: dict[str, Finding]
    error: AssayError | None
    spans_lines: bool
    given_up: set[str]


@lru_cache(maxsize=1)
def _unpacked(job: bytes) -> tuple[Examiner, Formats, str | None]:
    return pickle.loads(job)  # type: ignore[no-any-return]


def examine_share(job: bytes, folder: str, share: list[TraceFile], given_up_before: frozenset[str]) -> _Done:
    """What a worker does."""
    if os.getcwd() != folder:
        os.chdir(folder)
    examiner, formats, only = _unpacked(job)
    reader, seen = EpisodeReader(formats, only), Seen()
    outcomes: list[Outcome] = []
    try:
        with run_limits(given_up_before) as patterns:
            for source in share:
                outcomes.extend(examiner.examine(episode, seen) for episode in reader.read(source))
    except SpansLines:
        return _Done([], Seen(), {}, None, True, set())
    except AssayError as error:
        return _Done(outcomes, seen, reader.notices, error, False, patterns)
    return _Done(outcomes, seen, reader.notices, None, False, patterns)


def _ranges(path: str) -> Iterator[TraceFile]:
    """The file in runs of whole lines, if its first line is a whole record."""
    with open(path, "rb") as file:
        try:
            parse_json(file.readline(16 * SHARE_BYTES))
        except JsonError:
            yield TraceFile(path)
            return
        start, line = file.seek(0), 1
        while block := file.read(SHARE_BYTES):
            rest = file.readline()
            stop = start + len(block) + len(rest)
            yield TraceFile(path, start, stop, line)
            start, line = stop, line + block.count(b"\n") + rest.count(b"\n")


def _shares(sources: Iterable[Source]) -> Iterator[list[TraceFile] | Source]:
    """Lists of files or one range for a worker; a source that only this process can read, as it is."""
    small: list[TraceFile] = []
    total = 0
    for source in sources:
        size = (
            os.path.getsize(source.path)
            if isinstance(source, TraceFile) and os.access(source.path, os.R_OK) and os.path.isfile(source.path)
            else None
        )
        if small and (size is None or total + size > SHARE_BYTES or len(small) == _SHARE_FILES):
            yield small
            small, total = [], 0
        if size is None or not isinstance(source, TraceFile):
            yield source
        elif size > SHARE_BYTES and not source.path.lower().endswith(".gz"):
            yield from ([part] for part in _ranges(source.path))
        else:
            small.append(source)
            total += size
    if small:
        yield small


def examine_in_workers(
    inputs: Inputs, examiner: Examiner, reader: EpisodeReader, formats: Formats, seen: Seen
) -> Iterator[Outcome]:
    request = inputs.request
    try:
        job = pickle.dumps((examiner, dict(formats), request.trace_format))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        message = f"a check or trace format cannot be sent to workers: {error}"
        raise AssayError.of("E_PLUGIN", message, fix="define it at the top level of an importable module") from error

    patterns = given_up.get()
    assert patterns is not None

    def submit(share: list[TraceFile]) -> Future[_Done]:
        return request.executor.submit(examine_share, job, os.getcwd(), share, frozenset(patterns))  # type: ignore[no-any-return]

    def submit_again() -> None:
        for index, (share, future) in enumerate(list(pending)):
            if future is not None and isinstance(share, list):
                future.cancel()
                pending[index] = share, submit(share)

    def take(done: _Done) -> Iterator[Outcome]:
        seen.add(done.seen)
        if not done.given_up <= patterns:
            # A serial run gives up on a pattern from here on, so the shares under way begin again without it.
            patterns.update(done.given_up)
            submit_again()
        for message, notice in done.notices.items():
            reader.notices.setdefault(message, notice)
        yield from done.outcomes
        if done.error is not None:
            raise done.error

    shares = _shares(inputs.sources)
    pending: deque[tuple[list[TraceFile] | Source, Future[_Done] | None]] = deque()
    finished_whole, episodes_before = None, 0
    try:
        while True:
            # Submit until the oldest share is ready, so that splitting and collecting overlap with the work.
            while (
                len(pending) < _WINDOW
                and not (len(pending) > 32 and pending[0][1] and pending[0][1].done())
                and (share := next(shares, None))
            ):
                pending.append((share, submit(share) if isinstance(share, list) else None))
            if not pending:
                return
            share, future = pending.popleft()
            if future is None or not isinstance(share, list):
                given_up_before = len(patterns)
                yield from (examiner.examine(episode, seen) for episode in reader.read(share))  # type: ignore[arg-type]
                if len(patterns) > given_up_before:
                    submit_again()
                continue
            part = share[0]
            if part.path == finished_whole:
                future.cancel()
                continue
            episodes_before = seen.episodes if part.start == 0 else episodes_before
            done = future.result()
            if done.spans_lines:
                # From this range on, the file is read in one piece.
                finished_whole, done = part.path, submit([part._replace(stop=None)]).result()
            yield from take(done)
            last = part.stop is not None and part.stop >= os.path.getsize(part.path)
            if last and seen.episodes == episodes_before:
                # No range had an episode. Reading the file whole gives the error that a serial run gives.
                yield from take(submit([TraceFile(part.path)]).result())
    except AssayError:
        raise
    except (Exception, CancelledError) as error:
        raise AssayError.of("E_WORKER_LOST", f"a worker did not finish its share: {error!r}") from error
    finally:
        for _, future in pending:
            if future is not None:
                future.cancel()
