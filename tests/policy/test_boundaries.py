"""The edges of the rules: what is unknown, which call is blamed, and what tells two findings apart."""

import pytest
from builders import call, episode, judge, refusal, steps

import assay
from assay_core.model import limits

CUT = "...[TRUNCATED]"
BEFORE = {"type": "before", "first": "a", "then": "b"}
AFTER = {"type": "after", "trigger": "a", "then": "b"}
NEVER = {"type": "never_after", "trigger": "a", "forbidden": "b"}
ONCE = {"type": "max_calls", "tool": "a", "max": 1}
REPEATS = {"type": "max_repeats", "max": 1}
ABC = {"type": "sequence", "tools": ["a", "b", "c"]}
GROUNDED = {"type": "grounded", "tool": "pay", "args": "$..card"}
FLOWS = {"type": "never_flows", "from": "read", "to": "post", "pattern": "KEY-[0-9]"}
SAME = {"same": "id"}
ENV = {"tool": "a", "args_match": {"path": "env"}}
NEEDS_X = {"required": ["x"]}


def unknown(tool):
    return {"tool": tool, "args": None, "result": ""}


def free_text(tool, text):
    return {"tool": tool, "args": text, "free_text": True}


def together(*made):
    return [one | {"group": 0} for one in made]


def verdict(policy, made, **fields):
    """The calls that broke a rule, and those that could not be measured."""
    findings = judge(policy, made, **fields).findings
    return tuple([f.step for f in findings if f.kind == kind] for kind in ("violation", "unverified"))


@pytest.mark.parametrize(
    ("rule", "made", "broken", "unmeasured"),
    [
        (BEFORE | SAME, [unknown("a"), call("b", id=1)], [], [1]),
        (BEFORE | SAME, [call("a", id="1" + CUT), call("b", id=1)], [], [1]),
        (BEFORE | SAME, [call("a", id="1" + CUT), call("b", id="1" + CUT)], [], [1]),
        (BEFORE | SAME, [call("a", id=1), call("b", id=1.5)], [1], []),
        (BEFORE | SAME, [call("a", id={"x": 1, "y": 2}), call("b", id={"y": 2, "x": 1})], [], []),
        (AFTER | SAME, [call("a")], [], [0]),
        (AFTER | SAME, [call("a", id=1), call("b", id=1), call("b")], [], [2]),
        (AFTER, [unknown("a"), unknown("b")], [], []),
        (NEVER | SAME, [call("a"), call("b", id=1)], [], [0]),
        (NEVER | SAME, [call("a", id=1), call("b")], [], [1]),
        (NEVER | SAME, [call("b"), call("a", id=1)], [], []),
        (NEVER | SAME, together(call("b"), call("a", id=1)), [], [1]),
        (NEVER | {"forbidden": ENV, "trigger": "t"}, [call("t"), unknown("a")], [], [1]),
        (NEVER | {"forbidden": ENV, "trigger": "t"}, [call("t"), call("a", path="/x" + CUT)], [], [1]),
        (BEFORE | {"first": "z", "then": ENV}, [unknown("a")], [], [0]),
        (ONCE | {"tool": [ENV, "a"]}, [unknown("a")] * 2, [1], []),
        (NEVER | {"trigger": ENV}, [unknown("a"), call("b")], [], [0]),
        (REPEATS, [call("a", x="1" + CUT)] * 2, [], [1]),
        (REPEATS, [unknown("a"), call("a", x=1)], [], [1]),
        (REPEATS, [call("a", x=1), unknown("a")], [], [1]),
        (REPEATS, [{"tool": "a", "args": "{x"}] * 2, [1], []),
        (REPEATS, [{"tool": "a", "args": "{x"}, {"tool": "a", "args": "{y"}], [], [1]),
        (REPEATS, [call("a", x=1), call("a", x=2), call("a", x=2)], [2], []),
        (REPEATS | {"max": 2}, [unknown("a")] * 2, [], []),
        (REPEATS | {"max": 2}, [unknown("a"), *[{"tool": "a", "args": "{x"}] * 2], [], [2]),
        (GROUNDED, [call("get", "cards: " + CUT), call("pay", "", card="c_1")], [], [1]),
        (GROUNDED, [call("get", "c_1"), call("pay", "", cards=[{"card": "c_1"}, {"card": "c" + CUT}])], [], [1]),
        (GROUNDED, [call("get", "c_1"), free_text("pay", '{"card": "c' + CUT)], [], [1]),
        (FLOWS, [call("read", "keys: " + CUT), call("post", body="KEY-1")], [], [1]),
        (FLOWS, [call("read", "KEY-1"), call("post", body="here: " + CUT)], [], [1]),
        (FLOWS, [call("read", "KEY-1"), call("post", body="KEY-1 " + CUT)], [1], []),
        (FLOWS, [call("read", "nothing"), unknown("post")], [], []),
        (FLOWS | {"from": ENV}, [unknown("a") | {"result": "KEY-1"}, call("post", body="KEY-1")], [], [0]),
    ],
)
def test_what_the_trace_does_not_show_is_neither_a_pass_nor_a_violation(rule, made, broken, unmeasured):
    assert verdict([rule], made) == (broken, unmeasured)


