"""A pull-request comment: the verdict first, then each finding with its place and rerun command."""

from assay_core.api import Finding, Plan, ReporterConfig, Run, hookimpl
from assay_reporters.escaping import clip, markdown_code, show
from assay_reporters.ordering import worst_first
from assay_reporters.terminal import subject

MARKER = "<!-- assay-report -->"
# GitHub refuses a comment of 65,536 characters. Counting bytes stays under that however it counts.
_MOST_BYTES = 64_000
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


def render(run: Run) -> str:
    """All text from users stands in code spans, where mentions, images and HTML do nothing."""
    exit_code = f" (exit {run.exit_code}, {markdown_code(run.reason_code)})" if run.exit_code else ""
    parts = [
        f"{MARKER}\n## {_VERDICTS[run.exit_code]}{exit_code}",
        f"{markdown_code(clip(run.plan.suite, 200))}: {run.summary}",
    ]
    if run.summary.unexercised_rules:
        parts.append("Rules never exercised: " + markdown_code(clip(", ".join(run.summary.unexercised_rules), 1000)))
    findings, size = worst_first(run.findings), sum(len(part.encode()) for part in parts)
    for n, finding in enumerate(findings):
        entry = _entry(finding, run.plan)
        if (size := size + len(entry.encode()) + 2) > _MOST_BYTES:
            parts.append(f"**{len(findings) - n} more findings are not shown.** The other reports have them all.")
            break
        parts.append(entry)
    return "\n\n".join(parts) + "\n"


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
