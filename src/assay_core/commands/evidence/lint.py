"""What a verified bundle holds that it should not."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from attrs import field, frozen

from assay_core import __version__
from assay_core.commands.evidence.contract import digest
from assay_core.commands.evidence.rules import RULES, broken_rules, decided_denial, observed_denial
from assay_core.commands.evidence.verification import Bundle, Verification, read_bundle
from assay_core.model.exit_codes import exit_code_for
from assay_core.model.finding import Finding, KeyCounter, Severity, content_key
from assay_core.model.location import Location
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.masking import presentable

# Most severe first, each with upstream's name for it.
_LEVELS: dict[Severity, str] = {"error": "Error", "warning": "Warn", "note": "Info"}
FAIL_ON = {
    "error": ("error",),
    "warn": ("error", "warning"),
    "warning": ("error", "warning"),
    "info": ("error", "warning", "note"),
    "none": (),
}


@frozen(kw_only=True)
class LintReport:
    """`findings` holds the most severe ones first. `counts`, by severity, includes those left out."""

    verification: Verification
    findings: tuple[Finding, ...]
    counts: Mapping[Severity, int] = field(hash=False)
    fail_on: str
    _event_types: Mapping[str, str] = field(repr=False, hash=False)

    @property
    def omitted(self) -> int:
        return sum(self.counts.values()) - len(self.findings)

    @property
    def passed(self) -> bool:
        return not any(count for severity, count in self.counts.items() if severity in FAIL_ON[self.fail_on])

    @property
    def exit_code(self) -> int:
        return exit_code_for(failed=not self.passed)

    def __bool__(self) -> bool:
        raise TypeError("a LintReport is neither true nor false; use `.passed`")

    def to_dict(self) -> dict[str, Any]:
        """Upstream's lint JSON."""
        return {
            "tool_version": __version__,
            "bundle_meta": presentable(self.verification.manifest),
            "verified": True,
            "summary": {
                "total": sum(self.counts.values()),
                "errors": self.counts["error"],
                "warnings": self.counts["warning"],
                "infos": self.counts["note"],
            },
            "findings": [self._entry(finding) for finding in self.findings],
            "omitted": self.omitted,
        }

    def _entry(self, finding: Finding) -> dict[str, Any]:
        line = (finding.location and finding.location.line) or 1
        return {
            "rule_id": finding.rule,
            "severity": _LEVELS[finding.severity],
            "message": finding.message,
            "location": {"seq": line - 1, "line": line, "event_type": self._event_types[finding.key]},
            "fingerprint": digest(f"{finding.rule}:{line - 1}:{line}".encode()),
            "help_uri": None,
            "tags": list(RULES[finding.rule or ""].tags),
            "fix": finding.fix,
        }


def lint_evidence(bundle: Bundle, *, fail_on: str = "error", max_results: int = 500) -> LintReport:
    """Verify and lint a bundle in one pass. A bundle that does not verify raises `AssayError`.

    `fail_on` is `error`, `warn`, `info` or `none`. `max_results` shortens the list, never the verdict.
    """
    if fail_on not in FAIL_ON:
        message = f"`{fail_on}` is not a severity to fail on"
        raise AssayError.of("E_INVALID_ARGS", message, fix="use `error`, `warn`, `info` or `none`")
    if max_results < 1:
        message = f"a limit of {max_results} results would hide every finding"
        raise AssayError.of("E_INVALID_ARGS", message, fix="give `--max-results` 1 or more")
    linter = _Linter(max_results)
    verification = read_bundle(bundle, linter.visit)
    keys = KeyCounter()
    hits = {keys.unique(content_key(hit.rule, hit.event.content_hash)): hit for hit in linter.finish()}
    return LintReport(
        verification=verification,
        findings=tuple(_finding(key, hit, fail_on) for key, hit in hits.items()),
        counts={severity: linter.counts[severity] for severity in _LEVELS},
        fail_on=fail_on,
        event_types={key: hit.event.type for key, hit in hits.items()},
    )


class _Event(NamedTuple):
    location: Location
    type: str
    content_hash: str


class _Hit(NamedTuple):
    rule: str
    message: str
    event: _Event


def _finding(key: str, hit: _Hit, fail_on: str) -> Finding:
    rule = RULES[hit.rule]
    return Finding(
        key=key,
        code="W_EVIDENCE_LINT",
        message=hit.message,
        kind="failure" if rule.severity in FAIL_ON[fail_on] else "warning",
        severity=rule.severity,
        rule=hit.rule,
        location=hit.event.location,
        fix=rule.fix,
    )


class _Linter:
    def __init__(self, limit: int) -> None:
        self.counts: Counter[Severity] = Counter()
        self._limit = limit
        self._kept: dict[Severity, list[_Hit]] = {severity: [] for severity in _LEVELS}
        self._observed: list[tuple[str, _Event]] = []
        self._decided: set[str | None] = set()

    def visit(self, event: dict[str, Any], location: Location) -> None:
        about = _Event(location, presentable(event["type"]), event["assaycontenthash"])
        for rule, message in broken_rules(event):
            self._add(rule, message, about)
        if call := observed_denial(event):
            self._observed.append((call, about))
        self._decided.add(decided_denial(event))

    def finish(self) -> list[_Hit]:
        # A decision may come after the observation that it backs.
        for call, about in self._observed:
            if call not in self._decided:
                self._add("ASSAY-W004", "a call was seen to be denied, but no decision denies it", about)
        ordered = (sorted(hits, key=lambda hit: hit.event.location.line or 0) for hits in self._kept.values())
        return [hit for hits in ordered for hit in hits][: self._limit]

    def _add(self, rule: str, message: str, about: _Event) -> None:
        severity = RULES[rule].severity
        self.counts[severity] += 1
        if self.counts[severity] <= self._limit:
            self._kept[severity].append(_Hit(rule, presentable(message), about))
