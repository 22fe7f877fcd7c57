"""The table of tests, and of the episodes that no test covers."""

from collections.abc import Sequence

from assay_core.api import Result
from assay_reporters.escaping import clip
from assay_reporters.html.addresses import Facets, encode_facets, status_of
from assay_reporters.html.findings import Findings
from assay_reporters.html.markup import Html, badge, cap_note, cell, name, prose, table, tag
from assay_reporters.html.page import section
from assay_reporters.html.timeline import Timelines
from assay_reporters.rates import score_text

MOST_RESULTS = 10_000
WORST_FIRST = ("fail", "error", "flaky", "unstable", "warn", "allowed_on_error", "skipped", "pass")
_TRIALS = "Trials passed"
_SCORE = "Score"


def results_section(results: Sequence[Result], findings: Findings, timelines: Timelines) -> Html | None:
    if not results:
        return None
    shown = sorted(results, key=lambda result: WORST_FIRST.index(result.status))[:MOST_RESULTS]
    columns = "Status", "Test or episode", _TRIALS, _SCORE, "Why"
    return section(
        "Results",
        len(results),
        cap_note(len(shown), len(results), "results", "The `json` report has them all."),
        table("Results", columns, (_row(result, findings, timelines) for result in shown)),
    )


def _row(result: Result, findings: Findings, timelines: Timelines) -> Html:
    title = name(result.id)
    worst_first = sorted(result.findings, key=lambda finding: finding.severity != "error")
    if address := next(filter(None, map(findings.address_of, worst_first)), None):
        title = tag("a", title, href=f"#{address}")
    return tag(
        "tr",
        tag("td", badge(result.status)),
        tag("td", title),
        cell(_TRIALS, f"{result.trials_passed}/{result.trials_run}" if result.trials_run else None),
        cell(_SCORE, score_text(result)),
        tag("td", None if result.status == "pass" else prose(clip(result.message, 200))),
        data_item="fine" if result.status in ("pass", "skipped") else "problem",
        data_facets=encode_facets(_facets(result, timelines)),
    )


def _facets(result: Result, timelines: Timelines) -> list[Facets]:
    status = status_of(result.status)
    if result.findings:
        return [timelines.facets_of(finding)._replace(status=status) for finding in result.findings]
    if result.position is None:
        return [Facets(test=result.id, status=status)]
    return [Facets(episode=result.id, status=status)]
