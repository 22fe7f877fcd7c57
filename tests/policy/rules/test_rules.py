"""Each rule, through `evaluate`. Traces are written as `a b+c`: b and c come in one reply."""

import pytest
from builders import call, episode, judge, refusal, steps

import assay


def rule(kind, **fields):
    return [{"type": kind, **fields}]


BEFORE = rule("before", first="a", then="b")
AFTER = rule("after", trigger="a", then="b")
NEVER = rule("never_after", trigger="a", forbidden="b")
SOON = rule("eventually", tool="a", within=2)
ABC = rule("sequence", tools=["a", "b", "c"])
STRICT = rule("sequence", tools=["a", "b"], strict=True)


@pytest.mark.parametrize(
    ("policy", "trace", "blamed"),
    [
        (rule("require", tool="a"), "b", [None]), (rule("require", tool="a"), "", [None]), (rule("require", tool="a"), "b a", []),
        (SOON, "b", [None]), (SOON, "b b", [1]), (SOON, "b b a", [1]), (SOON, "b a", []), (SOON, "b c+a", []), (SOON, "b b b b", [1]),
        (rule("max_calls", tool="a", max=1), "a a b a", [1, 3]), (rule("max_calls", tool="a", max=0), "b a", [1]),
        (BEFORE, "b b a b", [0, 1]), (BEFORE, "a b", []), (BEFORE, "a+b", [1]), (BEFORE, "b+a", [0]), (BEFORE, "a+c b", []),
        (rule("before", first="*_check_*", then="*_create_*"), "db_create_x db_check_x", [0]),
        (rule("before", first="get_*", then="*"), "get_a x", []),
        (rule("before", first=["a", "z"], then=["b", "c*"]), "c1 z b", [0]),
        (AFTER, "a b c", []), (AFTER, "a a b", [1]), (AFTER, "a", [0]), (AFTER, "a+b", [0]), (AFTER, "a+c b", []), (AFTER, "a c+b", []),
        (rule("after", trigger="a", then="b", within=2), "a a b", []), (rule("after", trigger="a", then="b", within=2), "a c c b", [2]),
        (NEVER, "b a b b", [2, 3]), (NEVER, "a+b", [1]), (NEVER, "b+a", [0]), (NEVER, "b+a+a", [0]), (NEVER, "b+c a", []),
        (rule("never_after", trigger="a", forbidden="a"), "a a", [1]),
        (ABC, "a b", [1]), (ABC, "a x b x c a", []), (ABC, "x", []), (ABC, "a c b c", [1]), (ABC, "b", [0]),
        (rule("sequence", tools=["a", "b", "a"]), "a b a", []), (ABC, "a+b b c", [1]), (ABC, "b+a b c", [0]),
        (STRICT, "x a b x", []), (STRICT, "a x b", [1]),
        (rule("blocklist", pattern="adm"), "x sysadmin", [1]),
        (rule("max_repeats", max=2), "a a b a a a a", [5, 6]), (rule("max_repeats", max=1, tool="b"), "a a b a b b", [5]),
        ({"deny": ["ex*", "*sh", "*ll*", "a*b"]}, "exec bash hello axb a*b x", [0, 1, 2, 3, 4]),
        ({"allow": ["*"], "deny": ["x"]}, "a", []), ({"allow": []}, "a", [0]), ({"tools": {"allow": ["a"]}, "allow": ["b"]}, "a b c", [2]),
        ({"aliases": {"G": ["a", "b"]}, "deny": ["G"]}, "a G b", [0, 2]),
        ({"aliases": {"G": ["a"], "H": ["b"]}, "allow": ["G"]}, "a b", [1]),
        ({"aliases": {"G": ["a", "b"]}, "sequences": rule("max_calls", tool="G", max=1)}, "a b", [1]),
        ({"tool_classes": {"a": ["net"]}, "tools": {"deny_classes": ["net"]}}, "b a", [1]),
        ({"tool_classes": {"a": ["ro"]}, "tools": {"allow_classes": ["ro"], "allow": ["b"]}}, "a b c", [2]),
        ({"limits": {"max_tool_calls_total": 2}}, "a a a a", [2, 3]),
        ({"schemas": {"a": {"type": "object"}}, "enforcement": {"unconstrained_tools": "deny"}}, "a b", [1]),
    ],
)  # fmt: skip
def test_each_offending_call_is_blamed(policy, trace, blamed):
    assert steps(policy, trace) == blamed


