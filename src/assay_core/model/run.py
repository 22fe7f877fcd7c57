"""A run: what it sets out to do, the result of each test, and the verdict."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from math import comb
from typing import Any, Literal, NamedTuple, NoReturn, get_args

from attrs import field, frozen

from assay_core import __version__
from assay_core.model.errors import GateFailed
from assay_core.model.exit_codes import FAILED, UNMEASURED, Reason, decide, reasons_in
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.rates import Rate, count_rates, wilson_interval
from assay_core.model.records import Row, finding_rows, meta_columns, rule_rows, with_all_columns
from assay_core.model.trials import TrialRecord

Status = Literal["pass", "fail", "warn", "error", "flaky", "unstable", "skipped", "allowed_on_error"]
STATUSES: tuple[Status, ...] = get_args(Status)
InputRole = Literal["suite", "policy", "trace", "baseline", "referenced"]
SOFT_STATUSES = ("warn", "flaky", "unstable")


class Input(NamedTuple):
    """A file that a run reads. `digest` is the first 16 hex digits of its SHA-256; a stream has none."""

    path: str
    role: InputRole
    digest: str | None = None


@frozen(kw_only=True)
class Plan:
    """What a run is about to do.

    `tests` and `rules` are the ids to be checked, and `max_rates` has the rules that may be broken now and then.
    `only_*` and `shard` say how the run was narrowed.
    `command` repeats it without those filters, and is empty when an input is not a file.
    `settings` is a digest of the options in it that name no file.
    `trace_patterns` are the folders and globs that gave its traces. `calls` is the most that it will ask of
    the `target`, the `judge` and the `embedder`; in a replay, for one episode of each test.
    """

    suite: str = "assay"
    inputs: tuple[Input, ...] = ()
    tests: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    max_rates: Mapping[str, float] = field(factory=dict, hash=False)
    only_tests: tuple[str, ...] = ()
    only_episodes: tuple[str, ...] = ()
    only_tags: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    strict: bool = False
    live: bool = False
    needs_calls: bool = False
    command: tuple[str, ...] = ()
    settings: str = ""
    trace_patterns: tuple[str, ...] = ()
    calls: Mapping[str, int] = field(factory=dict, hash=False)
    version: str = __version__

    def rerun(self, finding: Finding, *, exact: bool = False) -> str | None:
        """A shell command that checks the finding's test again; with `exact`, on its episode alone."""
        if not self.command:
            return None
        episode = finding.episode if (exact or finding.test is None) and not self.live else None
        return _command_line(tuple(self.command)) + _flag("--test", finding.test) + _flag("--episode", episode)


# Every report asks for these again, for each finding.
_command_line = lru_cache(maxsize=4)(shlex.join)


@lru_cache(maxsize=64)
def _flag(name: str, value: str | None) -> str:
    if value is None:
        return ""
    return " " + shlex.quote(f"{name}={value}") if value.startswith("-") else f" {name} {shlex.quote(value)}"


