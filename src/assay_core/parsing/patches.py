"""Patches for `git apply --unidiff-zero`."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from assay_core.safety.files import project_root


@lru_cache(maxsize=64)
def _resolved(file: str, folder: str) -> str:
    """git follows no link and no `..`. A file outside the working directory is named from its project's root."""
    path = Path(folder, file).resolve()
    return path.relative_to(folder if path.is_relative_to(folder) else project_root(path.parent)).as_posix()


def line_patch(file: str, lines: Sequence[str], number: int, replacement: Sequence[str]) -> str:
    """Replace one line of a file. `lines` is its text split at LF, so a last entry has no line end."""
    end = "\n\\ No newline at end of file\n" if number == len(lines) else "\n"
    new = "\n".join("+" + line for line in replacement)
    # git takes a name up to the tab, so one with spaces stays whole.
    name = _resolved(file, os.getcwd())
    name += "\t" * (" " in name)
    head = f"--- a/{name}\n+++ b/{name}\n@@ -{number},1 +{number},{len(replacement)} @@\n"
    return f"{head}-{lines[number - 1]}{end}{new}{end}"
