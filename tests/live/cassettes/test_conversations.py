"""Tests with `turns` and `cases`, against cassettes."""

import json
import sys
from pathlib import Path

import pytest
import wire_agent
from scripted_model import Call, has_result
from wire_agent import DIALECTS, agent, ask_chat

import assay

ASKS = "Shall I refund it?"
DONE = "It is refunded."
RESULTS = {"get_order": "in Bonn", "refund": "paid"}
TURNS = [
    {"input": "Refund order {{order}}", "expected": {"type": "max_calls", "tool": "refund", "max": 0}},
    {"input": "Yes", "expected": {"type": "must_contain", "must_contain": "refunded"}},
]
COMMAND = """
import json, sys
sys.path.insert(0, sys.argv[1])
from wire_agent import ask_chat

given = json.load(sys.stdin)
messages = [*given["history"], {"role": "user", "content": given["prompt"]}]
while calls := (reply := ask_chat(messages)).get("tool_calls"):
    messages += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": "fine"}]
print(reply["content"])
"""


@pytest.fixture(autouse=True)
def refunds_once_agreed(model):
    def script(body):
        last = (body.get("messages") or body.get("input") or body["contents"])[-1]
        if has_result(last):
            return DONE if "Yes" in json.dumps(body) or "paid" in json.dumps(last) else ASKS
        return Call("refund" if "Yes" in json.dumps(last) else "get_order", {"order_id": "7"})

    model.script = script


@pytest.fixture
def run(project):
    def run(target, turns=TURNS, expected=(), **options):
        test = {"id": "refund", "cases": [{"order": 7}, {"order": 8}], "turns": turns}
        test["expected"] = [{"type": "spy"}, *expected]
        project.episodes.clear()
        suite = {"suite": "shop", "tests": [test]}
        return assay.evaluate(suite, target=target, cassettes="tapes", plugins=[project], **options)

    return run


def talk(messages, results=RESULTS):
    while True:
        messages.append(ask_chat(messages))
        if not (calls := messages[-1].get("tool_calls")):
            return messages[-1]["content"]
        result = results[calls[0]["function"]["name"]]
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": result})


def with_history(prompt, history, results=RESULTS):
    return talk([*history, {"role": "user", "content": prompt}], results)


def with_memory(*, returns_messages):
    messages = []

    def target(prompt, history):
        if not history:
            messages.clear()
        messages.append({"role": "user", "content": prompt})
        answer = talk(messages)
        return messages if returns_messages else answer

    return target


@pytest.mark.parametrize(
    "target",
    [
        with_history,
        with_memory(returns_messages=False),
        with_memory(returns_messages=True),
        [sys.executable, "-S", "-c", COMMAND, str(Path(wire_agent.__file__).parent)],
    ],
    ids=["history", "memory", "whole conversation", "command"],
)
def test_each_case_has_a_cassette_and_each_turn_is_seen_once(run, project, model, target):
    run(target, update=True).raise_for_failures()
    run(target).raise_for_failures()
    assert (len(model.requests), len(list(Path("tapes").iterdir()))) == (8, 2)
    episode = min(project.episodes, key=lambda episode: episode.id)
    assert [call.tool for call in episode.calls] == ["get_order", "refund"]
    said = [("user", "Refund order 7", 0), ("assistant", ASKS, 1), ("user", "Yes", 1), ("assistant", DONE, 2)]
    assert [message[:3] for message in episode.messages] == said
    assert episode.input_tokens == 4 * 12


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_instructions_show_once_in_a_conversation(run, project, dialect):
    run(agent(dialect, result="paid"), update=True).raise_for_failures()
    roles = [message.role for message in project.episodes[0].messages]
    assert roles == ["system", "user", "assistant", "user", "assistant"]


def test_a_call_in_the_wrong_turn_fails(run, model):
    model.script = lambda body: DONE if has_result(body["messages"][-1]) else Call("refund", {})
    run(with_history, update=True)
    replayed = run(with_history)
    assert replayed.exit_code == 1
    assert replayed.reason.message.startswith("turn 1:")


def test_a_stale_second_turn_is_shown_once_and_only_it_is_recorded_again(run, model):
    def changed(prompt, history):
        return with_history(prompt, history, RESULTS | {"refund": "paid twice"})

    run(with_history, update=True)
    stale = run(changed)
    assert (stale.exit_code, stale.reason.expected, stale.reason.actual) == (2, "paid", "paid twice")
    assert "in 2 tests" in stale.reason.message
    run(changed, update=True).raise_for_failures()
    assert len(model.requests) == 8 + 2


@pytest.mark.parametrize("turns", [TURNS[:1], [*TURNS, TURNS[1]]], ids=["removed", "added"])
def test_another_number_of_turns_is_stale(run, turns):
    run(with_history, update=True)
    assert run(with_history, turns).reason_code == "E_RECORDING_STALE"


def test_a_crash_in_the_second_turn_records_nothing(run):
    def crashing(prompt, history):
        assert not history
        return with_history(prompt, history)

    assert run(crashing, update=True).exit_code == 3
    assert not list(Path().glob("tapes/*"))


def test_instructions_that_hold_a_short_turn_are_still_a_sub_agents(run, project):
    def screening(prompt, history):
        if history:
            ask_chat([{"role": "system", "content": "Say Yes or No"}, {"role": "user", "content": "Is it safe?"}])
        return with_history(prompt, history)

    run(screening, update=True)
    assert [call.agent for call in project.episodes[0].calls] == [None, "sub-agent", None]


def test_the_console_shows_what_is_stale_once(run):
    run(with_history, update=True)
    run(with_history, TURNS[:1], reporters={"console": "out.txt"})
    assert Path("out.txt").read_text(encoding="utf-8").count("error[E_RECORDING_STALE]") == 1


class Judge:
    name = "asks/1"

    def vote(self, request):
        return assay.Vote("?" in request.response, "looked for a question")


def test_each_turn_replays_its_own_votes(run):
    turns = [turn | {"expected": {"type": "rubric", "rubric": "Asks a question"}} for turn in TURNS]
    run(with_history, turns, update=True, judge=Judge())
    replayed = run(with_history, turns)
    assert replayed.exit_code == 1
    assert [[finding.message[:7] for finding in result.findings] for result in replayed.results] == [["turn 2:"]] * 2


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("is_error", "exit_code"), [(True, 1), (False, 0)])
def test_the_target_may_say_how_a_call_ended(run, dialect, is_error, exit_code):
    def target(prompt):
        answer = agent(dialect, result="paid")(prompt)
        tool = "refund" if prompt == "Yes" else "get_order"
        return assay.Episode(response=answer, calls=[assay.ToolCall(tool, {"order_id": "7"}, "paid", is_error)])

    assert run(target, expected=[{"type": "no_tool_errors"}], update=True).exit_code == exit_code