@frozen(kw_only=True, weakref_slot=False)
class Result:
    """The outcome of one test, or of one episode that no test covers.

    `scores` holds each check's mean over the trials and `score` the lowest of them; `unexercised` names
    the checks that had nothing to read. `duration` is in seconds. `position` is set for an episode's
    result: its number among all episodes read. `trials` has a record of each episode, retries included.
    """

    id: str
    status: Status
    findings: tuple[Finding, ...] = ()
    score: float | None = None
    duration: float = field(default=0.0, eq=False)
    trials_passed: int = 0
    trials_run: int = 0
    attempts: int = 1
    scores: Mapping[str, float] = field(factory=dict, hash=False)
    unexercised: tuple[str, ...] = ()
    location: Location | None = None
    prompt: str | None = None
    tags: tuple[str, ...] = ()
    fingerprint: str | None = None
    skip_reason: str | None = None
    position: int | None = None
    trials: tuple[TrialRecord, ...] = field(default=(), hash=False, repr=False)

    @property
    def message(self) -> str:
        """One line that says why the result has its status."""
        errors = sorted((f for f in self.findings if f.severity == "error"), key=lambda f: f.kind == "unverified")
        shown = errors or [f for f in self.findings if f.kind != "notice"]
        if not shown:
            return self.skip_reason or "ok"
        return shown[0].message + (f" (and {len(shown) - 1} more)" if len(shown) > 1 else "")

    @property
    def pass_rate(self) -> float | None:
        return self.trials_passed / self.trials_run if self.trials_run else None

    @property
    def pass_interval(self) -> tuple[float, float] | None:
        """The 95% Wilson interval of the pass rate."""
        return wilson_interval(self.trials_passed, self.trials_run)

    def pass_at(self, k: int) -> float:
        """pass@k: the chance that at least one of k trials passes."""
        return 1 - self._all_among(self.trials_run - self.trials_passed, k)

    def pass_all(self, k: int) -> float:
        """pass^k: the chance that all of k trials pass."""
        return self._all_among(self.trials_passed, k)

    def _all_among(self, count: int, k: int) -> float:
        if not 1 <= k <= self.trials_run:
            raise ValueError(f"k must be from 1 to the number of trials, {self.trials_run}")
        return comb(count, k) / comb(self.trials_run, k)


@frozen(kw_only=True)
class Summary:
    """The figures of a run. `counts` has every status."""

    counts: Mapping[str, int] = field(factory=lambda: count_statuses(()), hash=False)
    episodes: int = 0
    calls: int = 0
    unexercised_rules: tuple[str, ...] = ()
    cache_hits: int = 0
    cache_misses: int = 0
    duration: float = field(default=0.0, eq=False)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def cache_hit_rate(self) -> float | None:
        lookups = self.cache_hits + self.cache_misses
        return self.cache_hits / lookups if lookups else None

    def __str__(self) -> str:
        n = self.counts
        text = f"{n['pass']} passed, {n['fail']} failed, " + ", ".join(
            f"{n[status]} {status}" for status in ("skipped", "flaky", "unstable", "warn", "error")
        )
        return text + (f", {n['allowed_on_error']} allowed on error" if n["allowed_on_error"] else "")


def count_statuses(results: Iterable[Result]) -> dict[str, int]:
    counts = Counter([result.status for result in results])
    return {status: counts[status] for status in STATUSES}


def _worst_first(row: Rate) -> tuple[int, int, bool, bool, str]:
    return -row.broken, -row.unmeasured, not row.exercised, row.kind == "check", row.name


