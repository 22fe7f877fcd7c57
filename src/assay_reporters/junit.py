"""JUnit XML."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

from lxml import etree

from assay_core.api import Finding, ReporterConfig, Result, Run, Status, hookimpl
from assay_reporters.escaping import clip, one_line, printable
from assay_reporters.terminal import describe

_LABELS = {"warn": "WARNING", "flaky": "FLAKY", "unstable": "UNSTABLE", "allowed_on_error": "ALLOWED ON ERROR"}
_TAGS = {"fail": "failure", "error": "error", "skipped": "skipped"}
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
                    self._write_case(xml, run, name, result, tag)
                    if buffer.tell():
                        yield buffer.getvalue()
                        buffer.truncate(buffer.seek(0))
        yield buffer.getvalue() + b"\n"

    def _write_case(self, xml: Any, run: Run, classname: str, result: Result, tag: str | None) -> None:
        attributes = {"name": one_line(result.id), "classname": classname, "time": f"{result.duration:.3f}"}
        first = _leading(result.findings) if tag else None
        place = (first and first.location) or result.location
        if place is not None and self._with_places:
            attributes["file"] = one_line(self._config.relative(place.file))
            attributes["line"] = str(place.line or 1)
        with xml.element("testcase", attributes):
            if tag is not None:
                cause = {"type": one_line(first.code)} if first and tag != "skipped" else {}
                with xml.element(tag, message=clip(one_line(result.message), 1000), **cause):
                    xml.write(_text(result.findings, run) if cause else None)
            if result.status in _LABELS:
                with xml.element("system-out"):
                    xml.write(f"{_LABELS[result.status]}: {_text(result.findings, run)}")
        xml.write("\n")


def _results(run: Run) -> Iterator[Result]:
    yield from run.results
    # Without a case of its own, an error of the whole run would leave a green report.
    errors = tuple(finding for finding in run.diagnostics if finding.severity == "error")
    if errors or not run.finished:
        has_failed = run.finished and all(finding.kind == "violation" for finding in errors)
        status: Status = "fail" if has_failed else "error"
        yield Result(id="(run)", status=status, findings=errors, skip_reason="the run did not finish")
    elif run.plan.strict and (warnings := tuple(finding for finding in run.diagnostics if finding.kind == "warning")):
        yield Result(id="(run)", status="warn", findings=warnings)


def _element(result: Result, run: Run) -> str | None:
    if run.plan.strict and result.status in ("warn", "flaky", "unstable"):
        return "failure"
    return _TAGS.get(result.status)


def _leading(findings: Sequence[Finding]) -> Finding | None:
    return next((f for f in findings if f.severity == "error"), findings[0]) if findings else None


def _text(findings: Sequence[Finding], run: Run) -> str:
    parts = [describe(finding, run.plan) for finding in findings[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        parts.append(f"and {len(findings) - _MOST_FINDINGS} more")
    return printable("\n\n".join(parts))
