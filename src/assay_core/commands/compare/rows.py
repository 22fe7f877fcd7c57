"""A row for each task and each rule of two runs."""

from collections.abc import Mapping, Sequence
from typing import get_args

from assay_core.commands.compare.decision import is_significant
from assay_core.commands.compare.diffing import behaviour_diff, findings_of
from assay_core.commands.compare.report import Passes, RateChange, TaskChange, Trend
from assay_core.commands.compare.tasks import Attempt, Side, Task
from assay_core.model.run import Run

_MOST_EXPLAINED = 50
_MOST_FINDINGS = 3


def task_changes(tasks: Sequence[Task], p_values: Mapping[object, float]) -> tuple[TaskChange, ...]:
    """The worst first. Only the first few that got worse are explained, since each takes several alignments."""
    rows = [(_row(task, p_values.get(task.key)), task) for task in tasks]
    rows.sort(key=lambda pair: _worst_first(*pair))
    explained = [_explained(row, task) for row, task in rows[:_MOST_EXPLAINED]]
    return *explained, *[row for row, _ in rows[_MOST_EXPLAINED:]]


def _row(task: Task, p: float | None) -> TaskChange:
    return TaskChange(task.key.kind, task.name, _passes(task.base), _passes(task.head), _trend(task, p), p)


def _passes(side: Side) -> Passes | None:
    if not side.results:
        return None
    return Passes(side.count("pass"), side.count("pass", "fail"), side.count("error"))


def _trend(task: Task, p: float | None) -> Trend:
    if not task.base.results:
        return "added"
    if not task.head.results:
        return "removed"
    table = task.table
    if table is None or p is None:
        return "unmeasured"
    if is_significant(p):
        return "regressed"
    if table.is_suspect:
        return "suspect"
    if table.drop > 0 or _newly_broken(task):
        return "worse"
    return "better" if table.drop < 0 else "same"


def _newly_broken(task: Task) -> set[str]:
    """A rule that only warns leaves the pass rate as it was."""
    passing = [record for record in task.head.records if record.outcome.status == "pass"]
    broken = {rule for record in passing for rule in record.outcome.rules.broken}
    return broken.difference(*[record.outcome.rules.broken for record in task.base.records])


def _worst_first(row: TaskChange, task: Task) -> tuple[int, float]:
    table = task.table
    return get_args(Trend).index(row.trend), -abs(table.drop) if table else 0


def _explained(row: TaskChange, task: Task) -> TaskChange:
    if row.trend not in ("regressed", "suspect", "worse"):
        return row
    good = [attempt for attempt in task.base.attempts if attempt.record.outcome.status == "pass"]
    bad = _gone_wrong(task)
    # The findings are to be those of the episode that the diff shows.
    bad.sort(key=lambda attempt: attempt.record.behaviour is None)
    messages = dict.fromkeys(finding.message for finding in findings_of(bad[0]))
    return row._replace(findings=tuple(messages)[:_MOST_FINDINGS], diff=behaviour_diff(good, bad))


def _gone_wrong(task: Task) -> list[Attempt]:
    attempts = task.head.attempts
    failed = [attempt for attempt in attempts if attempt.record.outcome.status == "fail"]
    rules = _newly_broken(task)
    return failed or [attempt for attempt in attempts if rules.intersection(attempt.record.outcome.rules.broken)]


def rate_changes(base: Run, head: Run, p_values: Mapping[str, float]) -> tuple[RateChange, ...]:
    """Those that regressed, then by how many more episodes break them."""
    before = {(row.kind, row.name): row for row in base.rates}
    after = {(row.kind, row.name): row for row in head.rates}
    rows = []
    for key in after | before:
        kind, name = key
        p = p_values.get(name) if kind == "rule" else None
        rows.append(RateChange(kind, name, before.get(key), after.get(key), p, p is not None and is_significant(p)))
    return tuple(sorted(rows, key=lambda row: (not row.regressed, -_rise(row))))


def _rise(row: RateChange) -> int:
    before = row.base.broken if row.base else 0
    after = row.head.broken if row.head else 0
    return after - before
