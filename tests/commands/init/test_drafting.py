import json
import shlex
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import assay
from assay_core.commands.init.drafting import draft
from assay_core.parsing.nodes import Document, plain
from assay_core.parsing.yaml import parse_yaml
from assay_core.parsing.yaml_writer import block


def parsed(text):
    return plain(parse_yaml(Document("draft.yaml", "E_CFG_PARSE", text)))


def call(tool, **args):
    return {"tool_name": tool, "args": args}


def episode(prompt, *calls, **more):
    return {"prompt": prompt, "response": "Done.", "tool_calls": list(calls), **more}


LOOK, PAY = call("get_order", order_id=7), call("refund", order_id=7, amount=40)
NOTE = call("save", path="notes/a.txt")
OTHERS = [
    episode("Refund 8", call("get_order", order_id=8), call("refund", order_id=8, amount=12.5), NOTE),
    episode("Hello"),
]


def test_a_draft_passes_on_its_traces_without_a_notice(cli, write):
    write("runs/a.jsonl", [episode("Refund 7", LOOK, PAY), *OTHERS])
    assert cli("init", "--from-trace", "runs", "--heuristics", "--ci").code == 0
    for suite in "eval.yaml", "ci-eval.yaml":
        run = assay.evaluate(suite, strict=True)
        assert (run.exit_code, run.findings, len(run.results)) == (0, (), 3)


@pytest.mark.parametrize(
    ("calls", "code"),
    [
        ([LOOK, PAY, call("exec")], "E_TOOL_NOT_ALLOWED"),
        ([PAY, LOOK], "E_SEQUENCE_VIOLATION"),
        ([LOOK | {"group": 1}, PAY | {"group": 1}], "E_SEQUENCE_VIOLATION"),
        ([call("get_order", order_id=9), PAY], "E_SEQUENCE_VIOLATION"),
        ([LOOK, PAY, PAY], "E_SEQUENCE_VIOLATION"),
        ([LOOK], "E_TRACE_ASSERT_FAIL"),
        ([LOOK, call("refund", order_id=7, amount=4000)], "E_ARG_SCHEMA"),
        ([LOOK, call("refund", order_id=7, amount=-1)], "E_ARG_SCHEMA"),
        ([LOOK, call("refund", order_id=7, amount="40")], "E_ARG_SCHEMA"),
        ([LOOK, call("refund", order_id=7)], "E_ARG_SCHEMA"),
        ([LOOK, call("refund", order_id=7, amount=40, force=True)], "E_ARG_SCHEMA"),
        ([LOOK, PAY, call("save", path="../a")], "E_ARG_SCHEMA"),
        ([LOOK, PAY, NOTE, NOTE, NOTE], "E_SEQUENCE_VIOLATION"),
        ([LOOK, PAY, *(call("save", path=str(n)) for n in range(5))], "E_RATE_LIMIT"),
    ],
)
def test_a_draft_fails_on_misbehaviour(write, calls, code):
    assay.init(from_trace=write("a.jsonl", [episode("Refund 7", LOOK, PAY), *OTHERS]))
    run = assay.evaluate("eval.yaml", traces=[episode("Refund 7", *calls), *OTHERS])
    assert run.exit_code == 1
    assert code in {finding.code for finding in run.findings}


def test_a_draft_leaves_room_for_other_ids_and_like_amounts(write):
    assay.init(from_trace=write("a.jsonl", [episode("Refund 7", LOOK, PAY), *OTHERS]))
    new = episode("New", call("get_order", order_id=90210), call("refund", order_id=90210, amount=75.5))
    assert assay.evaluate(policy="policy.yaml", traces=[new]).findings == ()


def test_no_credential_or_argument_value_is_written(write):
    key = "sk-" + "a1B2" * 8
    records = [
        episode(f"Use {key}", call("login", **{key: 1, "user": "sam-the-user"}), id="first"),
        episode("Log in with swordfish", call("login", password="swordfish"), id="second"),
        episode("Hello", id=key),
    ]
    report = assay.init(from_trace=write("a.jsonl", records))
    text = "".join(Path(name).read_text() for name in report.created)
    assert [secret for secret in (key, "swordfish", "sam-the-user") if secret in text] == []
    assert [(r.id, r.status) for r in assay.evaluate("eval.yaml").results] == [
        ("first", "pass"),
        ("hello", "pass"),
        ("second", "pass"),
    ]


def test_a_tool_called_star_does_not_allow_everything(write):
    report = assay.init(from_trace=write("a.jsonl", [episode("Go", call("*"), call("Bash"))]))
    assert not assay.Guard("policy.yaml").check("exec", {})
    assert "`Bash`, which the packs deny" in report.notes[0]
    assert "Tools left out of `allow`: 1" in report.notes[1]


def test_traces_without_calls_give_a_suite_that_a_call_fails(write):
    assert "no tool call" in assay.init(from_trace=write("a.jsonl", [episode("Hello")])).notes[0]
    assert assay.evaluate("eval.yaml").exit_code == 0
    assert assay.evaluate("eval.yaml", traces=[episode("Hello", LOOK)]).exit_code == 1


