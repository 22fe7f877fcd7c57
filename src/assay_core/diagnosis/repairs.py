"""Applying the mechanical repairs that the loaders offer. Only the mistyped words change."""

from collections.abc import Iterable
from pathlib import Path

from assay_core.model.files import write_output
from assay_core.model.finding import Finding
from assay_core.parsing.patches import line_patch


class Repairs:
    """The `fix_patch` of each finding, joined: several may fall on one line."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        words: dict[tuple[str, int], dict[tuple[int, int], str]] = {}
        self._old: dict[tuple[str, int], str] = {}
        for finding in findings:
            place = finding.location
            if finding.fix_patch and place and place.line and place.column and place.end_column:
                old, new = (line[1:] for line in finding.fix_patch.split("\n")[3:] if line[:1] in ("-", "+"))
                start, end = (column - 1 + old.startswith("\ufeff") for column in (place.column, place.end_column))
                self._old[place.file, place.line] = old
                words.setdefault((place.file, place.line), {})[start, end] = new[start : end + len(new) - len(old)]
        self._new = dict(self._old)
        for line, replacements in words.items():
            for (start, end), word in sorted(replacements.items(), reverse=True):
                self._new[line] = self._new[line][:start] + word + self._new[line][end:]
        self._files = {file: Path(file).read_bytes().decode().split("\n") for file in {file for file, _ in self._old}}

    def patch(self) -> str:
        return "".join(line_patch(file, self._files[file], n, [new]) for (file, n), new in sorted(self._new.items()))

    def apply(self) -> None:
        for file, lines in self._files.items():
            edited = [
                self._new[file, n] if self._old.get((file, n)) == line else line for n, line in enumerate(lines, 1)
            ]
            write_output(file, "\n".join(edited))
