"""The exceptions that Assay raises, and findings about the input itself."""

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from assay_core.model.codes import CODES
from assay_core.model.finding import Finding, KeyCounter, Problem, Severity, content_key
from assay_core.model.location import Location
from assay_core.model.masking import has_secret, presentable


def diagnostic(
    code: str,
    message: str,
    location: Location | None = None,
    *,
    fix: str | None = None,
    severity: Severity = "error",
    original: str | None = None,
    fix_patch: str | None = None,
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
        return min((CODES[f.code].exit_code for f in self.findings if f.severity == "error"), default=2)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class Invalid(ValueError):
    """A value in a suite or policy is wrong. The loader adds the file and line.

    `key` names the field at fault, and `suggestion` is the word to write in place of a mistyped one.
    """

    def __init__(
        self,
        message: str,
        *,
        fix: str | None = None,
        key: str | None = None,
        code: str | None = None,
        suggestion: tuple[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.fix, self.key, self.code, self.suggestion = fix, key, code, suggestion


class Ineffective(Invalid):
    """A check or rule that could never fail."""

    def __init__(self, why: str, *, fix: str | None = None, key: str | None = None) -> None:
        super().__init__(f"{why}, so this can never fail", fix=fix, key=key, code="E_CANNOT_FAIL")


class Unmeasured(Exception):
    """Raised by a check, rule or provider that cannot tell. It is never a pass."""

    def __init__(self, message: str, *, fix: str | None = None, code: str = "E_UNMEASURED") -> None:
        super().__init__(message)
        self.fix, self.code = fix, code

    def problem(self, step: int | None = None) -> Problem:
        return Problem(str(self), fix=self.fix, code=self.code, step=step, unmeasured=True)


class GateFailed(AssertionError):
    """Raised by `Run.raise_for_failures`. The text lists what failed."""
