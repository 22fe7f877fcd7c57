"""The exceptions by which a check, a rule or a provider says what it cannot do."""

from assay_core.model.finding import Problem


class Invalid(ValueError):
    """A value in a suite or policy is wrong. The loader adds the file and line.

    `key` names the field at fault, and `suggestion` is the word to write in place of a mistyped one.
    `offset` is where in the field's text the fault is.
    """

    def __init__(
        self,
        message: str,
        *,
        fix: str | None = None,
        key: str | None = None,
        code: str | None = None,
        suggestion: tuple[str, str] | None = None,
        offset: int | None = None,
    ) -> None:
        super().__init__(message)
        self.fix = fix
        self.key = key
        self.code = code
        self.suggestion = suggestion
        self.offset = offset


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
