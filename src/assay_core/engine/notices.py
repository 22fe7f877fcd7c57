"""The reader's notices, less those that a finding repeats."""

from collections.abc import Iterable

from assay_core.model.episode import CALLS_HIDDEN
from assay_core.model.finding import Finding
from assay_core.model.run import Result


def unrepeated(notices: Iterable[Finding], results: Iterable[Result]) -> list[Finding]:
    """A notice of an unread part and a finding of hidden calls both have the reason as their `actual`."""
    found = [finding for result in results for finding in result.findings if finding.code == CALLS_HIDDEN]
    reasons = {finding.actual for finding in found if isinstance(finding.actual, str)}
    return [notice for notice in notices if notice.code != "W_TRACE_PARTIAL" or notice.actual not in reasons]