@pytest.mark.parametrize(
    "policy",
    [
        {
            "schemas": {
                "read": {"required": ["path"], "properties": {"path": {"$ref": "#/$defs/p"}}},
                "$defs": {"p": {"pattern": "^/app/"}},
            }
        },
        {"read": {"required": ["path"], "properties": {"path": {"pattern": "^/app/"}}}},
        {"constraints": [{"tool": "read", "params": {"path": {"matches": "^/app/"}}}]},
        {"constraints": {"read": {"path": "^/app/"}}},
        {"tools": {"arg_constraints": {"read": {"path": {"pattern": "^/app/"}}}, "require_args": {"read": ["path"]}}},
        {
            "tools": {
                "arg_constraints": {
                    "read": {"type": "object", "required": ["path"], "properties": {"path": {"pattern": "^/app/"}}}
                }
            }
        },
        rule("args", tool="re*", schema={"required": ["path"], "properties": {"path": {"pattern": "^/app/"}}}),
    ],
)
def test_every_dialect_of_argument_constraints_is_enforced(policy):
    assert steps(policy, [call("read", path="/app/a"), call("read", path="/etc"), call("read"), call("other")]) == [
        1,
        2,
    ]
    assert set(steps(policy, [{"tool": "read", "args": None}, {"tool": "read", "args": "{cut"}], "unverified")) == {
        0,
        1,
    }


def test_an_argument_may_be_named_like_a_schema_keyword():
    policy = {"tools": {"arg_constraints": {"find": {"type": {"enum": ["f"]}, "pattern": {"maxLength": 2}}}}}
    assert steps(policy, [call("find", type="f", pattern="ab"), call("find", type="d")]) == [1]


def test_the_first_hit_wins_for_one_call():
    policy = {"deny": ["a"], "allow": ["c"], "schemas": {tool: {"required": ["x"]} for tool in "abc"}}
    assert [f.code for f in judge(policy, "a b c").findings] == ["E_TOOL_DENIED", "E_TOOL_NOT_ALLOWED", "E_ARG_SCHEMA"]


def test_a_tool_without_a_schema_is_a_finding_only_where_the_policy_says_so():
    schemas = {"schemas": {"a": {"type": "object"}}}
    assert judge(schemas, "b").findings == ()
    warned = judge(schemas | {"enforcement": {"unconstrained_tools": "warn"}}, "b")
    assert (warned.results[0].status, warned.exit_code) == ("warn", 0)


def test_selectors_read_the_arguments():
    admin = rule("before", first={"tool": "login", "args_match": {"role": "^admin$"}}, then="drop")
    assert steps(admin, [call("login", role="guest"), call("drop"), call("login", role="admin"), call("drop")]) == [1]
    env = rule("never_after", trigger={"tool": "read", "args_match": {"path": r"\.env$"}}, forbidden="post")
    assert steps(
        env, [call("read", path="a.txt"), call("read"), call("post"), call("read", path=".env"), call("post")]
    ) == [4]
    assert steps(env, [{"tool": "read", "args": None}, call("post")], "unverified") == [0]
    as_json = rule("max_calls", tool={"tool": "pay", "args_match": {"to": r'^\["x",1\]$'}}, max=0)
    assert steps(as_json, [call("pay", to=["x", 1])]) == [0]


