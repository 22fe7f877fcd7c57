"""Findings about the input itself, masked as they are made, and the exception that carries them."""

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from assay_core.model.codes import CODES
from assay_core.model.exit_codes import WRONG_INPUT, exit_code_for
from assay_core.model.finding import Finding, KeyCounter, Severity, content_key
from assay_core.model.location import Location
from assay_core.safety.masking import has_secret, presentable


def diagnostic(
    code: str,
    message: str,
    location: Location | None = None,
    *,
    fix: str | None = None,
    severity: Severity = "error",
    original: str | None = None,
    fix_patch: str | None = None,
    actual: Any = None,
    **fields: Any,
) -> Finding:
    """A finding about the input or the run, masked. Below `error` it is a notice and fails nothing."""
    return Finding(
        key=content_key(code, location.file if location else None, message),
        code=code,
        message=presentable(message),
        kind="unverified" if severity == "error" else "notice",
        severity=severity,
        location=location,
        actual=presentable(actual),
        original=presentable(original),
        fix=presentable(fix or CODES[code].fix),
        fix_patch=None if fix_patch is None or has_secret(fix_patch) else fix_patch,
        **fields,
    )


class AssayError(Exception):
    """Input that cannot be loaded. `findings` holds every reason, each with its place and a fix."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        keys = KeyCounter()
        keyed = ((f, keys.unique(f.key.partition("-")[0])) for f in findings)
        self.findings = tuple(f if key == f.key else evolve(f, key=key) for f, key in keyed)
        super().__init__(self.findings)

    @classmethod
    def of(cls, code: str, message: str, location: Location | None = None, *, fix: str | None = None) -> AssayError:
        """An error with a single finding."""
        return cls([diagnostic(code, message, location, fix=fix)])

    @property
    def exit_code(self) -> int:
        return exit_code_for(self.findings) or WRONG_INPUT

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))
