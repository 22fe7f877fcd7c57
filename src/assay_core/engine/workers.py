"""Spreading a replay over any `concurrent.futures.Executor`.

Work is split by file and by byte range. Workers read the traces themselves and send back judged episodes, which
are taken in the order of a serial run, so results and keys do not depend on the split. A file whose episodes
reach beyond a share is handed back to this process.
"""

import os
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from functools import lru_cache
from typing import Any, NamedTuple

from assay_core.engine.evaluation import Evaluation
from assay_core.engine.judge import EpisodeJudge
from assay_core.engine.judged import Judged, Seen
from assay_core.model.episode import Episode
from assay_core.model.finding import Finding
from assay_core.parsing.budget import given_up, run_limits
from assay_core.parsing.json import JsonError, parse_json
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.limits import MIB
from assay_core.safety.user_code import import_source
from assay_core.traces.reader import EpisodeReader, Formats, SpansLines
from assay_core.traces.sources import Source, TraceFile

SHARE_BYTES = 8 * MIB
_SHARE_FILES = 250
# Shares in flight: enough to keep a large pool busy, few enough that their results fit in memory.
_WINDOW = 256
_LEAST_AHEAD = 32


class _Done(NamedTuple):
    judged: list[Judged]
    seen: Seen
    notices: dict[str, Finding]
    error: AssayError | None
    handed_back: list[TraceFile]
    given_up: set[str]


@lru_cache(maxsize=1)
def _unpacked(job: bytes) -> tuple[EpisodeJudge, Formats, str | None]:
    _, settings, formats, only = pickle.loads(job)
    return EpisodeJudge(settings), formats, only


def examine_share(job: bytes, folder: str, share: list[TraceFile], given_up_before: frozenset[str]) -> _Done:
    """What a worker does."""
    if os.getcwd() != folder:
        os.chdir(folder)
    judge, formats, only = _unpacked(job)
    reader = EpisodeReader(formats, only, is_worker=True)
    seen = Seen()
    judged: list[Judged] = []
    handed_back = []
    error = None
    with run_limits(given_up_before) as patterns:
        for index, source in enumerate(share):
            # A file that is handed back must leave nothing behind.
            seen_in_file = Seen()
            judged_before = len(judged)
            try:
                judged.extend(judge.examine(episode, seen_in_file) for episode in reader.feed(source))
            except SpansLines:
                del judged[judged_before:]
                handed_back = share[index:]
                break
            except AssayError as raised:
                error = raised
            seen.add(seen_in_file)
            if error is not None:
                break
    return _Done(judged, seen, reader.notices, error=error, handed_back=handed_back, given_up=patterns)


def _ranges(source: TraceFile) -> Iterator[TraceFile]:
    """The file in runs of whole lines, if its first line is a whole record."""
    with open(source.path, "rb") as file:
        try:
            parse_json(file.readline(16 * SHARE_BYTES))
        except JsonError:
            yield source
            return
        start, line = file.seek(0), 1
        while block := file.read(SHARE_BYTES):
            rest = file.readline()
            stop = start + len(block) + len(rest)
            yield source._replace(start=start, stop=stop, line=line)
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
        elif size > SHARE_BYTES and not source.path.lower().endswith((".gz", ".eval")):
            yield from ([part] for part in _ranges(source))
        else:
            small.append(source)
            total += size
    if small:
        yield small


class _Pending(NamedTuple):
    """A worker's share with its future, or a source that this process reads."""

    share: list[TraceFile] | Source
    future: Future[_Done] | None = None


