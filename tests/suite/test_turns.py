"""Tests of conversations, replayed and live."""

import sys

import pytest
from builders import refusal, says, suite

import assay

NO_REFUND = {"type": "max_calls", "tool": "refund", "max": 0}
TURNS = [
    {"input": "Refund order 7", "expected": [NO_REFUND, says("Sure?")]},
    {"input": "Yes", "expected": says("refunded")},
]


def conversation_suite(turns=TURNS, **keys):
    return {"suite": "s", "tests": [{"id": "t", "turns": turns, **keys}]}


def turn(text, answer, *tools):
    messages = [{"role": "user", "content": text}]
    for tool in tools:
        call = {"id": f"{text}{tool}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": "ok"},
        ]
    return [*messages, {"role": "assistant", "content": answer}]


GOOD = turn("Refund order 7", "Sure?", "get_order") + turn("Yes", "It is refunded.", "refund")
HASTY = turn("Refund order 7", "Sure?", "get_order", "refund") + turn("Yes", "It is refunded.")


def test_a_turns_checks_see_that_turns_calls_and_answer():
    assert assay.evaluate(conversation_suite(), traces={"messages": GOOD}).passed
    (finding,) = assay.evaluate(conversation_suite(), traces={"messages": HASTY}).findings
    assert (finding.message.partition(":")[0], finding.step) == ("turn 1", 1)
    (finding,) = assay.evaluate(
        conversation_suite([TURNS[0], {"input": "Yes", "expected": NO_REFUND}]), traces={"messages": GOOD}
    ).findings
    assert (finding.message.partition(":")[0], finding.step) == ("turn 2", 1)


def test_the_tests_own_checks_see_the_whole_conversation():
    assert (
        assay.evaluate(
            conversation_suite(expected={"type": "max_calls", "max": 1}), traces={"messages": GOOD}
        ).exit_code
        == 1
    )


def test_a_replay_takes_the_episodes_with_just_those_turns():
    other = turn("Refund order 7", "Sure?") + turn("No", "Fine.")
    given = conversation_suite()
    given["tests"].append({"id": "opening", "input": "Refund order 7", "expected": says("Sure?")})
    run = assay.evaluate(given, traces=[{"messages": GOOD}, {"messages": GOOD[:4]}])
    assert [(result.id, result.status, result.trials_run) for result in run.results] == [
        ("opening", "pass", 1),
        ("t", "pass", 1),
    ]
    assert assay.evaluate(conversation_suite(), traces={"messages": other}).reason_code == "E_TRACE_MISS"


def test_a_conversation_that_died_is_a_trial_that_was_not_measured():
    died = assay.Episode("died", "Refund order 7", complete=False)
    assert assay.evaluate(conversation_suite(), traces=[{"messages": GOOD}, died]).exit_code == 3


@pytest.mark.parametrize("returns_all", [False, True])
def test_a_live_target_is_called_once_a_turn_with_the_history(write, returns_all):
    heard = []

    def agent(prompt, history):
        heard.append((prompt, history))
        return GOOD[: 4 if not history else None] if returns_all or not history else GOOD[4:]

    assert assay.evaluate(conversation_suite(), target=agent, record="r.jsonl").passed
    assert heard == [("Refund order 7", []), ("Yes", [GOOD[0], GOOD[3]])]
    (recorded,) = assay.read_traces("r.jsonl")
    (logged,) = assay.read_traces({"messages": GOOD})
    assert (list(recorded.messages), list(recorded.user_turns), [call.tool for call in recorded.calls]) == (
        logged.messages,
        logged.user_turns,
        ["get_order", "refund"],
    )
    assert assay.evaluate(conversation_suite(), traces="r.jsonl").passed
    assert (
        assay.evaluate(conversation_suite([TURNS[0], TURNS[1] | {"input": "Go on"}]), traces="r.jsonl").reason_code
        == "E_TRACE_MISS"
    )


def test_a_command_gets_the_history_as_a_key(write):
    script = write("agent.py", "import json, sys\nprint(len(json.load(sys.stdin)['history']), 'earlier')")
    turns = [{"input": "a", "expected": says("0 earlier")}, {"input": "b", "expected": says("2 earlier")}]
    assert assay.evaluate(conversation_suite(turns), target=[sys.executable, str(script)]).passed


def test_a_target_that_fails_in_a_turn_is_asked_no_more():
    heard = []

    def agent(prompt):
        heard.append(prompt)
        return {"a": "ok"}[prompt]

    run = assay.evaluate(conversation_suite([{"input": text} for text in "abc"], expected=says()), target=agent)
    assert (run.reason_code, heard) == ("E_TARGET_FAILED", ["a", "b"])


def test_each_turn_keeps_its_own_embeddings(write):
    class Letters:
        name = "letters"

        def embed(self, texts):
            return [[text.count("a"), text.count("b")] for text in texts]

    turns = [
        {
            "input": text,
            "expected": {"type": "semantic_similarity_to", "semantic_similarity_to": text, "min_score": 0.9},
        }
        for text in "ab"
    ]
    assert assay.evaluate(
        conversation_suite(turns), target=lambda prompt: prompt * 2, embedder=Letters(), record="r.jsonl"
    ).passed
    assert assay.evaluate(conversation_suite(turns), traces="r.jsonl").passed


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"turns": []}, "empty"),
        ({"input": "p"}, "not both"),
        ({"turns": [{"input": "a"}]}, "no check"),
        ({"turns": [{"inptu": "a"}]}, "`input`"),
    ],
)
def test_faulty_turns_are_refused(keys, said):
    assert said in str(refusal(assay.load_suite, conversation_suite(**keys))[0])


@pytest.mark.parametrize(
    ("check", "of_response", "of_all"),
    [
        (says("Sure?"), "fail", "pass"),
        ({"type": "must_not_contain", "must_not_contain": "Sure?"}, "pass", "fail"),
        ({"type": "contains_any", "contains_any": ["Sure?"]}, "fail", "pass"),
        ({"type": "regex_match", "pattern": r"^Sure\?$"}, "fail", "pass"),
        ({"type": "regex_not_match", "pattern": r"\?$"}, "pass", "fail"),
        ({"type": "equals", "equals": "Sure?"}, "fail", "pass"),
        ({"type": "starts_with", "starts_with": "Sure"}, "fail", "pass"),
        ({"type": "length", "min": 2, "unit": "words"}, "pass", "fail"),
        (says("Yes"), "fail", "fail"),
    ],
)
def test_in_all_reads_everything_that_the_agent_said(check, of_response, of_all):
    for scope, status in ("response", of_response), ("all", of_all):
        run = assay.evaluate(
            suite({"input": "Refund order 7", "expected": check | {"in": scope}}), traces={"messages": GOOD}
        )
        assert run.results[0].status == status


@pytest.mark.parametrize(
    ("reply", "exit_code"),
    [("ok", 3), ({"response": "ok"}, 3), ({"role": "assistant", "content": "ok"}, 3), ({"response": "ok", "tool_calls": []}, 0), (turn("p", "ok"), 0)],
)  # fmt: skip
def test_a_target_that_returns_only_its_answer_shows_no_calls(reply, exit_code):
    assert assay.evaluate(suite({"expected": NO_REFUND}), target=lambda prompt: reply).exit_code == exit_code
