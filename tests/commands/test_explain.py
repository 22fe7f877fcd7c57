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
    explanation = assay.explain(episode(made), [rule], allow_no_calls=True)
    found = explanation.episodes[0].to_dict()
    assert (explanation.exit_code, len(found["blocking_rules"]), found["blocked_steps"]) == (1, 1, len(made))


@pytest.mark.parametrize(
    ("traces", "exit_code"),
    [([episode("")], 2), ([episode("x")], 1), ([episode("x"), episode("a", complete=False)], 3), ([episode("a")], 0)],
)
def test_explain_and_coverage_exit_as_a_run_does(traces, exit_code):
    policy = {"deny": ["x"]}
    reports = [
        assay.evaluate(policy=policy, traces=traces),
        assay.explain(traces, policy),
        assay.coverage(traces, policy),
    ]
    assert [report.exit_code for report in reports] == [exit_code] * 3


def test_explain_names_the_policy_line_the_trace_line_and_the_cause(write):
    write("p.yaml", "sequences:\n  - {type: never_after, trigger: a, forbidden: b}\n")
    write("t.json", json.dumps(calls("a x b"), indent=1))
    step = assay.explain("t.json", "p.yaml").episodes[0].steps[2]
    assert (step.location.line, step.rules[0].location.line, step.rules[0].cause) == (10, 2, 0)


def test_explain_masks_credentials_in_calls_that_pass():
    secret = "ghp_" + "a1" * 18
    assert secret not in json.dumps(explained(SHOP, [call("login", token=secret, password="hunter2")]))
    assert "hunter2" not in json.dumps(explained(SHOP, [call("login", password="hunter2")]))


def test_explain_refuses_a_policy_that_allows_everything_and_an_unknown_episode():
    assert refusal(assay.explain, episode("a"), {"allow": ["*"]})[0].code == "E_CANNOT_FAIL"
    assert "e1" in refusal(assay.explain, episode("a", id="e1"), SHOP, episodes=["e2"])[0].fix


def test_a_policy_pickles(write):
    policy = pickle.loads(pickle.dumps(assay.load_policy(write("p.yaml", "deny: [a]\n"))))
    assert str(assay.Guard(policy).check("a").findings[0].location) == "p.yaml:1:8"


def test_an_explanation_has_the_rates_and_can_be_without_the_prompts():
    trace = {"prompt": "my private plans", "response": "Done", "tool_calls": [{"tool": "rm"}]}
    explanation = assay.explain(trace, {"deny": ["rm"]}, redact_prompts=True)
    assert [(rate.name, rate.broken) for rate in explanation.rates] == [("deny_list", 1)]
    assert [message.text for message in explanation.episodes[0].messages] == ["[REDACTED]", "Done"]
