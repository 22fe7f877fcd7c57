"""The results of a run as CSV."""

import csv
import io
import re

import assay

# Where `;` separates cells, a spreadsheet starts a new cell after one, even inside our quotes.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@－＝＋＠])")


def cell(text: str) -> str:
    """The text on one line, in a form that no spreadsheet takes for a formula."""
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return _FORMULA.sub(r"\1'", shown)


class CsvReporter:
    def __init__(self, config: assay.ReporterConfig) -> None:
        self._config = config

    @assay.hookimpl
    def assay_run_finished(self, run: assay.Run) -> None:
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["id", "status", "score", "message"])
        for result in run.results:
            writer.writerow([cell(result.id), result.status, result.score, cell(result.message)])
        # Without this row, a run that broke off or saw no call would show only passes.
        reason = run.reason.message if run.reason else run.reason_code
        writer.writerow(["(run)", f"exit {run.exit_code}", None, cell(reason)])
        self._config.write(text.getvalue())
