"""An explanation in the format that was asked for."""

from collections.abc import Iterator

import orjson

from assay_core.api import AssayError, Explanation
from assay_reporters.escaping import log_safe
from assay_reporters.views.markdown import markdown_lines
from assay_reporters.views.terminal import terminal_lines

FORMATS = ("terminal", "markdown", "md", "html", "json")


def render_explanation(
    explanation: Explanation, format: str = "terminal", *, blocked_only: bool = False, verbose: bool = False
) -> str:
    """The text that `assay explain` writes, as `terminal` (without colour), `markdown`, `html` or `json`.

    `blocked_only` leaves out what was allowed. `verbose` overrides it, and adds the rules that held.
    JSON is always whole: one object per episode, one per line.
    """
    if format == "html":
        from assay_reporters.html.explanation import explanation_page

        return explanation_page(explanation, problems_only=blocked_only and not verbose)
    if format == "json":
        return b"".join(json_lines(explanation)).decode()
    if format in ("markdown", "md"):
        lines = markdown_lines(explanation, blocked_only=blocked_only, verbose=verbose)
    elif format == "terminal":
        styled = terminal_lines(explanation, blocked_only=blocked_only, verbose=verbose)
        lines = (log_safe(text) for text, _ in styled)
    else:
        raise AssayError.of("E_INVALID_ARGS", f"unknown format `{format}`", fix=f"use {', '.join(FORMATS)}")
    return "".join(line + "\n" for line in lines)


def json_lines(explanation: Explanation) -> Iterator[bytes]:
    """One episode at a time: the text is many times the size of the traces."""
    for episode in explanation.episodes:
        yield orjson.dumps(episode.to_dict(), default=str, option=orjson.OPT_APPEND_NEWLINE)
