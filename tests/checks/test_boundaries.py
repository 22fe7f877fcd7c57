"""The edges of the checks: what is unknown, which call is blamed, and what tells two findings apart."""

from itertools import combinations_with_replacement, permutations
from pathlib import Path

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
    ("check", "calls", "step", "expected"),
    [
        (trajectory("strict", ["a", "b"]), "x y", 0, "a"),
        (trajectory("strict", ["a", "b", "c"]), "a", None, "b"),
        (trajectory("strict", "a"), "a x+y", 1, None),
        (trajectory("strict", "a"), "a+x+y", 1, None),
        (trajectory("unordered", "a"), "x a y", 0, None),
        (trajectory("unordered", "b", wanted("a", x=1)), "a", 0, "a"),
        (trajectory("superset", wanted("a", x=1), wanted("b", x=1)), "b a", 1, "a"),
        (trajectory("in_order", [wanted("a", x=1), wanted("b", x=1)]), "b a", 1, "a"),
        (trajectory("in_order", "a", ["b", "c"]), "a+b", 1, "b"),
        (trajectory("in_order", "a", "b"), "a+x", None, "b"),
        (trajectory("in_order", "a", "a"), "a", None, "a"),
    ],
)
def test_a_trajectory_blames_the_first_divergence(judge, check, calls, step, expected):
    (finding,) = judge(check, **made(calls)).findings
    assert (finding.code, finding.step) == ("E_TRACE_ASSERT_FAIL", step)
    assert (finding.expected["tool"] if isinstance(finding.expected, dict) else None) == expected


def test_a_trajectory_blames_the_call_whose_unknown_arguments_matter(judge):
    check = trajectory("strict", "a", "b", wanted("a", x=1), wanted("a", x=2))
    (finding,) = judge(check, **made([unknown("a"), call("b"), unknown("a"), unknown("a")])).findings
    assert (finding.kind, finding.step) == ("unverified", 2)


def test_a_trajectory_moves_earlier_pairs_aside_but_never_uses_a_call_twice(judge):
    shapes = [dict.fromkeys(keys, 2) for keys in ("xy", "x", "y", "xz")]
    for keys in "xyz", "xyyy", "xxyyy":
        check = trajectory("superset", *[wanted("a", **{key: 2}) for key in keys], args="subset")
        for sent in combinations_with_replacement(shapes, len(keys)):
            fits = any(all(key in args for key, args in zip(keys, order, strict=True)) for order in permutations(sent))
            status = judge(check, **made([call("a", **args) for args in sent])).status
            assert status == ("pass" if fits else "fail"), (keys, sent)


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


@pytest.mark.parametrize(
    ("check", "record", "code"),
    [
        (RELEVANT, {}, "E_REPLAY_STRICT_MISSING"),
        (RELEVANT, marks(judge={"relevance": PASSED, "relevance:of another answer": PASSED}), "E_RECORDING_STALE"),
        (SIMILAR, marks(embeddings={"response": [1]}), "E_REPLAY_STRICT_MISSING"),
        (SIMILAR, marks(embeddings={"reference": [1]}), "E_REPLAY_STRICT_MISSING"),
        (SIMILAR, marks(embeddings={"response": [1], "reference": [1, 0]}), "E_EMB_DIMS"),
        (SIMILAR, marks(embeddings={"response": [0], "reference": [1]}), "E_EMB_DIMS"),
        (SIMILAR, marks(embeddings={"response": 1, "reference": [1]}), "E_EMB_DIMS"),
        (SIMILAR, marks(embeddings={"response": [float("nan")], "reference": [1]}), "E_EMB_DIMS"),
    ],
)
def test_missing_or_unusable_recorded_data_is_wrong_input_that_on_error_does_not_excuse(check, record, code):
    run = assay.evaluate(suite({"expected": check, "on_error": "allow"}), traces=episode(**record))
    assert (run.exit_code, run.reason_code) == (2, code)


def test_recorded_vectors_hold_only_for_the_answer_that_they_were_made_from(write):
    class Constant:
        name = "constant"

        def embed(self, texts):
            return [[1.0] for _ in texts]

    given = suite({"expected": [SIMILAR, SIMILAR | {"text": "second"}]})
    assay.evaluate(given, target=lambda _: "first answer", embedder=Constant(), record=write("t.jsonl", ""))
    assert assay.evaluate(given, traces="t.jsonl").exit_code == 0
    edited = write("edited.jsonl", Path("t.jsonl").read_bytes().replace(b"first answer", b"other answer"))
    assert assay.evaluate(given, traces=edited).reason_code == "E_RECORDING_STALE"


@pytest.mark.parametrize(
    ("check", "section"),
    [
        ({"type": "max_calls", "max": 2**32 - 1}, "expected"),
        ({"type": "length", "max": 2**32 - 1}, "expected"),
        ({"type": "edit_distance", "reference": "a", "max": 2**32 - 1}, "expected"),
        ({"type": "edit_distance", "reference": "a", "min_score": 1.5}, "expected"),
        ({"type": "number", "equals": 1, "relative_tolerance": -0.5}, "expected"),
        (RELEVANT | {"min_score": -0.5}, "expected"),
        (SIMILAR | {"min_score": 1.5}, "expected"),
        ({"type": "tool_output_valid", "schemas": {"a": NEEDS_ID, "b": {"type": "objekt"}}}, "expected"),
        ({"type": "args_valid", "schema": 3}, "expected"),
        ([{"type": "args_valid", "tool": "a", "test_args": {}, "policy": {}}], "assertions"),
        ([{"type": "args_valid", "tool": "a", "test_args": None, "policy": NEEDS_ID}], "assertions"),
        ([{"type": "sequence_valid", "test_trace_raw": [{"tool": "a"}, {}], "policy": {"regex": "a"}}], "assertions"),
    ],
)
def test_a_setting_that_is_out_of_range_or_would_check_nothing_is_refused(refusal, check, section):
    assert refusal(check, section).code in ("E_CFG_PARSE", "E_CANNOT_FAIL", "E_SCHEMA_COMPILE")
