"""Applying the mechanical repairs that the loaders offer. Only the mistyped words change."""

from collections.abc import Iterable
from pathlib import Path

from assay_core.model.finding import Finding
from assay_core.parsing.patches import line_patch
from assay_core.safety.files import write_output


class Repairs:
    """The repairs of these findings, joined: several may fall on one line."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        # By file and line, the new word for each stretch of columns.
        self._words: dict[tuple[str, int], dict[tuple[int, int], str]] = {}
        self._files: dict[str, list[str]] = {}
        for finding in findings:
            place = finding.location
            if finding.fix_patch and finding.replacement and place and place.line and place.column and place.end_column:
                if place.file not in self._files:
                    self._files[place.file] = Path(place.file).read_bytes().decode().split("\n")
                words = self._words.setdefault((place.file, place.line), {})
                words[place.column - 1, place.end_column - 1] = finding.replacement

    def _repaired(self, file: str, number: int) -> str:
        line = self._files[file][number - 1]
        shift = line.startswith("\ufeff")
        for (start, end), word in sorted(self._words.get((file, number), {}).items(), reverse=True):
            line = line[: start + shift] + word + line[end + shift :]
        return line

    def patch(self) -> str:
        places = sorted(self._words)
        return "".join(line_patch(file, self._files[file], n, [self._repaired(file, n)]) for file, n in places)

    def apply(self) -> None:
        for file, lines in self._files.items():
            write_output(file, "\n".join(self._repaired(file, n) for n in range(1, len(lines) + 1)))
