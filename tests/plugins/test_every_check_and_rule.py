"""What must hold of every registered check and rule. A new one fails here until it has a sample."""

import pickle

import attrs
import pytest
from builders import call, episode, suite

import assay
from assay_core.plugins.registry import get_registry

EXTENSIONS = get_registry(autoload=False).extensions
NEEDS_ID = {"type": "object", "required": ["id"]}
VERDICT = {"passed": True, "score": 1}
GOOD = episode(
    [call("get", {"id": "k1"}, id="k1") | {"is_error": False}, call("pay", "done", id="k1") | {"is_error": False}],
    response='{"n": 7}',
    input_tokens=1,
    output_tokens=1,
    duration=1,
    steps=2,
    meta={
        "tool_definitions": [{"name": name, "description": "d", "input_schema": NEEDS_ID} for name in ("get", "pay")],
        "assay": {
            "embeddings": {"response": [1], "reference": [1]},
            "judge": dict.fromkeys(["faithfulness", "relevance", "rubric"], VERDICT),
        },
    },
)
# Settings with which each passes on that episode.
ON_THE_ANSWER = {
    "must_contain": {"must_contain": "n"},
    "must_not_contain": {"must_not_contain": "x"},
    "regex_match": {"pattern": "7"},
    "regex_not_match": {"pattern": "8"},
    "equals": {"equals": '{"n": 7}'},
    "contains_any": {"contains_any": ["n"]},
    "starts_with": {"starts_with": "{"},
    "length": {"max": 20},
    "edit_distance": {"reference": '{"n": 8}', "max": 1},
    "number": {"equals": 7, "take": "last"},
    "no_secrets": {},
    "json_schema": {"json_schema": {"type": "object"}},
    "is_json": {},
    "contains_json": {},
    "json_path": {"path": "$.n"},
    "semantic_similarity_to": {"text": "seven"},
    "faithfulness": {},
    "relevance": {},
    "rubric": {"rubric": "Is short"},
}
ON_ALL_CALLS = {
    "args_valid": {"schema": {"pay": NEEDS_ID}},
    "sequence_valid": {"sequence": ["get", "pay"]},
    "tool_blocklist": {"blocked": ["wipe"]},
    "tool_output_valid": {"schemas": {"get": NEEDS_ID}},
    "no_tool_errors": {},
    "args_match_tool_schemas": {},
    "trajectory": {"calls": ["get", "pay"]},
    "max_calls": {"max": 2},
    "trace_must_not_call_tool": {"tool": "wipe"},
    "trace_tool_sequence": {"sequence": ["get", "pay"], "allow_other_tools": False},
    "trace_max_steps": {"max": 2},
    "assert": {"that": "calls.all(c, c.tool != 'wipe')"},
}
ON_OTHER_FIELDS = {
    "tool_description_integrity": {"pinned_tools": [{"name": "get", "description": "d"}]},
    "tool_collision_detect": {},
    "max_tokens": {"max": 2},
    "max_latency": {"max_seconds": 2},
}
ON_WHAT_WAS_SEEN = {"trace_must_call_tool": {"tool": "pay"}}
CHECKS = ON_THE_ANSWER | ON_ALL_CALLS | ON_OTHER_FIELDS | ON_WHAT_WAS_SEEN
# Each holds on `get` and then `pay`, and is broken by the calls beside it.
RULES = {
    "require": ({"tool": "pay"}, [call("get", "")]),
    "eventually": ({"tool": "pay", "within": 2}, [call("get", "")] * 2),
    "max_calls": ({"tool": "pay", "max": 1}, [call("pay", "")] * 2),
    "max_repeats": ({"max": 1}, [call("pay", "")] * 2),
    "blocklist": ({"pattern": "wipe"}, [call("wipe", "")]),
    "before": ({"first": "get", "then": "pay"}, [call("pay", "")]),
    "after": ({"trigger": "get", "then": "pay"}, [call("get", "")] * 2),
    "never_after": ({"trigger": "pay", "forbidden": "get"}, [call("pay", ""), call("get", "")]),
    "sequence": ({"tools": ["get", "pay"]}, [call("pay", "")]),
    "args": ({"tool": "pay", "schema": NEEDS_ID}, [call("pay", "")]),
    "grounded": ({"tool": "pay", "args": "$.id"}, [call("pay", "", id="k2")]),
    "assert": ({"tool": "pay", "that": "args.id == 'k1'"}, [call("pay", "", id="k2")]),
    "never_flows": ({"from": "get", "to": "pay", "pattern": "s[0-9]"}, [call("get", "s1"), call("pay", "", id="s1")]),
}


def status(name, **changes):
    checks = suite({"expected": {"type": name, **CHECKS[name]}})
    return assay.evaluate(checks, traces=GOOD | changes).results[0].status


def policy_of(name):
    return [{"type": name, **RULES[name][0]}]


def test_each_has_a_sample():
    assert (set(EXTENSIONS.checks), set(EXTENSIONS.rules)) == (set(CHECKS), set(RULES))


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_passes_on_an_episode_cut_short_only_by_what_it_saw(name):
    assert (status(name), status(name, complete=False)) == ("pass", "pass" if name in ON_WHAT_WAS_SEEN else "error")


@pytest.mark.parametrize("name", CHECKS)
def test_hidden_calls_concern_just_the_checks_that_depend_on_all_calls(name):
    assert (status(name, warnings=["a block was not read"]) != "pass") == (name in ON_ALL_CALLS)


@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_frozen_and_judges_alike_in_every_command(name):
    policy = pickle.loads(pickle.dumps(assay.load_policy(policy_of(name))))
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        policy.rules[0].severity = "warning"
    for made, exit_code in (GOOD["tool_calls"], 0), (RULES[name][1], 1):
        guard = assay.Guard(policy)
        verdicts = []
        for each in made:
            verdicts.append(guard.check(each["tool"], each["args"]))
            guard.record(verdicts[-1], each["result"])
        trace = episode(made)
        reports = (
            assay.evaluate(policy=policy, traces=trace),
            assay.explain(trace, policy),
            assay.coverage(trace, policy),
        )
        assert [report.exit_code for report in reports] == [exit_code] * 3
        assert all([*verdicts, guard.finish()]) == (exit_code == 0)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("gap", [{"complete": False}, {"warnings": ["a block was not read"]}])
def test_no_rule_passes_on_an_episode_with_a_gap(name, gap):
    assert assay.evaluate(policy=policy_of(name), traces=GOOD | gap).results[0].status != "pass"
