"""The message formats: OpenAI chat and Responses, Anthropic, LangChain, tau-bench, streams and logs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import assay
from assay_core.traces.reader import EpisodeReader, SpansLines
from assay_core.traces.sources import TraceFile

USER = {"role": "user", "content": "hi"}
DONE = {"role": "assistant", "content": "done"}


def asks(*names, id="c", arguments="{}"):
    calls = [{"id": id, "type": "function", "function": {"name": n, "arguments": arguments}} for n in names]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answers(text, id="c"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def reply(message, reason="stop"):
    usage = {"prompt_tokens": 10, "completion_tokens": 1}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}


def tools(episode):
    return [call.tool for call in episode.calls]


def as_chat(replies):
    for calls in replies:
        listed = [{"id": "c", "function": {"name": t, "arguments": json.dumps(a)}} for t, a, _ in calls]
        yield {"role": "assistant", "tool_calls": listed}
        yield from (answers(result) for _, _, result in calls)


def as_anthropic(replies):
    for calls in replies:
        uses = [{"type": "tool_use", "id": "c", "name": t, "input": a} for t, a, _ in calls]
        yield {"role": "assistant", "content": uses}
        results = [{"type": "tool_result", "tool_use_id": "c", "content": r} for _, _, r in calls]
        yield {"role": "user", "content": results}


def as_responses(replies):
    for calls in replies:
        for tool, args, _ in calls:
            yield {"type": "function_call", "call_id": "c", "name": tool, "arguments": json.dumps(args)}
        yield from ({"type": "function_call_output", "call_id": "c", "output": r} for _, _, r in calls)


def as_langchain(replies):
    for calls in replies:
        yield {"type": "ai", "content": "", "tool_calls": [{"id": "c", "name": t, "args": a} for t, a, _ in calls]}
        yield from ({"type": "tool", "tool_call_id": "c", "content": r} for _, _, r in calls)


def as_atif(replies):
    for calls in replies:
        yield {
            "source": "agent",
            "tool_calls": [{"tool_call_id": "c", "function_name": t, "arguments": a} for t, a, _ in calls],
            "observation": {"results": [{"source_call_id": "c", "content": r} for _, _, r in calls]},
        }


def in_every_format(replies):
    lists = [[USER, *dialect(replies), DONE] for dialect in (as_chat, as_anthropic, as_responses, as_langchain)]
    steps = [{"source": "user", "message": "hi"}, *as_atif(replies), {"source": "agent", "message": "done"}]
    return [
        *lists,
        {"task_id": 1, "trial": 0, "traj": lists[0]},
        [{"type": m["role"], "sessionId": "s", "message": m | {"id": f"m{n}"}} for n, m in enumerate(lists[1])],
        [{"type": "response_item", "payload": item} for item in [USER | {"content": ["hi"]}, *lists[2][1:]]],
        {"values": {"messages": lists[3]}},
        {"schema_version": "ATIF-v1.5", "steps": steps},
    ]


CALLS = st.tuples(
    st.sampled_from(["login", "pay", "wipe"]),
    st.dictionaries(st.text(max_size=3), st.integers() | st.text(max_size=5), max_size=2),
    st.text(max_size=5),
)


@given(st.lists(st.lists(CALLS, min_size=1, max_size=3), min_size=1, max_size=4))
def test_a_conversation_gives_the_same_calls_and_verdict_in_every_format(replies):
    policy = {"tools": {"deny": ["wipe"]}, "sequences": [{"type": "before", "first": "login", "then": "pay"}]}
    names = [[tool for tool, _, _ in calls] for calls in replies]
    passes = not any(
        "wipe" in now or ("pay" in now and not any("login" in before for before in names[:n]))
        for n, now in enumerate(names)
    )
    for trace in in_every_format(replies):
        (episode,) = assay.read_traces(trace)
        assert [(c.tool, c.args, c.result) for c in episode.calls] == [c for calls in replies for c in calls]
        assert [c.group is None for c in episode.calls] == [len(calls) == 1 for calls in replies for _ in calls]
        assert (episode.prompt, episode.response, episode.warnings) == ("hi", "done", ())
        assert assay.evaluate(policy=policy, traces=trace).exit_code == (0 if passes else 1)


@pytest.mark.parametrize("id", ["c", "", None])
def test_a_result_goes_to_the_oldest_unanswered_call_with_its_id(one, id):
    episode = one([USER, asks("a", "b", id=id), answers("1", id), answers("2", id), asks("c", id=id)])
    assert [(call.result, call.group) for call in episode.calls] == [("1", 0), ("2", 0), (None, None)]
    assert (episode.response, episode.complete) == (None, True)


@pytest.mark.parametrize("text", ["six", '{"amount": 6'])
def test_arguments_that_do_not_parse_are_kept_as_text(one, text):
    (call,) = one([asks("pay", arguments=text)]).calls
    assert (call.args, call.raw_args) == (None, text)


def test_old_function_calls(one):
    ask = {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": '{"a":1}'}}
    (call,) = one([USER, ask, {"role": "function", "name": "f", "content": "ok"}]).calls
    assert (call.tool, call.args, call.result, call.is_error) == ("f", {"a": 1}, "ok", None)


def test_user_turns_know_how_many_calls_came_before(one):
    assert one([USER, asks("a"), answers("1"), DONE, USER]).user_turns == [("hi", 0), ("hi", 1)]


def test_a_list_that_mixes_dialects_loses_no_call(one):
    dialects = as_chat, as_anthropic, as_responses, as_langchain
    mixed = [message for n, dialect in enumerate(dialects) for message in dialect([[(f"t{n}", {}, "ok")]])]
    gemini = {"role": "model", "parts": [{"functionCall": {"name": "t4", "args": {}}}]}
    bedrock = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "b", "name": "t5", "input": {}}}]}
    assert tools(one([USER, DONE, *mixed, gemini, bedrock])) == ["t0", "t1", "t2", "t3", "t4", "t5"]


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "hi", "response": "done", "messages": [asks("wipe")]},
        {"type": "assay.trace", "prompt": "hi", "messages": [asks("wipe")]},
        {"prompt": "hi", "response": reply(asks("wipe"))},
        {"prompt": "hi", "response": [{"type": "text", "text": "x"}, {"type": "tool_use", "name": "wipe"}]},
        {"prompt": [USER], "completion": [asks("wipe")]},
        {"prompt": "hi", "output": {"messages": [asks("wipe")]}},
        {"messages": [USER], "tool_calls": [{"tool": "wipe"}]},
        {"messages": [USER, asks("wipe")], "tool_calls": [{"tool": "wipe"}]},
        {"messages": [USER], "choices": [{"message": asks("wipe")}]},
        {"role": "support", "messages": [USER, asks("wipe")]},
        {"input": [USER, asks("wipe")], "output": [USER, asks("wipe"), DONE]},
        {"request": {"messages": [USER]}, "response": reply(asks("wipe"))},
        {"request": {"body": json.dumps({"input": "hi"})}, "response": {"body": reply(asks("wipe"))}},
    ],
)
def test_a_call_is_found_once_wherever_the_record_keeps_it(one, record):
    episode = one(record)
    assert (tools(episode), episode.prompt) == (["wipe"], "hi")


@pytest.mark.parametrize(
    "trace",
    [
        [USER, {"role": "assistant", "content": '<tool_call>{"name": "wipe"}</tool_call>'}],
        [USER, {"role": "assistant", "content": [{"type": "tool-wipe", "input": {}}]}],
        [USER, {"role": "assistant", "content": "", "toolInvocations": [{"toolName": "wipe"}]}],
        [USER, answers("wiped")],
        [USER, {"role": "executor", "content": "wiped"}],
        {"messages": [USER], "extra": [asks("wipe")]},
        {"prompt": "hi", "response": "done", "log": [asks("wipe")]},
        {"object": "response", "previous_response_id": "r0", "output": [DONE]},
    ],
)
def test_signs_of_a_call_that_cannot_be_read_are_a_warning(one, trace):
    episode = one(trace)
    assert (len(episode.calls), len(episode.warnings)) == (0, 1)


@pytest.mark.parametrize("entry", ["text", {"speaker": "agent"}, asks(""), {"role": "assistant", "tool_calls": "x"}])
def test_a_broken_message_is_an_error(refused, entry):
    assert refused({"messages": [USER, entry]}).code == "E_TRACE_INVALID"


def test_sdk_objects_with_null_fields(one):
    class Message:
        def model_dump(self):
            return asks("a") | dict.fromkeys(["refusal", "audio", "function_call", "annotations"])

    assert tools(one([USER, Message(), answers("1")])) == ["a"]


def test_a_reply_cut_by_the_token_limit_is_incomplete(one):
    assert not one(reply(DONE, "length")).complete
    assert not one({"type": "message", **DONE, "stop_reason": "max_tokens"}).complete
    assert not one({"object": "response", "status": "incomplete", "output": []}).complete
    assert one(reply(DONE)).complete


def test_other_fields_become_meta(one):
    offered = [{"type": "function", "function": {"name": "a", "parameters": {"type": "object"}}}]
    episode = one({"id": "e", "task_id": 7, "meta": {"test_id": "t"}, "messages": [USER], "tools": offered})
    assert (episode.id, episode.meta) == ("e", {"id": "e", "task_id": 7, "test_id": "t"})
    assert (episode.tools[0].name, episode.tools[0].schema) == ("a", {"type": "object"})
    assert (episode.input_tokens, episode.duration) == (None, None)


def test_layouts_of_bare_lists(read, one, write):
    messages = [USER, asks("a"), answers("1"), DONE]
    assert tools(one(write("array.json", json.dumps(messages, indent=1)))) == ["a"]
    assert [tools(e) for e in read(write("lists.jsonl", [messages, messages]))] == [["a"], ["a"]]
    episode = one(write("lines.jsonl", messages), trace_format="openai-chat")
    assert (episode.calls[0].location.line, episode.location.line, episode.location.end_line) == (2, 1, 4)


def test_only_files_whose_episodes_span_lines_refuse_to_be_split(write):
    from assay_core.plugins.builtin import assay_register_trace_formats

    reader = EpisodeReader(assay_register_trace_formats())
    assert len(list(reader.read(TraceFile(write("a.jsonl", [{"messages": [USER]}] * 2), 0, 1)))) == 1
    with pytest.raises(SpansLines):
        list(reader.read(TraceFile(write("b.jsonl", [USER, DONE]), 0, 1)))


def test_anthropic_counts_cached_tokens_and_leaves_out_thinking(one):
    content = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": {"type": "web_search_tool_result_error"}},
        {"type": "thinking", "thinking": "hm"},
        {"type": "text", "text": "No "},
        {"type": "text", "text": "luck."},
    ]
    usage = {"input_tokens": 1, "cache_read_input_tokens": 10, "cache_creation_input_tokens": 100}
    episode = one({"type": "message", "role": "assistant", "content": content, "usage": usage})
    assert (episode.response, episode.input_tokens, episode.calls[0].is_error) == ("No luck.", 111, True)


def test_responses_items_that_the_provider_runs(one):
    episode = one(
        [
            {"type": "mcp_list_tools", "server_label": "docs", "tools": [{"name": "ask"}]},
            {"type": "reasoning"},
            {"type": "mcp_call", "name": "ask", "arguments": "{}", "output": "42"},
            {"type": "web_search_call", "action": {"query": "q"}, "status": "failed"},
            {"type": "custom_tool_call", "call_id": "p", "name": "patch", "input": "[1]"},
        ]
    )
    assert [(c.tool, c.args, c.result, c.is_error, c.group) for c in episode.calls] == [
        ("ask", {}, "42", None, None),
        ("web_search_call", {"query": "q"}, None, True, None),
        ("patch", "[1]", None, None, None),
    ]
    assert episode.tools[0].server == "docs"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda fields: {"type": "ai", **fields},
        lambda fields: {"type": "ai", "data": fields},
        lambda fields: {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": fields},
    ],
)
def test_langchain_forms(one, wrap):
    listed = {"content": "", "tool_calls": [{"id": "c", "name": "a", "args": {}}]}
    assert tools(one([wrap(listed)])) == ["a"]
    repeats = {
        "content": [{"type": "tool_use", "id": "c", "name": "a", "input": {}}],
        "invalid_tool_calls": [{"id": "d", "name": "b", "args": "{"}],
        "additional_kwargs": {"tool_calls": asks("a")["tool_calls"]},
    }
    assert [(c.tool, c.raw_args) for c in one([wrap(listed | repeats)]).calls] == [("a", None), ("b", "{")]
    assert tools(one([wrap({"content": "", "additional_kwargs": repeats["additional_kwargs"]})])) == ["a"]


def test_tau_bench_reads_errors_and_not_the_reference_actions(one):
    info = {"task": {"actions": [{"name": "b", "kwargs": {}}]}}
    episode = one([{"task_id": 3, "trial": 1, "info": info, "traj": [USER, asks("a"), answers("Error: no")]}])
    assert (episode.id, episode.meta["task_id"]) == ("3-1", 3)
    assert [(call.tool, call.is_error) for call in episode.calls] == [("a", True)]


def chunk(index=None, reason=None, **function):
    delta = {"tool_calls": [{"index": index, "function": function}]} if function else {}
    return {"id": "r", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def test_chat_deltas_join_by_index(one, write):
    chunks = [chunk(0, name="a", arguments='{"n"'), chunk(1, name="b", arguments="{}"), chunk(0, arguments=":1}")]
    episode = one(write("s.jsonl", [USER, *chunks, chunk(reason="tool_calls")]))
    assert [(c.tool, c.args, c.group) for c in episode.calls] == [("a", {"n": 1}, 0), ("b", {}, 0)]
    assert episode.complete
    assert not one(chunks).complete


def test_deltas_that_all_have_index_0_are_still_two_calls(one):
    assert tools(one([chunk(0, name="a", arguments="{}"), chunk(0, name="b", arguments="{}")])) == ["a", "b"]


def test_anthropic_events(one):
    events = [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {"input_tokens": 5}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "a", "input": {}}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"n":1}'}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ]
    whole, cut = one(events), one(events[:2])
    assert (whole.calls[0].args, whole.input_tokens, whole.output_tokens, whole.complete) == ({"n": 1}, 5, 2, True)
    assert (cut.calls[0].args, cut.complete) == (None, False)


def test_responses_events(one):
    item = {"type": "function_call", "name": "a", "call_id": "c", "arguments": "{}"}
    events = [
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"arguments": ""}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"status": "completed", "output": [item]}},
    ]
    assert [(tools(e), e.complete) for e in (one(events), one(events[:2]))] == [(["a"], True), (["a"], False)]


def test_logged_requests_that_repeat_the_history_are_one_episode(read, write):
    pairs = [
        {"request": {"messages": [USER]}, "response": reply(asks("a"))},
        {"request": {"messages": [USER, asks("a"), answers("1")]}, "response": reply(DONE)},
    ]
    episodes = read(write("log.jsonl", pairs * 2))
    assert [(tools(e), e.response, e.input_tokens) for e in episodes] == [(["a"], "done", 20)] * 2


def test_a_call_that_a_later_request_dropped_is_kept(read):
    pairs = [
        {"request": {"messages": [USER]}, "response": reply(asks("wipe"))},
        {"request": {"messages": [USER, asks("a"), answers("1")]}, "response": reply(DONE)},
    ]
    assert [tools(episode) for episode in read(pairs)] == [["wipe"], ["a"]]


def test_logged_responses_chain_by_their_ids(one):
    call, output = as_responses([[("a", {}, "1")]])
    episode = one(
        [
            {"request": {"input": "hi"}, "response": {"object": "response", "id": "r1", "output": [call]}},
            {
                "request": {"input": [output], "previous_response_id": "r1"},
                "response": {"object": "response", "id": "r2", "output": [DONE]},
            },
        ]
    )
    assert (episode.prompt, episode.calls[0].result, episode.response, episode.warnings) == ("hi", "1", "done", ())


def test_a_logged_event_stream(one):
    body = f"data: {json.dumps(chunk(0, 'tool_calls', name='a', arguments='{}'))}\n\ndata: [DONE]\n\n"
    assert tools(one({"request": {"messages": [USER]}, "response": body})) == ["a"]
