"""A coverage report as text, JSON, Markdown or GitHub annotations."""

import math
from collections.abc import Iterator, Sequence

import orjson

from assay_core.api import AssayError, CoverageReport, ReporterConfig
from assay_reporters.escaping import log_safe, markdown_code, one_line, workflow_command
from assay_reporters.ordering import worst_first
from assay_reporters.steps import HEADLINES, count
from assay_reporters.terminal import describe
from assay_reporters.views.markdown import ICONS, finding_item

FORMATS = ("text", "json", "markdown", "md", "github")
_MOST_FINDINGS = 50
# GitHub shows ten annotations of a level for a step, and the threshold's must be among them.
_MOST_ANNOTATIONS = 9


def render_coverage(report: CoverageReport, format: str = "text") -> str:
    """The text that `assay coverage` writes, as `text`, `json`, `markdown` or `github`."""
    if format == "json":
        return orjson.dumps(report.to_dict(), option=orjson.OPT_INDENT_2).decode() + "\n"
    views = {"text": _text, "markdown": _markdown, "md": _markdown, "github": _github}
    if format not in views:
        raise AssayError.of("E_INVALID_ARGS", f"unknown format `{format}`", fix=f"use {', '.join(FORMATS)}")
    return "".join(line + "\n" for line in views[format](report))


def _percent(value: float) -> str:
    # Rounded down, so that 99.96 does not read as a met minimum of 100.
    return f"{math.floor(value * 10 + 1e-8) / 10:.1f}%"


def _dimensions(report: CoverageReport) -> Iterator[tuple[str, str, str]]:
    for name, whole, missed, percent in (
        ("Tools", report.tools, report.unseen_tools, report.tool_percent),
        ("Rules", report.rules, report.untriggered_rules, report.rule_percent),
    ):
        if whole:
            yield name, _percent(percent), f"{len(whole) - len(missed)} of {len(whole)}"
        else:
            yield name, "-", "the policy has none"
    yield ("Overall", _percent(report.overall_percent), f"minimum {report.threshold:g}%" * bool(report.threshold))


def _lists(report: CoverageReport) -> list[tuple[str, Sequence[str]]]:
    forbidden = set(report.gaps)
    lists: list[tuple[str, Sequence[str]]] = [
        ("Tools never called", [tool for tool in report.unseen_tools if tool not in forbidden]),
        ("Forbidden tools that no trace tries", report.gaps),
        ("Rules never exercised", report.untriggered_rules),
        ("Tools called that the policy does not name", report.unexpected_tools),
    ]
    return [(title, names) for title, names in lists if names]


def _shortfall(report: CoverageReport) -> str:
    return f"coverage of {_percent(report.overall_percent)} is below the minimum of {report.threshold:g}%"


def _verdict(report: CoverageReport) -> str:
    reasons = [] if report.meets_threshold else [_shortfall(report)]
    if errors := sum(finding.severity == "error" for finding in report.findings):
        reasons.append(count(errors, "error"))
    return ": " + "; ".join(reasons) if reasons else ""


def _omitted(report: CoverageReport, most: int) -> Iterator[str]:
    if (more := len(report.findings) - most) > 0:
        yield f"{count(more, 'more finding')} not shown; `--format json` has them all"


def _figures(report: CoverageReport) -> Iterator[str]:
    for name, percent, detail in _dimensions(report):
        yield f"{name:<8}{percent:>7}  {detail}".rstrip()
    for title, names in _lists(report):
        yield log_safe(f"\n{title}:\n" + "\n".join(f"  {one_line(name)}" for name in names))
    code = report.exit_code
    yield "\n" + HEADLINES[code].upper() + (f" (exit {code})" if code else "") + _verdict(report)


def _text(report: CoverageReport) -> Iterator[str]:
    for finding in worst_first(report.findings)[:_MOST_FINDINGS]:
        yield log_safe(describe(finding)) + "\n"
    yield from (line + "\n" for line in _omitted(report, _MOST_FINDINGS))
    yield from _figures(report)


def _markdown(report: CoverageReport) -> Iterator[str]:
    yield f"## {ICONS[report.exit_code]} Coverage {HEADLINES[report.exit_code].lower()}{_verdict(report)}\n"
    yield "| | Covered | |\n|---|--:|---|"
    yield from (f"| {' | '.join(row)} |" for row in _dimensions(report))
    for title, names in _lists(report):
        yield f"\n**{title}:** {', '.join(map(markdown_code, names))}"
    if report.findings:
        yield "\n### Findings\n"
        yield from map(finding_item, worst_first(report.findings)[:_MOST_FINDINGS])
        yield from ("\n" + line for line in _omitted(report, _MOST_FINDINGS))


def _github(report: CoverageReport) -> Iterator[str]:
    paths = ReporterConfig()
    if not report.meets_threshold:
        yield workflow_command("error", _shortfall(report), title="assay coverage")
    for finding in worst_first(report.findings)[:_MOST_ANNOTATIONS]:
        place = finding.location
        in_file = place and not place.file.startswith("<")
        where = {"file": paths.relative(place.file), "line": place.line} if place and in_file else {}
        level = "notice" if finding.kind == "notice" else finding.severity
        yield workflow_command(level, describe(finding), **where, title=finding.rule or finding.code)
    yield from _omitted(report, _MOST_ANNOTATIONS)
    for title, names in _lists(report):
        yield workflow_command("notice", ", ".join(names), title=title)
    yield from _figures(report)
