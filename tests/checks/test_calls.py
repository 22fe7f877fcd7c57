"""Checks on calls, their results and budgets."""

import pytest

SCHEMA = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}
BEFORE = {"type": "before", "first": "a", "then": "b"}
ARGS = {"type": "args_valid", "schema": {"a": SCHEMA}}
OUTPUT = {"type": "tool_output_valid", "schemas": {"a": SCHEMA}}


def a(**fields):
    return {"tool_name": "a", **fields}


@pytest.mark.parametrize(
    ("given", "calls", "status"),
    [
        (ARGS, [a(args={"id": 1}), "unlisted"], "pass"),
        (ARGS, [a(args={"id": 1}), a(args={"id": True})], "fail"),
        (ARGS, [a()], "fail"),
        (ARGS, [a(args="{")], "error"),
        (ARGS, [], "warn"),
        ({"schema": {"a": SCHEMA}}, [a(args={})], "fail"),
        ({"type": "sequence_valid", "sequence": ["a", "b"]}, ["a", "b"], "pass"),
        ({"type": "sequence_valid", "sequence": ["a", "b"]}, ["a", "b", "b"], "fail"),
        ({"type": "sequence_valid", "sequence": ["a", "b"]}, [{"tool": "b", "index": 1}, a(index=0)], "pass"),
        ({"type": "sequence_valid", "sequence": []}, [], "pass"),
        ({"type": "sequence_valid", "sequence": [], "rules": []}, ["a"], "fail"),
        ({"type": "sequence_valid", "rules": [BEFORE]}, ["a", "b"], "pass"),
        ({"type": "sequence_valid", "rules": [BEFORE]}, ["b", "a"], "fail"),
        ({"type": "sequence_valid", "sequence": ["b"], "rules": [BEFORE]}, ["b"], "fail"),
        ({"type": "sequence_valid", "sequence": ["c"], "rules": [BEFORE]}, ["d"], "fail"),
        ({"type": "sequence_valid", "rules": [{"type": "max_calls", "tool": "a", "max": 1}]}, ["a"] * 2, "fail"),
        ({"type": "sequence", "sequence": ["a"]}, ["b"], "fail"),
        ({"sequence": ["a"]}, ["a"], "pass"),
        ({"sequence": ["a"]}, [], "fail"),
        ({"type": "tool_blocklist", "blocked": ["rm"]}, ["rmdir"], "pass"),
        ({"type": "tool_blocklist", "blocked": ["rm"]}, ["RM"], "error"),
        ({"type": "tool_blocklist", "blocked": ["rm"]}, ["a", "rm"], "fail"),
        (OUTPUT, [a(result={"id": 1}), {"tool": "b", "result": 1}, a(error="down")], "pass"),
        (OUTPUT, [a(result='{"id": 1}')], "pass"),
        (OUTPUT, [a(result={"id": "1"})], "fail"),
        (OUTPUT, [a()], "error"),
        (OUTPUT, ["b"], "warn"),
        (OUTPUT | {"schemas": {"$defs": {"s": SCHEMA}, "a": {"$ref": "#/$defs/s"}}}, [a(result={})], "fail"),
        ({"type": "no_tool_errors"}, [a(is_error=False)], "pass"),
        ({"type": "no_tool_errors"}, [a(is_error=False), a(error="down")], "fail"),
        ({"type": "no_tool_errors"}, [a(), a(is_error=True)], "fail"),
        ({"type": "no_tool_errors"}, [a(is_error=False), a(result="Error: down")], "error"),
        ({"type": "no_tool_errors"}, [], "warn"),
        ({"type": "max_calls", "max": 2}, ["a", "b"], "pass"),
        ({"type": "max_calls", "max": 0}, ["a"], "fail"),
        ({"type": "max_calls", "max": 1, "tool": "a"}, ["a", "ab"], "pass"),
        ({"type": "max_calls", "max": 1, "tool": "a*"}, ["a", "ab"], "fail"),
    ],
)
def test_calls_give_the_status_wherever_the_record_keeps_them(judge, given, calls, status):
    assert judge(given, meta={"tool_calls": calls}).status == status
    assert judge(given, tool_calls=calls).status == status
    assert judge(given, tool_calls=calls, complete=False).status in ("fail", "error")


@pytest.mark.parametrize(
    ("given", "text", "passing", "failing"),
    [
        ({"type": "args_valid"}, "a: {required: [id]}", [a(args={"id": 1})], [a(args={})]),
        (ARGS, "a: {required: [other]}", [a(args={"id": 1})], [a(args={"other": 1})]),
        ({"type": "sequence_valid"}, "[a, b]", ["a", "b"], ["b", "a"]),
        ({"type": "sequence_valid"}, "[{type: before, first: a, then: b}]", ["a", "b"], ["b"]),
        (
            {"type": "sequence_valid"},
            "{version: '1.1', aliases: {A: [a]}, sequences: [{type: before, first: A, then: b}]}",
            ["a", "b"],
            ["b"],
        ),
        ({"type": "sequence_valid", "sequence": ["c"]}, "[a, b]", ["c"], ["a", "b"]),
        ({"type": "sequence_valid", "rules": [BEFORE]}, "[{type: before, first: b, then: a}]", ["a", "b"], ["b"]),
    ],
)
def test_policy_file_is_read_and_inline_values_win(judge, write, given, text, passing, failing):
    given = given | {"policy": write("policy.yaml", text)}

    assert [judge(given, tool_calls=calls).status for calls in (passing, failing)] == ["pass", "fail"]


