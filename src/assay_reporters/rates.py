"""The table by rule and by check, and the findings under its rows."""

from collections import Counter
from collections.abc import Sequence
from heapq import nsmallest
from typing import TYPE_CHECKING, NamedTuple, get_args

from assay_core.api import Finding, Rate, Result, Run, Severity
from assay_reporters.ordering import worst_first
from assay_reporters.terminal import counted

if TYPE_CHECKING:
    from assay_core.api import Explanation

STORED_TRACES = "The agent's code was not run: these results are of stored traces."
_SEVERITIES = get_args(Severity)


def percent(share: float) -> str:
    """Only nothing is 0%, and only everything 100%."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def rate_rows(rates: Sequence[Rate]) -> list[list[str]]:
    """The cells of the table, under its heading."""
    rows = [["Rule or check", "Kind", "Exercised", "Broken", "Rate (95% interval)", "Not measured"]]
    rows += [[r.name, r.kind, str(r.exercised), str(r.broken), _rate(r), str(r.unmeasured)] for r in rates]
    return rows if any(rate.unmeasured for rate in rates) else [row[:-1] for row in rows]


def _rate(rate: Rate) -> str:
    if rate.rate is None or rate.interval is None:
        return "not measured" if rate.unmeasured else "never exercised"
    low, high = rate.interval
    return f"{percent(rate.rate)} ({low:.0%} to {high:.0%})"


def never_exercised(run: Run) -> dict[str, str]:
    """The names of the rules and of the checks that had nothing to judge, each list under its label."""
    checks = [rate.name for rate in run.rates if rate.kind == "check" and not rate.exercised and not rate.unmeasured]
    lists = {"Rules never exercised": run.summary.unexercised_rules, "Checks never exercised": checks}
    return {label: ", ".join(names) for label, names in lists.items() if names}


def is_of_stored_traces(run: Run) -> bool:
    is_stubbed = any(finding.code == "W_STUB_MODEL" for finding in run.diagnostics)
    return not run.plan.live and not is_stubbed and run.summary.episodes > 0


class Group(NamedTuple):
    """The findings of one rule or check, or of one code. `total` counts those that are not shown too."""

    name: str
    findings: list[Finding]
    total: int

    @property
    def tally(self) -> str:
        text = counted(self.total, "finding")
        return text if len(self.findings) == self.total else f"{len(self.findings)} of {text}"


def _rank(finding: Finding) -> int:
    return _SEVERITIES.index(finding.severity)


def grouped(run: Run | Explanation) -> list[Group]:
    """The worst first. Of those as bad, what has no row, such as a fault of the whole run; then as in the table."""
    groups: dict[str, list[Finding]] = {}
    for finding in worst_first(run.findings):
        groups.setdefault(finding.rule or finding.code, []).append(finding)
    rows = {rate.name: number for number, rate in enumerate(run.rates)}
    names = sorted(groups, key=lambda name: (_rank(groups[name][0]), rows.get(name, -1)))
    return [Group(name, groups[name], len(groups[name])) for name in names]


def _without_repeats(group: Group) -> Group:
    """A stale cassette's difference names its tests. That each was not judged would push it off the screen."""
    differences = [finding for finding in group.findings if finding.test is None and finding.episode is None]
    if group.name == "E_RECORDING_STALE" and differences:
        return group._replace(findings=differences)
    return group


def first_of_each(groups: Sequence[Group], most: int) -> list[Group]:
    """At most so many findings, shared out so that a rule which is broken often does not hide the others."""
    groups = [_without_repeats(group) for group in groups]
    places = []
    for n, group in enumerate(groups):
        places += [(_rank(finding), turn, n) for turn, finding in enumerate(group.findings[:most])]
    shares = Counter(n for _, _, n in nsmallest(most, places))
    return [group._replace(findings=group.findings[: shares[n]]) for n, group in enumerate(groups) if shares[n]]


def score_text(result: Result) -> str | None:
    """The score is that of the checks alone, so a full one says nothing of a test that something else failed."""
    if result.score is None:
        return None
    text = f"{result.score:.2f}"
    return None if text == "1.00" and result.status in ("fail", "error") else text
