"""Comparing a report with an earlier one: what is new, what was fixed, and what nobody looked at."""

from collections.abc import Callable, Iterator

from assay_core.api import Location
from assay_reporters.agent.jsonl import Line, invalid
from assay_reporters.agent.reading import Report

HARD_KINDS = ("failure", "violation", "survivor", "noCoverage")
SOFT_KINDS = ("warning", "flaky")

_MUTANT_FIELDS = ("key", "gap", "file", "mutatorName", "tool", "argument", "original", "replacement", "location")
_FINDING_FIELDS = ("key", "file", "location", "rule", "code", "message", "test", "episode")


def check_comparable(report: Report, baseline: Report) -> None:
    if baseline.description != report.description:
        message = f"the baseline is {baseline.description}, but {report.name} is {report.description}"
        raise invalid(message, Location(baseline.name, 1), "pass a baseline that the same command wrote")


def mark_new(items: list[Line], baseline: Report) -> list[Line]:
    """The items, with `new` on each that a baseline can excuse."""
    hard = {item["key"] for item in baseline.items if item["kind"] in HARD_KINDS}
    soft = {item["key"] for item in baseline.items if item["kind"] in SOFT_KINDS}
    # A known warning does not excuse the same finding once it has become a failure.
    known = dict.fromkeys(HARD_KINDS, hard) | dict.fromkeys(SOFT_KINDS, hard | soft)
    return [item | {"new": item["key"] not in known[item["kind"]]} if item["kind"] in known else item for item in items]


def later_mutators(report: Report, baseline: Report) -> list[str]:
    """Those that the baseline's version did not have. It cannot say which of their survivors are new."""
    if report.from_stryker or baseline.run.get("mutatorsLeftOut") or not baseline.run.get("mutators"):
        return []
    return [name for name in report.run.get("mutators") or () if name not in baseline.run["mutators"]]


def departed(report: Report, baseline: Report, stale: set[str]) -> Iterator[tuple[bool, Line]]:
    """Each finding of the baseline that the report no longer has, and whether it is known to be fixed."""
    settled = ("timeout", "ignored", "invalid")
    still_open = {item["key"] for item in report.items if item["kind"] not in settled} | report.listed("pending")
    set_aside = {item["key"] for item in report.items if item["kind"] in ("ignored", "invalid")}
    checked = _mutant_tried(report, stale) if report.of_mutants else _finding_checked(report, baseline, stale)
    fields = _MUTANT_FIELDS if report.of_mutants else _FINDING_FIELDS
    for item in baseline.items:
        if item["kind"] in HARD_KINDS + SOFT_KINDS and item["key"] not in still_open:
            fixed = item["key"] not in set_aside and checked(item)
            yield fixed, {name: item[name] for name in fields if name in item}


def _mutant_tried(report: Report, stale: set[str]) -> Callable[[Line], bool]:
    if stale and not report.from_stryker:
        return lambda item: False
    keys = {key for scope in report.scopes if scope["file"] not in stale for key in scope.get("keys") or ()}
    return lambda item: item["key"] in keys


def _finding_checked(report: Report, baseline: Report, stale: set[str]) -> Callable[[Line], bool]:
    tests, rules, episodes = (report.listed(name) for name in ("tests", "rules", "episodes"))
    old_rules = baseline.listed("rules")
    for item in report.items:
        if item["kind"] == "unverified":
            tests.discard(item.get("test") or "")
            episodes.discard(item.get("episode") or "")

    def checked(item: Line) -> bool:
        rule = item.get("rule")
        if stale or (rule in old_rules and rule not in rules) or (item["kind"] == "violation" and not rules):
            return False
        # Recording again gives a test's episodes new ids, so the test speaks for them.
        return item["test"] in tests if item.get("test") else item.get("episode") in episodes

    return checked
