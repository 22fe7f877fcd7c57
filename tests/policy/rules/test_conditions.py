"""`facts` and `assert`."""

import json
import pickle
import re
import sys
from pathlib import Path

import pytest
from builders import call, episode, judge, process, refusal, suite

import assay

FACTS = {
    "order": {"from": ["get_order", "cancel"], "key": "$.id"},
    "profile": {"from": "get_user"},
    "item": {"from": "get_order", "each": "$.items.*", "key": "$.sku"},
}
ORDER = {"id": 7, "status": "delivered", "items": [{"sku": "a", "price": 2}, {"sku": "b", "price": 2.5}]}
LOOKUP = call("get_order", json.dumps(ORDER), id=7)


def policy(that, **keys):
    return {"facts": FACTS, "sequences": [{"id": "r", "type": "assert", "tool": "cancel", "that": that, **keys}]}


def chat(*turns):
    """Each turn is the user's text, or the agent's text and then the tools that it calls."""
    messages = []
    for n, turn in enumerate(turns):
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn})
            continue
        made = [
            {"id": f"{n}{k}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
            for k, tool in enumerate(turn[1:])
        ]
        messages.append({"role": "assistant", "content": turn[0], "tool_calls": made})
        messages += [{"role": "tool", "tool_call_id": entry["id"], "content": "ok"} for entry in made]
    return {"messages": messages}


@pytest.mark.parametrize(
    ("that", "exit_code"),
    [
        ("order(args.id).status == 'delivered'", 0),
        ("order('7').status == 'pending'", 1),
        ("order().id == 7 && size(all_order()) == 1", 0),
        ("item('b').price * 2.0 == 5.0", 0),
        ("sum(all_item().map(i, i.price)) == 4.5", 0),
        ("order(8) == null && profile() == null", 0),
        ("order(8).status == 'pending'", 3),
        ("order(7).state == 'pending'", 3),
        ("order(8).status == 'pending' || args.id == 7", 0),
        ("args.id * 2 == 14", 3),
        ("args.id", 3),
        ("args.big == '9007199254740993'", 0),
        ("tool == 'cancel' && agent == null && meta.shop == 'x'", 0),
        ("cel.bind(o, order(args.id), math.greatest(o.items.map(i, i.price)) > 2)", 0),
        ("args.?note.orValue('').trim() == ''", 0),
    ],
)
def test_a_condition_holds_fails_or_cannot_be_measured(that, exit_code):
    assert (
        judge(policy(that), [LOOKUP, call("cancel", "ok", id=7, big=2**53 + 1)], meta={"shop": "x"}).exit_code
        == exit_code
    )


@pytest.mark.parametrize(
    ("earlier", "exit_code"),
    [
        ([call("get_order", ORDER | {"status": "pending"})], 0),
        ([call("get_order", ORDER | {"status": "pending"}), LOOKUP], 1),
        ([LOOKUP, call("get_order", ORDER | {"status": "pending"}) | {"is_error": True}], 1),
        ([call("get_order", {"content": [], "structuredContent": ORDER})], 1),
        ([call("get_order", ORDER | {"status": "pending"}), call("get_order", None)], 3),
        ([call("get_order", None), call("get_order", ORDER | {"status": "pending"})], 0),
        ([call("get_order", ORDER | {"status": "pending"}) | {"group": 1}], 3),
        ([call("get_order", {"id": 7, "status": "pend...[TRUNCATED]"})], 3),
    ],
)
def test_a_fact_is_the_latest_successful_result_of_an_earlier_reply(earlier, exit_code):
    made = [*earlier, call("cancel", "ok", id=7) | {"group": 1}]
    assert judge(policy("order(args.id).status == 'pending'"), made).exit_code == exit_code


def test_a_misspelt_key_does_not_pass_for_a_fact_that_was_never_shown():
    given = policy("order(args.id) == null") | {"facts": {"order": {"from": "get_order", "key": "$.Id"}}}
    assert judge(given, [LOOKUP, call("cancel", "ok", id=7)]).reason_code == "E_NAME_MISMATCH"


def test_a_finding_gives_the_expression_its_values_and_their_sources(write):
    made = [call("get_user", {"vip": False}), LOOKUP, call("cancel", "ok", id=7)]
    path = write("t.json", json.dumps(episode(made), indent=1))
    (finding,) = assay.evaluate(
        policy=policy("order(args.id).status == 'pending' || profile().vip"), traces=path
    ).findings
    assert "`order(args.id).status == 'pending' || profile().vip`" in finding.message
    assert 'order(7).status was "delivered", profile().vip was false, args.id was 7' in finding.message
    lines = Path(path).read_text().splitlines()
    assert [lines[place.line].strip() for place in finding.related[1:]] == [
        '"tool": "get_order",',
        '"tool": "get_user",',
    ]


@pytest.mark.parametrize(
    ("that", "said"),
    [
        ("cel.bind(o, order(args.id), o.status == 'pending')", 'order(7).status was "delivered"'),
        ("args.skus.all(s, item(s).price < 2.2)", 'item("b").price was 2.5'),
        ("order(8).status == 'x'", "had not been shown order(8)"),
        ("order(args.id).stats == 'x'", "order(7) has no field `stats`\n  fix: did you mean `status`?"),
        ("args.id * 2 > 1", "write `2.0`"),
        ("reply.text == ''", "does not hold what was said"),
    ],
)
def test_a_finding_names_what_decided_it(that, said):
    assert said in str(judge(policy(that), [LOOKUP, call("cancel", "ok", id=7, skus=["a", "b"])]).findings[0])


@pytest.mark.parametrize(
    ("written", "line", "column", "said"),
    [
        ("that: ordr(args.id).status == 'x'", 4, 11, "did you mean `order`"),
        ('that: "args.id == \\"x\\" && usr == \'y\'"', 4, 32, "did you mean `user`"),
        ("that: >-\n      args.id == 1\n      && order(1).status.startswith('p')", 6, 26, "did you mean `startsWith`"),
        ("that: args.id == 1 and args.x", 4, 24, "write `&&` for `and`"),
        ("that: reply.indx == 0", 4, 17, "did you mean `index`"),
        ("that: user.matches('(')", 4, 24, "RE2"),
        ("that: user.matches('\\byes')", 4, 24, "raw"),
        ("that: order.status == 'x'", 4, 11, "write `order()`"),
        ("that: 1 == 1", 4, 5, "can never fail"),
        ("that: args.id == 1 || true", 4, 5, "can never fail"),
        ("that: false", 4, 5, "constant"),
        ("that: user", 4, 5, "not true or false"),
        ("when: false\n    that: args.x", 4, 5, "can never fail"),
    ],
)
def test_a_faulty_expression_is_refused_at_its_line_and_column(write, written, line, column, said):
    text = f"facts: {{order: {{from: get_order, key: $.id}}}}\nsequences:\n  - type: assert\n    {written}\n"
    (finding,) = refusal(assay.load_policy, write("p.yaml", text))
    assert (finding.location.line, finding.location.column) == (line, column)
    assert said in str(finding)


@pytest.mark.parametrize(
    ("that", "when", "blamed"),
    [
        ("user.matches('(?i)yes')", None, [0]),
        ("reply.text == ''", None, [1, 2]),
        ("reply.size == 1", None, [1, 2]),
        ("messages.exists(m, m.role == 'assistant' && m.text == 'Doing it')", None, [0]),
        ("false", "reply.index > 0", [2]),
    ],
)
def test_a_condition_reads_the_conversation_up_to_its_call(that, when, blamed):
    turns = ["Cancel it", [None, "cancel"], ["Sure?"], "Yes", ["Doing it", "cancel", "cancel"], ["Done"]]
    run = assay.evaluate(policy=policy(that, when=when), traces=chat(*turns))
    assert [(finding.kind, finding.step) for finding in run.findings] == [("violation", step) for step in blamed]


def test_what_the_user_said_is_hidden_with_the_prompts_and_credentials_always():
    traces = chat('My "secret" plan\nis this, ghp_' + "a1B2" * 9, [None, "cancel"])
    assert "a1B2a1B2" not in repr(assay.evaluate(policy=policy("user == 'yes'"), traces=traces).findings)
    assert "plan" not in repr(
        assay.evaluate(policy=policy("user == 'yes'"), traces=traces, redact_prompts=True).findings
    )


def test_a_rule_with_when_is_exercised_only_where_that_is_true():
    given = policy("args.id == 7", when="args.id > 5")
    assert [judge(given, [call("cancel", "", id=n)]).summary.unexercised_rules for n in (7, 1)] == [(), ("r",)]


@pytest.mark.parametrize(("broken", "exit_code"), [(0, 0), (1, 0), (2, 1)])
def test_max_rate_lets_a_share_of_the_exercising_episodes_warn(broken, exit_code):
    given = policy("args.id == 7", max_rate=0.25)
    traces = [episode([call("cancel", "", id=7 + (n < broken))], id=f"e{n}") for n in range(4)] + [episode("other")] * 9
    run = assay.evaluate(policy=given, traces=traces)
    assert (run.exit_code, run.summary.counts.get("warn", 0)) == (exit_code, broken)
    assert [finding.message.split(": ")[-1] for finding in run.diagnostics] == ["2 of 4"] * exit_code
    assert assay.explain(traces, given).exit_code == exit_code
    shards = [assay.evaluate(policy=given, traces=traces, shard=(n, 3)) for n in (1, 2, 3)]
    assert assay.merge(shards).exit_code == exit_code
    assert not assay.Guard(given).check("cancel", {"id": 8})


def test_a_guard_takes_both_sides_words_and_survives_pickling():
    guard = assay.Guard(
        policy("user == 'yes' && messages.exists(m, m.text == 'Sure?') && order(args.id) != null"), prompt="Cancel 7"
    )
    guard.record(guard.check("get_order", {"id": 7}, group=0), ORDER)
    guard.assistant("Sure?")
    assert not guard.check("cancel", {"id": 7})
    guard = pickle.loads(pickle.dumps(guard))
    guard.user("yes")
    assert not guard.check("cancel", {"id": 8}, group=0)
    assert guard.check("cancel", {"id": 7}, group=0)


def test_a_guard_continues_an_earlier_conversation():
    rules = [
        {"type": "before", "first": "login", "then": "pay"},
        {"type": "max_calls", "tool": "login", "max": 1},
        {"type": "assert", "tool": "pay", "that": "user == 'yes'"},
    ]
    guard = assay.Guard(rules, history=chat("Hi", [None, "login"], ["Pay?"], "yes")["messages"])
    assert [bool(guard.check(tool, {})) for tool in ("login", "pay")] == [False, True]
    assert not assay.Guard(rules, history=[]).check("pay", {})
    assert "2 conversations" in refusal(assay.Guard, rules, history=[episode("a"), episode("b")])[0].message


def test_a_guard_learns_late_that_a_call_failed():
    guard = assay.Guard(
        [
            {"type": "before", "first": "login", "then": "pay"},
            {"type": "max_calls", "tool": {"tool": "pay", "outcome": "ok"}, "max": 1},
        ]
    )
    guard.record(guard.check("login", {}), ValueError("wrong password"))
    assert "the one at call 0 failed" in guard.check("pay", {}).reason
    guard.record(guard.check("login", {}), "ok")
    guard.record(guard.check("pay", {}), "declined", is_error=True)
    guard.record(guard.check("pay", {}), "paid")
    assert not guard.check("pay", {})


@pytest.mark.parametrize(
    ("that", "status"),
    [
        ("response.contains(prompt) && meta.n == 2", "pass"),
        ("calls.exists(c, c.tool == 'get_order' && c.result.status == 'pending')", "fail"),
        ("calls[0].args.id == 7 && messages[1].role == 'assistant'", "pass"),
        ("calls.all(c, !c.is_error)", "error"),
    ],
)
def test_the_check_reads_the_whole_episode(that, status):
    traces = episode([LOOKUP], response="p, ok", meta={"n": 2})
    assert (
        assay.evaluate(suite({"expected": {"type": "assert", "that": that}}), traces=traces).results[0].status == status
    )


def test_without_the_extra_the_error_gives_the_line_to_run(write):
    write("cel_expr_python.py", "raise ImportError")
    write("p.yaml", json.dumps(policy("args.id == 7")))
    done = process("run", "--policy", "p.yaml", "--trace-file", write("t.jsonl", [episode("a")]))
    assert done.returncode == 2
    assert "pip install '.[cel]'" in done.stdout + done.stderr


def test_a_policy_without_conditions_does_not_import_cel(monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    assert judge({"facts": FACTS, "deny": ["a"]}, "a").exit_code == 1


@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_written_policies_blame_the_labelled_calls(domain, shared):
    corpus = shared / "corpus/rules"
    name = f"{domain}.tau2.json.gz"
    expected = json.loads((corpus / "expected.json").read_text())[name]
    run = assay.evaluate(policy=corpus / f"{domain}.yaml", traces=corpus / name)
    for kind, key in ("violation", "broken"), ("unverified", "unmeasured"):
        assert sorted([f.rule, f.episode, f.step] for f in run.findings if f.kind == kind) == sorted(expected[key])


def test_each_broken_trace_of_the_retail_example_breaks_the_rule_that_its_readme_names():
    folder = Path(__file__).parents[3] / "examples" / "retail"
    listed = re.findall(r"(?m)^\| `(.*)\.json` \| `(\w+)`", (folder / "README.md").read_text())
    run = assay.evaluate(policy=folder / "policy.yaml", traces=folder / "traces")
    assert sorted((finding.episode, finding.rule) for finding in run.findings) == sorted(listed)
    assert {rule for _, rule in listed} == set(run.plan.rules)


@pytest.mark.parametrize(
    ("that", "made", "exit_code"),
    [
        ("!args.q.contains('DROP')", [call("cancel", "", q="a\0 DROP")], 1),
        ("sum(args.p) < 5 && math.greatest(args.p) <= 1 && size(args.p) < 2.5", [call("cancel", "", p=[1, 1])], 0),
        ("args.total <= sum(args.p)", [call("cancel", "", total=0.8, p=[0.1, 0.7])], 0),
        ("tool != 'cancel'", [call("mcp__shop__cancel", "")], 1),
        ("agent == 'main'", [call("cancel", "")], 0),
        ("!('Force' in args)", [call("cancel", "", force=True)], 2),
        ("order(7).status == 'delivered'", [call("get_order", str(ORDER)), call("cancel", "")], 0),
        (
            "order(7).status == 'delivered'",
            [LOOKUP, call("get_order", f"```{json.dumps(ORDER)}```"), call("cancel", "")],
            3,
        ),
        ("order(7) == null", [call("get_order", {"number": 7}), call("cancel", "")], 3),
        ("order(7) == null", [call("get_order", [ORDER]), call("cancel", "")], 3),
        ("order(7) == null", [call("get_order", {"error": "no such order"}), call("cancel", "")], 0),
    ],
)
def test_values_as_agents_write_them_neither_slip_through_nor_trip_a_condition(that, made, exit_code):
    assert judge(policy(that), made).exit_code == exit_code


def test_an_integer_that_a_trace_would_give_as_text_is_refused():
    assert refusal(assay.load_policy, policy("args.id != 9007199254740993"))[0].fix == "put it in quotes"


PICTURE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]}


