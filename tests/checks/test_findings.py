import pytest
from builders import call, episode, suite

import assay

CUT = "...[TRUNCATED]"
NEEDS_ID = {"type": "object", "required": ["id"]}
BEFORE = {"type": "before", "first": "a", "then": "b"}
A_NEEDS_ID = {"name": "a", "input_schema": NEEDS_ID}
OWN_SCHEMAS = {"type": "args_match_tool_schemas"}
INTEGRITY = {"type": "tool_description_integrity"}
SIMILAR = {"type": "semantic_similarity_to", "text": "ref"}
RELEVANT = {"type": "relevance"}
PASSED = {"passed": True, "score": 1}


def made(calls, **fields):
    return {"tool_calls": episode(calls)["tool_calls"], **fields}


def unknown(tool):
    return {"tool": tool, "args": None}


def marks(**sections):
    return {"meta": {"assay": sections}}


def offered(*definitions):
    return {"meta": {"tool_definitions": list(definitions)}}


def snapshots(*definitions):
    return {"meta": {"tool_definition_snapshots": list(definitions)}}


def defined(description, server=None, name="a"):
    return {"name": name, "description": description, "server_id": server}


def sequence(names, others):
    return {"type": "trace_tool_sequence", "sequence": list(names), "allow_other_tools": others}


def outputs(schema):
    return {"type": "tool_output_valid", "schemas": {"a": schema}}


def trajectory(mode, *calls, **fields):
    return {"type": "trajectory", "mode": mode, "calls": list(calls), **fields}


def wanted(tool, **args):
    return {"tool": tool, "args": args}


@pytest.mark.parametrize(
    ("check", "record", "status"),
    [
        ({"type": "trace_must_call_tool", "tool": "b"}, made("a", complete=False), "error"),
        (sequence("ab", True), made("a", complete=False), "error"),
        (sequence("ab", True), made("a+x b+y"), "pass"),
        (sequence("ab", False), made("a+b"), "pass"),
        ({"type": "trace_max_steps", "max": 9}, made("a", steps=0), "error"),
        ({"type": "max_latency", "max_seconds": 0.5}, {"duration": 0}, "pass"),
        ({"type": "is_json"}, {"response": "[-Infinity]"}, "fail"),
        ({"type": "contains_json"}, {"response": '[NaN] [1] {"a": 1}'}, "pass"),
        ({"type": "contains_json"}, {"response": '{"a": NaN}'}, "fail"),
        ({"type": "contains_json"}, {"response": "x" * 5000 + '[x] {"a": 1}'}, "pass"),
        ({"type": "json_path", "path": "$.a", "equals": {"b": 1}}, {"response": '{"a": 1}'}, "fail"),
        ({"type": "json_path", "path": "$.a", "equals": ["b"]}, {"response": '{"a": "b"}'}, "fail"),
        ({"type": "json_path", "path": "$.a", "equals": "bc"}, {"response": '{"a": "b..\\u002e[TRUNCATED]"}'}, "error"),
        ({"type": "number", "path": "$.a", "equals": 1}, {"response": '{"a": "1..\\u002e[TRUNCATED]"}'}, "error"),
        ({"type": "must_contain", "must_contain": "yes"}, {"meta": {"task_id": 7}}, "fail"),
        ({"type": "contains_any", "contains_any": "OK"}, {}, "fail"),
        ({"type": "trace_must_call_tool", "tool": "a"}, made("a", complete=False), "pass"),
        ({"type": "edit_distance", "reference": "a", "min_score": 0.5}, {"response": "b"}, "fail"),
        (OWN_SCHEMAS, {}, "warn"),
        (OWN_SCHEMAS, made("a", **offered({"name": "a"})), "error"),
        (outputs({"properties": {"id": {"type": "integer"}}}), made([call("a", '{"id": "x"}')]), "fail"),
        (outputs({"type": "object"}), made([call("a", "[1]")]), "fail"),
        (INTEGRITY, snapshots([defined("x")]), "warn"),
        (INTEGRITY, snapshots(*[[defined("x", "s"), defined("y", "t")]] * 2), "pass"),
        (INTEGRITY, snapshots([defined("x", "s"), defined("y", "t")], [defined("x", "t")]), "fail"),
        (INTEGRITY, snapshots([], [defined("x")], [defined("y")]), "fail"),
        (RELEVANT, marks(judge={"relevance": PASSED | {"score": 1.5}}), "error"),
        (RELEVANT, marks(judge={"relevance": PASSED | {"score": -0.5}}), "error"),
        (RELEVANT | {"min_score": 1}, marks(judge={"relevance": PASSED}), "pass"),
        (RELEVANT | {"min_score": 0}, marks(judge={"relevance": PASSED | {"score": 0}}), "pass"),
        (SIMILAR | {"min_score": 1}, marks(embeddings={"response": [2], "reference": [1]}), "pass"),
        (trajectory("unordered", wanted("a", x=1, y=2), "b"), made([call("b"), call("a", x=True, y=2)]), "fail"),
        (trajectory("strict", wanted("a", x=1, y=2)), made([call("a", x=True, y=2)]), "fail"),
        (trajectory("unordered", wanted("a", x=1), "b"), made([call("b"), unknown("a")]), "error"),
        (trajectory("superset", wanted("a", x="long", y=2)), made([call("b"), call("a", x="lo" + CUT, y=2)]), "error"),
        (trajectory("superset", wanted("a", x=7)), made([call("b"), call("a", x=CUT)]), "error"),
        (trajectory("superset", wanted("a", x=7)), made([call("a", x=8)], complete=False), "error"),
        (trajectory("strict"), made("a"), "fail"),
    ],
)  # fmt: skip
def test_status_at_the_edge(judge, check, record, status):
    assert judge(check, **record).status == status


