"""Writing episodes to a file that is safe to commit and replays alike."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from assay_core.engine.grading import faults_in
from assay_core.engine.judge import EpisodeJudge
from assay_core.live.enrichment import questions_of
from assay_core.live.swapping import with_stand_ins
from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, dumps, parse_json
from assay_core.parsing.saved import saved_lines
from assay_core.parsing.stored import Malformed, read_as
from assay_core.safety.credentials.stand_ins import StandIns
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path, is_stream, write_output
from assay_core.traces.native.records import NativeFormat, to_record
from assay_core.traces.sources import MEMORY

# The lines of each test. Those of a replay are all under "".
Lines = dict[str, list[bytes]]

_LOCK_SECONDS = 120


class _StoredMeta(TypedDict, total=False):
    test_id: Any
    assay: dict[str, Any] | None


class _StoredLine(TypedDict):
    type: Literal["assay.trace"]
    meta: NotRequired[_StoredMeta | None]


def _line(record: dict[str, Any]) -> bytes:
    return dumps(record, keep_nan=True).encode() + b"\n"


def _marks(record: dict[str, Any]) -> dict[str, Any]:
    return (record.get("meta") or {}).get("assay") or {}


def as_recorded(episode: Episode, known: Collection[str] = ()) -> Episode:
    """The episode with stand-ins for its credentials and for those `known`; the same object if it holds none."""
    # The stand-ins of a recording that is written again stay as they are.
    if episode.marks.get("stand_ins"):
        return episode
    # Through JSON first: a live result may be any object, and its text may hold a credential.
    try:
        record = parse_json(_line(to_record(episode)))
    except JsonError as error:
        raise AssayError.of("E_LIMIT", f"an episode cannot be recorded: {error}", episode.location) from None
    safe = with_stand_ins(record, known)
    return episode if safe is record else next(NativeFormat().read(safe, Location(MEMORY)))


def recorded_line(episode: Episode) -> bytes:
    return _line(to_record(as_recorded(episode)))


class Recording:
    """Collects a run's episodes, and replaces the file in one step at the end.

    Each is judged again with its stand-ins, so that one which changes the verdict is noticed.
    """

    def __init__(self, path: StrPath, judge: EpisodeJudge) -> None:
        if os.fspath(path).lower().endswith(".gz"):
            raise AssayError.of("E_INVALID_ARGS", "a recording is plain JSONL", fix="name it NAME.jsonl")
        self._path = path
        self._judge = judge
        self._lines: Lines = {}
        self._failed: set[str] = set()
        self._at_start = self._stored()

    def _stored(self) -> Lines:
        stored: Lines = {}
        try:
            for _, line in saved_lines(self._path) if os.path.isfile(self._path) else ():
                if line.isspace():
                    continue
                meta = read_as(parse_json(line), _StoredLine).get("meta") or {}
                stored.setdefault(str(meta.get("test_id", "")), []).append(line.rstrip() + b"\n")
        except OSError, JsonError, Malformed:
            message = f"{self._path} exists and is not a recording, so recording to it would destroy it"
            place, fix = Location(display_path(self._path)), "record to another path, or remove the file"
            raise AssayError.of("E_INVALID_ARGS", message, place, fix=fix) from None
        return stored

    def add(self, episode: Episode, test_id: str = "") -> None:
        recorded = as_recorded(episode, self._judge.settings.secrets)
        if recorded is not episode:
            self._compare(episode, recorded)
        self._lines.setdefault(test_id, []).append(_line(to_record(recorded)))
        if episode.marks.get("error"):
            self._failed.add(test_id)

    def _compare(self, episode: Episode, replayed: Episode) -> None:
        """Note in the recorded episode what its stand-ins leave as it was, or that they change the verdict."""
        self._carry_over(episode, replayed)
        with StandIns(replayed, replayed.marks["swapped"], None) as stand_ins:
            verdict = self._verdict(replayed)
        if verdict != self._verdict(episode):
            replayed.complete = False
            replayed.mark(altered=True)
        elif stand_ins.asked:
            replayed.mark(settled=sorted(stand_ins.asked))

    def _carry_over(self, real: Episode, replayed: Episode) -> None:
        """Stand-ins change the texts that embeddings and votes are filed under."""
        tests = self._judge.tests_of(real)
        for asked, replayed_as in zip(questions_of(real, tests), questions_of(replayed, tests), strict=False):
            if asked.is_answered(real) and not replayed_as.is_answered(replayed):
                replayed_as.store(replayed, asked.stored(real))

    def _verdict(self, episode: Episode) -> object:
        faults = faults_in(episode, self._judge.tests_of(episode), self._judge.settings.policy)
        return [(problem.rule, problem.code, problem.step, problem.severity) for problem, *_ in faults]

    def write_live(self, tests: Collection[str]) -> None:
        """Unless all of the suite's tests were recorded, whatever has not been replaced is kept."""
        if not self._lines:
            return
        is_whole = not self._failed and all(test in self._lines for test in tests)
        with _locked(self._path):
            # Read again: another shard may have written since this run began.
            merged = {
                test: lines
                for test, lines in self._stored().items()
                if not is_whole or lines != self._at_start.get(test)
            }
            for test, lines in self._lines.items():
                earlier = merged.get(test, []) if test in self._failed else []
                merged[test] = [line for line in earlier if not _marks(parse_json(line)).get("error")] + lines
            write_output(self._path, (line for test in sorted(merged) for line in merged[test]))

    def write_replayed(self, *, is_partial: bool) -> None:
        """A shard or a filtered run keeps the other episodes, and the embeddings and verdicts of other tests."""
        if not self._lines:
            return
        with _locked(self._path):
            lines = self._lines[""]
            if is_partial:
                stored = [parse_json(line) for lines in self._stored().values() for line in lines]
                lines = _merged(stored, list(map(parse_json, lines)))
            write_output(self._path, lines)


def _merged(stored: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[bytes]:
    replaced = {_identity(record) for record in new}
    computed = {_without_marks(record): _marks(record) for record in stored}
    kept = [_line(record) for record in stored if _identity(record) not in replaced]
    return kept + [_with_computed(record, computed) for record in new]


def _identity(record: dict[str, Any]) -> str:
    return dumps([record.get("request_id"), record.get("prompt")])


def _without_marks(record: dict[str, Any]) -> str:
    meta = {key: value for key, value in (record.get("meta") or {}).items() if key != "assay"}
    return dumps(record | {"meta": meta}, sort_keys=True)


def _with_computed(record: dict[str, Any], computed: dict[str, dict[str, Any]]) -> bytes:
    if marks := _joined(computed.get(_without_marks(record), {}), _marks(record)):
        record["meta"] = record.get("meta", {}) | {"assay": marks}
    return _line(record)


def _joined(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)) or earlier.get("model") != later.get("model"):
        return later
    return earlier | {key: _joined(earlier.get(key), value) for key, value in later.items()}


@contextmanager
def _locked(path: StrPath) -> Iterator[None]:
    """Keeps other runs from writing the file meanwhile."""
    if is_stream(path):
        yield
        return
    from filelock import SoftFileLock, Timeout

    target = Path(path).resolve()
    lock = target.with_name(f".{target.name}.lock")
    try:
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        message = f"cannot write {path}: another run has held {lock.name} for {_LOCK_SECONDS} seconds"
        raise AssayError.of("E_WRITE_FAILED", message, fix=f"if no run is going, remove {lock}") from None
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        raise AssayError.of("E_WRITE_FAILED", message, Location(display_path(path))) from error
