"""Where the members of a JSON document stand in its text."""

import json
import re
from collections.abc import Iterator
from threading import Lock

# An offset and its line.
type _Place = tuple[int, int]

_NEXT_TOKEN = re.compile(r"[^\s,:]")
_decode = json.JSONDecoder().raw_decode


def members(text: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    """Key or index, its offset and its value's offset, for each member of the container at `start`."""
    start = _token_from(text, start)
    if text[start] not in "[{":
        return
    at = _token_from(text, start + 1)
    index = 0
    while text[at] not in "]}":
        key = index
        value_at = at
        if text[start] == "{":
            key, end = _decode(text, at)
            value_at = _token_from(text, end)
        yield key, at, value_at
        at = _token_from(text, _decode(text, value_at)[1])
        index += 1


def _token_from(text: str, offset: int) -> int:
    token = _NEXT_TOKEN.search(text, offset)
    return token.start() if token else len(text)


class LineIndex:
    """Finds the lines of pointers in a valid JSON document. A container is scanned once, and only as far as needed."""

    def __init__(self, text: str) -> None:
        self._text = text
        # By a container's offset: the offset and line of each member met so far, and the rest of the scan.
        self._scans: dict[int, tuple[dict[str, _Place], Iterator[tuple[str, _Place]]]] = {}
        self._lock = Lock()

    def line(self, pointer: str) -> int:
        """The line of the value, or of its nearest ancestor that exists."""
        place = 0, 1
        with self._lock:
            for part in pointer.split("/")[1:]:
                member = self._member(place, part.replace("~1", "/").replace("~0", "~"))
                if member is None:
                    break
                place = member
        return place[1]

    def _member(self, container: _Place, name: str) -> _Place | None:
        offset, line = container
        if offset not in self._scans:
            self._scans[offset] = {}, _places(self._text, offset, line)
        met, rest = self._scans[offset]
        if name not in met:
            for key, place in rest:
                met[key] = place
                if key == name:
                    break
        return met.get(name)


def _places(text: str, offset: int, line: int) -> Iterator[tuple[str, _Place]]:
    for key, _, value_at in members(text, offset):
        line += text.count("\n", offset, value_at)
        offset = value_at
        yield str(key), (offset, line)
