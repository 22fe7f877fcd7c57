"""The results of two runs, grouped by test or by task. Files and lines play no part."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from attrs import Factory, define

from assay_core.commands.compare.decision import Stratum
from assay_core.commands.compare.exact import Table
from assay_core.model.run import Result, Run
from assay_core.model.trials import Outcome, TrialRecord
from assay_core.parsing.json import as_text
from assay_core.parsing.spelling import did_you_mean
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.masking import REDACTED

TaskKind = Literal["test", "task"]


class TaskKey(NamedTuple):
    """The episodes that name no task are one task, without a name."""

    kind: TaskKind
    name: str


class Attempt(NamedTuple):
    result: Result
    record: TrialRecord


@define
class Side:
    """One run's part of a task. Retries are left out: trying until it passes would hide a drop."""

    results: list[Result] = Factory(list)
    attempts: list[Attempt] = Factory(list)

    def add(self, result: Result) -> None:
        self.results.append(result)
        records = result.trials or _records_from_counts(result)
        self.attempts += [Attempt(result, record) for record in records if not record.is_retry]

    @property
    def records(self) -> list[TrialRecord]:
        return [attempt.record for attempt in self.attempts]

    def count(self, *statuses: str) -> int:
        return sum(attempt.record.outcome.status in statuses for attempt in self.attempts)


@define
class Task:
    key: TaskKey
    base: Side = Factory(Side)
    head: Side = Factory(Side)

    @property
    def table(self) -> Table | None:
        """None unless it was measured on both sides."""
        return _table(map(_passed, self.base.records), map(_passed, self.head.records))

    @property
    def name(self) -> str:
        """A prompt is stored as a digest, so its text has to come from an episode."""
        if self.key.kind == "test" or not self.key.name.startswith("prompt "):
            return self.key.name or "episodes of no known task"
        records = self.head.records + self.base.records
        prompts = [record.behaviour.prompt for record in records if record.behaviour]
        if not prompts or REDACTED in prompts:
            return self.key.name
        return prompts[0] or self.key.name


def has_records(run: Run) -> bool:
    """An older `run.json` has only the counts of each result."""
    return all(result.trials for result in run.results if result.trials_run)


def _records_from_counts(result: Result) -> list[TrialRecord]:
    passed = TrialRecord("", 0, Outcome("pass"))
    is_unmeasured = result.status in ("error", "allowed_on_error")
    other = TrialRecord("", 0, Outcome("error" if is_unmeasured else "fail"))
    return [passed] * result.trials_passed + [other] * (result.trials_run - result.trials_passed)


def tasks_of(base: Run, head: Run, by: str | None) -> list[Task]:
    """Sorted by key. Raises `AssayError` if `by` is not a path that the episodes have."""
    path = None if by is None else _checked_path(by, base, head)
    knows_tasks = has_records(base) and has_records(head)
    tasks: dict[TaskKey, Task] = {}

    def task_of(result: Result) -> Task:
        key = TaskKey("test", result.id)
        if result.position is not None:
            key = TaskKey("task", _task_name(result.trials[0], path) if knows_tasks and result.trials else "")
        if key not in tasks:
            tasks[key] = Task(key)
        return tasks[key]

    for result in base.results:
        task_of(result).base.add(result)
    for result in head.results:
        task_of(result).head.add(result)
    return [tasks[key] for key in sorted(tasks)]


def _task_name(record: TrialRecord, path: str | None) -> str:
    if path is not None and record.meta and path in record.meta:
        return f"meta.{path} {as_text(record.meta[path])}"
    return record.task


def _checked_path(by: str, base: Run, head: Run) -> str:
    if not by.startswith("meta."):
        raise AssayError.of("E_INVALID_ARGS", f"cannot group episodes by `{by}`", fix=f"write `meta.{by}`")
    for side, run in ("base", base), ("head", head):
        records = [record for result in run.results if result.position is not None for record in result.trials]
        paths = sorted({f"meta.{path}" for record in records for path in record.meta or ()})
        if by not in paths:
            fix = "name a number or a short text in the `meta` of the episodes that no test takes"
            message = f"no episode without a test in the {side} run has `{by}`"
            raise AssayError.of("E_INVALID_ARGS", message, fix=did_you_mean(by, paths) if paths else fix)
    return by.removeprefix("meta.")


def strata_of(tasks: Iterable[Task], rules: Collection[str]) -> list[Stratum]:
    """Tests that judge the same episodes go together, or one unlucky episode would count once for each."""
    sharing: dict[object, list[Task]] = {}
    for task in tasks:
        if task.table is not None:
            sharing.setdefault(_episodes_of(task), []).append(task)
    return [_stratum(group, rules) for group in sharing.values()]


def _episodes_of(task: Task) -> object:
    base = tuple(record.position for record in task.base.records)
    head = tuple(record.position for record in task.head.records)
    return (base, head) if all(base + head) else task.key


def _stratum(tasks: Sequence[Task], rules: Collection[str]) -> Stratum:
    tables: dict[object, Table] = {task.key: table for task in tasks if (table := task.table)}
    whole = _table(_passed_all([task.base for task in tasks]), _passed_all([task.head for task in tasks]))
    assert whole is not None
    return Stratum(whole, tables, dict(_rule_tables(tasks[0], rules)))


def _rule_tables(task: Task, rules: Collection[str]) -> Iterator[tuple[str, Table]]:
    """Of all episodes, not only those that exercise the rule: to start making a forbidden call is worse too."""
    base = task.base.records
    head = task.head.records
    for rule in sorted({rule for record in base + head for rule in record.outcome.rules.broken if rule in rules}):
        if table := _table([_kept(record, rule) for record in base], [_kept(record, rule) for record in head]):
            yield rule, table


def _passed(record: TrialRecord) -> bool | None:
    return None if record.outcome.status == "error" else record.outcome.status == "pass"


def _passed_all(sides: Sequence[Side]) -> Iterator[bool | None]:
    for records in zip(*[side.records for side in sides], strict=True):
        measured = [passed for passed in map(_passed, records) if passed is not None]
        yield all(measured) if measured else None


def _kept(record: TrialRecord, rule: str) -> bool | None:
    exercise = record.outcome.rules
    return None if rule in exercise.unmeasured else rule not in exercise.broken


def _table(base: Iterable[bool | None], head: Iterable[bool | None]) -> Table | None:
    """None stands for a trial that was not measured."""
    before = Counter(base)
    after = Counter(head)
    table = Table(before[True], before[True] + before[False], after[True], after[True] + after[False])
    return table if table.base_trials and table.head_trials else None