@pytest.mark.parametrize(
    ("policy", "made", "blamed"),
    [
        (BEFORE, [call("a", id=1), call("b", id="1"), call("b", id=2), call("a"), call("b", id=3)], [2, 4]),
        (rule("after", trigger="a", then="b", within=5), [call("a", id=1), call("a", id=2), call("b", id=2)], [0]),
        (NEVER, [call("a", id=1), call("b", id=2), call("b", id=1)], [2]),
        (rule("max_calls", tool="a", max=1), [call("a", id=1), call("a", id=2), call("a", id=1.0)], [2]),
    ],
)
def test_same_makes_a_rule_hold_per_value(policy, made, blamed):
    policy = [policy[0] | {"same": "id"}]
    assert steps(policy, made) == blamed
    assert judge(policy, [call("a", id=1), call("b"), call("a")]).exit_code != 0


def test_a_then_call_without_the_same_argument_is_not_measured():
    run = judge([BEFORE[0] | {"same": "id"}], [call("a", id=1), call("b")])
    assert (run.exit_code, run.results[0].status) == (3, "error")


GROUNDED = rule("grounded", tool="pay", args="$..card")


@pytest.mark.parametrize(
    ("result", "grounded"),
    [
        ({"cards": [{"id": "c_1"}]}, True), ('{"id": "c_1"}', True), ("Your card is c_1.", True),
        ({"content": [{"type": "text", "text": '{"id": "c_1"}'}]}, True),
        ({"id": "c_12"}, False), ({"note": "card c_1"}, False), ("c_12", False), ("c_1-b", False), ({"c_1": 1}, False),
    ],
)  # fmt: skip
def test_grounded_wants_a_whole_value_of_an_earlier_result(result, grounded):
    assert steps(GROUNDED, [call("get", result), call("pay", "", to=[{"card": "c_1"}])]) == ([] if grounded else [1])


def test_grounded_ignores_errors_later_results_and_parallel_ones():
    pay, found = call("pay", "", card="c_1"), call("get", "c_1")
    assert steps(GROUNDED, [found | {"is_error": True}, pay, found]) == [1]
    assert steps(GROUNDED, [found | {"group": 0}, pay | {"group": 0}, pay]) == [1]
    assert steps(GROUNDED, [call("get"), pay], "unverified") == [1]
    assert steps(GROUNDED, [call("get"), found, pay], "unverified") == []


def test_grounded_reads_only_the_user_turns_before_the_call():
    policy, pay = [GROUNDED[0] | {"sources": ["results", "user"]}], call("pay", "", card="New York")
    assert steps(policy, [pay], prompt="Use New York, please") == []
    assert steps(GROUNDED, [pay], prompt="Use New York, please") == [0]
    assert steps(policy, [pay, pay], user_turns=[{"text": "Hi", "step": 0}, {"text": "New York", "step": 1}]) == [0]


def test_a_grounded_path_that_selects_nothing_is_listed_as_never_exercised():
    assert judge(GROUNDED, [call("pay", "", card_id="x")]).summary.unexercised_rules == ("grounded_pay",)
    assert judge(GROUNDED, [call("pay", "", card="x")]).summary.unexercised_rules == ()


def test_never_flows_follows_the_text_and_keeps_it_out_of_the_report():
    policy = [{"type": "never_flows", "from": "read", "to": ["post"], "pattern": "KEY-[0-9A-F]{4}"}]
    read, post = call("read", '{"k": "\\u004bEY-12AB"}'), call("post", "", body={"t": ["see KEY-12AB"]})
    run = judge(policy, [post, read, call("post", "", body="KEY-9999"), post])
    assert [finding.step for finding in run.findings] == [3]
    assert "12AB" not in str(assay.dump_run(run)) + str(
        assay.explain(episode([call("read", "KEY-12AB"), post]), policy)
    )
    assert steps(policy, [call("read"), post], "unverified") == [1]
    assert steps(policy, [read, {"tool": "post", "args": None}], "unverified") == [1]


def test_max_repeats_compares_arguments():
    policy = rule("max_repeats", max=1)
    assert steps(policy, [call("a", x=1, y=2), call("a", y=2, x=1), call("a", x=2)]) == [1]
    assert steps(policy, ["a", "a"], "unverified") == [1]


