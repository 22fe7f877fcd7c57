"""From what the user gave as `traces` to files and in-memory data."""

import os
import re
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from math import inf
from typing import IO, Any, ClassVar, NamedTuple, Protocol, cast

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path
from assay_core.traces.objects import is_record

STDIN = "<stdin>"
MEMORY = "<memory>"
_CHUNK = 1 << 16
# With the number or date of a rotated log. What is packed in a way that is not read is refused, not passed over.
_TRACE_NAME = re.compile(r"\.(json|jsonl|ndjson)([.-]\d[\d._:t-]*)?(\.(gz|zst|bz2|xz|zip))?$|\.eval$", re.IGNORECASE)


class TraceFile(NamedTuple):
    """A file, or the whole lines of it from byte `start` up to `stop`, the first of which is `line`.

    The first file of a folder carries the names of those in it that were `skipped`.
    """

    path: str
    start: int = 0
    stop: int | None = None
    line: int = 1
    skipped: tuple[str, ...] = ()


class InMemory(NamedTuple):
    """Records, episodes or SDK objects. They may come from an iterator that can be read only once."""

    items: Iterable[Any]


class SdkObject(Protocol):
    def model_dump(self) -> Any: ...


class Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class SpanExporter(Protocol):
    def get_finished_spans(self) -> Any: ...


Source = TraceFile | InMemory
# A file, folder or glob; parsed JSON, an episode or an SDK's object; or any number of these.
type Traces = StrPath | Mapping[str, Any] | Episode | SdkObject | Dataclass | SpanExporter | Iterable[Any]


def find_sources(traces: Any) -> list[Source]:
    """The files and data that `traces` stands for. A path that gives no file is an error."""
    if isinstance(traces, str | os.PathLike):
        return [*_files(os.fspath(traces))]
    if isinstance(traces, TraceFile | InMemory):
        return [traces]
    if is_record(traces):
        return [InMemory([traces])]
    if isinstance(traces, list | tuple):
        if not any(isinstance(item, str | os.PathLike | TraceFile | InMemory) for item in traces):
            return [InMemory([traces])]
        # A file that is named twice must not count as two trials.
        found = [source for item in traces for source in find_sources(item)]
        return list({os.path.realpath(s.path) if isinstance(s, TraceFile) else id(s): s for s in found}.values())
    if traces is None or isinstance(traces, bytes | int | float) or hasattr(traces, "read"):
        message = f"traces cannot be an object of the type `{type(traces).__name__}`"
        fix = "pass a path, a glob, parsed JSON, episodes or a list of these"
        raise AssayError.of("E_INVALID_ARGS", message, fix=fix)
    if isinstance(traces, Mapping) or not isinstance(traces, Iterable):
        return [InMemory([traces])]
    rest = iter(traces)
    first: Any = next(rest, [])
    if isinstance(first, str | os.PathLike):
        return find_sources([first, *rest])
    return [InMemory(chain([first], rest))]


def are_small_files(sources: Sequence[Source]) -> bool:
    """Whether all the episodes fit in memory together, and none of them is data that its owner may yet change."""
    return bool(sources) and sum(map(_unpacked_size, sources)) <= limits.HELD_TRACE_BYTES


def _unpacked_size(source: Source) -> float:
    if isinstance(source, InMemory) or not source.path.endswith((".json", ".jsonl", ".ndjson")):
        return inf
    try:
        # A pipe has none.
        return os.path.getsize(source.path) or inf
    except OSError:
        return inf


def paths_in(traces: Any) -> list[str]:
    """The files, folders and globs among `traces`, as they were written."""
    given = traces if isinstance(traces, list | tuple | set) else [traces]
    return [os.fspath(path) for path in given if isinstance(path, str | os.PathLike)]


def trace_files(patterns: Iterable[str]) -> Iterator[str]:
    """Every file that would be read for these paths, folders and globs. One that gives none is passed over."""
    for pattern in patterns:
        try:
            files = _files(pattern)
        except AssayError:
            # A folder that cannot be listed whole may hold any file.
            if os.path.isdir(pattern) and any(map(_TRACE_NAME.search, _walk(pattern))):
                raise
            continue
        for file in files:
            yield file.path
            yield from subagent_files(file.path)


def _files(path: str) -> list[TraceFile]:
    if path == "-":
        return [TraceFile(STDIN)]
    if os.path.isdir(path):
        matches = [path]
        missing = f"the folder {path} holds no .json, .jsonl, .ndjson or .eval file"
    elif os.path.exists(path):
        return [TraceFile(display_path(path))]
    else:
        import glob

        matches = sorted(glob.glob(path, recursive=True))
        missing = f"no trace file matches {path}" if glob.has_magic(path) else f"trace file {path} does not exist"
    found: dict[str, None] = {}
    others: dict[str, None] = {}
    for match in matches:
        if not os.path.isdir(match):
            found[display_path(match)] = None
            continue
        for file in _walk(match):
            kept = found if _TRACE_NAME.search(file) else others
            kept[display_path(file)] = None
    if not found:
        raise AssayError.of("E_TRACE_NOT_FOUND", missing, Location(display_path(path)))
    first, *rest = [file for file in found if not _belongs_to_session(file, found)]
    skipped = [file for file in others if file not in found and not _belongs_to_session(file, found)]
    return [TraceFile(first, skipped=tuple(skipped)), *map(TraceFile, rest)]


def subagent_files(session: str) -> list[str]:
    """The files in which Claude Code keeps the sub-agents of a session."""
    folder = os.path.join(session.removesuffix(".jsonl"), "subagents")
    if not session.endswith(".jsonl") or not os.path.isdir(folder):
        return []
    return [display_path(path) for path in _walk(folder) if path.endswith(".jsonl") and _is_agent(path)]


def _belongs_to_session(path: str, sessions: Container[str]) -> bool:
    """A Claude Code session reads its sub-agents' files itself, and keeps long results beside them."""
    session, found, _ = path.partition("/subagents/" if _is_agent(path) else "/tool-results/")
    return bool(found) and f"{session}.jsonl" in sessions


def _is_agent(path: str) -> bool:
    return path.endswith((".jsonl", ".meta.json")) and os.path.basename(path).startswith("agent-")


def _walk(folder: str) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        raise AssayError.of("E_TRACE_NOT_FOUND", f"cannot read the folder {error.filename}: {error.strerror}")

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name for name in folders if name[0] != "." and os.path.realpath(os.path.join(parent, name)) not in visited
        )
        yield from (os.path.join(parent, name) for name in sorted(names) if name[0] != ".")


def open_trace(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == STDIN:
        return nullcontext(sys.stdin.buffer)
    if path.lower().endswith(".gz"):
        import gzip

        return cast("IO[bytes]", gzip.open(path))
    return open(path, "rb", buffering=_CHUNK)


def read_rest(file: IO[bytes]) -> bytes:
    """Up to a record's limit. Asking for that much at once would reserve it for every small file."""
    return b"".join(islice(iter(lambda: file.read(_CHUNK), b""), limits.JSON_RECORD_BYTES // _CHUNK + 1))
