"""The report for a person: progress, the table by rule and check, the findings, and the verdict."""

import sys
from collections.abc import Sequence
from heapq import nlargest
from io import StringIO
from pathlib import Path
from time import monotonic

from assay_core.api import Plan, ReporterConfig, Result, Run, hookimpl
from assay_reporters.escaping import one_line
from assay_reporters.rates import (
    STORED_TRACES,
    first_of_each,
    grouped,
    is_of_stored_traces,
    never_exercised,
    rate_rows,
    score_text,
)
from assay_reporters.tables import text_table
from assay_reporters.terminal import Terminal, counted

_STYLES = {"pass": "good", "fail": "error", "error": "error", "skipped": "dim"}
_VERDICTS = {0: "PASSED", 1: "FAILED", 2: "NOT MEASURED: the input is wrong", 3: "NOT MEASURED: could not measure"}
_MOST_FINDINGS = 50
_MOST_RESULTS = 50
_MOST_RATES = 30


class ConsoleReporter:
    """Writes to standard error unless it is given an output. The option `verbose` lifts its caps."""

    def __init__(self, config: ReporterConfig) -> None:
        self._config, self._verbose = config, bool(config.options.get("verbose"))
        self._file = StringIO() if config.output not in (None, Path("-")) else None
        self._out = Terminal(self._file or (sys.stdout if config.output else sys.stderr))
        self._total = self._done = 0
        self._shown_at = 0.0

    @hookimpl
    def assay_run_started(self, plan: Plan) -> None:
        self._total = len(plan.tests)
        if self._total:
            self._out.line(f"Running {counted(self._total, 'test')}...")
        if plan.calls:
            calls = ", ".join(f"{counted(count, 'call')} to the {name}" for name, count in plan.calls.items())
            self._out.line(f"About to make up to {calls}" + ("" if plan.live else ", if each test has one episode"))

    @hookimpl
    def assay_result(self, result: Result) -> None:
        if result.position is not None or self._total < 2:
            return
        self._done = done = self._done + 1
        total, bar = self._total, self._out.interactive
        on_step = bar or done == 1 or done % (total // 10 or 1) == 0
        if done < total and not (on_step and monotonic() - self._shown_at >= (0.05 if bar else 0.2)):
            return
        self._shown_at = monotonic()
        if bar:
            filled = 30 * done // total
            self._out.write(f"\r[{'#' * filled}{'.' * (30 - filled)}] {done}/{total}" + "\n" * (done == total))
        else:
            self._out.line(f"Running test {done}/{total}...")

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        passed = [result for result in run.results if result.status in ("pass", "skipped")]
        others = [result for result in run.results if result.status not in ("pass", "skipped")]
        self._out.line()
        # What passed comes first, so that what did not is still on the screen at the end.
        if passed and (self._verbose or len(run.results) <= _MOST_RESULTS):
            self._results(passed)
        self._rates(run)
        self._findings(run)
        if others:
            self._results(sorted(others, key=lambda result: result.status not in ("fail", "error")))
        self._summary(run)
        if self._file is not None:
            self._config.write(self._file.getvalue())

    def _rates(self, run: Run) -> None:
        shown = run.rates if self._verbose else run.rates[:_MOST_RATES]
        if not shown:
            return
        heading, *lines = text_table(rate_rows(shown))
        self._out.line(heading, "bold")
        for rate, line in zip(shown, lines, strict=True):
            self._out.line(line, "error" if rate.broken else None)
        self._end_list(len(run.rates) - len(shown))

    def _findings(self, run: Run) -> None:
        groups = grouped(run)
        if not self._verbose:
            groups = first_of_each(groups, _MOST_FINDINGS)
        for group in groups:
            if run.rates:
                self._out.line(f"== {one_line(group.name)}: {group.tally}\n", "bold")
            for finding in group.findings:
                self._out.finding(finding, run.plan)
        if left_out := len(run.findings) - sum(len(group.findings) for group in groups):
            self._out.line(f"{left_out} more findings are not shown; pass --verbose to see them\n", "bold")

    def _results(self, results: Sequence[Result]) -> None:
        shown = results if self._verbose else results[:_MOST_RESULTS]
        for result in shown:
            status = self._out.styled(f"{result.status:<8}", _STYLES.get(result.status, "warning"))
            self._out.write(f"{status} {self._out.styled(one_line(result.id) + _figures(result))}\n")
        self._end_list(len(results) - len(shown))

    def _end_list(self, left_out: int) -> None:
        if left_out:
            self._out.line(f"... and {left_out} more", "dim")
        self._out.line()

    def _summary(self, run: Run) -> None:
        out, summary = self._out, run.summary
        if len(run.results) > 1:
            slowest = nlargest(5, run.results, key=lambda result: result.duration)
            out.line("Slowest: " + ", ".join(f"{one_line(r.id)} ({_seconds(r.duration)})" for r in slowest), "dim")
        for label, names in never_exercised(run).items():
            out.line(f"{label}: {one_line(names)}", "warning")
        if is_of_stored_traces(run):
            out.line(STORED_TRACES)
        if summary.cache_hit_rate is not None:
            out.line(f"Cache: {summary.cache_hit_rate:.0%} hit rate, {counted(summary.cache_hits, 'hit')}")
        if summary.counts["skipped"]:
            out.line("To rerun the skipped tests, pass --refresh-cache")
        if run.results:
            out.line(
                f"Summary: {summary} ({counted(summary.episodes, 'episode')}, {counted(summary.calls, 'call')},"
                f" {_seconds(summary.duration)})"
            )
        verdict = _VERDICTS[run.exit_code] + (f" (exit {run.exit_code}, {run.reason_code})" if run.exit_code else "")
        if run.reason_code == "E_INTERRUPTED" and not run.finished:
            # The command then exits as a shell expects of an interrupt, not with the run's own code.
            verdict = f"{_VERDICTS[run.exit_code]} ({run.reason_code})"
        if run.exit_code == 1 and not summary.counts["fail"] and (run.reason is None or run.reason.severity != "error"):
            verdict += ": --strict counts warn, flaky and unstable as failures"
        out.line(verdict, "good" if run.passed else "error")


def _seconds(duration: float) -> str:
    return f"{duration:.1f}s" if duration >= 0.1 else f"{duration * 1000:.1f}ms"


def _figures(result: Result) -> str:
    score = score_text(result)
    parts = [] if score is None else [f"score {score}"]
    if result.trials_run > 1 and result.pass_interval:
        k, (low, high) = min(result.trials_run, 3), result.pass_interval
        parts.append(
            f"{result.trials_passed}/{result.trials_run} trials (95% interval {low:.2f}-{high:.2f},"
            f" pass@{k} {result.pass_at(k):.2f}, pass^{k} {result.pass_all(k):.2f})"
        )
    if result.skip_reason:
        parts.append(f"{result.skip_reason} (fingerprint {result.fingerprint})")
    return "  " + "  ".join([*parts, f"({_seconds(result.duration)})"])
