import pytest

import assay

CALL, NO_CALL = ({"type": "trace_must_call_tool", "tool": "a"}, {"type": "trace_must_not_call_tool", "tool": "a"})
WITHIN = {"type": "trace_tool_sequence", "sequence": ["a", "b", "a"], "allow_other_tools": True}
EXACTLY = WITHIN | {"allow_other_tools": False}
ARGS = {"type": "args_valid", "tool": "a", "test_args": {"id": 1}, "policy": {"required": ["id"]}}
SEQUENCE = {
    "type": "sequence_valid",
    "test_trace_raw": [{"tool": "a"}, {"tool_name": "b"}],
    "policy": {"regex": "^a b$"},
}
BLOCKLIST = {"type": "tool_blocklist", "test_tool_calls": ["a"], "policy": {"blocked": ["b"]}}


def suite(*assertions):
    return {"suite": "s", "model": "trace", "tests": [{"id": "t", "input": "q", "assertions": list(assertions)}]}


def without(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


@pytest.mark.parametrize(
    ("given", "passing", "failing"),
    [
        (CALL, "ba", "bA"),
        (CALL | {"min_calls": 2}, "aba", "ab"),
        (NO_CALL, "b", "ba"),
        (WITHIN, "cabca", "aab"),
        (EXACTLY, "aba", "abac"),
        (EXACTLY, "aba", "ab"),
        (EXACTLY | {"sequence": []}, "", "a"),
    ],
)
def test_assertion_reads_the_calls(judge, given, passing, failing):
    good, bad = (judge([given], section="assertions", tool_calls=list(calls)) for calls in (passing, failing))

    assert (good.status, bad.status) == ("pass", "fail")
    assert [finding.code for finding in bad.findings] == ["E_TRACE_ASSERT_FAIL"]


@pytest.mark.parametrize("calls", ["ab", "ba"])
def test_calls_of_one_reply_do_not_follow_each_other(judge, calls):
    reply = [{"tool": tool, "group": 0} for tool in calls]

    assert judge([WITHIN | {"sequence": ["a", "b"]}], section="assertions", tool_calls=reply).status == "fail"


@pytest.mark.parametrize(("limit", "status"), [(2, "pass"), (1, "fail")])
def test_steps_are_the_step_events(limit, status):
    events = [
        {"type": "episode_start", "input": {"prompt": "q"}},
        {"type": "step", "step_id": "1", "kind": "model"},
        {"type": "step", "step_id": "2", "kind": "model"},
        {"type": "episode_end", "final_output": "ok"},
    ]
    traces = [event | {"episode_id": "t", "timestamp": 1} for event in events]

    assert assay.evaluate(suite({"type": "trace_max_steps", "max": limit}), traces=traces).results[0].status == status


@pytest.mark.parametrize(("limit", "status"), [(1, "pass"), (0, "fail")])
def test_version_1_record_is_one_step(judge, limit, status):
    given = [{"type": "trace_max_steps", "max": limit}]

    assert judge(given, section="assertions", tool_calls=["a", "b"]).status == status


def test_all_assertions_run_beside_expected():
    given = suite(CALL | {"tool": "b"}, NO_CALL)
    given["tests"][0]["expected"] = {"must_contain": "x"}

    run = assay.evaluate(given, traces=[{"prompt": "q", "response": "y", "tool_calls": ["a"]}])

    assert [f.rule for f in run.findings] == ["must_contain", "trace_must_call_tool", "trace_must_not_call_tool"]


@pytest.mark.parametrize(
    ("given", "holds"),
    [
        (ARGS, True),
        (ARGS | {"test_args": {}}, False),
        (ARGS | {"policy": {"schema": {"required": ["other"]}}}, False),
        (SEQUENCE, True),
        (SEQUENCE | {"policy": {"regex": "b a"}}, False),
        (BLOCKLIST, True),
        (BLOCKLIST | {"test_tool_calls": ["a", "b"]}, False),
    ],
)
@pytest.mark.parametrize("expect", [None, "pass", "fail"])
def test_inline_assertion_needs_no_trace(given, holds, expect):
    run = assay.evaluate(suite(given | ({"expect": expect} if expect else {})))

    assert [f.code for f in run.findings] == ([] if holds == (expect != "fail") else ["E_POLICY_ASSERT_FAIL"])


@pytest.mark.parametrize(
    "given",
    [
        CALL | {"tool": ""},
        CALL | {"min_calls": 0},
        NO_CALL | {"tool": ""},
        WITHIN | {"sequence": []},
        {"type": "trace_max_steps", "max": 4294967295},
        ARGS | {"tool": ""},
        without(ARGS, "test_args"),
        without(ARGS, "policy"),
        without(SEQUENCE, "test_trace_raw"),
        SEQUENCE | {"test_trace_raw": []},
        SEQUENCE | {"policy": {"regex": ""}},
        without(BLOCKLIST, "policy"),
        BLOCKLIST | {"test_tool_calls": []},
        BLOCKLIST | {"policy": {"blocked": []}},
    ],
)
def test_ineffective_assertion_is_refused_unless_allowed(given):
    with pytest.raises(assay.AssayError, match=r"E_CANNOT_FAIL|is missing"):
        assay.load_suite(suite(given))

    run = assay.evaluate(suite(given), allow_ineffective_assertions=True)

    assert [result.status for result in run.results] == ["warn"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (CALL | {"times": 1}, "unknown key `times`"),
        (without(WITHIN, "allow_other_tools"), "`allow_other_tools` is missing"),
        (without(SEQUENCE, "test_trace_raw") | {"test_trace": [{"tool": "a"}]}, "`test_trace`"),
        (ARGS | {"expect": "maybe"}, "unknown value `maybe`"),
    ],
)
def test_wrong_assertion_is_refused_with_its_reason(refusal, given, words):
    assert words in refusal([given], "assertions").message
