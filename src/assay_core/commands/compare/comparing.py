"""Two runs, from their files to the verdict and its reason."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from attrs import evolve

from assay_core.commands.compare.changes import changes_in
from assay_core.commands.compare.decision import Evidence, Stratum, trials_needed, weigh
from assay_core.commands.compare.report import Comparison
from assay_core.commands.compare.rows import rate_changes, task_changes
from assay_core.commands.compare.tasks import Side, Task, has_records, strata_of, tasks_of
from assay_core.engine.runfile import as_run
from assay_core.model.run import InputRole, Run
from assay_core.parsing.json import dumps
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath


def compare(base: Run | StrPath, head: Run | StrPath, *, by: str | None = None, margin: float = 0.1) -> Comparison:
    """Tell whether `head` is worse than `base`, beyond what chance explains. Each is a run or its `run.json`.

    Episodes without a test are grouped by `by`, which is `meta.PATH`; else by task id; else by prompt.
    `margin` is the drop of the pass rate that has to be ruled out for the verdict `held`.
    """
    if not 0 < margin < 1:
        fix = "give a share between 0 and 1, such as 0.1 for ten points"
        raise AssayError.of("E_INVALID_ARGS", f"the margin cannot be {margin}", fix=fix)
    base = as_run(base)
    head = as_run(head)
    tasks = tasks_of(base, head, by)
    rules = set(base.plan.rules) & set(head.plan.rules) if has_records(base) and has_records(head) else set()
    strata = strata_of(tasks, rules)
    evidence = weigh(strata) if strata else None
    new, fixed, changed = changes_in(tasks)
    found = Comparison(
        verdict="undecided",
        reason=_fault_of(base, head) or "No test or task was measured in both runs.",
        margin=margin,
        notes=tuple(_notes(base, head, tasks)),
        tasks=task_changes(tasks, evidence.tests if evidence else {}),
        rates=rate_changes(base, head, evidence.rules if evidence else {}),
        new=tuple(new),
        fixed=tuple(fixed),
        changed=tuple(changed),
    )
    if evidence is None:
        return found
    found = _with_figures(found, strata, evidence)
    if _fault_of(base, head):
        return found
    others = [task for task in tasks if not _is_new_and_passes(task)]
    if _are_same(base, head, others):
        beside = "" if len(others) == len(tasks) else ", apart from new ones that pass"
        reason = f"Every episode has the same outcome, tools and answer in both runs{beside}."
        return evolve(found, verdict="held", bound=None, reason=reason)
    return _decided(found, strata, evidence, errors=sum(_errors(task.head) for task in tasks))


def _with_figures(found: Comparison, strata: Sequence[Stratum], evidence: Evidence) -> Comparison:
    tables = [table for stratum in strata for table in stratum.tests.values()]
    return evolve(
        found,
        base_rate=fmean(table.base_passed / table.base_trials for table in tables),
        head_rate=fmean(table.head_passed / table.head_trials for table in tables),
        p=evidence.p,
        bound=evidence.bound,
    )


def _decided(found: Comparison, strata: Sequence[Stratum], evidence: Evidence, errors: int) -> Comparison:
    verdict = evidence.verdict(found.margin)
    margin = f"{found.margin * 100:g} points"
    if verdict == "regressed":
        return evolve(
            found, verdict=verdict, reason=f"Chance does not explain the change in {_blame(found, evidence)}."
        )
    if errors:
        return evolve(
            found, reason=f"The head run could not measure {_counted(errors, 'trial')}, which may hide a drop."
        )
    if verdict == "held":
        return evolve(found, verdict=verdict, reason=f"The pass rate did not fall by {margin} or more.")
    doubt = f"There are too few trials to show a drop, or to rule out one of {margin}."
    if evidence.bound < found.margin:
        doubt = "Something went from always passing to never, in too few trials to tell it from chance."
    needed = trials_needed(strata, found.margin)
    advice = f"About {needed} trials of each task in each run would tell, if the rates stay as they are."
    if needed is None:
        advice = "Even 64 times the trials would not tell: add tasks, or widen the margin."
    return evolve(found, reason=f"{doubt} {advice}", trials_needed=needed)


def _blame(found: Comparison, evidence: Evidence) -> str:
    """Without names: those are users' text, which each view has to escape."""
    counts = Counter[str](row.kind for row in found.tasks if row.trend == "regressed")
    counts.update(row.kind for row in found.rates if row.regressed)
    parts = ["the pass rate"] if evidence.suite_regressed else []
    parts += [_counted(count, kind) for kind, count in counts.items()]
    return " and ".join(parts)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _fault_of(base: Run, head: Run) -> str | None:
    """Why one of the runs is no measurement at all."""
    for side, run in ("base", base), ("head", head):
        if not run.finished:
            return f"The {side} run did not finish."
        if any(finding.kind == "unverified" for finding in run.diagnostics):
            return f"The {side} run could not measure: see its own report."
    return None


def _errors(side: Side) -> int:
    """The trials that were not measured and not excused. A test that found no episode counts as one."""
    errors = [attempt for attempt in side.attempts if attempt.record.outcome.status == "error"]
    count = sum(attempt.result.status != "allowed_on_error" for attempt in errors)
    return count or sum(result.status == "error" for result in side.results)


def _is_new_and_passes(task: Task) -> bool:
    is_clean = task.head.count("pass") == len(task.head.attempts) and not _errors(task.head)
    return not task.base.results and is_clean


def _are_same(base: Run, head: Run, tasks: Sequence[Task]) -> bool:
    if has_records(base) and has_records(head):
        return all(_is_same(task) for task in tasks)
    traces = _digests(base, "trace")
    is_same_input = bool(traces) and "" not in traces and traces == _digests(head, "trace")
    return is_same_input and all(_statuses(task.base) == _statuses(task.head) for task in tasks)


def _statuses(side: Side) -> Counter[str]:
    return Counter(record.outcome.status for record in side.records)


def _is_same(task: Task) -> bool:
    """The arguments of calls count where they were kept of every episode."""
    with_arguments = all(record.behaviour for record in task.base.records + task.head.records)

    def episodes(side: Side) -> Counter[object]:
        found = Counter[object]()
        for record in side.records:
            calls = record.behaviour.calls if with_arguments and record.behaviour else ()
            arguments = dumps([call.args for call in calls], sort_keys=True)
            found[record.outcome.status, record.outcome.rules.broken, record.checksum, arguments] += 1
        return found

    return episodes(task.base) == episodes(task.head) and _errors(task.base) == _errors(task.head)


def _digests(run: Run, role: InputRole) -> list[str]:
    return sorted(given.digest or "" for given in run.plan.inputs if given.role == role)


def _notes(base: Run, head: Run, tasks: Sequence[Task]) -> Iterator[str]:
    roles: tuple[InputRole, ...] = ("suite", "policy")
    for role in roles:
        if _digests(base, role) != _digests(head, role):
            yield f"The {role} is not the same in both runs, so a change may come from it and not from the agent."
    if not (has_records(base) and has_records(head)):
        yield "An older version saved one run, without tasks, rules or calls. Only pass rates are compared."
    elif any(not task.key.name and len(task.head.results) > 1 for task in tasks):
        yield "Episodes without a task id or a prompt count as one task. Group them with --by meta.PATH."
    if removed := sum(not task.head.results for task in tasks):
        yield f"The head run lacks {removed} of the base's tests or tasks. The verdict says nothing about those."
    if added := sum(not task.base.results for task in tasks):
        yield f"The base run lacks {added} of the head's tests or tasks. The verdict says nothing about those."
