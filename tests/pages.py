"""Reads the examples out of the README and the docs."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Step(NamedTuple):
    commands: str
    shown: list[str]

    @property
    def exit_code(self):
        """What the output says it is, else 0."""
        found = re.search(r"\(exit (\d)", "\n".join(self.shown))
        return int(found[1]) if found else 0


def blocks(page, languages):
    """The page's fenced blocks in these languages, each as (language, text)."""
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```$", page.read_text(encoding="utf-8"))


def steps(language, text):
    """An `sh` block is one step. A `console` block has one for each prompt, with the output under it."""
    if language == "sh":
        return [Step(text, [])]
    parts = [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]
    return [Step(command, shown) for command, *shown in parts]


def is_shown(shown, output):
    """Whether the output is these lines, where `...` stands for any others. Showing nothing claims nothing."""
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
    return not shown or re.fullmatch(pattern, output) is not None
