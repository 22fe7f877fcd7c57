"""JUnit XML."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

from lxml import etree

from assay_core.api import Finding, ReporterConfig, Result, Run, hookimpl
from assay_reporters.escaping import clip, one_line, printable
from assay_reporters.terminal import describe

_LABELS = {"warn": "WARNING", "flaky": "FLAKY", "unstable": "UNSTABLE", "allowed_on_error": "ALLOWED ON ERROR"}
_MOST_FINDINGS = 100


class JUnitReporter:
    """The option `dialect: xsd` leaves out `file` and `line`, which Jenkins xUnit's junit-10.xsd rejects."""

    def __init__(self, config: ReporterConfig) -> None:
        self._config, self._with_places = config, config.options.get("dialect") != "xsd"
        if config.options.get("dialect") not in (None, "default", "xsd"):
            raise ValueError("the JUnit dialect is `default` or `xsd`")

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        self._config.write(self._document(run))

    def _document(self, run: Run) -> Iterator[bytes]:
        tags = [_element(result, run) for result in _results(run)]
        name = one_line(run.plan.suite)
        totals = {
            "name": name,
            "tests": str(len(tags)),
            "failures": str(tags.count("failure")),
            "errors": str(tags.count("error")),
            "time": f"{run.summary.duration:.3f}",
        }
        buffer = BytesIO()
        # Written case by case: a tree of 100,000 cases takes seven times the memory.
        with etree.xmlfile(buffer, encoding="utf-8") as xml:
            xml.write_declaration()
            with (
                xml.element("testsuites", totals),
                xml.element("testsuite", totals, skipped=str(tags.count("skipped"))),
            ):
                for result, tag in zip(_results(run), tags, strict=True):
                    xml.write(self._case(run, name, result, tag))
                    if buffer.tell():
                        yield buffer.getvalue()
                        buffer.truncate(buffer.seek(0))
        yield buffer.getvalue() + b"\n"

    def _case(self, run: Run, classname: str, result: Result, tag: str | None) -> Any:
        case = etree.Element("testcase", name=one_line(result.id), classname=classname, time=f"{result.duration:.3f}")
        first = _leading(result.findings)
        place = (first.location if first and tag else None) or result.location
        if place is not None and self._with_places:
            case.set("file", one_line(self._config.relative(place.file)))
            case.set("line", str(place.line or 1))
        if tag is not None:
            child = etree.SubElement(case, tag, message=clip(one_line(result.message), 1000))
            if first is not None and tag != "skipped":
                child.set("type", one_line(first.code))
                child.text = _text(result.findings, run)
        if result.status in _LABELS:
            etree.SubElement(case, "system-out").text = f"{_LABELS[result.status]}: {_text(result.findings, run)}"
        case.tail = "\n"
        return case


def _results(run: Run) -> Iterator[Result]:
    yield from run.results
    # Without a case of its own, an error of the whole run would leave a green report.
    errors = tuple(finding for finding in run.diagnostics if finding.severity == "error")
    if errors or not run.finished:
        yield Result(id="(run)", status="error", findings=errors, skip_reason="the run did not finish")


def _element(result: Result, run: Run) -> str | None:
    if run.plan.strict and result.status in ("warn", "flaky", "unstable"):
        return "failure"
    return {"fail": "failure", "error": "error", "skipped": "skipped"}.get(result.status)


def _leading(findings: Sequence[Finding]) -> Finding | None:
    return next((f for f in findings if f.severity == "error"), findings[0]) if findings else None


def _text(findings: Sequence[Finding], run: Run) -> str:
    parts = [describe(finding, run.plan) for finding in findings[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        parts.append(f"and {len(findings) - _MOST_FINDINGS} more")
    return printable("\n\n".join(parts))
