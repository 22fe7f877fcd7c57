"""The order in which findings are shown, and in which a cap drops them."""

from collections.abc import Iterable

from assay_core.api import Finding

_RANK = {"error": 0, "warning": 1, "note": 2}


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Errors, warnings, then notes; within each, what concerns the whole run comes first."""
    return sorted(
        findings, key=lambda f: (_RANK[f.severity], f.kind == "notice", f.test is not None or f.episode is not None)
    )
