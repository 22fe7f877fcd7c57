"""`coverage`: which of a policy's tools and rules the traces exercised."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn, cast

from attrs import evolve, frozen

from assay_core.engine.baseline import read_baseline, write_baseline
from assay_core.engine.evaluation import Evaluation
from assay_core.engine.inputs import Inputs, suite_traces
from assay_core.engine.options import Options
from assay_core.model.exit_codes import exit_code_for
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.plugins.registry import get_registry
from assay_core.policy.loader import PolicyLike
from assay_core.policy.names import Names, all_names, answers_to, is_pattern, recorded_name
from assay_core.policy.policy import Policy
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import StrPath, display_path, refuse_overwrite
from assay_core.safety.masking import presentable
from assay_core.suite.loader import SuiteLike, read_suite
from assay_core.suite.model import Suite
from assay_core.traces.sources import Traces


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
    run_exit_code: int
    has_dropped: bool = False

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
        """That of a run of the policy, in which a missed threshold or a drop from the baseline is a failure."""
        fell_short = self.has_dropped or not self.meets_threshold
        return self.run_exit_code or exit_code_for(failed=fell_short)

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
    traces: Traces | None = None,
    policy: PolicyLike | None = None,
    *,
    suite: SuiteLike | None = None,
    min_coverage: float = 0,
    baseline: StrPath | None = None,
    export_baseline: StrPath | None = None,
    allow_no_calls: bool = False,
    trace_format: str | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> CoverageReport:
    """Measure a policy against traces. A `suite` supplies whichever of the two is not given.

    With a `baseline` of percentages, any drop is a failure. Raises `AssayError`.
    """
    extensions = get_registry(plugins, autoload=autoload).extensions
    if not 0 <= min_coverage <= 100:
        raise AssayError.of("E_INVALID_ARGS", "the minimum coverage is a percentage from 0 to 100")
    read = [baseline] if baseline else []
    if suite is not None:
        loaded = read_suite(suite, extensions)
        read += filter(None, [loaded.file, *loaded.files])
        if traces is None and loaded.traces:
            traces = suite_traces(loaded)
        if policy is None:
            policy = _policy_of(loaded)
    if policy is None:
        raise AssayError.of("E_INVALID_ARGS", "there is no policy to measure", fix="pass `--policy FILE`")
    options = Options(traces=traces, policy=policy, trace_format=trace_format, allow_no_calls=allow_no_calls)
    inputs = Inputs(options, extensions).load().require_no_errors()
    assert inputs.policy is not None
    refuse_overwrite([export_baseline] if export_baseline else [], [*inputs.files, *read])
    report = _measure(inputs, inputs.policy, min_coverage)
    scores = {"overall": report.overall_percent, "rule": report.rule_percent, "tool": report.tool_percent}
    if export_baseline is not None:
        entries = [("coverage", metric, score, True) for metric, score in scores.items()]
        write_baseline(export_baseline, inputs.policy.name or "coverage", inputs.policy.sources[0].document, entries)
    drops = [] if baseline is None else list(_drops(baseline, scores))
    return evolve(report, findings=(*report.findings, *drops), has_dropped=bool(drops))


def _policy_of(suite: Suite) -> PolicyLike | None:
    if suite.policy is not None:
        return cast(PolicyLike, suite.policy)
    # Upstream's suites name their policy inside a check.
    applied = [policy for test in suite.tests for bound in test.checks for policy in bound.extras.policies]
    by_file = {policy.location.file: policy for policy in applied}
    by_file.pop(suite.source.document.file, None)
    if len(by_file) != 1:
        return None
    ((file, policy),) = by_file.items()
    return policy if policy.sources else Path(file)


def _measure(inputs: Inputs, policy: Policy, threshold: float) -> CoverageReport:
    evaluation = Evaluation(inputs)
    evaluation.note(inputs.notices)
    offending: list[str | None] = []
    with evaluation.running():
        for episode, judged in evaluation.replay():
            steps = [finding.step for _, finding in judged.reported]
            offending += [None if step is None else presentable(episode.calls[step].tool) for step in steps]
        evaluation.finish()
    run = evaluation.conclude()
    seen = evaluation.seen.shown.tools
    named = {tool for rule in policy.rules for tool in rule.named_tools()}
    named.update(tool for aliases in policy.aliases for members in aliases.values() for tool in members)
    named.discard("*")
    expected = Names(named)
    absent = named.difference(*map(all_names, seen))
    unseen = {name for name in absent if not (is_pattern(name) and any(answers_to(tool, name) for tool in seen))}
    rules = sorted(rule.id for rule in policy.rules if rule.origin.listed)
    forbidden = {tool for rule in policy.rules for tool in rule.forbidden_tools()}
    return CoverageReport(
        tools=tuple(sorted(named)),
        unseen_tools=tuple(sorted(unseen)),
        unexpected_tools=tuple(sorted({presentable(recorded_name(tool)) for tool in seen if tool not in expected})),
        rules=tuple(rules),
        untriggered_rules=tuple(sorted(set(rules).intersection(run.summary.unexercised_rules))),
        gaps=tuple(sorted(forbidden & unseen)),
        findings=(*(finding for result in run.results for finding in result.findings), *run.diagnostics),
        offending_tools=tuple(offending),
        threshold=threshold,
        run_exit_code=run.exit_code,
    )


def _drops(path: StrPath, scores: dict[str, float]) -> Iterator[Finding]:
    place = Location(display_path(path), 1)
    entries = read_baseline(path).scores()
    for metric, score in scores.items():
        if ("coverage", metric) not in entries:
            raise AssayError.of("E_BASE_MISMATCH", f"the baseline has no `{metric}` coverage", place)
        if score + 1e-6 < (before := entries["coverage", metric][0]):
            drop = diagnostic("E_REGRESSION", f"{metric} coverage fell from {before:.1f}% to {score:.1f}%", place)
            yield evolve(drop, kind="failure")
