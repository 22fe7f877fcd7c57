import pytest
from builders import episode, suite

import assay

NEEDS_ID = {"type": "object", "required": ["id"]}
BEFORE = {"type": "before", "first": "a", "then": "b"}


def made(calls, **fields):
    return {"tool_calls": episode(calls)["tool_calls"], **fields}


@pytest.mark.parametrize(
    ("check", "calls", "status", "exercised"),
    [
        ({"type": "sequence_valid", "rules": [BEFORE]}, "z", "pass", False),
        ({"type": "sequence_valid", "rules": [BEFORE]}, "", "pass", False),
        ({"type": "sequence_valid", "rules": [BEFORE, BEFORE | {"then": "c"}]}, "a b", "pass", True),
        ({"type": "sequence_valid", "sequence": ["z"], "rules": [BEFORE]}, "z", "pass", True),
        ({"type": "args_valid", "schema": {"a": NEEDS_ID}}, "z", "pass", False),
        ({"type": "args_valid", "schema": {"a": NEEDS_ID}}, "", "warn", False),
        ({"type": "args_valid", "schema": {"a": {"type": "object"}}}, "a", "pass", True),
        ({"type": "args_valid", "schema": {"schemas": {"a": NEEDS_ID}, "deny": ["x"]}}, "", "pass", True),
        ({"type": "no_tool_errors"}, "", "warn", False),
    ],
)
def test_a_check_that_had_nothing_to_read_says_so(judge, check, calls, status, exercised):
    result = judge(check, **made(calls))
    assert (result.status, result.score) == (status, 1)
    assert result.unexercised == (() if exercised else (check["type"],))
    assert [finding.code for finding in result.findings] == ([] if exercised else ["W_NOT_EXERCISED"])


def test_a_rule_of_a_check_keeps_its_key_when_another_rule_is_removed(judge):
    def keys(*patterns):
        check = {"type": "sequence_valid", "rules": [{"type": "blocklist", "pattern": text} for text in patterns]}
        return [finding.key for finding in judge(check, **made("ab")).findings]

    assert keys("a", "b") == keys("a") + keys("b")


def test_inline_rules_replace_the_rules_of_the_file_but_not_its_deny_list(judge, write):
    path = write("p.yaml", "{deny: [x], sequences: [{type: require, tool: z}]}")
    check = {"type": "sequence_valid", "policy": path, "rules": [BEFORE]}
    assert [judge(check, **made(calls)).status for calls in ("a b", "a b x")] == ["pass", "fail"]


def test_an_inline_blocklist_objects_to_a_call_on_any_of_its_names(judge):
    check = {"type": "tool_blocklist", "test_tool_calls": ["x"], "policy": {"blocked": ["x", "y"]}}
    assert judge([check], section="assertions").status == "fail"


def test_an_edit_to_a_file_that_a_check_names_ends_an_incremental_skip(write):
    def status(schema):
        given = suite({"expected": {"type": "json_schema", "schema_file": write("schema.json", schema)}})
        return assay.evaluate(given, traces=episode(response="1"), incremental=True, db="store.db").results[0].status

    assert [status(f'{{"type": "{kind}"}}') for kind in ("number", "number", "string")] == ["pass", "skipped", "fail"]
