"""The gate: a verdict from an agent report, the files that it names, and git."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from attrs import field, frozen

from assay_core.api import exit_code_for, is_other_file, source_hash, trace_files
from assay_reporters.agent.baseline import HARD_KINDS, SOFT_KINDS, check_comparable, departed, later_mutators, mark_new
from assay_reporters.agent.gaps import fold
from assay_reporters.agent.jsonl import Line, StrPath
from assay_reporters.agent.reading import Report, Unfinished, line_span, on_disk, read_report, was_started
from assay_reporters.kinds import is_any_report

MUTATION_REPORT = "reports/mutation/agent.jsonl"
RUN_REPORT = ".assay/agent.jsonl"

_ORDER = ("failure", "violation", "warning", "flaky", "survivor", "unverified", "timeout", "noCoverage")


@frozen
class GateReport:
    """The gate's verdict.

    `lines` is the report as the gate leaves it, and is empty if the report was refused. `failing` holds those
    of them that call for exit 1. `warnings` gives every reason for exit 3, then anything else of note.
    """

    exit_code: int
    lines: list[Line] = field(factory=list, repr=False)
    warnings: list[str] = field(factory=list)
    failing: list[Line] = field(factory=list, repr=False)

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> NoReturn:
        raise TypeError("a GateReport has no truth value: use `report.passed`")


def gate(path: StrPath | None = None, *, since: str | None = None, baseline: StrPath | None = None) -> GateReport:
    """Decide from the agent report of an Assay run, of `assay mutate`, or of Stryker.

    `since` is a git ref: findings are dropped if nothing that they rest on differs from its merge base with
    HEAD. `baseline` is an earlier report, whose findings no longer fail. A report that is unfinished, partial
    or stale gives exit code 3. Raises `AssayError` if a report cannot be read or git cannot answer.
    """
    notes: list[str] = []
    if path is None:
        path = RUN_REPORT if was_started(RUN_REPORT) and not was_started(MUTATION_REPORT) else MUTATION_REPORT
        if path == MUTATION_REPORT and was_started(RUN_REPORT):
            notes.append(f"only {MUTATION_REPORT} is judged; run `assay gate {RUN_REPORT}` for the other report")
    try:
        report = read_report(path)
        earlier = None if baseline is None else read_report(baseline)
    except Unfinished as reason:
        return GateReport(
            exit_code_for(unmeasured=True), warnings=[*notes, f"{reason}: its run did not finish; run it again"]
        )
    if earlier:
        check_comparable(report, earlier)
    if narrowing := _narrowing(report):
        return GateReport(exit_code_for(unmeasured=True), warnings=[*notes, f"{report.name} {narrowing}"])
    return _judge(report, since, earlier, notes)


def _judge(report: Report, since: str | None, baseline: Report | None, notes: list[str]) -> GateReport:
    stale = dict(_stale_files(report))
    items = [item for item in report.items if item["kind"] in _ORDER and item.get("file") not in stale]
    items.sort(key=lambda item: _ORDER.index(item["kind"]))
    summary = dict(report.summary)
    if since is not None:
        items = _touched(report, items, since, set(stale))
        summary["scoped"] = True
    if since is not None or stale:
        summary["staleCount"] = len(stale)
    gone: list[Line] = []
    if baseline:
        if later := later_mutators(report, baseline):
            compared = [item for item in items if item.get("mutatorName") not in later]
            summary["notCompared"] = len(items) - len(compared)
            items = compared
        items = mark_new(items, baseline)
        gone, counts = _compare(report, baseline, items, set(stale))
        summary |= counts
    shown = fold(items, None if report.from_stryker else report.run.get("rerun"))
    failing = [item for item in shown if item["kind"] in _failing_kinds(report) and item.get("new", True)]
    doubts = [f"{file} is stale: {why}; write the report again" for file, why in stale.items()]
    doubts += _doubts(report, items)
    exit_code = exit_code_for(failed=bool(failing), unmeasured=bool(doubts))
    if not report.from_stryker:
        summary["gateExitCode"] = exit_code
    stale_lines = [{"kind": "stale", "file": file, "reason": why} for file, why in stale.items()]
    lines = [report.run, *report.scopes, *stale_lines, *shown, *fold(gone), summary]
    return GateReport(exit_code, lines, [*doubts, *notes, *_cautions(report, items, baseline)], failing)


def _failing_kinds(report: Report) -> tuple[str, ...]:
    return HARD_KINDS + SOFT_KINDS if report.run.get("strict") else HARD_KINDS


def _narrowing(report: Report) -> str | None:
    """Why the report speaks for only a part of its run, and what to do."""
    if report.summary.get("scoped"):
        return "is the output of `gate --since`; gate the report that it came from"
    if report.from_stryker:
        return None
    if filters := [name for name, values in (report.run.get("filter") or {}).items() if values]:
        return f"is of a run filtered by {' and '.join(filters)}; run again without the filter"
    if report.run.get("shard") not in (None, "1/1"):
        return f"is of shard {report.run['shard']} alone; join the shards with `assay merge` and gate that"
    return None


def _stale_files(report: Report) -> Iterator[tuple[str, str]]:
    for scope in report.scopes:
        if _is_stream(report, scope):
            continue
        if not scope.get("sourceHash"):
            yield scope["file"], "the report has no hash for it"
        elif (now := source_hash(on_disk(scope["file"]))) is None:
            yield scope["file"], "it cannot be read from this folder"
        elif now != scope["sourceHash"]:
            yield scope["file"], "it has changed since the report was written"
    if report.from_stryker:
        scoped = {scope["file"] for scope in report.scopes}
        for item in report.items:
            if item["kind"] in _ORDER and item.get("file") and item["file"] not in scoped:
                yield item["file"], "the report has no hash for it"
    else:
        yield from ((file, "it was added after the report was written") for file in _added_traces(report))


def _added_traces(report: Report) -> Iterator[str]:
    """The files that the run would read today, and did not."""
    traces = [scope["file"] for scope in report.scopes if scope.get("role") == "trace" and scope.get("sourceHash")]
    known = {os.path.realpath(scope["file"]) for scope in report.scopes}
    known.add(os.path.realpath(Path(report.name).with_suffix(".traces.jsonl")))
    # A session's sub-agents are in files of their own, so a single file can grow too.
    for file in trace_files([*(report.run.get("tracePatterns") or ()), *traces]):
        # The run's own reports may lie among its traces.
        if os.path.realpath(file) not in known and is_other_file(file, is_any_report):
            yield file


def _is_stream(report: Report, scope: Line) -> bool:
    """Whether an input came from a pipe or from memory, so that there is no file to compare."""
    if report.from_stryker or scope.get("sourceHash"):
        return False
    return bool(scope["file"].startswith("/dev/")) or not os.path.isfile(scope["file"])


def _touched(report: Report, items: list[Line], since: str, stale: set[str]) -> list[Line]:
    from assay_reporters.agent.changes import Changes

    def grounds(item: Line) -> list[tuple[str, int | None, int | None]]:
        """The spans that an item follows from; none if it counts whatever changed."""
        if report.from_stryker:
            return [(item["file"], *line_span(item))] if item.get("file") else []
        if report.run.get("live") or (item["kind"] == "unverified" and not report.of_mutants):
            return []
        return [(span["file"], span.get("startLine"), span.get("endLine")) for span in item.get("restsOn") or ()]

    spans = [grounds(item) for item in items]
    # A span's line numbers mean something only in a file that is known to be as the run saw it.
    current = {scope["file"] for scope in report.scopes if scope.get("sourceHash")} - stale
    files = {file for each in spans for file, _, _ in each} & current
    changes = Changes(since, files, of_records=not report.from_stryker)
    return [
        item for item, each in zip(items, spans, strict=True) if not each or any(changes.touch(*span) for span in each)
    ]


def _compare(report: Report, baseline: Report, items: list[Line], stale: set[str]) -> tuple[list[Line], Line]:
    """The lines for findings that are gone, and the counts for the summary."""
    kind, noun = ("fixedSurvivor", "Survivors") if report.of_mutants else ("fixed", "Findings")
    gone = list(departed(report, baseline, stale))
    fixed = [{"kind": kind, **fields} for is_fixed, fields in gone if is_fixed]
    unseen = [{"kind": "outOfScope", **fields} for is_fixed, fields in gone if not is_fixed]
    new = Counter(item["kind"] for item in items if item.get("new"))
    uncovered = new.pop("noCoverage", 0)
    counts = {f"new{noun}": new.total(), f"fixed{noun}": len(fixed), "outOfScope": len(unseen)}
    return fixed + unseen, counts | ({"newNoCoverage": uncovered} if uncovered else {})


def _doubts(report: Report, remaining: list[Line]) -> Iterator[str]:
    """Every reason, besides stale files, why the report does not prove what it should."""
    summary, name = report.summary, report.name
    kinds = Counter(item["kind"] for item in report.items)

    def count(field: str) -> int:
        return summary.get(field) or 0

    if unverified := sum(item["kind"] == "unverified" for item in remaining):
        yield f"{name} has {unverified} unverified; see those lines for what could not be measured"
    if pending := count("pending") or len(report.listed("pending")):
        yield f"{name} has {pending} pending; let the mutation run finish"
    code = summary.get("exitCode")
    explained = {
        None: report.of_mutants,
        0: True,
        1: any(kinds[kind] for kind in _failing_kinds(report)),
        3: report.of_mutants and kinds["unverified"] > 0,
    }
    if not explained.get(code):
        reason = f" ({summary['reasonCode']})" if isinstance(summary.get("reasonCode"), str) else ""
        ending = "states no exit code" if code is None else f"is of a run that ended with exit {code}{reason}"
        yield f"{name} {ending}, so it cannot pass; see that run's output and run it again"
    elif "total" in summary and count("total") <= count("compileError") + count("runtimeError"):
        yield f"{name} measured nothing; check what its run was given"
    if report.of_mutants and (
        count("survived") > kinds["survivor"] + kinds["unverified"]
        or count("noCoverage") > kinds["noCoverage"]
        or count("unverified") > kinds["unverified"]
    ):
        yield f"{name} counts more undetected mutants than it lists; gate the report as it was written"


def _cautions(report: Report, remaining: list[Line], baseline: Report | None) -> Iterator[str]:
    """What changes no verdict, but limits its worth."""
    for item in remaining:
        if item["kind"] == "timeout" and item.get("static"):
            yield f"static mutant {item['key']} in {item.get('file')} timed out, maybe from a slow start"
    for scope in report.scopes:
        if _is_stream(report, scope):
            yield f"{scope['file']} was not a file, so the gate cannot tell whether it has changed"
    if report.run.get("mutatorsLeftOut"):
        yield "the report speaks only for the mutators that `--mutators` named"
    if baseline and (later := later_mutators(report, baseline)):
        yield f"the baseline is older than the mutators {', '.join(later)}, so they are not judged; write it again"
    if baseline and os.path.realpath(baseline.name) == os.path.realpath(report.name):
        yield "the baseline is the report itself, so nothing can be new; pass the base branch's report"
    elif baseline and baseline.run.get("suite") != report.run.get("suite"):
        yield f"the baseline {baseline.name} is of another suite; check that it is the one you meant"
