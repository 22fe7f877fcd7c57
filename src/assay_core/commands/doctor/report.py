"""What `doctor` found."""

from collections.abc import Mapping
from typing import Any, NoReturn

from attrs import field, frozen

from assay_core.model.codes import CODES
from assay_core.model.exit_codes import exit_code_for
from assay_core.model.finding import Finding


@frozen(kw_only=True)
class DoctorReport:
    """The figures of a set-up and its diagnostics. A section is None if that part was not given or read.

    `files` are those read. `patch` is every mechanical repair as a diff, and `repaired` those applied.
    """

    diagnostics: tuple[Finding, ...] = ()
    inputs: Mapping[str, Any] = field(factory=dict)
    config: Mapping[str, Any] | None = None
    policy: Mapping[str, Any] | None = None
    trace: Mapping[str, Any] | None = None
    baseline: Mapping[str, Any] | None = None
    db: Mapping[str, Any] | None = None
    caches: Mapping[str, Any] | None = None
    plugins: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    patch: str = ""
    repaired: str = ""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.diagnostics

    @property
    def exit_code(self) -> int:
        """2 if the input is wrong, else 3 if something cannot be measured, else 0."""
        return exit_code_for(self.diagnostics)

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> NoReturn:
        raise TypeError("a DoctorReport has no truth value: use `.passed`")

    def to_dict(self) -> dict[str, Any]:
        """Upstream's DoctorReport, with the keys of its `validate` JSON as well."""
        import platform
        from datetime import UTC, datetime

        from assay_core import __version__

        errors = sum(finding.severity == "error" for finding in self.diagnostics)
        actions = {(f.code, f.fix): f for f in reversed(self.diagnostics) if f.fix}
        sections = ("inputs", "config", "policy", "trace", "baseline", "db", "caches")
        return {
            "schema_version": 1,
            "ok": self.passed,
            "exit_code": self.exit_code,
            "tool": "assay",
            "generated_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "assay_version": __version__,
            "platform": {"os": platform.system().lower(), "arch": platform.machine()},
            **{name: getattr(self, name) for name in sections},
            "plugins": list(self.plugins),
            "diagnostics": [_diagnostic(finding) for finding in self.diagnostics],
            "suggested_actions": [
                {"title": f.fix, "relates_to": f.code, "why": CODES[f.code].cause, "steps": [f.fix]}
                for f in reversed(actions.values())
            ],
            "suggested_patches": [finding.fix_patch for finding in self.diagnostics if finding.fix_patch],
            "summary": {"errors": errors, "warnings": len(self.diagnostics) - errors},
            "notes": list(self.notes),
        }


def _diagnostic(finding: Finding) -> dict[str, Any]:
    place = finding.location
    where = {"file": place.file, "line": place.line, "column": place.column} if place else {}
    context = where | {"test": finding.test, "episode": finding.episode, "rule": finding.rule, "actual": finding.actual}
    return {
        "code": finding.code,
        "severity": {"warning": "warn"}.get(finding.severity, finding.severity),
        "source": place.file if place else "assay",
        "message": finding.message,
        "key": finding.key,
        "context": {key: value for key, value in context.items() if value is not None},
        "fix_steps": [finding.fix] if finding.fix else [],
        "fix_patch": finding.fix_patch,
    }
