"""Reading reports and baselines within limits. A file past one is refused before any of it is parsed."""

import os
from collections.abc import Iterator
from functools import partial
from typing import IO

from assay_core.model.location import Location
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path

# How `encode_run` starts and ends a run that has results.
_RUN_START = b'{"schema":"assay.run/1","exit_code":'
_RUN_END = b"}}]}\n"
_NOT_COUNTED = bytes(set(range(256)) - set(b",{[\n"))


def read_saved(path: StrPath, *, may_be_run: bool = False) -> bytes:
    """The bytes of one JSON document. Raises `OSError`, or `AssayError` past a limit."""
    place = Location(display_path(path))
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if may_be_run and _is_own_run(file, size):
            _measure_large(file, size, place)
            return file.read()
        _limit_bytes(size, limits.JSON_RECORD_BYTES, place)
        # A pipe or a device states no size.
        data = file.read(size + 1 if size else limits.JSON_RECORD_BYTES + 1)
    return _within_limits(data, place)


def saved_lines(path: StrPath) -> Iterator[tuple[int, bytes]]:
    """The numbered lines of a JSONL file, with their line ends. Raises `OSError`, or `AssayError` past a limit."""
    place = Location(display_path(path))
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if limits.JSON_RECORD_BYTES < size <= limits.SAVED_BYTES:
            # One look shows most files that are not JSONL at all.
            _within_limits(file.readline(limits.JSON_RECORD_BYTES + 1), place)
            file.seek(0)
        _measure_large(file, size, place)
        read = 0
        for number, line in enumerate(iter(partial(file.readline, limits.JSON_RECORD_BYTES + 1), b""), 1):
            read += len(line)
            _limit_bytes(read, limits.SAVED_BYTES, place)
            _limit_lines(number, place)
            yield number, _within_limits(line, place)


def _is_own_run(file: IO[bytes], size: int) -> bool:
    """A run of a million episodes is larger than other documents may be, and has to open."""
    if size < len(_RUN_START):
        return False
    start = file.read(len(_RUN_START))
    file.seek(size - len(_RUN_END))
    end = file.read()
    file.seek(0)
    return (start, end) == (_RUN_START, _RUN_END)


def _measure_large(file: IO[bytes], size: int, place: Location) -> None:
    """A file of Assay's may be large, but it is never more densely packed with values than a report is."""
    _limit_bytes(size, limits.SAVED_BYTES, place)
    if size <= limits.SAVED_LINES:
        return
    lines = values = read = 0
    for block in iter(partial(file.read, limits.MIB), b""):
        marks = block.translate(None, _NOT_COUNTED)
        lines += marks.count(b"\n")
        values += len(marks)
        read += len(block)
        _limit_lines(lines, place)
        if values > max(limits.SAVED_NODES, read // limits.SAVED_BYTES_PER_VALUE):
            raise _past_limit(f"{limits.SAVED_NODES:,} values", place)
    file.seek(0)


def _within_limits(data: bytes, place: Location) -> bytes:
    _limit_bytes(len(data), limits.JSON_RECORD_BYTES, place)
    if len(data) > limits.SAVED_NODES:
        if sum(map(data.count, (b"{", b"[", b":"))) > limits.SAVED_NODES:
            raise _past_limit(f"{limits.SAVED_NODES:,} objects, lists and keys", place)
        if data.count(b",") > limits.SAVED_ITEMS:
            raise _past_limit(f"{limits.SAVED_ITEMS:,} values", place)
    return data


def _limit_bytes(size: int, most: int, place: Location) -> None:
    if size > most:
        raise _past_limit(f"{most // limits.MIB:,} MiB", place)


def _limit_lines(count: int, place: Location) -> None:
    if count > limits.SAVED_LINES:
        raise _past_limit(f"{limits.SAVED_LINES:,} lines", place)


def _past_limit(limit: str, place: Location) -> AssayError:
    fix = "check that this is the file that you meant; if so, split the run that wrote it"
    return AssayError.of("E_LIMIT", f"{place.file} is past the limit of {limit}", place, fix=fix)
