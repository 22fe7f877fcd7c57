"""A pull-request comment: the verdict, the table by rule and check, then each finding with its place."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from assay_core.api import Finding, Plan, ReporterConfig, Run, hookimpl
from assay_reporters.escaping import clip, markdown_code, show
from assay_reporters.rates import STORED_TRACES, first_of_each, grouped, is_of_stored_traces, never_exercised, rate_rows
from assay_reporters.tables import markdown_table
from assay_reporters.terminal import subject

MARKER = "<!-- assay-report -->"
# GitHub refuses a comment of 65,536 characters. Counting bytes stays under that however it counts.
_MOST_BYTES = 64_000
_MOST_FINDINGS = 500
_MOST_RATES = 30
_VERDICTS = {
    0: "✅ Assay passed",
    1: "❌ Assay failed",
    2: "⚠️ Assay could not run: the input is wrong",
    3: "⚠️ Assay could not measure",
}


class MarkdownReporter:
    def __init__(self, config: ReporterConfig) -> None:
        self._config = config

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        self._config.write(render(run))


def render(run: Run, lead: str = "") -> str:
    """All text from users stands in code spans, where mentions, images and HTML do nothing.

    `lead` is Markdown to put before the run's own verdict.
    """
    exit_code = f" (exit {run.exit_code}, {markdown_code(run.reason_code)})" if run.exit_code else ""
    opening = f"{MARKER}\n{lead}\n" if lead else f"{MARKER}\n"
    parts = [f"{opening}## {_VERDICTS[run.exit_code]}{exit_code}", *_overview(run)]
    parts += _findings(run, room=_MOST_BYTES - _size(parts))
    return "\n\n".join(parts) + "\n"


def _overview(run: Run) -> Iterator[str]:
    yield f"{markdown_code(clip(run.plan.suite, 200))}: {run.summary}"
    if is_of_stored_traces(run):
        yield STORED_TRACES
    if run.rates:
        yield markdown_table(rate_rows(run.rates[:_MOST_RATES]))
    if len(run.rates) > _MOST_RATES:
        yield f"And {len(run.rates) - _MOST_RATES} more rules and checks."
    for label, names in never_exercised(run).items():
        yield f"{label}: {markdown_code(clip(names, 1000))}"


def _findings(run: Run, room: int) -> list[str]:
    """As many as fit, with some of each rule."""
    groups = grouped(run)

    def parts_for(most: int) -> list[str]:
        parts = []
        for group in first_of_each(groups, most):
            parts.append(f"### {markdown_code(clip(group.name, 200))}: {group.tally}")
            parts += [_entry(finding, run.plan) for finding in group.findings]
        return parts

    counts = range(1, min(len(run.findings), _MOST_FINDINGS) + 1)
    fitting = bisect_right(counts, room, key=lambda most: _size(parts_for(most)))
    parts = parts_for(fitting)
    if left_out := len(run.findings) - fitting:
        parts.append(f"**{left_out} more findings are not shown.** The other reports have them all.")
    return parts


def _size(parts: Iterable[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _entry(finding: Finding, plan: Plan) -> str:
    details = {
        "At": str(finding.location or ""),
        "In": subject(finding),
        "Expected": None if finding.expected is None else show(finding.expected, 300),
        "Actual": None if finding.actual is None else show(finding.actual, 300),
        "See": ", ".join(map(str, finding.related)),
        "Fix": finding.fix,
        "Rerun": plan.rerun(finding, exact=True) if finding.test or finding.episode else None,
    }
    lines = [f"  - {name}: {markdown_code(text)}" for name, text in details.items() if text]
    return "\n".join(
        [f"- **{finding.severity}** {markdown_code(finding.code)} {markdown_code(clip(finding.message, 600))}", *lines]
    )
