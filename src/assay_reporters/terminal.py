"""A finding as plain text, and writing text to a terminal or a log."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from assay_core.api import Finding, Location, Plan
from assay_reporters.escaping import clip, log_safe, one_line, show

_STYLES = {"error": "1;31", "warning": "1;33", "note": "1;36", "good": "1;32", "bold": "1", "dim": "2"}


class Terminal:
    """Writes lines that cannot act as terminal escapes or CI commands, in colour where that is wanted."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.stream = stream or sys.stderr
        self.interactive = self.stream.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self.interactive and not os.environ.get("NO_COLOR")

    def styled(self, text: str, style: str | None = None) -> str:
        """The text made safe, in one of the styles error, warning, note, good, bold and dim."""
        text = log_safe(text)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and self._colour else text

    def line(self, text: str = "", style: str | None = None) -> None:
        self.write(self.styled(text, style) + "\n")

    def write(self, safe_text: str) -> None:
        encoding = self.stream.encoding or "utf-8"
        self.stream.write(safe_text.encode(encoding, "backslashreplace").decode(encoding))
        self.stream.flush()

    def finding(self, finding: Finding, plan: Plan | None = None) -> None:
        head, _, rest = describe(finding, plan).partition("\n")
        self.write(f"{self.styled(head, finding.severity)}\n{self.styled(rest)}\n\n")


def print_findings(findings: Iterable[Finding], stream: TextIO | None = None) -> None:
    terminal = Terminal(stream)
    for finding in findings:
        terminal.finding(finding)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def subject(finding: Finding) -> str:
    """Whom a finding is about: its test, episode, call and rule, as far as it has them."""
    parts = (("test", finding.test), ("episode", finding.episode), ("call", finding.step), ("rule", finding.rule))
    return one_line(", ".join([f"{name} {value}" for name, value in parts if value is not None]))


def describe(finding: Finding, plan: Plan | None = None, width: int = 400) -> str:
    """What, where, expected against actual, the next step and the command that reruns it."""
    lines = [f"{finding.severity}[{finding.code}]: {clip(one_line(finding.message), 2 * width)}"]
    if finding.location:
        lines += [f"  --> {one_line(str(finding.location))}", *_excerpt(finding.location, finding.original, width)]
    details = {
        "in": subject(finding),
        "expected": None if finding.expected is None else show(finding.expected, width),
        "actual": None if finding.actual is None else show(finding.actual, width),
        "see": one_line(", ".join(map(str, finding.related))),
        "fix": one_line(finding.fix or ""),
        "rerun": one_line(plan.rerun(finding, exact=True) or "") if plan and (finding.test or finding.episode) else "",
    }
    return "\n".join(lines + [f"  {name}: {text}" for name, text in details.items() if text])


def _excerpt(location: Location, original: str | None, width: int) -> list[str]:
    if not original:
        return []
    number = str(location.line or "").rjust(2)
    gutter = " " * len(number) + " |"
    lines = [gutter, f"{number} | {clip(one_line(original), width)}"]
    if location.column and location.end_column and location.end_column <= min(width, len(original) + 1):
        lines.append(f"{gutter} {' ' * (location.column - 1)}{'^' * (location.end_column - location.column)}")
    return lines
