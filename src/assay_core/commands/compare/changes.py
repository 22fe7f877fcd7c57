"""Which result of the base each result of the head stands for, and whether it is new, fixed or changed."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from assay_core.commands.compare.report import Change
from assay_core.commands.compare.tasks import Task
from assay_core.model.run import Result


class Changes(NamedTuple):
    new: list[Change]
    fixed: list[Change]
    changed: list[Change]


def changes_in(tasks: Iterable[Task]) -> Changes:
    found = Changes([], [], [])
    for change in sorted((change for task in tasks for change in _paired(task)), key=lambda change: change.id):
        if _is_bad(change.after) and not _is_bad(change.before):
            found.new.append(change)
        elif _is_bad(change.before) and change.after is not None and change.after.status in ("pass", "skipped"):
            found.fixed.append(change)
        elif _gist(change.before) != _gist(change.after):
            found.changed.append(change)
    return found


def _paired(task: Task) -> Iterator[Change]:
    """The trials of a task are interchangeable, so like goes with like and only the surplus is a change."""
    before = task.base.results
    after = task.head.results
    likenesses: list[Callable[[Result], Hashable]] = [_gist_and_conduct, _gist, _is_bad, lambda _: True]
    if not task.key.name:
        likenesses.insert(0, _own_id)
    for likeness in likenesses:
        waiting: defaultdict[Hashable, deque[Result]] = defaultdict(deque)
        for result in before:
            waiting[likeness(result)].append(result)
        unpaired = []
        for result in after:
            if alike := waiting[likeness(result)]:
                yield Change(result.id, alike.popleft(), result)
            else:
                unpaired.append(result)
        before = [result for alike in waiting.values() for result in alike]
        after = unpaired
    yield from (Change(result.id, result, None) for result in before)
    yield from (Change(result.id, None, result) for result in after)


def _own_id(result: Result) -> Hashable:
    """An episode without an id is named after its place, in a file or in memory. Such a name matches nothing."""
    is_named_by_file = result.location is not None and result.id.startswith(result.location.file)
    return object() if is_named_by_file or re.fullmatch(r"episode-\d+", result.id) else result.id


def _is_bad(result: Result | None) -> bool:
    return result is not None and result.status in ("fail", "error")


def _gist(result: Result | None) -> Hashable:
    if result is None:
        return None
    status = "pass" if result.status == "skipped" else result.status
    if result.position is not None:
        # The keys of an episode's findings may depend on its file, and on the episodes before it.
        return status, frozenset((finding.rule, finding.code, finding.message) for finding in result.findings)
    score = None if result.score is None else round(result.score, 9)
    return status, score, frozenset(finding.key for finding in result.findings)


def _gist_and_conduct(result: Result) -> Hashable:
    return _gist(result), *[record.checksum for record in result.trials]
