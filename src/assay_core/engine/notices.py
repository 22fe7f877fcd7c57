"""The reader's notices, less those that a finding repeats."""

from collections.abc import Iterable

from assay_core.model.episode import CALLS_HIDDEN
from assay_core.model.finding import Finding
from assay_core.model.run import Result


def unrepeated(notices: Iterable[Finding], results: Iterable[Result]) -> list[Finding]:
    """A notice of an unread part is `FILE: WHY`, and a finding of hidden calls ends in the same reason."""
    said = {finding.message for result in results for finding in result.findings if finding.code == CALLS_HIDDEN}
    reasons = {message.partition("calls may be hidden: ")[2] for message in said}
    return [
        notice
        for notice in notices
        if notice.code != "W_TRACE_PARTIAL" or notice.message.partition(": ")[2] not in reasons
    ]
