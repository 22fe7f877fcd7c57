import pytest
from builders import call, episode, judge

import assay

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
