"""`coverage`: which of a policy's tools and rules the traces exercised."""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from attrs import evolve, frozen

from assay_core.engine.baseline import read_baseline, write_baseline
from assay_core.engine.events import Events
from assay_core.engine.inputs import Inputs, suite_traces
from assay_core.engine.request import Request
from assay_core.engine.runner import Runner
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath, display_path, refuse_overwrite
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.masking import presentable
from assay_core.policy.loader import PolicyLike, load_policy
from assay_core.policy.operand import Names, is_pattern, name_matches
from assay_core.registry import get_registry
from assay_core.suite.loader import SuiteLike, read_suite
from assay_core.suite.model import Suite


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


@frozen(kw_only=True)
class CoverageReport:
    """All lists are sorted. `gaps` are forbidden tools that no trace tried; they only inform."""

    tools: tuple[str, ...]
    unseen_tools: tuple[str, ...]
    unexpected_tools: tuple[str, ...]
    rules: tuple[str, ...]
    untriggered_rules: tuple[str, ...]
    gaps: tuple[str, ...]
    findings: tuple[Finding, ...]
    offending_tools: tuple[str | None, ...]
    threshold: float

    @property
    def tool_percent(self) -> float:
        return _percent(len(self.tools) - len(self.unseen_tools), len(self.tools))

    @property
    def rule_percent(self) -> float:
        return _percent(len(self.rules) - len(self.untriggered_rules), len(self.rules))

    @property
    def overall_percent(self) -> float:
        """The mean of the dimensions that the policy has."""
        parts = [
            percent for percent, items in ((self.tool_percent, self.tools), (self.rule_percent, self.rules)) if items
        ]
        return sum(parts) / len(parts) if parts else 0.0

    @property
    def meets_threshold(self) -> bool:
        return self.overall_percent + 1e-9 >= self.threshold

    @property
    def exit_code(self) -> int:
        """1 on a violation or a missed threshold; else 3 if something could not be measured."""
        kinds = {finding.kind for finding in self.findings}
        return 1 if kinds & {"violation", "failure"} or not self.meets_threshold else 3 if "unverified" in kinds else 0

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> NoReturn:
        raise TypeError("a CoverageReport has no truth value: use `.passed`")

    def to_dict(self) -> dict[str, Any]:
        """Upstream's coverage JSON."""

        def listed(serious: bool, code_key: str) -> list[dict[str, Any]]:
            return [
                {"trace_id": f.episode, "tool": tool, code_key: f.code, "reason": f.message}
                for f, tool in zip(self.findings, self.offending_tools, strict=False)
                if (f.severity == "error") is serious
            ]

        return {
            "tool_coverage": {
                "total_tools_in_policy": len(self.tools),
                "tools_seen_in_traces": len(self.tools) - len(self.unseen_tools),
                "coverage_pct": self.tool_percent,
                "unseen_tools": list(self.unseen_tools),
                "unexpected_tools": list(self.unexpected_tools),
            },
            "rule_coverage": {
                "total_rules": len(self.rules),
                "rules_triggered": len(self.rules) - len(self.untriggered_rules),
                "coverage_pct": self.rule_percent,
                "untriggered_rules": list(self.untriggered_rules),
            },
            "high_risk_gaps": [
                {"tool": tool, "reason": "forbidden, and no trace tries it", "severity": "high"} for tool in self.gaps
            ],
            "policy_violations": listed(True, "error_code"),
            "policy_warnings": listed(False, "warning_code"),
            "overall_coverage_pct": self.overall_percent,
            "meets_threshold": self.meets_threshold,
            "threshold": self.threshold,
            "passed": self.passed,
        }