class Workers:
    """The executor as one run uses it."""

    def __init__(self, evaluation: Evaluation, executor: Executor) -> None:
        self._evaluation = evaluation
        self._executor = executor
        self._job = _packed(evaluation)
        self._shares = _shares(evaluation.inputs.sources)
        self._pending: deque[_Pending] = deque()
        # The file that had to be read in one piece, and the count of episodes before the current file.
        self._read_whole: str | None = None
        self._episodes_before = 0
        patterns = given_up.get()
        assert patterns is not None
        self._given_up = patterns

    def judged(self) -> Iterator[Judged]:
        """Every episode, in the order of a serial run."""
        reader = self._evaluation.reader
        try:
            while self._fill():
                share, future = self._pending.popleft()
                if not isinstance(share, list):
                    yield from self._judged_here(reader.feed(share))
                elif future is not None:
                    yield from self._judged_there(share[0], future)
            yield from self._judged_here(reader.finish())
        except AssayError:
            raise
        except (Exception, CancelledError) as error:
            raise AssayError.of("E_WORKER_LOST", f"a worker did not finish its share: {error!r}") from error
        finally:
            for _, future in self._pending:
                if future is not None:
                    future.cancel()

    def _fill(self) -> bool:
        """Submit until the oldest share is ready, so that splitting and collecting overlap with the work."""
        pending = self._pending
        while len(pending) < _WINDOW:
            oldest = pending[0].future if len(pending) > _LEAST_AHEAD else None
            if (oldest is not None and oldest.done()) or (share := next(self._shares, None)) is None:
                break
            pending.append(_Pending(share, self._submit(share) if isinstance(share, list) else None))
        return bool(pending)

    def _submit(self, share: list[TraceFile]) -> Future[_Done]:
        return self._executor.submit(examine_share, self._job, os.getcwd(), share, frozenset(self._given_up))

    def _submit_again(self) -> None:
        """A serial run gives up on a slow pattern from here on, so the shares under way begin again without it."""
        for index, (share, future) in enumerate(list(self._pending)):
            if future is not None and isinstance(share, list):
                future.cancel()
                self._pending[index] = _Pending(share, self._submit(share))

    def _judged_here(self, episodes: Iterable[Episode]) -> Iterator[Judged]:
        evaluation = self._evaluation
        given_up_before = len(self._given_up)
        for episode in episodes:
            yield evaluation.judge.examine(episode, evaluation.seen)
        if len(self._given_up) > given_up_before:
            self._submit_again()

    def _judged_there(self, part: TraceFile, future: Future[_Done]) -> Iterator[Judged]:
        seen = self._evaluation.seen
        if part.path == self._read_whole:
            future.cancel()
            return
        if part.start == 0:
            self._episodes_before = seen.episodes
        done = future.result()
        yield from self._take(done)
        for source in done.handed_back:
            # From this range on, the file is read in one piece.
            self._read_whole = source.path
            yield from self._judged_here(self._evaluation.reader.feed(source._replace(stop=None)))
        is_last_range = part.stop is not None and part.stop >= os.path.getsize(part.path)
        if is_last_range and not done.handed_back and seen.episodes == self._episodes_before:
            # No range had an episode. Reading the file whole gives the error that a serial run gives.
            yield from self._take(self._submit([TraceFile(part.path)]).result())

    def _take(self, done: _Done) -> Iterator[Judged]:
        self._evaluation.seen.add(done.seen)
        if not done.given_up <= self._given_up:
            self._given_up.update(done.given_up)
            self._submit_again()
        for message, notice in done.notices.items():
            self._evaluation.reader.notices.setdefault(message, notice)
        yield from done.judged
        if done.error is not None:
            raise done.error


class _Import:
    """Unpickled, it imports a plugin's file, so that the classes which follow it can be found."""

    def __init__(self, source: str) -> None:
        self._source = os.path.abspath(source) if source.endswith(".py") else source

    def __reduce__(self) -> tuple[Any, ...]:
        return import_source, (self._source,)


def _packed(evaluation: Evaluation) -> bytes:
    inputs = evaluation.inputs
    try:
        formats = dict(inputs.extensions.trace_formats)
        imports = [_Import(source) for source in inputs.options.plugin_sources]
        return pickle.dumps((imports, evaluation.judge.settings, formats, inputs.options.trace_format))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        message = f"a check, rule or trace format cannot be sent to workers: {error}"
        raise AssayError.of("E_PLUGIN", message, fix="define it at the top level of an importable module") from error
