"""A comparison as text, Markdown or JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence

import orjson

from assay_core.api import Comparison, Passes, Rate, RateChange, TaskChange
from assay_reporters.escaping import clip, log_safe, markdown_code, one_line
from assay_reporters.rates import percent
from assay_reporters.tables import markdown_table, text_table
from assay_reporters.terminal import counted
from assay_reporters.views.behaviour import explanation_lines

FORMATS = ("text", "markdown", "json")

# `held` has no tick: it may open the comment of a run that fails.
_HEADLINES = {
    "regressed": "❌ The agent got worse",
    "held": "The agent is no worse than the base",
    "undecided": "⚠️ It cannot be told whether the agent got worse",
}
# With these, the Markdown takes well under half of a pull-request comment.
_MOST_ROWS = 15
_MOST_EXPLAINED = 3


def render_comparison(comparison: Comparison, format: str = "text", *, verbose: bool = False) -> str:
    """The comparison in one of `FORMATS`. Unless `verbose`, text and Markdown show the worst of what changed."""
    if format == "json":
        return orjson.dumps(comparison.to_dict(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()
    if format == "markdown":
        return "\n\n".join(_markdown(comparison, verbose)) + "\n"
    if format == "text":
        return log_safe("\n\n".join(_text(comparison, verbose))) + "\n"
    raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")


def _text(comparison: Comparison, verbose: bool) -> Iterator[str]:
    """The verdict is last, where a terminal leaves it in view."""
    for task in _explained(comparison, verbose):
        heading = f"{clip(one_line(task.name), 100)}  {_passes(task.base)} -> {_passes(task.head)}  {task.trend}"
        yield "\n  ".join([heading, *explanation_lines(task, verbose)])
    for rows, left_out in _tables(comparison, verbose):
        yield "\n".join(text_table(rows)) + (f"\n... and {left_out} more; --verbose lists all" if left_out else "")
    yield "\n".join([*comparison.notes, *_figures(comparison), f"{comparison.verdict.upper()}: {comparison.reason}"])


def _markdown(comparison: Comparison, verbose: bool) -> Iterator[str]:
    """All text from users stands in code, where mentions, images and HTML do nothing."""
    yield f"## {_HEADLINES[comparison.verdict]} ({markdown_code(comparison.verdict)})"
    yield " ".join([comparison.reason, *_figures(comparison)])
    yield from (f"> {note}" for note in comparison.notes)
    for rows, left_out in _tables(comparison, verbose):
        yield markdown_table(rows) + (f"\n\nAnd {left_out} more." if left_out else "")
    for task in _explained(comparison, verbose):
        yield f"### {markdown_code(clip(task.name, 100))}: {_passes(task.base)} → {_passes(task.head)}"
        # No line starts with a backtick, so none can close the fence.
        yield "\n".join(["```diff", *explanation_lines(task, verbose), "```"])


def _explained(comparison: Comparison, verbose: bool) -> list[TaskChange]:
    tasks = [task for task in comparison.tasks if task.findings or task.diff]
    return tasks if verbose else tasks[:_MOST_EXPLAINED]


def _figures(comparison: Comparison) -> Iterator[str]:
    if comparison.base_rate is not None:
        yield f"Pass rate: {comparison.base_rate:.1%} -> {comparison.head_rate:.1%} (p = {_p(comparison.p)})."
    if comparison.bound is not None:
        yield f"The drop is at most {max(0, comparison.bound) * 100:.1f} points, at 95% confidence."
    if comparison.tasks:
        trends = Counter(task.trend for task in comparison.tasks)
        nouns = " and ".join(sorted({f"{task.kind}s" for task in comparison.tasks}, reverse=True))
        yield f"{nouns.capitalize()}: " + ", ".join(f"{count} {trend}" for trend, count in trends.items()) + "."
        new = counted(len(comparison.new), "new failure")
        yield f"Results: {new}, {len(comparison.fixed)} fixed, {len(comparison.changed)} changed."


def _tables(comparison: Comparison, verbose: bool) -> Iterator[tuple[Sequence[Sequence[str]], int]]:
    """The rows of each table that has any, under its heading, and how many more there are."""
    rates = [_rate_row(row) for row in comparison.rates]
    tasks = [_task_row(task) for task in comparison.tasks if verbose or _is_notable(task)]
    for heading, rows in (
        (["Rule or check", "Kind", "Broken in base", "Broken in head", "p", "Trend"], rates),
        (["Test or task", "Passed in base", "Passed in head", "p", "Trend"], tasks),
    ):
        shown = rows if verbose else rows[:_MOST_ROWS]
        if shown:
            yield [heading, *shown], len(rows) - len(shown)


def _is_notable(task: TaskChange) -> bool:
    return task.trend != "same" or bool(task.head and task.head.errors)


def _task_row(task: TaskChange) -> list[str]:
    return [task.name, _passes(task.base), _passes(task.head), _p(task.p), task.trend]


def _rate_row(row: RateChange) -> list[str]:
    return [row.name, row.kind, _broken(row.base), _broken(row.head), _p(row.p), "regressed" if row.regressed else ""]


def _passes(passes: Passes | None) -> str:
    if passes is None:
        return "-"
    return f"{passes.passed}/{passes.trials}" + (f", {counted(passes.errors, 'error')}" if passes.errors else "")


def _broken(rate: Rate | None) -> str:
    if rate is None:
        return "-"
    if rate.rate is None:
        return "not measured" if rate.unmeasured else "never exercised"
    return f"{rate.broken}/{rate.exercised} ({percent(rate.rate)})"


def _p(p: float | None) -> str:
    return "" if p is None else f"{p:.2g}"
