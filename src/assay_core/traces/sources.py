"""From what the user gave as `traces` to files and in-memory data, and from a file to JSON records."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import chain, islice
from typing import IO, Any, NamedTuple, Protocol, cast

from attrs import evolve

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, LineIndex, parse_json
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import StrPath, display_path

STDIN = "<stdin>"
MEMORY = "<memory>"
_CHUNK = 1 << 16
_SUFFIXES = tuple(f".{kind}{zipped}" for kind in ("json", "jsonl", "ndjson") for zipped in ("", ".gz"))


class TraceFile(NamedTuple):
    """A file, or the whole lines of it from byte `start` up to `stop`, the first of which is `line`."""

    path: str
    start: int = 0
    stop: int | None = None
    line: int = 1


class InMemory(NamedTuple):
    """Records, episodes or SDK objects. They may come from an iterator that can be read only once."""

    items: Iterable[Any]


class SdkObject(Protocol):
    def model_dump(self) -> Any: ...


Source = TraceFile | InMemory
Records = Iterator[tuple[Any, Location]]
# A file, folder or glob; parsed JSON, an episode or an SDK's object; or any number of these.
type Traces = StrPath | Mapping[str, Any] | Episode | SdkObject | Iterable[Any]


def find_sources(traces: Any) -> list[Source]:
    """The files and data that `traces` stands for. A path that gives no file is an error."""
    if isinstance(traces, str | os.PathLike):
        return [TraceFile(path) for path in _files(os.fspath(traces))]
    if isinstance(traces, TraceFile | InMemory):
        return [traces]
    if isinstance(traces, list | tuple):
        if not any(isinstance(item, str | os.PathLike | TraceFile | InMemory) for item in traces):
            return [InMemory([traces])]
        # A file that is named twice must not count as two trials.
        found = [source for item in traces for source in find_sources(item)]
        return list({os.path.realpath(s.path) if isinstance(s, TraceFile) else id(s): s for s in found}.values())
    if isinstance(traces, Mapping | Episode) or hasattr(traces, "model_dump"):
        return [InMemory([traces])]
    if isinstance(traces, Iterable) and not isinstance(traces, bytes) and not hasattr(traces, "read"):
        rest = iter(traces)
        first: Any = next(rest, [])
        return (
            find_sources([first, *rest]) if isinstance(first, str | os.PathLike) else [InMemory(chain([first], rest))]
        )
    message = f"traces cannot be a {type(traces).__name__}"
    raise AssayError.of("E_INVALID_ARGS", message, fix="pass a path, a glob, parsed JSON, episodes or a list of these")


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
            if os.path.isdir(pattern) and next(_walk(pattern), None):
                raise
            continue
        for file in files:
            yield file
            yield from subagent_files(file)


def _files(path: str) -> list[str]:
    if path == "-":
        return [STDIN]
    if os.path.isdir(path):
        found = list(_walk(path))
        missing = f"the folder {path} holds no .json, .jsonl or .ndjson file"
    elif os.path.exists(path):
        return [display_path(path)]
    else:
        import glob

        found = [file for match in sorted(glob.glob(path, recursive=True)) for file in _files_of(match)]
        missing = f"no trace file matches {path}" if glob.has_magic(path) else f"trace file {path} does not exist"
    if not found:
        raise AssayError.of("E_TRACE_NOT_FOUND", missing, Location(display_path(path)))
    # A Claude Code session reads its sub-agents' files itself.
    files = dict.fromkeys(map(display_path, found))
    return [file for file in files if not _is_subagent_of(file, files)]


def subagent_files(session: str) -> list[str]:
    """The files in which Claude Code keeps the sub-agents of a session."""
    folder = os.path.join(session.removesuffix(".jsonl"), "subagents")
    if not session.endswith(".jsonl") or not os.path.isdir(folder):
        return []
    return [display_path(path) for path in _walk(folder) if path.endswith(".jsonl") and _is_agent(path)]


def _is_subagent_of(path: str, sessions: Mapping[str, None]) -> bool:
    session, found, _ = path.partition("/subagents/")
    return bool(found) and f"{session}.jsonl" in sessions and _is_agent(path)


def _is_agent(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith("agent-") and name.endswith((".jsonl", ".meta.json"))


def _files_of(match: str) -> Iterable[str]:
    return _walk(match) if os.path.isdir(match) else [match]


def _walk(folder: str) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        raise AssayError.of("E_TRACE_NOT_FOUND", f"cannot read the folder {error.filename}: {error.strerror}")

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name for name in folders if name[0] != "." and os.path.realpath(os.path.join(parent, name)) not in visited
        )
        yield from (os.path.join(parent, n) for n in sorted(names) if n[0] != "." and n.lower().endswith(_SUFFIXES))


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == STDIN:
        return nullcontext(sys.stdin.buffer)
    if path.lower().endswith(".gz"):
        import gzip

        return cast("IO[bytes]", gzip.open(path))
    return open(path, "rb", buffering=_CHUNK)


def _lines(source: TraceFile, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Numbered lines, read within the limits on a line's size and on decompression."""
    path, position, stop, number = source
    if position:
        file.seek(position)
    zipped = path.lower().endswith(".gz")
    most = max(limits.GZIP_FREE_BYTES, os.path.getsize(path) * limits.GZIP_RATIO) if zipped else sys.maxsize
    if zipped and os.path.isfile(path) and _stated_size(path) > most:
        raise _inflates(path)
    while (stop is None or position < stop) and (line := file.readline(limits.JSON_RECORD_BYTES + 1)):
        position += len(line)
        if len(line) > limits.JSON_RECORD_BYTES:
            raise _too_large(Location(path, number))
        if position > most:
            raise _inflates(path)
        if line.isspace():
            # Runs of blank lines are passed over in bulk.
            ahead = cast("Any", file).peek(1) if stop is None and hasattr(file, "peek") else b""
            blank = ahead[: ahead.rfind(b"\n", 0, len(ahead) - len(ahead.lstrip())) + 1]
            position, number = position + len(file.read(len(blank))), number + blank.count(b"\n")
        elif line[0] != 35:  # Upstream allows `#` comment lines.
            yield number, line
        number += 1


