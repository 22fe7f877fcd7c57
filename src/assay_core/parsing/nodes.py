"""Mappings and lists that know where they were written, and errors that point there."""

import re
import shlex
from collections.abc import Mapping
from functools import cached_property
from os import PathLike, fspath
from typing import Any

from assay_core.model.errors import Invalid
from assay_core.model.finding import Finding, Severity
from assay_core.model.location import Location
from assay_core.parsing.patches import line_patch
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.limits import CONFIG_DEPTH


class Document:
    """A suite or policy file. `code` is the code of its errors; data from memory has no `text`."""

    def __init__(self, file: str, code: str, text: str | None = None) -> None:
        self.file, self.code, self.text = file, code, text
        self.has_aliases = self.is_included = False

    @cached_property
    def lines(self) -> list[str]:
        return (self.text or "").split("\n")

    @cached_property
    def line_count(self) -> int:
        return (self.text or "").count("\n") + 1

    def line(self, number: int | None) -> str | None:
        if number is None or not 0 < number <= len(self.lines):
            return None
        return self.lines[number - 1].rstrip("\r").removeprefix("\ufeff")

    def finding(self, error: Invalid, location: Location, severity: Severity = "error") -> Finding:
        patch = None
        if error.suggestion is not None:
            location, patch = self._respell(location, *error.suggestion)
        return diagnostic(
            error.code or self.code,
            str(error),
            location,
            fix=error.fix and error.fix + (f" (or run `{self._repair_command()}`)" if patch else ""),
            severity=severity,
            original=self.line(location.line),
            fix_patch=patch,
            replacement=error.suggestion[1] if patch and error.suggestion else None,
        )

    def place_in_value(self, key: Location, value: str, offset: int) -> Location:
        """Where a character of a key's text stands. Quotes, escapes and folding only add characters around it."""
        wanted = "".join(value[: offset + 1].split())
        found = 0
        for number in range(key.line or 1, len(self.lines) + 1):
            line = self.line(number) or ""
            start = (key.end_column or 1) if number == key.line else 0
            for column in range(start, len(line)):
                found += line[column] == wanted[found : found + 1]
                if found == len(wanted):
                    return Location(self.file, number, column + 1, number, column + 2)
        return key

    def _repair_command(self) -> str:
        flag = {"E_CFG_PARSE": "--config", "E_POLICY_PARSE": "--policy"}[self.code]
        named = [] if self.file == "eval.yaml" or self.is_included else [flag, self.file]
        return shlex.join(["assay", "doctor", *named, "--fix"])

    def _respell(self, location: Location, wrong: str, right: str) -> tuple[Location, str | None]:
        """The place of the mistyped word, and a patch for `git apply --unidiff-zero` that replaces it."""
        number, shown = location.line, self.line(location.line)
        word = re.compile(rf"(?<![\w-]){re.escape(wrong)}(?![\w-])")
        if number is None or shown is None or not (match := word.search(shown, (location.column or 1) - 1)):
            return location, None
        old = self.lines[number - 1]
        start = match.start() + old.startswith("\ufeff")
        new = old[:start] + right + old[start + len(wrong) :]
        patch = line_patch(self.file, self.lines, number, [new])
        return Location(self.file, number, match.start() + 1, number, match.end() + 1), patch


class _Node:
    """`places` has each key's or item's line and column, from 0. `texts` says how non-strings were written."""

    __slots__ = ()
    document: Document
    line: int | None
    column: int
    end_line: int | None
    places: dict[Any, tuple[int, int]]
    texts: dict[Any, str] | None

    def at(self, key: str | int | None = None) -> Location:
        """The place of a key or an item; without one, of the container."""
        file = self.document.file
        if key is None or (place := self.places.get(key)) is None:
            return Location(file, self.line, self.column if self.line else None)
        line, column = place[0] + 1, place[1] + 1
        return Location(file, line, column, line, column + len(key) if isinstance(key, str) else None)

    def span(self) -> Location:
        """The lines of the container; the whole file if an alias could make it depend on other lines."""
        if self.document.has_aliases:
            return Location(self.document.file)
        return Location(self.document.file, self.line, None, self.end_line)

    def finding(self, error: Invalid, key: str | int | None = None, severity: Severity = "error") -> Finding:
        place = self.at(error.key if key is None else key)
        if error.offset is not None and isinstance(self, dict) and isinstance(text := self.get(error.key), str):
            place = self.document.place_in_value(place, text, error.offset)
        return self.document.finding(error, place, severity)

    def error(self, error: Invalid, key: str | int | None = None) -> AssayError:
        return AssayError([self.finding(error, key)])


_SLOTS = ("column", "document", "end_line", "line", "places", "texts")


class Map(dict[str, Any], _Node):
    __slots__ = _SLOTS

    def frame(self, key: str) -> tuple[Location, ...]:
        """The lines of the file outside the entries of the list under this key."""
        file, entries = self.document.file, self.get(key)
        if self.document.has_aliases or not isinstance(entries, Seq) or not entries.line or not entries.end_line:
            return (Location(file),)
        first, last = self.at(key).line or 1, self.document.line_count
        head = Location(file, 1, None, first)
        # Adding an entry at the end of the file changes nothing for the others.
        if all(line < first for line, _ in self.places.values()):
            return (head,)
        return head, Location(file, min(entries.end_line + 1, last), None, last)

    def entry_at(self, key: str, index: int) -> Location:
        """The place of an entry of the list under this key. One text may stand for a list of one."""
        entries = self[key]
        return entries.at(index) if isinstance(entries, Seq) else self.at(key)


class Seq(list[Any], _Node):
    __slots__ = _SLOTS


class Filled(str):
    """A case's value that stands for a whole field: text where the field wants text, and a number where it wants one.

    In JSON data it is `value`, which is text too if it came from a CSV file.
    """

    value: Any

    @classmethod
    def of(cls, written: str, value: Any) -> Filled:
        filled = cls(written)
        filled.value = value
        return filled

    @property
    def scalar(self) -> Any:
        if not isinstance(self.value, str):
            return self.value
        return float(self) if "." in self else int(self)


def new_node(kind: type[Any], document: Document, line: int | None = None, column: int = 1) -> Any:
    node = kind()
    node.document = document
    node.line = node.end_line = line
    node.column = column
    node.places = {}
    node.texts = None
    return node


def from_memory(value: Any, document: Document, depth: int = 0) -> Any:
    """Python data as nodes, so that one loader serves files and mappings."""
    if depth > CONFIG_DEPTH:
        message = f"the data is nested deeper than {CONFIG_DEPTH} levels"
        raise AssayError.of("E_LIMIT", message, Location(document.file))
    if isinstance(value, Mapping):
        node = new_node(Map, document)
        node.update({str(key): from_memory(item, document, depth + 1) for key, item in value.items()})
        return node
    if isinstance(value, list | tuple | set | frozenset):
        node = new_node(Seq, document)
        node.extend(from_memory(item, document, depth + 1) for item in value)
        return node
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    return fspath(value) if isinstance(value, PathLike) else value


def plain(value: Any) -> Any:
    """Nodes as ordinary dicts and lists."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Filled) else value


def not_enforced(node: Map, key: str, message: str, fix: str | None = None) -> Finding:
    return node.finding(Invalid(message, code="W_NOT_ENFORCED", fix=fix), key, "warning")


def is_anchor_holder(key: str) -> bool:
    """Whether a top-level key is there only to hold YAML anchors or notes."""
    return key.startswith(("x-", "_")) or key == "definitions"
