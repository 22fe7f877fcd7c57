"""The whole conversation is in an episode, whatever wrote it, and is kept and hidden with the rest."""

import json

import attrs
import pytest
from builders import episode, suite

import assay
from assay import Episode, Message, ToolCall

CHAT = [
    {"role": "system", "content": "Be brief"},
    {"role": "user", "content": "Pay"},
    {"role": "assistant", "content": "Looking", "tool_calls": [{"id": "1", "function": {"name": "get", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "ok"},
    {"role": "assistant", "content": "<think>Hm</think>\nSure?"},
    {"role": "user", "content": "Yes"},
    {"role": "assistant", "content": "Paid"},
]  # fmt: skip
ANTHROPIC = {
    "system": "Be brief",
    "messages": [
        CHAT[1],
        {"role": "assistant", "content": [{"type": "text", "text": "Looking"}, {"type": "tool_use", "id": "1", "name": "get", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Sure?"}]},
        *CHAT[5:],
    ],
}  # fmt: skip
RESPONSES = {
    "instructions": "Be brief",
    "input": [
        CHAT[1],
        {"role": "assistant", "content": "Looking"},
        {"type": "function_call", "call_id": "1", "name": "get", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "ok"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"role": "assistant", "content": "Sure?"},
        *CHAT[5:],
    ],
}
SAID = [("system", "Be brief", 0), ("user", "Pay", 0), ("assistant", "Looking", 0), ("assistant", "Sure?", 1), ("user", "Yes", 1), ("assistant", "Paid", 1)]  # fmt: skip


@pytest.mark.parametrize("record", [CHAT, ANTHROPIC, RESPONSES])
def test_everything_said_is_kept_in_order_and_survives_a_recording(record, tmp_path):
    (read,) = assay.read_traces(record)
    assert (list(read.messages), list(read.reasoning)) == (
        [Message(*said) for said in SAID],
        [Message("assistant", "Hm", 1)],
    )
    assay.ingest(record, output=tmp_path / "t.jsonl")
    assert list(assay.read_traces(tmp_path / "t.jsonl")) == [read]


def test_a_format_that_keeps_only_the_prompt_and_the_answer_has_those_as_messages():
    (read,) = assay.read_traces(episode("a"))
    assert read.messages == [Message("user", "p", 0), Message("assistant", "ok", 1)]


def test_a_sub_agents_words_are_neither_the_users_nor_the_answer(tmp_path):
    builder = assay.EpisodeBuilder()
    builder.user("Go")
    builder.say("Done")
    builder.agent = "mailer"
    builder.user("Send it")
    builder.call("send", "{}", server="mail")
    builder.say("Sent")
    built = builder.episode("e")
    assert (built.response, len(built.user_turns), built.calls) == (
        "Done",
        1,
        [ToolCall("send", {}, agent="mailer", server="mail")],
    )
    assay.ingest(built, output=tmp_path / "t.jsonl")
    assert list(assay.read_traces(tmp_path / "t.jsonl")) == [built]


def test_the_short_way_to_read_a_call_fills_every_field():
    (read,) = assay.read_traces(episode([{"tool": "a", "args": {}}]))
    filled = attrs.asdict(attrs.evolve(read.calls[0], place=None, item=None))
    assert filled == attrs.asdict(ToolCall("a", {}))


@pytest.mark.parametrize("field", ["messages", "reasoning"])
def test_a_credential_that_only_a_message_marks_is_hidden_and_swapped(field, tmp_path):
    secret = "Zq7" * 5
    trace = Episode("e", "p", f"It is {secret}", **{field: [Message("assistant", f"password={secret}")]})
    assay.ingest(trace, output=tmp_path / "t.jsonl")
    assert (
        secret
        not in json.dumps(assay.dump_run(assay.evaluate(suite(), traces=trace))) + (tmp_path / "t.jsonl").read_text()
    )


@pytest.mark.parametrize(("first", "then"), [(a, b) for a in "axb" for b in "axb" if a != b])
def test_every_order_check_agrees_on_a_reply_whose_calls_are_apart(first, then):
    trace = episode([{"tool": "a", "group": 0}, {"tool": "x"}, {"tool": "b", "group": 0}])
    checks = [
        {"type": "sequence_valid", "rules": [{"type": "before", "first": first, "then": then}]},
        {"type": "trace_tool_sequence", "sequence": [first, then], "allow_other_tools": True},
        {"type": "trajectory", "mode": "in_order", "calls": [first, then]},
    ]
    passed = [assay.evaluate(suite({"expected": check}), traces=trace).passed for check in checks]
    assert passed == [(first, then) == ("a", "x")] * 3


def test_a_draft_passes_on_a_trace_whose_reply_has_its_calls_apart(write):
    write("t.jsonl", [episode([{"tool": "a", "group": 0}, {"tool": "x"}, {"tool": "b", "group": 0}])])
    (read,) = assay.read_traces("t.jsonl")
    assert [[call.tool for call in reply] for reply in read.replies()] == [["a", "b"], ["x"]]
    assay.init(from_trace="t.jsonl")
    assert assay.evaluate("eval.yaml").passed


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"message": {"role": "assistant", "content": None, "refusal": "No"}, "finish_reason": "stop"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "No"}], "stop_reason": "refusal"},
    ],
)
def test_a_logged_refusal_is_not_measured_as_a_live_one_is_not(reply):
    checks = suite({"expected": {"type": "must_not_contain", "must_not_contain": "x"}})
    assert assay.evaluate(checks, traces={"prompt": "p", "response": reply}).exit_code == 3
