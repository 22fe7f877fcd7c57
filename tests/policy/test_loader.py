import pytest
from builders import judge, refusal

import assay

BEFORE = {"type": "before", "first": "a", "then": "b"}
AFTER = {"type": "after", "trigger": "a", "then": "b"}
ONCE = {"type": "max_calls", "tool": "a", "max": 1}
REPEATS = {"type": "max_repeats", "max": 1}
GROUNDED = {"type": "grounded", "tool": "pay", "args": "$..card"}
NEEDS_X = {"required": ["x"]}


def test_rules_that_would_share_an_id_are_numbered():
    run = judge([AFTER | {"within": n} for n in (1, 2, 3)], "a c c c")
    assert [f.rule for f in run.findings] == ["after_a_then_b", "after_a_then_b_2", "after_a_then_b_3"]


@pytest.mark.parametrize(
    "policy",
    [
        [AFTER | {"within": 0}],
        [{"type": "eventually", "tool": "a", "within": 0}],
        [REPEATS | {"max": 0}],
        [{"type": "blocklist", "pattern": ""}],
        [GROUNDED | {"sources": []}],
        [ONCE | {"tool": []}],
        [ONCE | {"tool": ""}],
        [ONCE | {"tool": {"tool": ["a", ""]}}],
        [ONCE | {"tool": "a "}],
        [ONCE | {"tool": ["a", {"tool": "b", "args_mtach": {}}]}],
        [ONCE | {"tool": ["a", None]}],
        [ONCE, "b"],
        [{"tool": "a"}],
        {"aliases": {"G": []}, "deny": ["G", "x"]},
        {"deny": ["x"], "alow": "a"},
        {"deny": ["x"], "require": "a"},
        {"deny": ["x"], "limits": {"max_calls": 1}},
        {"constraints": "a"},
        {"constraints": ["a"]},
        {"constraints": {"a": {}}},
        {"constraints": {"a": "x"}},
        {"constraints": {"a": {"x": 1}}},
        {"constraints": [{"params": {"x": "."}}]},
        {"constraints": [{"tool": "a", "params": {"x": "."}, "prams": {"y": "."}}]},
        {"tools": {"arg_constraints": {"a": "x"}}},
        {"schemas": {"$defs": "x", "a": NEEDS_X}},
        {"properties": {"x": {"maximum": 1}}},
    ],
)
def test_a_policy_with_a_part_that_would_do_nothing_is_refused(policy):
    assert {finding.code for finding in refusal(assay.load_policy, policy)} <= {"E_POLICY_PARSE", "E_CANNOT_FAIL"}


@pytest.mark.parametrize(
    "policy",
    [
        {"deny": ["x"], "owner": "payments"},
        {"aliases": {"G": ["a"], "H": ["G"]}, "deny": ["H"]},
        {"deny": ["x"], "tools": {"deny_classes": ["net"]}},
        {"tools": {"deny": ["x"], "approval_required": ["y"]}},
        {"schemas": {"a": NEEDS_X}, "constraints": {"a": {"y": "."}}},
        {"deny": ["a"], "kill_switch": {"on": 1}},
    ],
)
def test_a_part_that_is_not_enforced_as_written_gets_a_warning(policy):
    assert [n.code for n in assay.load_policy(policy).notices if n.severity == "warning"] == ["W_NOT_ENFORCED"]


def test_a_file_that_holds_no_policy_is_refused(write):
    assert refusal(assay.load_policy, write("p.yaml", "deny x\n"))[0].code == "E_POLICY_PARSE"


def test_a_near_spelling_is_pointed_out_without_failing_the_run():
    run = judge([BEFORE | {"first": "log*", "then": "cancle_order"}], "cancel_order")
    assert (run.exit_code, [finding.code for finding in run.diagnostics]) == (0, ["W_TOOL_SPELLING"])
