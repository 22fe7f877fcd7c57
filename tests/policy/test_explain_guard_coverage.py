import json
import pickle

import pytest
from builders import call, calls, episode, refusal

import assay

SHOP = {
    "version": "1.1",
    "name": "shop",
    "aliases": {"Login": ["login"]},
    "sequences": [{"type": "before", "first": "Login", "then": "pay"}],
}


def explained(policy, made):
    return assay.explain(episode(made), policy).episodes[0].to_dict()


def test_explain_gives_upstreams_json():
    found = explained(SHOP, [call("pay", n=1)])
    (step,) = found["steps"]
    (rule,) = step["rules_evaluated"]
    head = {"policy_name": "shop", "policy_version": "1.1", "total_steps": 1, "allowed_steps": 0, "blocked_steps": 1}
    assert found.items() >= (head | {"first_block_index": 0, "blocking_rules": ["before_login_then_pay"]}).items()
    assert (
        step.items()
        >= {
            "index": 0,
            "tool": "pay",
            "args": {"n": 1},
            "verdict": "blocked",
            "state_snapshot": {"calls:pay": "1"},
        }.items()
    )
    assert (rule["rule_id"], rule["rule_type"], rule["passed"]) == ("before_login_then_pay", "before", False)
    assert rule["context"] == {"first": "Login", "then": "pay", "first_seen": False, "is_then_call": True}
    assert "first_block_index" not in explained(SHOP, "login pay")


def test_each_step_lists_a_failed_tool_list_and_then_every_rule_with_its_current_state():
    rules = [
        {"type": "max_calls", "tool": "a", "max": 1},
        {"type": "eventually", "tool": "b", "within": 9},
        {"type": "never_after", "trigger": "b", "forbidden": "z"},
        {"type": "before", "first": "a", "then": "b"},
    ]
    steps = explained({"deny": ["a"], "sequences": rules}, "a a b c")["steps"]
    listed = [[(r["rule_id"], r["passed"]) for r in step["rules_evaluated"]] for step in steps]
    assert listed[1][:3] == [("deny_list", False), ("max_calls_a_1", False), ("eventually_b_9", True)]
    assert [passed for _, passed in listed[2]] == [True] * 4
    assert [r["context"] for r in steps[3]["rules_evaluated"]] == [
        {"tool": "a", "max": 1, "current_count": 2},
        {"required_tool": "b", "within": 9, "current_index": 3, "seen": True},
        {"trigger": "b", "forbidden": "z", "triggered": True},
        {"first": "a", "then": "b", "first_seen": True, "is_then_call": False},
    ]
    assert steps[3]["state_snapshot"] == {"calls:a": "2", "calls:b": "1", "calls:c": "1"}


@pytest.mark.parametrize(
    ("rule", "made"),
    [
        ({"type": "require", "tool": "a"}, "b"),
        ({"type": "require", "tool": "a"}, ""),
        ({"type": "after", "trigger": "a", "then": "b"}, "a"),
    ],
)
def test_a_failure_at_the_end_counts(rule, made):
    explanation = assay.explain(episode(made), [rule])
    found = explanation.episodes[0].to_dict()
    assert (explanation.exit_code, len(found["blocking_rules"]), found["blocked_steps"]) == (1, 1, len(made))


def test_an_empty_list_of_calls_is_explained_and_a_pass_on_it_is_flagged(write):
    assert assay.explain(write("t.json", "[]"), [{"type": "require", "tool": "a"}]).exit_code == 1
    assert "proves nothing" in assay.explain([], SHOP).notices[0].message


def test_explain_names_the_policy_line_the_trace_line_and_the_cause(write):
    write("p.yaml", "sequences:\n  - {type: never_after, trigger: a, forbidden: b}\n")
    write("t.json", json.dumps(calls("a x b"), indent=1))
    step = assay.explain("t.json", "p.yaml").episodes[0].steps[2]
    assert (step.location.line, step.rules[0].location.line, step.rules[0].cause) == (10, 2, 0)


def test_explain_masks_credentials_in_calls_that_pass():
    secret = "ghp_" + "a1" * 18
    assert secret not in json.dumps(explained(SHOP, [call("login", token=secret, password="hunter2")]))
    assert "hunter2" not in json.dumps(explained(SHOP, [call("login", password="hunter2")]))


def test_explain_allows_everything_under_a_star_and_refuses_an_unknown_episode():
    assert assay.explain(episode("a"), {"allow": ["*"]}).passed
    assert "e1" in refusal(assay.explain, episode("a", id="e1"), SHOP, episodes=["e2"])[0].fix


def test_a_refused_call_does_not_count_as_made():
    guard = assay.Guard(
        {
            "deny": ["login"],
            "sequences": [*SHOP["sequences"], {"type": "max_calls", "tool": "pay", "max": 1}],
            "aliases": {"Login": ["login", "sso"]},
        }
    )
    assert [bool(guard.check(tool, {})) for tool in ("login", "pay", "sso", "pay", "pay")] == [
        False,
        False,
        True,
        True,
        False,
    ]
    assert [made.tool for made in guard.episode.calls] == ["sso", "pay"]


def test_a_guard_refuses_what_it_cannot_measure_and_takes_late_results():
    guard = assay.Guard([{"type": "grounded", "tool": "pay", "args": "$.card"}])
    lookup = guard.check("get", {})
    assert guard.check("pay", {"card": "c1"}).findings[0].kind == "unverified"
    guard.record(lookup, {"card": "c1"})
    assert not guard.check("pay", "{cut")
    assert "c2" in guard.check("pay", {"card": "c2"}).reason
    assert guard.check("pay", '{"card": "c1"}')


def test_a_guard_hides_guarded_text_that_came_before_or_after_its_last_refusal():
    flow = {"type": "never_flows", "from": "read", "to": "post", "pattern": r"(?<=pin )\d+"}
    guard = assay.Guard([flow, {"type": "before", "first": "login", "then": "pay", "same": "pin"}])
    for pin in "1111", "2222":
        guard.record(guard.check("read", {}), f"pin {pin}")
        for sent in pin, "1111":
            assert "for pin=[REDACTED] " in guard.check("pay", {"pin": sent}).reason
    assert "for pin=3333 " in guard.check("pay", {"pin": "3333"}).reason


def test_a_guard_knows_parallel_calls_warnings_and_the_end():
    guard = assay.Guard(
        {
            "sequences": [
                {"type": "before", "first": "a", "then": "b"},
                {"type": "require", "tool": "z"},
                {"type": "blocklist", "pattern": "w", "severity": "warning"},
            ]
        }
    )
    assert [bool(guard.check(tool, {}, group=group)) for tool, group in (("a", 1), ("b", 1), ("b", 2))] == [
        True,
        False,
        True,
    ]
    warned = guard.check("w", {})
    assert (warned.allowed, warned.findings[0].severity) == (True, "warning")
    assert [finding.rule for finding in guard.finish().findings] == ["require_z"]
    with pytest.raises(RuntimeError):
        guard.check("z", {})


def test_a_policy_pickles(write):
    policy = pickle.loads(pickle.dumps(assay.load_policy(write("p.yaml", "deny: [a]\n"))))
    assert str(assay.Guard(policy).check("a").findings[0].location) == "p.yaml:1:8"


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


def test_every_upstream_policy_loads(shared):
    folder = shared / "corpus" / "upstream"
    paths = [*folder.rglob("*policy.yaml"), *folder.rglob("policies/*.yaml"), *folder.rglob("*hardened-fixed.yaml")]
    assert len(paths) == 9
    assert all(assay.load_policy(path).can_refuse for path in paths)