@pytest.mark.parametrize("rule", [BEFORE | {"first": ENV}, {"type": "eventually", "tool": ENV, "within": 1}])
def test_a_call_that_may_or_may_not_satisfy_a_rule_is_not_measured(rule):
    broken, unmeasured = verdict([rule], [unknown("a"), call("b")])
    assert (broken, unmeasured[0]) == ([], 0)


def test_required_arguments_must_be_seen_in_an_object():
    policy = {"tools": {"require_args": {"a": ["x"]}}}
    assert verdict(policy, [unknown("a"), free_text("a", "x"), call("a", x=None)]) == ([1], [0])


def test_a_search_that_is_out_of_time_does_not_clear_a_flow(monkeypatch):
    monkeypatch.setattr(limits, "REGEX_SECONDS", 0.02)
    slow, text = r"^(a|a|aa)+\1b$", "a" * 60 + "!b"
    assert verdict([FLOWS | {"pattern": slow}], [call("read", text), call("post", body=text)]) == ([], [1])
    run = judge([ONCE | {"tool": {"tool": "a", "args_match": {"path": slow}}, "max": 0}], [call("a", path=text)])
    assert (run.exit_code, run.reason_code) == (3, "E_REGEX_TIMEOUT")


def test_a_warning_rule_that_cannot_be_measured_only_warns():
    run = judge([BEFORE | SAME | {"severity": "warning"}], "b")
    assert (run.results[0].status, run.exit_code) == ("warn", 0)


@pytest.mark.parametrize(
    ("policy", "made", "blamed"),
    [
        ({"allow": ["get_*"]}, "get_a get x", [1, 2]),
        ({"allow": ["*ab*"]}, "xabx xax xbx", [1, 2]),
        ({"name": NEEDS_X, "version": NEEDS_X}, "name version", [0, 1]),
        ({"a": {}, "type": NEEDS_X}, "a type", [1]),
        ({"schemas": {"a": NEEDS_X}, "deny": ["b"]}, "a b", [0, 1]),
        ({"schemas": {"a*": NEEDS_X}}, "b ab", [1]),
        ({"schemas": {"a*": {}, "c": {}}, "deny": ["d"], "enforcement": {"unconstrained_tools": "deny"}}, "ab b c d", [1, 3]),
        ({"schemas": {"a": NEEDS_X}, "constraints": {"b": {"y": "."}}}, "a b", [0, 1]),
        ({"tools": {"arg_constraints": {"a": NEEDS_X | {"not": {"required": ["y"]}}}}}, "a", [0]),
        ({"tools": {"arg_constraints": {"a": {"properties": {"x": {"maximum": 1}}}}}}, [call("a", x=1), call("a", x=2)], [1]),
        ({"constraints": {"a": {"x": ".*"}}}, [call("a", x="y"), call("a", x="")], [1]),
        ({"deny": ["x"], "tools": {"allow_classes": []}}, "a x", [1]),
        ([{"type": "eventually", "tool": "a", "within": 1}], "b a", [0]),
        ([AFTER, {"type": "eventually", "tool": "z", "within": 4}], "a b c z", []),
        ([AFTER | {"within": 2}], "a+a b", []),
        ([AFTER | {"within": 2}], "a a+b c c", [4]),
        ([AFTER | {"within": 4}], "a a+b c c c c", [6]),
        ({"tools": {"deny": ["x"]}, "x-shared": NEEDS_X}, "a x", [1]),
        ({"tools": {"arg_constraints": {"a": {"x": {"maximum": 1}, "y": True}}}}, [call("a", x=2)], [0]),
        ([ABC], "a c c b c", [1, 2]),
        (["a", "b", "c"], "x y", [0]),
        ([ONCE | {"tool": [ENV, "a"]}], "a a", [1]),
        ([ONCE | {"tool": [ENV, {"tool": "a", "args_match": {"path": "key"}}]}], [call("a", path=p) for p in ("env", "x", "key")], [2]),
        ([BEFORE | {"first": {"tool": "a", "args_match": {"path": "."}}}], "a b", [1]),
        ([BEFORE | {"first": ENV, "then": "a"}], [call("a", path="x"), call("a", path="env"), call("a")], [0]),
        ([BEFORE | {"then": ["a", "b"]}], "b a b", [0]),
    ],
)  # fmt: skip
def test_only_the_offending_calls_are_blamed(policy, made, blamed):
    assert [
        f.step for f in assay.evaluate(policy=policy, traces=episode(made)).findings if f.kind != "notice"
    ] == blamed


