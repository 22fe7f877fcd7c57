"""Patches for `git apply --unidiff-zero`."""

from collections.abc import Sequence


def line_patch(file: str, lines: Sequence[str], number: int, replacement: Sequence[str]) -> str:
    """Replace one line of a file. `lines` is its text split at LF, so a last entry has no line end."""
    end = "\n\\ No newline at end of file\n" if number == len(lines) else "\n"
    new = "\n".join("+" + line for line in replacement)
    # git takes a name up to the tab, so one with spaces stays whole.
    name = file + "\t" * (" " in file)
    head = f"--- a/{name}\n+++ b/{name}\n@@ -{number},1 +{number},{len(replacement)} @@\n"
    return f"{head}-{lines[number - 1]}{end}{new}{end}"
