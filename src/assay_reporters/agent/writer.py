"""The agent report of a run: one JSON line for each thing to act on, and `summary` last."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from assay_core.api import Finding, Location, Plan, ReporterConfig, Run, hookimpl, is_stream, refuse_overwrite
from assay_reporters.agent.jsonl import Line, encode, known

SCHEMA_VERSION = "assay/1"
_KINDS = ("failure", "violation", "unverified", "warning", "flaky", "ignored", "notice")


def head_line(plan: Plan, mode: str = "run", **filters: Sequence[str]) -> Line:
    filters = {"tests": plan.only_tests, "episodes": plan.only_episodes, "tags": plan.only_tags, **filters}
    return known(
        kind="run",
        schemaVersion=SCHEMA_VERSION,
        tool="assay",
        assayVersion=plan.version,
        mode=mode,
        suite=plan.suite,
        strict=plan.strict,
        live=plan.live,
        filter={name: list(values) for name, values in filters.items() if values} or None,
        shard=plan.shard and f"{plan.shard[0]}/{plan.shard[1]}",
        tracePatterns=list(plan.trace_patterns) or None,
        rerun=shlex.join(plan.command) or None,
    )


def scope_lines(plan: Plan) -> list[Line]:
    # A policy that is written inside the suite has no line of its own.
    rules_on = "policy" if any(given.role == "policy" for given in plan.inputs) else "suite"
    return [
        known(
            kind="scope",
            file=given.path,
            role=given.role,
            sourceHash=given.digest,
            tests=list(plan.tests) if given.role == "suite" else None,
            rules=list(plan.rules) if given.role == rules_on and plan.rules else None,
        )
        for given in sorted(plan.inputs)
    ]


def place_fields(place: Location | None) -> Line:
    if place is None:
        return {}
    start = {"line": place.line or 1, "column": place.column or 1}
    end = {"line": place.end_line or start["line"], "column": place.end_column or start["column"]}
    return {"file": place.file, "location": {"start": start, "end": end}, "pointer": place.pointer or None}


def rests_on(places: Iterable[Location]) -> list[Line] | None:
    return [
        {"file": p.file, "startLine": p.line, "endLine": p.end_line or p.line} if p.line else {"file": p.file}
        for p in places
    ] or None


def item_line(finding: Finding, plan: Plan) -> Line:
    line = {
        "kind": finding.kind,
        "key": finding.key,
        **place_fields(finding.location),
        "rule": finding.rule,
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "test": finding.test,
        "episode": finding.episode,
        "step": finding.step,
        "original": finding.original,
        "expected": finding.expected,
        "actual": finding.actual,
        "fix": finding.fix,
        "fixPatch": finding.fix_patch,
        "related": [{"file": place.file, "line": place.line or 1} for place in finding.related] or None,
        "restsOn": rests_on(finding.rests_on),
        "rerun": plan.rerun(finding),
        "rerunExact": plan.rerun(finding, exact=True),
    }
    return known(**line)


def run_lines(run: Run) -> Iterator[Line]:
    """The whole report. The live reporter and `convert` both write these lines."""
    yield head_line(run.plan)
    episodes: dict[str, list[str]] = {}
    for result in run.results:
        if result.position is not None and result.location is not None:
            episodes.setdefault(result.location.file, []).append(result.id)
    for line in scope_lines(run.plan):
        yield line | ({"episodes": episodes[line["file"]]} if line["file"] in episodes else {})
    for finding in sorted(run.findings, key=lambda finding: _KINDS.index(finding.kind)):
        yield item_line(finding, run.plan)
    if run.finished:
        summary = run.summary
        yield {
            "kind": "summary",
            "exitCode": run.exit_code,
            "reasonCode": run.reason_code,
            "total": summary.total,
            **summary.counts,
            "episodes": summary.episodes,
            "calls": summary.calls,
            "unexercisedRules": list(summary.unexercised_rules),
        }


def partial_path(output: Path) -> Path:
    return output.with_suffix(".partial.jsonl")


class PartialFile:
    """`NAME.partial.jsonl`, appended to line by line for a reader who cannot wait. It never has a summary."""

    def __init__(self, output: Path | None, plan: Plan) -> None:
        self._file = None
        if output is not None and not is_stream(output):
            path = partial_path(output)
            refuse_overwrite([path], [given.path for given in plan.inputs])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            self._file = open(path, "ab", buffering=0)  # noqa: SIM115

    def append(self, *lines: Line) -> None:
        if self._file is not None:
            self._file.write(b"".join(encode(lines)))

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()


class AgentReporter:
    def __init__(self, config: ReporterConfig) -> None:
        self._config = config

    @hookimpl
    def assay_run_started(self, plan: Plan) -> None:
        self._plan, self._partial = plan, PartialFile(self._config.output, plan)
        self._partial.append(head_line(plan), *scope_lines(plan))

    @hookimpl
    def assay_finding(self, finding: Finding) -> None:
        self._partial.append(item_line(finding, self._plan))

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        self._partial.close()
        self._config.write(encode(run_lines(run), for_log=self._config.output in (None, Path("-"))))