@pytest.mark.parametrize(
    ("result", "value", "grounded"),
    [
        ({"id": 7.0}, 7, True),
        ({"id": 7.5}, 7, False),
        ({"content": [{"type": "text", "text": "use c_1"}, 3, {"type": "text"}]}, "c_1", True),
        ({"content": [{"type": "note", "text": "use c_1"}]}, "c_1", False),
        (" *** ", "***", True),
    ],
)
def test_grounded_reads_numbers_whole_and_only_text_blocks_as_text(result, value, grounded):
    assert verdict([GROUNDED], [call("get", result), call("pay", "", card=value)]) == ([] if grounded else [1], [])


def test_a_phrase_is_grounded_by_any_one_result():
    made = [call("get", "York is New"), call("get", "to New York now"), call("pay", "", card="New York")]
    assert [steps([GROUNDED], made), steps([GROUNDED], made[::2])] == [[], [1]]


def test_a_user_turn_after_the_call_grounds_nothing():
    turns = [{"text": "Hi", "step": 0}, {"text": "c_1", "step": 1}]
    made = [call("pay", "", card="Hi"), call("pay", "", card="c_1"), call("pay", "", card="c_2")]
    assert steps([GROUNDED | {"sources": ["user"]}], made, user_turns=[*turns, {"text": "c_2", "step": 3}]) == [2]


@pytest.mark.parametrize(
    "sent", [{"b": "KEY-7"}, {"b": '{"k": "\\u004bEY-7"}'}, {"b": '{"\\u004bEY-7": 1}'}, {'["\\u004bEY-7"]': 1}]
)
def test_a_flow_is_found_in_json_inside_an_argument(sent):
    assert steps([FLOWS], [call("read", {"key": "KEY-7"}), call("post", **sent)]) == [1]


@pytest.mark.parametrize("sent", ["K007", "K007 x", "x K007"])
def test_a_flow_is_found_among_many_guarded_texts(sent):
    many = " ".join(f"K{n:03}" for n in range(100))
    made = [call("read", many), free_text("post", "K777"), free_text("post", sent)]
    assert verdict([FLOWS | {"pattern": "K[0-9]{3}"}], made) == ([2], [])


def test_an_escaped_flow_at_the_very_end_is_found_among_many_guarded_texts():
    many = " ".join(f"K{n:03}" for n in range(100))
    assert steps([FLOWS | {"pattern": "K[0-9]{3}"}], [call("read", many), free_text("post", '"\\u004b007"')]) == [1]


def test_a_flow_pattern_may_span_a_key_and_its_value():
    made = [call("read", {"pin": 1234}), call("post", pin=1234)]
    assert steps([FLOWS | {"pattern": '"pin": ?[0-9]+'}], made) == [1]


