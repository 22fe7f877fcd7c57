"""`compare`: what differs between two runs."""

from typing import NamedTuple

from assay_core.engine.runfile import as_run
from assay_core.model.run import Result, Run
from assay_core.safety.files import StrPath


class Change(NamedTuple):
    """One result in two runs; None where a run lacks it."""

    id: str
    before: Result | None
    after: Result | None


class Comparison(NamedTuple):
    """`new` results fail or err and did not before, and `fixed` ones the reverse.

    `changed` has every other difference of status, score or findings. A result that is gone is changed,
    never fixed.
    """

    new: tuple[Change, ...]
    fixed: tuple[Change, ...]
    changed: tuple[Change, ...]


def compare(before: Run | StrPath, after: Run | StrPath) -> Comparison:
    """Compare two runs, or their `run.json` files, result by result."""
    old = {result.id: result for result in as_run(before).results}
    new = {result.id: result for result in as_run(after).results}
    broken = []
    fixed = []
    changed = []
    for name in sorted(old.keys() | new.keys()):
        change = Change(name, old.get(name), new.get(name))
        if _is_bad(change.after) and not _is_bad(change.before):
            broken.append(change)
        elif _is_bad(change.before) and change.after is not None and change.after.status in ("pass", "skipped"):
            fixed.append(change)
        elif _gist(change.before) != _gist(change.after):
            changed.append(change)
    return Comparison(tuple(broken), tuple(fixed), tuple(changed))


def _is_bad(result: Result | None) -> bool:
    return result is not None and result.status in ("fail", "error")


def _gist(result: Result | None) -> object:
    if result is None:
        return None
    status = "pass" if result.status == "skipped" else result.status
    return status, result.score, {finding.key for finding in result.findings}