@pytest.mark.parametrize(("before", "exit_code"), [(("Sure?",), 1), ((None, "screenshot"), 0)])
def test_a_picture_replaces_an_earlier_yes_unless_a_tool_took_it(before, exit_code, tmp_path):
    trace = chat("yes", before)["messages"] + [PICTURE] + chat((None, "cancel"))["messages"]
    assay.ingest(trace, output=tmp_path / "t.jsonl")
    for form in trace, tmp_path / "t.jsonl":
        assert assay.evaluate(policy=policy("user == 'yes'"), traces=form).exit_code == exit_code


@pytest.mark.parametrize(
    ("that", "args", "exit_code"),
    [
        ("args.id != profile()", {"id": "7"}, 3),
        ("args.id == profile()", {"id": "7"}, 3),
        ("profile() != '7'", {}, 3),
        ("args.id != profile()", {"id": "8"}, 0),
        ("args.id == profile()", {"id": 7}, 0),
        ("args.id != string(int(profile()))", {"id": "7"}, 1),
        ("args.n <= profile()", {"id": "7", "n": 7}, 0),
    ],
)
def test_a_result_of_digits_is_not_taken_to_differ_from_the_same_digits_as_text(that, args, exit_code):
    assert judge(policy(that), [call("get_user", "7"), call("cancel", **args)]).exit_code == exit_code