def coverage(
    traces: Any = None,
    policy: PolicyLike | None = None,
    *,
    suite: SuiteLike | None = None,
    min_coverage: float = 0,
    baseline: StrPath | None = None,
    export_baseline: StrPath | None = None,
    trace_format: str | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> CoverageReport:
    """Measure a policy against traces. A `suite` supplies whichever of the two is not given.

    With a `baseline` of percentages, any drop is a failure. Raises `AssayError`.
    """
    registry = get_registry(plugins, autoload=autoload)
    if not 0 <= min_coverage <= 100:
        raise AssayError.of("E_INVALID_ARGS", "the minimum coverage is a percentage from 0 to 100")
    read = [baseline] if baseline else []
    if suite is not None:
        loaded = read_suite(suite, registry.checks)
        read += filter(None, [loaded.file, *loaded.files])
        traces, policy = _from_suite(loaded, traces, policy)
    if policy is None:
        raise AssayError.of("E_INVALID_ARGS", "there is no policy to measure", fix="pass `--policy FILE`")
    compiled = load_policy(policy)
    inputs = Inputs(Request(traces=traces, policy=compiled, trace_format=trace_format, allow_no_calls=True)).load(dict)
    if errors := [error for error in inputs.errors if error.code != "E_CANNOT_FAIL"]:
        raise AssayError(errors)
    plan = inputs.plan()
    refuse_overwrite([export_baseline] if export_baseline else [], [*inputs.files, *read])
    runner, offending = Runner(inputs, plan, registry.trace_formats, Events()), list[str | None]()
    runner.watch = lambda episode, outcome: offending.extend(
        None if (step := d.fields["step"]) is None else presentable(episode.calls[step].tool)
        for d in outcome.violations
    )
    runner.execute()
    run, seen = runner.run(finished=True), runner.collector.seen.tools
    named = {tool for rule in compiled.rules for tool in rule.tools}.union(compiled.alias_members) - {"*"}
    unseen = {name for name in named - seen if not (is_pattern(name) and any(name_matches(name, t) for t in seen))}
    expected = Names(named)
    rules = sorted(rule.id for rule in compiled.rules if rule.listed)
    report = CoverageReport(
        tools=tuple(sorted(named)),
        unseen_tools=tuple(sorted(unseen)),
        unexpected_tools=tuple(sorted(presentable(tool) for tool in seen if tool not in expected)),
        rules=tuple(rules),
        untriggered_rules=tuple(rule for rule in rules if rule in run.summary.unexercised_rules),
        gaps=tuple(sorted({tool for rule in compiled.rules for tool in rule.forbids} & unseen)),
        findings=(
            *(f for result in run.results for f in result.findings),
            *inputs.notices,
            *run.diagnostics,
            *compiled.idle_notices(seen),
        ),
        offending_tools=tuple(offending),
        threshold=min_coverage,
    )
    scores = {"overall": report.overall_percent, "rule": report.rule_percent, "tool": report.tool_percent}
    if export_baseline is not None:
        write_baseline(
            export_baseline,
            compiled.name or "coverage",
            compiled.sources[0].document,
            [("coverage", m, s, True) for m, s in scores.items()],
        )
    return report if baseline is None else evolve(report, findings=(*report.findings, *_drops(baseline, scores)))


def _from_suite(suite: Suite, traces: Any, policy: Any) -> tuple[Any, Any]:
    if traces is None and suite.traces:
        traces = suite_traces(suite)
    if policy is None and suite.policy is not None:
        policy = suite.policy
    if policy is None:
        # Upstream's suites name their policy inside a check.
        named = {
            p.location.file: p
            for t in suite.tests
            for c in t.checks
            for p in getattr(c.check, "policies", ())
            if p.location.file != suite.source.document.file
        }
        policy = next(iter(named.values())) if len(named) == 1 else None
    return traces, policy


def _drops(path: StrPath, scores: dict[str, float]) -> Iterator[Finding]:
    place, entries = Location(display_path(path), 1), read_baseline(path)[1]
    for metric, score in scores.items():
        if ("coverage", metric) not in entries:
            raise AssayError.of("E_BASE_MISMATCH", f"the baseline has no `{metric}` coverage", place)
        if score + 1e-6 < (before := entries["coverage", metric][0]):
            drop = diagnostic("E_REGRESSION", f"{metric} coverage fell from {before:.1f}% to {score:.1f}%", place)
            yield evolve(drop, kind="failure")
