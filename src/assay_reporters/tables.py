"""Rows of cells as aligned text or as a Markdown table."""

from collections.abc import Sequence

from assay_reporters.escaping import clip, markdown_code, one_line

_NAME_CHARS = 60


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first row is the heading. The first column, which holds users' text, is clipped."""
    cells = [[clip(one_line(name), _NAME_CHARS), *rest] for name, *rest in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Only the first column may hold users' text."""
    heading, *body = rows
    lines = [heading, ["---"] * len(heading), *([_code_cell(name), *rest] for name, *rest in body)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code_cell(text: str) -> str:
    # A bar ends a cell even inside a code span, and whether a backslash escapes it depends on the renderer.
    return markdown_code(clip(text, _NAME_CHARS).replace("|", "\N{BROKEN BAR}"))