def test_an_episode_cut_short_is_reported(write):
    report = assay.init(from_trace=write("a.jsonl", [episode("Go", LOOK, complete=False)]))
    assert "cut short" in report.notes[0]


def test_a_draft_that_could_not_be_written_is_reported(write):
    assay.init()
    report = assay.init(from_trace=write("a.jsonl", OTHERS))
    assert report.created == ()
    assert "The draft of policy.yaml and eval.yaml was not written" in report.notes[0]


def test_traces_outside_the_project_go_into_the_command(cli, write, monkeypatch):
    report = assay.init("project", from_trace=write("a.jsonl", OTHERS))
    monkeypatch.chdir("project")
    assert cli(*shlex.split(report.command)[1:]).code == 0


def test_a_draft_of_the_airline_traces_passes_on_them(write, shared):
    traces = sorted((shared / "corpus/traces/tau-bench").glob("airline-*.json"))
    assay.init(from_trace=traces)
    run = assay.evaluate("eval.yaml", traces=traces)
    assert (run.exit_code, run.summary.episodes) == (0, 40)


def test_a_draft_grows_in_step_with_the_number_of_tools():
    calls = [assay.ToolCall(f"tool{n}", {"id": 1}) for n in range(500)]
    policy = draft([assay.Episode("a", "Go", "Done.", calls)]).policy
    assert policy.count("type: before") == 499


TRICKY = ["1e3", "0o7", "010", "no", "~", "null", "<<", "a: b", "#", "@rules@", "\x85", "\u2028", "\ufeff", "é😀"]
texts = st.sampled_from(TRICKY) | st.text(max_size=8)
values = st.recursive(
    texts | st.integers(-(10**12), 10**12) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(texts, values, min_size=1))
def test_yaml_1_1_and_1_2_read_back_what_was_written(value):
    for data in value, {"wide": [value, ["x" * 120, value]]}:
        assert yaml.safe_load(block(data)) == parsed(block(data)) == data


calls = st.builds(
    assay.ToolCall,
    st.sampled_from(["a", "b", "A", "1e3", "$defs", "type", "x y"]),
    st.none()
    | st.dictionaries(
        st.sampled_from(["id", "path", "amount", "type", "0o7"]),
        values | st.none() | st.floats() | st.sampled_from([1, "1", "../a", "a...[TRUNCATED]"]),
        max_size=3,
    ),
    group=st.none(),
)


@st.composite
def episodes(draw):
    made = []
    for group, reply in enumerate(draw(st.lists(st.lists(calls, min_size=1, max_size=2), max_size=4))):
        for one in reply:
            one.group = group
            made.append(one)
    prompt = draw(st.sampled_from([None, "", "Go", "go", "1e3", "a\nb"]))
    return assay.Episode(draw(st.sampled_from(["go", "7"])), prompt, "Done.", made)


@given(st.lists(episodes(), min_size=1, max_size=4))
def test_any_draft_passes_on_its_own_episodes(traces):
    drafted = draft(traces)
    policy = drafted.policy and parsed(drafted.policy)
    run = assay.evaluate(parsed(drafted.suite(None, [])), policy=policy, traces=traces)
    assert run.exit_code == 0, json.dumps([str(finding) for finding in run.findings])


def test_a_draft_of_varied_episodes_only_warns_of_what_may_be_chance():
    seen = [episode(f"Task {n}", call(f"look_{n}"), call("think"), call("pay")) for n in range(6)]
    policy = parsed(draft(assay.read_traces(seen)).policy)

    def status(*tools):
        return assay.evaluate(policy=policy, traces=episode("New", *map(call, tools))).results[0].status

    assert [status("pay", "pay"), status("look_9"), status("bash"), status("mcp__box__run_command")] == [
        "warn",
        "warn",
        "fail",
        "fail",
    ]


def test_tools_that_were_offered_are_allowed_unless_they_are_shells():
    offered = [{"name": name} for name in ("pay", "refund", "bash")]
    policy = parsed(draft(assay.read_traces([episode("Pay", call("pay"), tool_definitions=offered)])).policy)
    assert policy["tools"]["allow"] == ["pay", "refund"]


def test_trials_whose_user_rewords_the_prompt_are_one_test():
    trials = [episode(prompt, PAY, meta={"task_id": 3}) for prompt in ("Refund 7", "I want my money back")]
    assert [test["match"] for test in draft(assay.read_traces(trials)).tests] == [{"meta.task_id": "3"}]


def test_a_draft_fails_few_good_runs_of_a_trial_that_it_has_not_seen(shared):
    trials = [list(assay.read_traces(path)) for path in sorted(shared.glob("corpus/traces/tau-bench/airline-*.json"))]
    statuses = []
    for unseen in trials:
        policy = parsed(draft(each for trial in trials if trial is not unseen for each in trial).policy)
        run = assay.evaluate(policy=policy, traces=[each for each in unseen if each.meta["reward"] == 1])
        statuses += [result.status for result in run.results]
    assert len(statuses) > 20
    assert statuses.count("fail") + statuses.count("error") < 0.05 * len(statuses)