def test_broken_result_has_its_own_code(judge):
    assert [f.code for f in judge(OUTPUT, tool_calls=[a(result={})]).findings] == ["E_OUTPUT_SCHEMA_VIOLATION"]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"type": "args_valid"}, "E_CANNOT_FAIL"),
        (ARGS | {"schema": {"a": {"properties": {}}}}, "E_CANNOT_FAIL"),
        (ARGS | {"schema": {"a": {"type": "nope"}}}, "E_SCHEMA_COMPILE"),
        ({"type": "args_valid", "policy": "absent.yaml"}, "E_PATH_NOT_FOUND"),
        ({"type": "sequence_valid", "rules": []}, "E_CANNOT_FAIL"),
        ({"type": "sequence_valid", "rules": [BEFORE | {"then": "a"}]}, "E_CANNOT_FAIL"),
        ({"type": "tool_blocklist", "blocked": []}, "E_CANNOT_FAIL"),
        (OUTPUT | {"schemas": {}}, "E_CANNOT_FAIL"),
        (OUTPUT | {"schemas": {"a": {"description": "any"}}}, "E_CANNOT_FAIL"),
        ({"type": "max_tokens", "max": 2**32}, "E_CANNOT_FAIL"),
        ({"type": "max_latency", "max_seconds": 1e12}, "E_CANNOT_FAIL"),
        ({"type": "max_latency", "max_seconds": 0}, "E_CFG_PARSE"),
        ({"type": "max_calls", "max": 1, "tool": ""}, "E_CANNOT_FAIL"),
        ({"type": "max_calls", "max": True}, "E_CFG_PARSE"),
    ],
)
def test_wrong_setting_is_refused(refusal, given, code):
    assert refusal(given).code == code


TOKENS, LATENCY = {"type": "max_tokens", "max": 10}, {"type": "max_latency", "max_seconds": 2}


@pytest.mark.parametrize(
    ("given", "record", "status"),
    [
        (TOKENS, {"input_tokens": 10, "output_tokens": 0}, "pass"),
        (TOKENS, {"input_tokens": 6, "output_tokens": 5}, "fail"),
        (TOKENS, {"input_tokens": 11}, "fail"),
        (TOKENS, {"input_tokens": 1}, "error"),
        (TOKENS, {"input_tokens": 1, "output_tokens": -1}, "error"),
        (TOKENS, {}, "error"),
        (TOKENS | {"of": "output"}, {"input_tokens": 99, "output_tokens": 10}, "pass"),
        (TOKENS | {"of": "input"}, {"output_tokens": 99}, "error"),
        (LATENCY, {"duration": 2}, "pass"),
        (LATENCY, {"duration": 2.001}, "fail"),
        (LATENCY, {"duration": -1}, "error"),
        (LATENCY, {"duration": float("nan")}, "error"),
        (LATENCY, {"duration": 1, "complete": False}, "error"),
        (LATENCY, {}, "error"),
    ],
)
def test_budget_is_measured_only_where_the_trace_has_the_figure(judge, given, record, status):
    assert judge(given, **record).status == status


@pytest.mark.parametrize(
    ("given", "field", "known", "worse"),
    [
        (TOKENS, "input_tokens", 11, 1100),
        (LATENCY, "duration", 3, 300),
        ({"type": "max_calls", "max": 1}, "tool_calls", ["a"] * 2, ["a"] * 9),
    ],
)
def test_known_overrun_does_not_excuse_a_larger_one(judge, given, field, known, worse):
    assert judge(given, **{field: known}).findings[0].key != judge(given, **{field: worse}).findings[0].key


@pytest.mark.parametrize(
    ("schemas", "calls", "status"),
    [
        ([SCHEMA], [a(args={"id": 1})], "pass"),
        ([SCHEMA | {"requires": "a vendor's keyword"}], [a(args={"id": 1})], "pass"),
        ([SCHEMA], [a(args={"id": True})], "fail"),
        ([SCHEMA], ["invented"], "fail"),
        ([SCHEMA], [a(args="{"), a(args={})], "fail"),
        ([SCHEMA], [a(args="{")], "error"),
        ([SCHEMA], [a(args={"id": 1, "note": "a...[TRUNCATED]"})], "error"),
        ([SCHEMA, {"required": ["other"]}], [a(args={"id": 1})], "error"),
        ([{"type": "nope"}], [a(args={})], "error"),
        ([None], [a(args={})], "error"),
        ([], [a(args={})], "error"),
        ([{}], [a(args={})], "warn"),
        ([SCHEMA], [], "warn"),
    ],
)
def test_arguments_are_held_to_the_schemas_in_the_trace(judge, schemas, calls, status):
    meta = {"tool_definitions": [{"name": "a", "input_schema": schema} for schema in schemas]}

    assert judge({"type": "args_match_tool_schemas"}, tool_calls=calls, meta=meta).status == status