def _stated_size(path: str) -> int:
    """The size in a gzip trailer. What deflate could not reach is the end of a cut file, not a size."""
    compressed = os.path.getsize(path)
    with open(path, "rb") as file:
        file.seek(max(0, compressed - 4))
        stated = int.from_bytes(file.read(4), "little")
    return stated if stated <= 1032 * compressed else 0


def _inflates(path: str) -> AssayError:
    message = f"the file inflates to more than {limits.GZIP_RATIO} times its size"
    return AssayError.of("E_LIMIT", message, Location(path), fix="decompress it first, if it is what you meant")


def _too_large(location: Location) -> AssayError:
    message = f"one JSON record is larger than {limits.JSON_RECORD_BYTES // limits.MIB} MiB"
    return AssayError.of("E_LIMIT", message, location, fix="write one episode per line (JSONL)")


def read_records(source: TraceFile) -> Records:
    """Each line of a JSONL file, or each document of a JSON file, told apart by content."""
    path = source.path
    try:
        with _open(path) as file:
            lines, first = _lines(source, file), source.start == 0
            for number, line in lines:
                try:
                    record = parse_json(line)
                except JsonError as error:
                    if not (line := line.removeprefix(b"\xef\xbb\xbf")).strip() or line[0] == 35:
                        continue
                    if not first or line.lstrip()[:1] not in b"[{":
                        raise _broken(
                            error, Location(path, number, error.column if error.line == 1 else None), line
                        ) from None
                    yield from _documents(path, number, line, error, file)
                    return
                first = False
                yield record, Location(path, number, None, number)
    except (OSError, EOFError) as error:
        raise _unreadable(path, error) from None
    except Exception as error:
        if type(error).__module__ != "zlib":
            raise
        raise _unreadable(path, error) from None


