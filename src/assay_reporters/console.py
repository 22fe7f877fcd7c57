"""The report for a person: progress, then failures first, then the summary."""

import sys
from heapq import nlargest
from io import StringIO
from pathlib import Path
from time import monotonic

from assay_core.api import Plan, ReporterConfig, Result, Run, hookimpl
from assay_reporters.escaping import one_line
from assay_reporters.ordering import worst_first
from assay_reporters.terminal import Terminal, counted

_STYLES = {"pass": "good", "fail": "error", "error": "error", "skipped": "dim"}
_VERDICTS = {0: "PASSED", 1: "FAILED", 2: "NOT MEASURED: the input is wrong", 3: "NOT MEASURED: could not measure"}
_MOST_FINDINGS, _MOST_RESULTS = 50, 50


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
        out = self._out
        findings = worst_first(run.findings)
        shown = findings if self._verbose else findings[:_MOST_FINDINGS]
        out.line()
        for finding in shown:
            out.finding(finding, run.plan)
        if len(shown) < len(findings):
            out.line(f"{len(findings) - len(shown)} more findings are not shown; pass --verbose to see them\n", "bold")
        self._results(run)
        self._summary(run)
        if self._file is not None:
            self._config.write(self._file.getvalue())

    def _results(self, run: Run) -> None:
        everything = self._verbose or len(run.results) <= _MOST_RESULTS
        results = sorted(
            (r for r in run.results if everything or r.status != "pass"),
            key=lambda r: r.status not in ("fail", "error"),
        )
        shown = results if self._verbose else results[:_MOST_RESULTS]
        for result in shown:
            status = self._out.styled(f"{result.status:<8}", _STYLES.get(result.status, "warning"))
            self._out.write(f"{status} {self._out.styled(one_line(result.id) + _figures(result))}\n")
        if len(shown) < len(run.results):
            self._out.line(f"... and {len(run.results) - len(shown)} more", "dim")

    def _summary(self, run: Run) -> None:
        out, summary = self._out, run.summary
        if len(run.results) > 1:
            slowest = nlargest(5, run.results, key=lambda result: result.duration)
            out.line("\nSlowest: " + ", ".join(f"{one_line(r.id)} ({_seconds(r.duration)})" for r in slowest), "dim")
        if summary.unexercised_rules:
            out.line("Rules never exercised: " + one_line(", ".join(summary.unexercised_rules)), "warning")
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
        if run.exit_code == 1 and not summary.counts["fail"]:
            verdict += ": --strict counts warn, flaky and unstable as failures"
        out.line(verdict, "good" if run.passed else "error")


def _seconds(duration: float) -> str:
    return f"{duration:.1f}s" if duration >= 0.1 else f"{duration * 1000:.1f}ms"


def _figures(result: Result) -> str:
    parts = [] if result.score is None else [f"score {result.score:.2f}"]
    if result.trials_run > 1 and result.pass_interval:
        k, (low, high) = min(result.trials_run, 3), result.pass_interval
        parts.append(
            f"{result.trials_passed}/{result.trials_run} trials (95% interval {low:.2f}-{high:.2f},"
            f" pass@{k} {result.pass_at(k):.2f}, pass^{k} {result.pass_all(k):.2f})"
        )
    if result.skip_reason:
        parts.append(f"{result.skip_reason} (fingerprint {result.fingerprint})")
    return "  " + "  ".join([*parts, f"({_seconds(result.duration)})"])
