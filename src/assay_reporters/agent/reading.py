"""An agent report, Assay's or Stryker's, read and checked as far as the gate relies on it."""

import os
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from assay_core.api import AssayError, Location, Malformed, saved_lines
from assay_reporters.agent.gaps import unfold
from assay_reporters.agent.jsonl import Line, StrPath, invalid, parse, reading
from assay_reporters.agent.shapes import check_line, check_run

_FIX = "write an agent report with `assay ci`, `assay mutate` or `assay convert`, and pass its path"


class Unfinished(Exception):
    """The report's run did not reach its end."""


@frozen
class Report:
    """A finished report. `items` has each mutant of a gap, and no notices, tests without kills or unfamiliar kinds."""

    name: str
    run: Line
    scopes: list[Line]
    items: list[Line]
    summary: Line

    @property
    def from_stryker(self) -> bool:
        return bool(self.run["schemaVersion"] == "3")

    @property
    def of_mutants(self) -> bool:
        return self.from_stryker or self.run["mode"] == "mutation"

    @property
    def description(self) -> str:
        return "a Stryker report" if self.from_stryker else f"an Assay {self.run['mode']} report"

    def listed(self, field: str) -> set[str]:
        """Everything that the scope lines list under this name."""
        return {value for scope in self.scopes for value in scope.get(field) or ()}


def was_started(path: StrPath) -> bool:
    """Whether the report exists, or the partial file that its run appends to."""
    return os.path.exists(path) or os.path.exists(os.path.splitext(path)[0] + ".partial.jsonl")


def read_report(path: StrPath) -> Report:
    """Raises `Unfinished` for a report that stops early, and `AssayError` for anything but a report."""
    name = Path(path).as_posix()
    if was_started(path) and not os.path.exists(path):
        raise Unfinished(f"{name} was never written, only its partial file")
    lines: list[Line] = []
    kinds: tuple[str, ...] = ()
    for number, row in _rows(path):
        try:
            line = parse(row.rstrip(b"\n"), name, number, _FIX)
        except AssayError:
            if lines and not row.endswith(b"\n") and lines[-1]["kind"] != "summary":
                raise Unfinished(f"{name} ends in the middle of a line") from None
            raise
        try:
            if lines:
                check_line(line, kinds)
            else:
                kinds = check_run(line)
        except Malformed as error:
            raise invalid(f"not an agent report: {error}", Location(name, number), _FIX) from None
        lines.append(line)
    if not lines:
        raise Unfinished(f"{name} is empty")
    if lines[-1]["kind"] != "summary" or sum(line["kind"] == "summary" for line in lines) > 1:
        raise Unfinished(f"{name} does not end with its one `summary` line")
    scopes = [line for line in lines if line["kind"] == "scope"]
    items = unfold([line for line in lines if line["kind"] in kinds], scopes)
    return Report(name, run=lines[0], scopes=scopes, items=list(items), summary=lines[-1])


def _rows(path: StrPath) -> Iterator[tuple[int, bytes]]:
    with reading(path, _FIX):
        yield from ((number, row) for number, row in saved_lines(path) if not row.isspace())


def line_span(item: Line) -> tuple[int | None, int | None]:
    """The first and last line of an item's `location`."""
    location = item.get("location") or {}
    return (location.get("start") or {}).get("line"), (location.get("end") or {}).get("line")


def on_disk(file: str) -> str:
    """The path to open for a report's `file`, which has backslashes if Stryker ran on Windows."""
    return file.replace("\\", "/") if "\\" in file and not os.path.lexists(file) else file