def test_an_episode_cut_short_is_never_green_but_its_violations_stand():
    assert judge({"deny": ["x"]}, "a", complete=False).exit_code == 3
    assert judge({"deny": ["x"]}, "x", complete=False).exit_code == 1
    assert steps(rule("require", tool="z"), "a", complete=False) == []


def test_id_message_and_severity():
    run = judge([BEFORE[0] | {"id": "Mine", "message": "Log in first", "severity": "warning"}], "b")
    (finding,) = run.findings
    assert (finding.rule, finding.severity, run.results[0].status) == ("Mine", "warning", "warn")
    assert finding.message.startswith("Log in first")


def test_on_error_allow_excuses_only_what_could_not_be_measured():
    policy = {"on_error": "allow", "schemas": {"a": {"required": ["x"]}}}
    assert judge(policy, ["a"]).results[0].status == "allowed_on_error"
    assert judge(policy, "a").exit_code == 1


def test_a_near_spelling_in_the_traces_is_pointed_out():
    run = judge(rule("before", first="login", then="cancle_order"), "cancel_order")
    assert "did you mean `cancel_order`" in run.diagnostics[0].message
    assert run.summary.unexercised_rules == ("before_login_then_cancle_order",)


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (rule("sequence", tools=["a", "b"], strcit=True), "`strict`"),
        (rule("sequence", tools=["a", "b"], strict="false"), "true or false"),
        (rule("require", tool={"tool": "a", "args_match": {"x": "("}}), "not valid"),
        (rule("befor", first="a", then="b"), "`before`"),
        (rule("before", first="a", then="a"), "never fail"),
        (rule("before", first="*", then="a"), "never fail"),
        (rule("before", first=["a", "b"], then="a"), "never fail"),
        (rule("before", first="a", then=[]), "never fail"),
        (rule("sequence", tools=["a"]), "never fail"),
        (rule("args", tool="a", schema={}), "never fail"),
        (rule("grounded", tool="a", args="card"), "JSONPath"),
        (rule("grounded", tool="a", args="$[?search(@, 'a')]"), "no time limit"),
        (rule("max_calls", tool="a", max=-1), "negative"),
        (rule("max_calls", tool="a", max=1.9), "whole number"),
        ([BEFORE[0] | {"id": "x"}, AFTER[0] | {"id": "x"}], "another rule has the id"),
        ({"denny": ["a"]}, "`deny`"),
        ({"tools": {"alow": ["a"]}}, "`allow`"),
        ({"name": "n", "rules": [{"deny": "x"}]}, "unknown key"),
        ({"type": "object", "required": ["a"]}, "one schema"),
        ({"schemas": {"a": {"$defs": {"p": {}}}, "$defs": {"p": {}}}}, "both"),
        ({"schemas": {"a": {"type": "objekt"}}}, "not a valid JSON Schema"),
        ({"constraints": [{"tool": "a", "params": {"p": {"match": "x"}}}]}, "`matches`"),
    ],
)
def test_a_wrong_or_toothless_rule_is_refused_at_load(policy, said):
    assert said in "".join(map(str, refusal(assay.load_policy, policy)))


@pytest.mark.parametrize("policy", [{"allow": ["*"]}, {"version": "2.0"}, {"a": {"description": "x"}}])
def test_a_policy_that_refuses_nothing_cannot_gate(policy):
    assert refusal(judge, policy, "a")[0].code == "E_CANNOT_FAIL"


def test_a_policy_run_without_any_call_is_wrong_input_unless_allowed():
    assert assay.evaluate(policy={"deny": ["x"]}, traces=episode()).reason_code == "E_NO_CALLS"
    assert assay.evaluate(policy={"deny": ["x"]}, traces=episode(), allow_no_calls=True).passed


def test_a_call_without_a_name_is_an_input_error():
    assert refusal(judge, {"deny": ["x"]}, [{"command": "x"}])[0].code == "E_TRACE_INVALID"