@frozen(kw_only=True)
class Run:
    """Everything that a run found. `diagnostics` are the findings that belong to no result."""

    plan: Plan
    results: tuple[Result, ...] = ()
    diagnostics: tuple[Finding, ...] = ()
    summary: Summary = field(factory=Summary)
    finished: bool = True
    findings: tuple[Finding, ...] = field(init=False, eq=False, repr=False)
    exit_code: int = field(init=False, eq=False)
    reason: Finding | None = field(init=False, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        exit_code, reason = decide(self._reasons())
        findings = (*self.diagnostics, *[f for result in self.results for f in result.findings])
        object.__setattr__(self, "findings", findings)
        object.__setattr__(self, "exit_code", exit_code)
        object.__setattr__(self, "reason", reason)

    def _reasons(self) -> Iterator[Reason]:
        yield from reasons_in(self.diagnostics)
        if self.plan.strict:
            yield from (Reason(FAILED, finding) for finding in self.diagnostics if finding.kind == "warning")
        troubled = [result for result in self.results if result.findings or result.status != "pass"]
        for result in troubled:
            for reason in reasons_in(result.findings):
                # A result that both fails and errs counts as failed.
                if reason.exit_code != UNMEASURED or result.status == "error":
                    yield reason
        for result in troubled:
            if result.status == "error":
                yield Reason(UNMEASURED)
            elif result.status == "fail" or (self.plan.strict and result.status in SOFT_STATUSES):
                yield Reason(FAILED, next((f for f in result.findings if f.kind != "notice"), None))
        # A shard may be empty; `merge` makes sure that the whole is not.
        if not self.finished or not (self.results or self.plan.shard):
            yield Reason(UNMEASURED)

    @cached_property
    def rates(self) -> tuple[Rate, ...]:
        """A row for each rule and each type of check, over the episodes of the results. The most broken are first."""
        checks = Counter([trial.outcome.checks for result in self.results for trial in result.trials])
        rows = count_rates("check", checks)
        if checks and self.plan.rules:
            rules = Counter([trial.outcome.rules for _, trial, is_first in self._episodes() if is_first])
            rows += count_rates("rule", rules, self.plan.rules)
        return tuple(sorted(rows, key=_worst_first))

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def reason_code(self) -> str:
        """Why the run did not pass, as one code; empty when it did."""
        if self.exit_code == 0:
            return ""
        if self.reason is None:
            return "E_TEST_FAILED" if self.exit_code == 1 else "E_INTERRUPTED"
        if self.exit_code != 1 or self.reason.code == "E_JUDGE_UNCERTAIN":
            return self.reason.code
        return "E_TEST_FAILED" if self.reason.kind == "failure" else "E_POLICY_VIOLATION"

    def raise_for_failures(self) -> None:
        """Raise `GateFailed`, an `AssertionError`, unless the run passed."""
        if not self.passed:
            shown = [f for f in self.findings if f.kind != "notice"]
            lines = [f"{f.test or f.episode or 'run'}: {f}" for f in shown[:20]]
            more = [f"and {len(shown) - 20} more"] if len(shown) > 20 else []
            raise GateFailed("\n".join([f"exit {self.exit_code}: {self.summary}", *lines, *more]))

    def to_records(self, of: Literal["results", "findings", "rules"] = "results") -> list[dict[str, Any]]:
        """Flat rows for `pandas.DataFrame` or `polars.DataFrame`, with the episode's `meta` in columns `meta.PATH`.

        There is one for each result, for each finding, or for each episode and rule or type of check.
        """
        makers = {"results": self._result_rows, "findings": self._finding_rows, "rules": self._rule_rows}
        if of not in makers:
            raise ValueError(f"there are records of {', '.join(makers)}, not of {of!r}")
        return with_all_columns([{"suite": self.plan.suite, **row} for row in makers[of]()])

    def _result_rows(self) -> Iterator[Row]:
        for result in self.results:
            yield {
                "id": result.id,
                "status": result.status,
                "score": float("nan") if result.score is None else result.score,
                "duration": result.duration,
                "trials_passed": result.trials_passed,
                "trials_run": result.trials_run,
                "findings": len(result.findings),
                "codes": ",".join(dict.fromkeys(f.code for f in result.findings)),
                "message": result.message,
                "location": str(result.location or ""),
                **meta_columns(result.trials),
            }

    def _finding_rows(self) -> Iterator[Row]:
        yield from ({"id": None, **row} for row in finding_rows(self.diagnostics))
        for result in self.results:
            yield from ({"id": result.id, **row} for row in finding_rows(result.findings, result.trials))

    def _rule_rows(self) -> Iterator[Row]:
        for result, trial, is_first in self._episodes():
            yield from ({"id": result.id, **row} for row in rule_rows(trial, self.plan.rules if is_first else ()))

    def _episodes(self) -> Iterator[tuple[Result, TrialRecord, bool]]:
        """Each trial, and whether its episode is new: tests may share a stored one, which the policy judged once."""
        seen = set()
        for result in self.results:
            for trial in result.trials:
                yield result, trial, not trial.position or trial.position not in seen
                seen.add(trial.position)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Run has no truth value: use `run.passed` or `run.raise_for_failures()`")

    def __repr__(self) -> str:
        return f"<Run {self.plan.suite!r} exit {self.exit_code}: {self.summary}>"
