"""Telling the reports of Assay, and of upstream, from other files by their first bytes."""

import re
from collections.abc import Callable


def _has_keys(head: bytes, *keys: bytes) -> bool:
    return head.lstrip().startswith(b"{") and all(re.search(rb'"%s"\s*:' % key, head) for key in keys)


def _is_junit(head: bytes) -> bool:
    # Test runners write to the same name, so only the very start that Assay or upstream gives it will do.
    ours = rb'<testsuites name="[^"]*" tests="\d+" failures="\d+" errors="\d+" time="[\d.]+"><testsuite name='
    upstreams = rb'<testsuite name="[^"]*"\s*/?>'
    empty = rb"<testsuites?\s*(?:/>|>\s*</)"
    return bool(re.match(rb"\s*(?:<\?xml[^>]*>\s*)?(?:%s|%s|%s)" % (ours, upstreams, empty), head))


def _is_sarif(head: bytes) -> bool:
    return _has_keys(head, b"runs") and bool(re.search(rb'"(?:name|ruleId)"\s*:\s*"assay"', head))


def _is_summary(head: bytes) -> bool:
    return _has_keys(head, b"exit_code", b"reason_code", b"provenance")


def _is_run(head: bytes) -> bool:
    return _has_keys(head, b"exit_code", b"reason_code", b"resolution")


def _is_agent(head: bytes) -> bool:
    return _has_keys(head.partition(b"\n")[0], b"kind", b"schemaVersion")


IS_REPORT: dict[str, Callable[[bytes], bool]] = {
    "junit": _is_junit,
    "sarif": _is_sarif,
    "summary": _is_summary,
    "json": _is_run,
    "agent": _is_agent,
}


def is_any_report(head: bytes) -> bool:
    return any(is_report(head) for is_report in IS_REPORT.values())
