"""GitHub Actions: annotations on standard output, and the job summary."""

import os
from collections import Counter

from assay_core.api import ReporterConfig, Run, hookimpl
from assay_reporters.escaping import workflow_command
from assay_reporters.markdown import render
from assay_reporters.ordering import worst_first
from assay_reporters.terminal import describe

# GitHub shows ten annotations of each level for a step, and drops the rest without a word.
_MOST_PER_LEVEL = 10


class GitHubReporter:
    def __init__(self, config: ReporterConfig) -> None:
        self._config = config

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        lines: list[str] = []
        counts: Counter[str] = Counter()
        for finding in worst_first(run.findings):
            level = finding.severity if finding.kind != "notice" else "notice"
            counts[level] += 1
            if counts[level] <= _MOST_PER_LEVEL:
                place = finding.location if finding.location and not finding.location.file.startswith("<") else None
                where = {"file": self._config.relative(place.file), "line": place.line} if place else {}
                title = f"{finding.test or finding.episode or 'assay'}: {finding.rule or finding.code}"
                lines.append(workflow_command(level, describe(finding, run.plan), **where, title=title))
        if omitted := sum(max(0, count - _MOST_PER_LEVEL) for count in counts.values()):
            lines.append(f"{omitted} more findings have no annotation; see the job summary")
        self._config.write("".join(line + "\n" for line in lines))
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(summary, "a", encoding="utf-8") as file:
                file.write(render(run))
