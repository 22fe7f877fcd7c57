"""SARIF 2.1.0, within the rules of GitHub code scanning."""

import zlib
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson

from assay_core.api import CODES, Finding, Location, Plan, ReporterConfig, Run, __version__, hookimpl
from assay_reporters.escaping import clip, one_line, show
from assay_reporters.ordering import worst_first
from assay_reporters.terminal import subject

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
MOST_RESULTS = 25_000
_MOST_GZIPPED_BYTES = 9_500_000


class _File(NamedTuple):
    uri: str
    label: str
    inside: bool


class SarifReporter:
    """The option `category` keeps the alerts of several suites in one repository apart."""

    def __init__(self, config: ReporterConfig) -> None:
        self._config = config

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        findings, limit = [f for f in run.findings if f.kind != "notice"], MOST_RESULTS
        category = self._config.options.get("category") or f"assay/{self._subject(run.plan)}"
        if run.plan.shard:
            category += f"/shard-{run.plan.shard[0]}"
        while True:
            log = sarif_log(findings, root=self._config.root, category=category, plan=run.plan, limit=limit)
            log["runs"][0]["invocations"] = [{"executionSuccessful": run.exit_code < 2, "exitCode": run.exit_code}]
            data = orjson.dumps(log, option=orjson.OPT_APPEND_NEWLINE)
            if len(data) < _MOST_GZIPPED_BYTES or len(zlib.compress(data, 1)) < _MOST_GZIPPED_BYTES:
                return self._config.write(data)
            limit = min(limit, len(findings)) // 2

    def _subject(self, plan: Plan) -> str:
        """What was checked: the suite, else the policies. A policy's `name` is optional, and often shared."""
        if plan.tests or not plan.rules or any(given.role == "suite" for given in plan.inputs):
            return plan.suite
        files = sorted(self._config.relative(given.path) for given in plan.inputs if given.role == "policy")
        return "+".join(files) or f"{plan.suite}-{zlib.crc32(orjson.dumps(plan.rules)):08x}"


def sarif_log(
    findings: Sequence[Finding], *, root: Path, tool: str = "assay", category: str = "assay",
    plan: Plan | None = None, limit: int = MOST_RESULTS,
) -> dict[str, Any]:  # fmt: skip
    """One SARIF run with the worst `limit` findings. Paths are relative to `root`."""
    kept, files = worst_first(findings)[:limit], cache(partial(_file, ReporterConfig(None, root)))
    fallback = Location(plan.inputs[0].path if plan and plan.inputs else "eval.yaml")
    rules: dict[str, tuple[int, dict[str, Any]]] = {}
    results = []
    for finding in kept:
        rule_id = one_line(finding.rule or finding.code)
        if rule_id not in rules:
            rules[rule_id] = len(rules), _rule(rule_id, finding)
        places = [place for place in (finding.location, *finding.related) if place and not place.file.startswith("<")]
        # Code scanning rejects a result that has no location, and shows none outside the repository.
        first = next((place for place in places if files(place.file).inside), places[0] if places else fallback)
        related = [place for place in places if place is not first]
        links = "".join([f" [{files(p.file).label}:{p.line or 1}]({n})" for n, p in enumerate(related, 1)])
        result: dict[str, Any] = {
            "ruleId": rule_id,
            "ruleIndex": rules[rule_id][0],
            "level": finding.severity,
            "message": {"text": _escaped(_message(finding, plan)) + (f"\nSee{links}" if links else "")},
            "locations": [{"physicalLocation": _physical(first, files(first.file))}],
            # GitHub tells alerts apart by this one key alone. Its own value would follow the line's text.
            "partialFingerprints": {"primaryLocationLineHash": f"{finding.key}:1", "assayKey/v1": finding.key},
            "properties": {"code": finding.code},
        }
        if related:
            result["relatedLocations"] = [
                {"id": n, "physicalLocation": _physical(p, files(p.file))} for n, p in enumerate(related, 1)
            ]
        results.append(result)
    run: dict[str, Any] = {
        "tool": {"driver": {"name": tool, "version": __version__, "rules": [rule for _, rule in rules.values()]}},
        "automationDetails": {"id": one_line(category).rstrip("/") + "/"},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    if len(kept) < len(findings):
        run["properties"] = {"assay": {"truncated": True, "omitted_count": len(findings) - len(kept)}}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule_id: str, finding: Finding) -> dict[str, Any]:
    code = CODES[finding.code]
    return {
        "id": rule_id,
        "shortDescription": {"text": _escaped(clip(f"Assay: {rule_id}", 500))},
        "fullDescription": {"text": code.cause},
        "help": {"text": f"{code.cause} Next step: {code.fix}."},
    }


def _message(finding: Finding, plan: Plan | None) -> str:
    owner = finding.test or finding.episode
    details = {
        "In": subject(finding),
        "Expected": None if finding.expected is None else show(finding.expected, 300),
        "Actual": None if finding.actual is None else show(finding.actual, 300),
        "Fix": one_line(finding.fix or ""),
        "Rerun": plan and one_line(plan.rerun(finding, exact=True) or ""),
    }
    head = clip(one_line(f"{owner}: {finding.message}" if owner else finding.message), 1000)
    return head + "".join([f"\n{name}: {text}" for name, text in details.items() if text])


def _escaped(text: str) -> str:
    """Braces are placeholders in SARIF text, and brackets make links."""
    return text.replace("{", "{{").replace("}", "}}").replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")


def _file(paths: ReporterConfig, file: str) -> _File:
    path = paths.relative(file)
    uri = Path(path).as_uri() if path[0] == "/" or path[1:2] == ":" else quote(path, errors="replace")
    return _File(uri, _escaped(Path(file).name), not Path(path).is_absolute())


def _physical(place: Location, file: _File) -> dict[str, Any]:
    line, column = place.line or 1, place.column or 1
    region = {"startLine": line, "startColumn": column, "endLine": line}
    if place.end_column:
        region["endColumn"] = place.end_column
    return {"artifactLocation": {"uri": file.uri}, "region": region}