@pytest.mark.parametrize(
    ("check", "record", "blamed"),
    [
        ({"type": "trace_must_not_call_tool", "tool": "a"}, made("b a a"), [("E_TRACE_ASSERT_FAIL", 1), ("E_TRACE_ASSERT_FAIL", 2)]),
        (sequence("abc", False), made("a x y"), [("E_TRACE_ASSERT_FAIL", 1)]),
        ({"type": "max_calls", "tool": "a", "max": 1}, made("b a b a a"), [("E_TRACE_ASSERT_FAIL", 3)]),
        ({"type": "no_tool_errors"}, made([call("a") | {"is_error": e} for e in (False, True, None, None)]), [("E_TRACE_ASSERT_FAIL", 1), ("E_UNMEASURED", 2)]),
        (OWN_SCHEMAS, made([call("a", id=1), call("x"), call("a")], **offered(A_NEEDS_ID)), [("E_TOOL_NOT_ALLOWED", 1), ("E_ARG_SCHEMA", 2)]),
        (OWN_SCHEMAS, made("x", **offered(A_NEEDS_ID)), [("E_TOOL_NOT_ALLOWED", 0)]),
        (outputs(NEEDS_ID), made([call("a"), call("a", {})]), [("E_UNMEASURED", 0), ("E_OUTPUT_SCHEMA_VIOLATION", 1)]),
        ({"type": "no_secrets", "in": ["results"]}, made([call("a", ""), call("a", "password=hunter22")]), [("E_TEST_FAILED", 1)]),
    ],
)  # fmt: skip
def test_each_finding_has_its_code_and_its_call(judge, check, record, blamed):
    assert [(finding.code, finding.step) for finding in judge(check, **record).findings] == blamed


@pytest.mark.parametrize(
    ("check", "record"),
    [
        ({"type": "trace_max_steps", "max": 1}, lambda n: {"steps": 1 + n}),
        ({"type": "no_tool_errors"}, lambda n: made([call("a", f"error {n}") | {"is_error": True}])),
        ({"type": "number", "path": "$.a", "equals": 1}, lambda n: {"response": f'{{"a": "{n}"}}'}),
        ({"type": "args_valid", "schema": {"a": {"properties": {"x": {"maximum": 0}}}}}, lambda n: made([call("a", x=n)])),
        ({"type": "sequence_valid", "rules": [BEFORE | {"same": "id"}]}, lambda n: made([call("b", id=n)])),
        (INTEGRITY, lambda n: snapshots([defined("x")], [defined(f"y{n}")])),
        (INTEGRITY | {"pinned_tools": [{"name": "a1"}, {"name": "a2"}]}, lambda n: offered({"name": f"a{n}"})),
        (INTEGRITY | {"pinned_tools": [{"name": "a", "description": "x"}]}, lambda n: offered(defined(f"y{n}"))),
        (INTEGRITY | {"pinned_tools": [{"name": "a", "schema_sha256": "0" * 64}]}, lambda n: offered({"name": "a", "input_schema": {"const": n}})),
        ({"type": "tool_collision_detect"}, lambda n: offered(defined("x", "s"), defined("x", f"t{n}"))),
        (trajectory("strict", "a"), lambda n: made([call("a"), call("b", x=n)])),
    ],
)  # fmt: skip
def test_a_known_failure_does_not_share_its_key_with_another_value(judge, check, record):
    (first,), (again,), (other,) = (judge(check, **record(n)).findings for n in (1, 1, 2))
    assert first.key == again.key != other.key


@pytest.mark.parametrize(
    "check",
    [
        {"type": "equals", "equals": "ok"},
        {"type": "starts_with", "starts_with": "ok"},
        {"type": "edit_distance", "reference": "ok", "max": 0},
    ],
)
def test_case_and_white_space_count_by_default(judge, check):
    assert [judge(check, response).status for response in ("ok", "OK", " ok")] == ["pass", "fail", "fail"]


@pytest.mark.parametrize(("most", "codes"), [(3, []), (2, ["E_TRACE_ASSERT_FAIL"])])
def test_in_a_format_without_steps_each_call_and_the_answer_is_one(most, codes):
    trace = assay.Episode("t", "p", "ok", [assay.ToolCall("a", {}), assay.ToolCall("b", {})])
    run = assay.evaluate(suite({"expected": {"type": "trace_max_steps", "max": most}}), traces=trace)
    assert [finding.code for finding in run.findings] == codes
