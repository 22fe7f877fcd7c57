"""A source file as JavaScript sees it, which is what Stryker's positions, keys and patches rest on."""

import re
from bisect import bisect_left
from collections import defaultdict
from hashlib import sha1
from typing import NamedTuple

_LINE_END = re.compile("\r\n|[\r\n\u2028\u2029]")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))


class Range(NamedTuple):
    """Lines and UTF-16 columns from 1. The end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int


def code_units(text: str) -> str:
    """The text with one character per UTF-16 unit, so that it indexes and sorts as in JavaScript."""

    def pair(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return text if text.isascii() else _ASTRAL.sub(pair, text)


def _characters(units: str) -> str:
    if units.isascii():
        return units
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


class SourceText:
    """One file. Lines past its end, up to `last_line`, are empty."""

    def __init__(self, file: str, source: str, last_line: int) -> None:
        self._file = file
        self._units = code_units(source)
        lines = _LINE_END.split(source)
        lines += [""] * (last_line - len(lines))
        self._starts = [0, *(match.end() for match in _LINE_END.finditer(self._units))]
        self._starts += [len(self._units)] * (len(lines) + 1 - len(self._starts))
        self._indents = [len(line) - len(line.lstrip(_WHITESPACE)) for line in lines]
        self._trimmed = tuple(line.strip(_WHITESPACE) for line in lines)
        self._places: dict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self._trimmed):
            self._places[line].append(index)
        self._copies: dict[tuple[str, ...], list[int]] = {}

    def key(self, at: Range, mutator: str, replacement: str) -> str:
        window = self._trimmed[at.line - 1 : at.end_line]
        parts = (
            self._file,
            "\n".join(window),
            str(at.column - 1 - self._indents[at.line - 1]),
            str(at.end_column - 1 - self._indents[at.end_line - 1]),
            mutator,
            replacement,
            str(bisect_left(self._copies_of(window), at.line - 1)),
        )
        return sha1("\0".join(parts).encode(), usedforsecurity=False).hexdigest()[:12]

    def _copies_of(self, window: tuple[str, ...]) -> list[int]:
        """Every line index at which the window begins."""
        if window not in self._copies:
            # Trying only the places of its rarest line keeps a file full of `}` and `else {` linear.
            anchor = min(range(len(window)), key=lambda index: len(self._places[window[index]]))
            starts = (place - anchor for place in self._places[window[anchor]] if place >= anchor)
            self._copies[window] = [at for at in starts if self._trimmed[at : at + len(window)] == window]
        return self._copies[window]

    def original(self, at: Range) -> str:
        start, end = self._offsets(at)
        return _characters(self._units[start:end])

    def patch(self, at: Range, replacement: str | None) -> str:
        """The mutant as a patch for `git apply --unidiff-zero`."""
        header = f"--- a/{self._file}\n+++ b/{self._file}\n"
        if replacement is None:
            return header
        start, end = self._offsets(at)
        first, last = self._starts[at.line - 1], self._starts[at.end_line]
        removed, old = _side("-", self._units[first:last])
        added, new = _side("+", self._units[first:start] + code_units(replacement) + self._units[end:last])
        return f"{header}@@ -{at.line},{removed} +{at.line},{added} @@\n{old}{new}"

    def _offsets(self, at: Range) -> tuple[int, int]:
        start = max(0, self._starts[at.line - 1] + at.column - 1)
        return start, max(start, self._starts[at.end_line - 1] + at.end_column - 1)


def _side(sign: str, units: str) -> tuple[int, str]:
    lines = _characters(units).removesuffix("\n").split("\n")
    ending = "" if units.endswith("\n") else "\\ No newline at end of file\n"
    return len(lines), "".join(f"{sign}{line}\n" for line in lines) + ending