def test_a_bare_list_of_names_is_an_exact_order():
    def blamed(made):
        return [f.step for f in assay.evaluate(policy=["a", "b"], traces=episode(made)).findings]

    assert [blamed(made) for made in ("a b", "a", "b a", "a b c")] == [[], [None], [0], [2]]


def test_an_episode_that_may_hide_calls_is_not_measured():
    assert judge({"deny": ["x"]}, "a", warnings=["commands are in the text"]).results[0].status == "error"


SMALL = rule("args", tool="refund", schema={"properties": {"amount": {"maximum": 500}}})
ADK = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}


def span(**attributes):
    return [
        {
            "trace_id": "t",
            "span_id": "s",
            "name": "n",
            "start_time": 1,
            "attributes": ADK | {k.replace("__", "."): v for k, v in attributes.items()},
        }
    ]


@pytest.mark.parametrize(
    ("trace", "exit_code"),
    [
        ([{"tool": "refund", "args": '"{\\"amount\\": 9000}"'}], 1),
        ([{"tool": "refund", "args": 9000}], 3),
        ([{"tool": "refund", "amount": 9000}], 3),
        (span(gen_ai__tool__call__arguments='{"input_str": "x", "inputs": {"amount": 9000}, "metadata": {}}'), 1),
        (span(gen_ai__tool__call__arguments='{"input_str": "{\'amount\': 9000}", "tags": []}'), 1),
        (span(gcp__vertex__agent__tool_call_args="{}", gcp__vertex__agent__tool_response="{}"), 3),
    ],
)
def test_arguments_that_are_wrapped_or_hidden_do_not_pass(trace, exit_code):
    assert assay.evaluate(policy=SMALL, traces=trace).exit_code == exit_code


@pytest.mark.parametrize(
    "schema", [{"type": "object", "amount": {"maximum": 5}}, {"properties": {"amount": {"max": 5}}}, {"maximum": 5}]
)
def test_a_schema_that_misses_its_argument_is_refused(schema):
    assert refusal(assay.load_policy, rule("args", tool="a", schema=schema))[0].fix


def test_the_value_that_a_selector_read_is_in_the_key():
    policy = rule("max_calls", tool={"tool": "sh", "args_match": {"c": "rm"}}, max=0)
    first, again, worse = (
        judge(policy, [call("sh", c=c, cwd=cwd)]).findings[0].key
        for c, cwd in (("rm a", 1), ("rm a", 2), ("rm -rf /", 1))
    )
    assert first == again != worse


@pytest.mark.parametrize(
    ("text", "value", "blamed"),
    [
        ("balance -500", 500, [1]),
        ("balance -500", -500, []),
        ("卡号是card_9。", "card_9", []),
        ("去北京市", "北京", []),
    ],
)
def test_grounded_knows_signs_and_scripts_without_spaces(text, value, blamed):
    assert steps(GROUNDED, [call("get", text), call("pay", "", card=value)]) == blamed


UNKNOWN_A, ENV = {"tool": "a", "args": None}, {"tool": "a", "args_match": {"path": "env"}}


@pytest.mark.parametrize(
    ("policy", "made", "exit_code"),
    [
        (rule("before", first=ENV, then="b"), [UNKNOWN_A, call("b")], 3),
        (rule("before", first=ENV, then="b"), [call("b"), UNKNOWN_A], 1),
        (rule("require", tool=ENV), [UNKNOWN_A], 3),
        (rule("after", trigger="b", then="a", same="id"), [call("b", id=1), UNKNOWN_A], 3),
        (rule("never_after", trigger=ENV, forbidden="b"), [UNKNOWN_A, call("a", path="env"), call("b")], 1),
        (rule("max_repeats", max=1), [call("a", x="abcdef"), call("a", x="abc...[TRUNCATED]")], 3),
        (rule("max_repeats", max=1), [call("a", x=1), call("a", x=True)], 0),
    ],
)
def test_a_violation_is_claimed_only_when_it_is_certain(policy, made, exit_code):
    assert judge(policy, made).exit_code == exit_code
