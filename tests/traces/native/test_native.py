"""Assay's own records, upstream's events and plain lists of calls."""

import pytest

import assay
from assay_core.model.episode import Episode, ToolCall, ToolSpec, Turn
from assay_core.traces.native.records import to_record

PAY = {"tool_name": "pay", "args": {"n": 1}}


def event(kind, episode="e", /, **fields):
    return {"type": kind, "episode_id": episode, "timestamp": 1, **fields}


def called(tool, episode="e"):
    return event("tool_call", episode, step_id="s", tool_name=tool)


@pytest.mark.parametrize(
    "record",
    [
        {"type": "assay.trace", "prompt": "p", "meta": {"tool_calls": [PAY]}},
        {"type": "assay.trace", "prompt": "p", "tool_calls": [PAY]},
        {"prompt": "p", "meta": {"tool_calls": [PAY]}},
        {"prompt": "p", "tool_calls": [PAY], "meta": {"tool_calls": [PAY]}},
        {"prompt": "p", "tool": "pay", "args": {"n": 1}},
        {"prompt": "p", "tools": [{"name": "pay", "parameters": {"type": "object", "properties": {}}}], "calls": [PAY]},
        {"tools": [PAY | {"description": "pays"}]},
        {"calls": [{"name": "pay", "arguments": '{"n": 1}'}]},
        [{"tool": "pay", "params": {"n": 1}}],
        [{"name": "pay", "args": None, "parameters": {"n": 1}}],
        [{"type": "function", "function": {"name": "pay", "arguments": '{"n": 1}'}}],
        [{"type": "tool_use", "name": "pay", "input": {"n": 1}}],
        [{"type": "tool_call", "name": "pay", "args": {"n": 1}}],
    ],
)
def test_every_spelling_of_a_call(one, record):
    assert [(call.tool, call.args) for call in one(record).calls] == [("pay", {"n": 1})]


@pytest.mark.parametrize("fields", [{"payload": {"n": 1}}, {"args_json": "{}"}, {"args": None}])
def test_arguments_under_an_unknown_name_are_not_no_arguments(one, fields):
    assert one([{"tool": "pay", **fields}]).calls[0].args is None


def test_calls_with_responses_stay_one_episode(one):
    calls = one(
        [{"tool": "a", "response": "1"}, {"tool": "b", "args": {}, "result": {"messages": [{"role": "user"}]}}]
    ).calls
    assert [call.result for call in calls] == ["1", {"messages": [{"role": "user"}]}]


def test_v1_fields(one):
    episode = one({"type": "assay.trace", "request_id": "r", "prompt": "p", "text": "t", "model": "m", "task_id": 7})
    assert (episode.id, episode.prompt, episode.response, episode.model) == ("r", "p", "t", "m")
    assert episode.meta == {"task_id": 7}


def test_every_field_reads_back(one):
    calls = [ToolCall("a", "[1]", "", False, "", 0), ToolCall("b", raw_args="{", group=0), ToolCall("c")]
    episode = Episode(
        "e",
        "p",
        "",
        calls,
        {"k": 1},
        None,
        [Turn("p", 0)],
        [ToolSpec("a", "d", {}, "s")],
        "m",
        0,
        2,
        0.5,
        None,
        False,
        ["w"],
    )
    assert one(to_record(episode)) == episode


def test_interleaved_events_keep_every_call(read):
    events = [
        event("episode_start", input={"prompt": "p"}),
        event("episode_start", "f"),
        *(called("a"), called("b", "f"), called("c")),
        event("episode_end", final_output="done"),
    ]
    assert [(e.id, [c.tool for c in e.calls], e.response, e.complete) for e in read(events)] == [
        ("e", ["a", "c"], "done", True),
        ("f", ["b"], None, False),
    ]


def test_steps_give_prompt_answer_and_model(one):
    content = '{"prompt": "p", "completion": "done", "model": "m"}'
    episode = one([event("episode_start"), event("step", step_id="s", kind="model", content=content)])
    assert (episode.prompt, episode.response, episode.model) == ("p", "done", "m")


@pytest.mark.parametrize("broken", [called("a", "unknown"), called(None), called("a") | {"timestamp": "1"}])
def test_a_broken_event_is_an_error_with_its_line(refused, write, broken):
    assert refused(write("t.jsonl", [event("episode_start"), broken])).location.line == 2


def test_a_call_without_a_name_is_an_error(refused):
    assert "no tool name" in refused({"tool_calls": [{"tool_name": "", "args": {}}]}).message


def test_reading_leaves_the_callers_data_as_it_was():
    calls = [{"tool": "b", "args": {}, "index": 1}, {"tool": "a", "args": {}, "index": 0}]
    start = {"type": "episode_start", "episode_id": "e", "timestamp": 1, "meta": {"tool_calls": calls}}
    data = [{"prompt": "q", "tool_calls": calls}, {"prompt": "q", "meta": {"tool_calls": calls}}, start]
    before = repr(data)
    assert [[call.tool for call in episode.calls] for episode in assay.read_traces(data)] == [["a", "b"]] * 3
    assert repr(data) == before
