import pytest
from builders import episode

import assay


def test_coverage_reports_a_denied_call_as_a_violation_and_gaps_only_inform():
    policy = {"deny": ["x", "y"], "allow": ["a"]}
    report = assay.coverage(episode("a x q"), policy)
    assert [(v["tool"], v["error_code"]) for v in report.to_dict()["policy_violations"]] == [
        ("x", "E_TOOL_DENIED"),
        ("q", "E_TOOL_NOT_ALLOWED"),
    ]
    assert (report.exit_code, report.gaps, report.unexpected_tools) == (1, ("y",), ("q",))
    assert assay.coverage(episode("a"), policy).exit_code == 0


def test_coverage_counts_alias_members_and_exercised_rules():
    policy = {"aliases": {"G": ["b", "a"]}, "sequences": [{"type": "max_calls", "tool": "G", "max": 5}]}
    assert assay.coverage(episode("a b"), policy).overall_percent == 100
    policy["sequences"].append({"type": "before", "first": "a", "then": "c"})
    report = assay.coverage(episode("a"), policy, min_coverage=50)
    assert (report.unseen_tools, report.untriggered_rules, report.rule_percent) == (
        ("b", "c"),
        ("before_a_then_c",),
        50,
    )
    assert (report.overall_percent, report.exit_code) == (pytest.approx((100 / 3 + 50) / 2), 1)


def test_a_drop_from_the_coverage_baseline_fails(write):
    policy = {"allow": ["a", "b"]}
    assay.coverage(episode("a b"), policy, export_baseline="base.json")
    assert [assay.coverage(episode(made), policy, baseline="base.json").exit_code for made in ("b a", "a")] == [0, 1]