@pytest.mark.parametrize(
    ("policy", "made"),
    [
        ([BEFORE | SAME], lambda n: [call("b", id=n)]),
        ([AFTER | SAME], lambda n: [call("a", id=n)]),
        ([NEVER | SAME], lambda n: [call("a", id=n), call("b", id=n)]),
        ([ONCE | SAME], lambda n: [call("a", id=n)] * 2),
        ([REPEATS], lambda n: [call("a", id=n)] * 2),
        ([GROUNDED], lambda n: [call("pay", "", card=n)]),
        ([FLOWS], lambda n: [call("read", "KEY-1 KEY-2"), call("post", body=f"KEY-{n}")]),
        ({"tools": {"require_args": {"a": ["x1", "x2"]}}}, lambda n: [call("a", **{f"x{n}": 0})]),
    ],
)
def test_a_key_follows_the_offending_value_and_not_its_position(policy, made):
    def key(calls):
        (finding,) = judge(policy, calls).findings
        return finding.key

    assert key(made(1)) == key([call("other", ""), *made(1)])
    assert key(made(1)) != key(made(2))


def test_rules_that_would_share_an_id_are_numbered():
    run = judge([AFTER | {"within": n} for n in (1, 2, 3)], "a c c c")
    assert [f.rule for f in run.findings] == ["after_a_then_b", "after_a_then_b_2", "after_a_then_b_3"]


@pytest.mark.parametrize(
    ("rule", "made", "blamed", "cause"),
    [
        (AFTER, [call("x"), call("a"), call("x")], 2, 1),
        (NEVER, [call("x"), call("a"), call("a"), call("b")], 3, 1),
        (REPEATS | {"max": 2}, [call("x"), *[call("a")] * 3], 3, 1),
        (ABC | {"strict": True}, [call(tool) for tool in "abxc"], 2, 1),
        (FLOWS, [call("x"), call("read", "KEY-1"), call("read", "KEY-2"), call("post", b="KEY-2 KEY-1")], 3, 1),
    ],
)
def test_a_violation_points_at_the_call_and_at_its_cause(rule, made, blamed, cause, write):
    (finding,) = assay.evaluate(policy=[rule], traces=write("t.jsonl", made)).findings
    assert finding.location.line == blamed + 1
    assert [place.line for place in finding.related if place.file == "t.jsonl"] == [cause + 1]


@pytest.mark.parametrize(
    ("rule", "made", "exercised"),
    [
        (ABC, "a", True),
        (BEFORE, "b", True),
        (BEFORE, "a", False),
        (FLOWS, "read", True),
        (NEVER | {"trigger": ENV}, [call("a", path="env")], True),
        (NEVER | {"trigger": ENV}, [call("a", path="x"), call("b")], False),
        (BEFORE | {"first": ENV}, [call("a", path="env")], False),
    ],
)
def test_a_rule_is_exercised_only_by_a_call_that_it_is_about(rule, made, exercised):
    assert judge([rule | {"id": "r"}], made).summary.unexercised_rules == (() if exercised else ("r",))


def test_a_guard_refuses_a_call_that_breaks_a_warning_rule_and_an_error_rule():
    guard = assay.Guard([BEFORE | {"severity": "warning"}, ONCE | {"tool": "b"}])
    assert [bool(guard.check("b")), bool(guard.check("b"))] == [True, False]


def test_a_guard_starts_a_window_at_the_end_of_the_reply():
    guard = assay.Guard([AFTER | {"within": 2}])
    assert all(guard.check(tool, {}, group=0) for tool in "axxx")
    assert [bool(guard.check(tool, {})) for tool in "xxb"] == [True, False, True]


def test_a_guard_forgets_that_a_result_was_unknown_once_it_is_an_error():
    guard = assay.Guard([GROUNDED])
    pending = guard.check("get", {})
    assert [f.kind for f in guard.check("pay", {"card": "c_1"}).findings] == ["unverified"]
    guard.record(pending, "c_1", is_error=True)
    assert [f.kind for f in guard.check("pay", {"card": "c_1"}).findings] == ["violation"]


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
        [ONCE | {"tool": "a*b"}],
    ],
)
def test_a_part_that_is_not_enforced_as_written_gets_a_warning(policy):
    assert [n.code for n in assay.load_policy(policy).notices if n.severity == "warning"] == ["W_NOT_ENFORCED"]


def test_a_file_that_holds_no_policy_is_refused(write):
    assert refusal(assay.load_policy, write("p.yaml", "deny x\n"))[0].code == "E_POLICY_PARSE"


def test_a_near_spelling_is_pointed_out_without_failing_the_run():
    run = judge([BEFORE | {"first": "log*", "then": "cancle_order"}], "cancel_order")
    assert (run.exit_code, [finding.code for finding in run.diagnostics]) == (0, ["W_TOOL_SPELLING"])
