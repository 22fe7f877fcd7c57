"""The one rule for exit codes, which every command follows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from assay_core.model.codes import CODES
from assay_core.model.finding import Finding

PASSED = 0
FAILED = 1
WRONG_INPUT = 2
UNMEASURED = 3
_WORST_FIRST = (WRONG_INPUT, UNMEASURED, FAILED, PASSED)


class Reason(NamedTuple):
    """An exit code that something calls for, and the finding that says why, if there is one."""

    exit_code: int
    finding: Finding | None = None


def reasons_in(findings: Iterable[Finding]) -> Iterator[Reason]:
    for finding in findings:
        if finding.kind in ("failure", "violation"):
            yield Reason(FAILED, finding)
        elif finding.kind == "unverified":
            is_wrong_input = CODES[finding.code].exit_code == WRONG_INPUT
            yield Reason(WRONG_INPUT if is_wrong_input else UNMEASURED, finding)


def decide(reasons: Iterable[Reason]) -> Reason:
    """The first of the worst reasons."""
    return min(reasons, key=lambda reason: _WORST_FIRST.index(reason.exit_code), default=Reason(PASSED))


def exit_code_for(findings: Iterable[Finding] = (), *, failed: bool = False, unmeasured: bool = False) -> int:
    """2 if a finding says that the input is wrong, else 3 if anything was not measured, else 1 if anything failed."""
    reasons = list(reasons_in(findings))
    if failed:
        reasons.append(Reason(FAILED))
    if unmeasured:
        reasons.append(Reason(UNMEASURED))
    return decide(reasons).exit_code
