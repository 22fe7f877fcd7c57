"""The line of a place in a trace. A place in a JSON document has only a pointer until its line is needed."""

import os
import stat
from functools import lru_cache
from typing import TYPE_CHECKING

from assay_core.model.location import Location
from assay_core.traces.sources import MEMORY, STDIN, open_trace, read_rest

if TYPE_CHECKING:
    from assay_core.parsing.json_places import LineIndex


def with_line(location: Location | None) -> Location | None:
    if location is None or location.file == MEMORY:
        return None
    if location.line is not None or location.file == STDIN or location.file.endswith(".eval"):
        return location
    try:
        status = os.stat(location.file)
        if not stat.S_ISREG(status.st_mode):
            return location
        line = 1
        if location.pointer:
            version = status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size
            line = _line_index(location.file, version).line(location.pointer)
    except OSError, ValueError, IndexError, RecursionError:
        return location
    return Location(location.file, line, location.column, location.end_line, location.end_column, location.pointer)


@lru_cache(maxsize=4)
def _line_index(path: str, _version: object) -> LineIndex:
    from assay_core.parsing.json_places import LineIndex

    with open_trace(path) as file:
        return LineIndex(read_rest(file).decode("utf-8-sig"))
