"""From a file to JSON records, within the limits on size and on decompression."""

import os
import re
import sys
from collections.abc import Iterator
from typing import IO, Any, cast

from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, parse_json
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.traces.refusals import inflates, most_inflated, not_json, too_large
from assay_core.traces.sources import TraceFile, open_trace, read_rest

Records = Iterator[tuple[Any, Location]]


def _lines(source: TraceFile, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Numbered lines, read within the limits on a line's size and on decompression."""
    path, position, stop, number, _ = source
    if position:
        file.seek(position)
    zipped = path.lower().endswith(".gz")
    most = most_inflated(path) if zipped else sys.maxsize
    if zipped and os.path.isfile(path) and _stated_size(path) > most:
        raise inflates(path)
    while (stop is None or position < stop) and (line := file.readline(limits.JSON_RECORD_BYTES + 1)):
        position += len(line)
        if len(line) > limits.JSON_RECORD_BYTES:
            raise too_large(Location(path, number))
        if position > most:
            raise inflates(path)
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


def read_records(source: TraceFile) -> Records:
    """Each line of a JSONL file, or each document of a JSON file, told apart by content."""
    path = source.path
    try:
        if path.endswith(".eval"):
            from assay_core.traces.eval_zip import read_samples

            yield from read_samples(path)
            return
        with open_trace(path) as file:
            yield from _records(source, file)
    except (OSError, EOFError) as error:
        raise _unreadable(path, error) from None
    except Exception as error:
        if type(error).__module__ not in ("zlib", "compression.zstd"):
            raise
        raise _unreadable(path, error) from None


def _records(source: TraceFile, file: IO[bytes]) -> Records:
    path = source.path
    is_first = source.start == 0
    for number, line in _lines(source, file):
        if is_first and line.strip() in (b"{", b"["):
            yield from _documents(path, b"\n" * (number - 1) + line + read_rest(file))
            return
        try:
            record = parse_json(line)
        except JsonError as error:
            line = line.removeprefix(b"\xef\xbb\xbf")
            if not line.strip() or line.startswith(b"#"):
                continue
            if is_first and line.lstrip().startswith((b"[", b"{")):
                second = file.readline(limits.JSON_RECORD_BYTES)
                if not _is_cut_line(line, second):
                    yield from _documents(path, b"\n" * (number - 1) + line + second + read_rest(file))
                    return
            if is_first and (refusal := not_json(path, line)):
                raise refusal from None
            raise _broken(error, Location(path, number, error.column if error.line == 1 else None), line) from None
        is_first = False
        yield record, Location(path, number, None, number)


def _is_cut_line(first: bytes, second: bytes) -> bool:
    """Whether a first line that does not parse is a broken line of JSONL, not the opening of a document."""
    return first.lstrip().startswith(b'{"') and second.startswith(b'{"') and not first.rstrip().endswith((b"[", b","))


def _unreadable(path: str, error: Exception) -> AssayError:
    reason = getattr(error, "strerror", None)
    code = "E_TRACE_NOT_FOUND" if reason else "E_TRACE_INVALID"
    return AssayError.of(code, f"cannot read {path}: {reason or error}", Location(path))


def _documents(path: str, text: bytes) -> Records:
    if len(text) > limits.JSON_RECORD_BYTES:
        raise too_large(Location(path))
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