@pytest.mark.parametrize(
    ("amount", "limit", "exit_code"),
    [
        (10**20, 9 * 10**18, 3),
        ("1000.00", "950.00", 3),
        ("95", "100", 3),
        (10**20, 2 * 10**20, 0),
        ("960.00", "950.00", 1),
        ("2026-01-09", "2026-01-10", 0),
    ],
)
@pytest.mark.parametrize("that", ["args.amount <= profile().limit", "profile().limit >= args['amount']"])
def test_numbers_that_are_text_are_not_ordered_by_the_alphabet(that, amount, limit, exit_code):
    made = [call("get_user", json.dumps({"limit": limit})), call("cancel", amount=amount)]
    assert judge(policy(that), made).exit_code == exit_code


@pytest.mark.parametrize(("amount", "exit_code"), [("1000", 3), ("900", 0), ("960", 1)])
@pytest.mark.parametrize("that", ["args.amount <= '950'", '"950" >= args.amount'])
def test_digits_in_quotes_are_not_ordered_by_the_alphabet(that, amount, exit_code):
    assert judge(policy(that), [call("cancel", amount=amount)]).exit_code == exit_code


def test_false_in_a_mapping_is_the_expression_that_it_is_in_a_file():
    rule = {"type": "assert", "tool": "cancel", "when": "args.amount > 5", "that": False}
    assert [judge([rule], [call("cancel", amount=amount)]).exit_code for amount in (5, 6)] == [0, 1]