def _unreadable(path: str, error: Exception) -> AssayError:
    reason = getattr(error, "strerror", None)
    code = "E_TRACE_NOT_FOUND" if reason else "E_TRACE_INVALID"
    return AssayError.of(code, f"cannot read {path}: {reason or error}", Location(path))


def _documents(path: str, number: int, first: bytes, first_error: JsonError, file: IO[bytes]) -> Records:
    second = file.readline(limits.JSON_RECORD_BYTES)
    if first.lstrip().startswith(b'{"') and second.startswith(b'{"') and not first.rstrip().endswith((b"[", b",")):
        raise _broken(first_error, Location(path, number), first)
    text = b"".join((b"\n" * (number - 1), first, second, _rest(file)))
    if len(text) > limits.JSON_RECORD_BYTES:
        raise _too_large(Location(path))
    try:
        document = parse_json(text)
    except JsonError as error:
        if str(error) != "extra data":
            raise _broken_at(path, text, error) from None
        yield from _concatenated(path, text)
    else:
        yield document, Location(path)


def _concatenated(path: str, text: bytes) -> Records:
    """Indented documents that follow each other, as OpenTelemetry's console exporter writes them."""
    # Only the last line of such a document begins with a closing bracket.
    line = 1
    for piece in re.split(rb"(?<=\n[}\]])", text):
        document = piece.lstrip()
        line += piece.count(b"\n", 0, len(piece) - len(document))
        if not document:
            continue
        try:
            record = parse_json(document)
        except JsonError as error:
            error.line += line - 1
            raise _broken_at(path, text, error) from None
        last_line = line + document.count(b"\n")
        yield record, Location(path, line, end_line=last_line)
        line = last_line


def _broken_at(path: str, text: bytes, error: JsonError) -> AssayError:
    *before, seen = text.split(b"\n", error.line)[max(0, error.line - 2) : error.line]
    return _broken(error, Location(path, error.line, error.column), seen, *before)


def _rest(file: IO[bytes]) -> bytes:
    """Up to a record's limit. Asking for that much at once would reserve it for every small file."""
    return b"".join(islice(iter(lambda: file.read(_CHUNK), b""), limits.JSON_RECORD_BYTES // _CHUNK + 1))


def _broken(error: JsonError, location: Location, line: bytes, before: bytes = b"") -> AssayError:
    from assay_core.safety.masking import mask

    if b"\0" in line[:4] or "UTF-8" in str(error):
        return AssayError.of("E_TRACE_INVALID", "the file is not UTF-8 text", location, fix="save it as UTF-8")
    # The line before may be all that marks this one as a credential.
    both = before[-1000:] + b"\n" + line[:10_000].strip()
    seen = mask(both.decode(errors="replace")).rpartition("\n")[2]
    if not seen:
        return AssayError.of("E_TRACE_INVALID", f"not valid JSON: {error}; the file ends too early", location)
    excerpt = seen[:60] + ("…" if len(seen) > 60 else "")
    return AssayError([diagnostic("E_TRACE_INVALID", f"not valid JSON: {error}", location, actual=excerpt)])


def with_line(location: Location | None) -> Location | None:
    """The location with its line. A place in a JSON document has only a pointer until this is needed."""
    if location is None or location.file in (MEMORY, STDIN):
        return None if location is None or location.file == MEMORY else location
    if location.line is not None or not os.path.isfile(location.file):
        return location
    if not location.pointer:
        return evolve(location, line=1)
    try:
        status = os.stat(location.file)
        index = _line_index(os.path.abspath(location.file), status.st_mtime_ns, status.st_size)
        return evolve(location, line=index.line(location.pointer))
    except OSError, ValueError, IndexError, RecursionError:
        return location


@lru_cache(maxsize=4)
def _line_index(path: str, _modified: int, _size: int) -> LineIndex:
    with _open(path) as file:
        return LineIndex(_rest(file).decode("utf-8-sig"))
