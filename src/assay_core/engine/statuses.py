"""From findings to a status, and the ways in which a failure can be excused."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from assay_core.engine.drafts import Draft
from assay_core.model.finding import Finding
from assay_core.model.run import Status

if TYPE_CHECKING:
    from assay_core.suite.model import Test

_WORST_FIRST: tuple[tuple[str, Status], ...] = (
    ("failure", "fail"),
    ("violation", "fail"),
    ("unverified", "error"),
    ("flaky", "flaky"),
    ("warning", "warn"),
    ("ignored", "allowed_on_error"),
)


def status_of(findings: Sequence[Finding], *, retried: bool = False) -> Status:
    if not findings:
        return "pass"
    kinds = {finding.kind for finding in findings}
    status: Status = next((status for kind, status in _WORST_FIRST if kind in kinds), "pass")
    return "unstable" if retried and status == "flaky" and "warning" in kinds else status


def rate_is_met(test: "Test", passed: int, run: int) -> bool:
    return test.min_pass_rate is not None and run > 0 and passed / run + 1e-9 >= test.min_pass_rate


def excuse(
    drafts: Iterable[Draft], *, flaky: str | None = None, retried: bool = False, quarantine: str | None = None
) -> list[Draft]:
    """A check's drafts once a pass rate, a later attempt or a quarantine has had its say.

    Violations of the policy never come through here: nothing excuses them.
    """
    excused = []
    for draft in drafts:
        if retried and draft.kind in ("failure", "unverified", "ignored", "warning"):
            draft = draft.excused("flaky", "in an earlier attempt: ")
        elif flaky is not None and draft.kind == "failure":
            draft = draft.excused("flaky", f"{flaky}; in this one: ")
        elif quarantine is not None and draft.kind == "failure":
            draft = draft.excused("warning", f"quarantined: {quarantine}: ")
        excused.append(draft)
    return excused
