"""Spans give the episode that the run's messages would."""

import json

from span_records import agent, asks, chat, returns, says, span, tool, tools, user

import assay

GO = [user("Go")]


def turn(n, trace, call_id, *, before=(), question="Go", answer="Done", **more):
    """The spans of one question that leads to one call, and the messages after it."""
    shown = [*before, user(question)]
    asked = asks(("get", call_id, {"n": 1}))
    answered = [*shown, asked, returns(call_id, "ok")]
    spans = [
        span(n, chat(shown, asked, **more), trace),
        span(n + 1, tool("get", call_id, '{"n": 1}', "ok"), trace),
        span(n + 2, chat(answered, says(answer), **more), trace),
    ]
    return spans, [*answered, says(answer)]


def test_two_turns_in_two_traces_are_the_episode_of_their_messages(one):
    first, history = turn(1, "a", "c1")
    second, _ = turn(4, "b", "c2", before=history, question="Again", answer="Twice")
    messages = []
    for question, call_id, answer in ("Go", "c1", "Done"), ("Again", "c2", "Twice"):
        messages += [
            {"role": "user", "content": question},
            {"role": "assistant", "tool_calls": [{"id": call_id, "name": "get", "args": {"n": 1}}]},
            {"role": "tool", "tool_call_id": call_id, "content": "ok"},
            {"role": "assistant", "content": answer},
        ]
    expected = one({"messages": messages})
    for spans in second + first, second:
        episode = one(spans)
        for field in "prompt", "response", "calls", "messages", "user_turns", "complete", "warnings":
            assert getattr(episode, field) == getattr(expected, field)


def test_trials_that_say_the_same_side_by_side_are_kept_apart(read):
    a1, a_history = turn(1, "a1", "a")
    b1, b_history = turn(4, "b1", "b")
    a2, _ = turn(7, "a2", "aa", before=a_history)
    b2, _ = turn(10, "b2", "bb", before=b_history)
    assert [[call.id for call in each.calls] for each in read(a1 + b1 + a2 + b2)] == [["a", "aa"], ["b", "bb"]]


def test_a_shared_example_in_the_prompt_joins_nothing(read):
    shown = [user("Good"), says("positive"), user("Fine")]
    assert len(read([span(n, chat(shown, says("positive")), f"t{n}") for n in (1, 2)])) == 2


def test_a_trace_for_each_request_and_call_is_one_episode(one):
    spans, _ = turn(1, "t", "c1")
    episode = one([each | {"trace_id": each["span_id"]} for each in spans])
    assert (tools(episode), episode.response) == (["get"], "Done")


def test_a_conversation_id_joins_only_traces_without_messages(read):
    same = {"gen_ai.conversation.id": "7"}
    assert len(read([span(1, tool("a", **same), "a"), span(2, tool("b", **same), "b")])) == 1
    assert len(read(turn(1, "a", "c1", **same)[0] + turn(4, "b", "c2", question="Other", **same)[0])) == 2


def test_a_history_that_the_provider_keeps_is_followed_or_flagged(one):
    def request(n, body, output):
        reply = {"object": "response", "id": f"r{n}", "status": "completed", "output": [output]}
        values = {"input.value": json.dumps(body), "output.value": json.dumps(reply)}
        return span(n, {"openinference.span.kind": "LLM", **values}, f"t{n}")

    first = request(1, {"input": "Go"}, {"type": "function_call", "call_id": "c", "name": "get", "arguments": "{}"})
    result = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    second = request(2, {"input": [result], "previous_response_id": "r1"}, {"role": "assistant", "content": "Done"})
    episode = one([first, second])
    assert ([call.result for call in episode.calls], episode.response, episode.warnings) == (["ok"], "Done", ())
    assert "provider keeps" in one([second]).warnings[0]


def test_calls_keep_the_models_order_and_names_for_arguments(one):
    reply = asks(("get", None, {"order": "A"}), ("get", None, {"order": "B"}))
    runs = [span(2, tool("get", args="B", result="b")), span(3, tool("get", args="A", result="a"))]
    calls = one([span(1, chat(GO, reply)), *runs]).calls
    assert [(c.args, c.result, c.group) for c in calls] == [({"order": "A"}, "a", 0), ({"order": "B"}, "b", 0)]


def test_the_arguments_that_ran_count_and_a_call_that_never_ran_is_kept(one):
    changed = [span(1, chat(GO, asks(("pay", "c", {"n": 40})))), span(2, tool("pay", "c", '{"n": 900}'))]
    assert [call.args for call in one(changed).calls] == [{"n": 900}]
    another = [span(1, chat(GO, asks(("pay", None, {"n": 900})))), span(2, tool("pay", None, '{"n": 40}'))]
    assert [call.args for call in one(another).calls] == [{"n": 900}, {"n": 40}]


def test_agents_side_by_side_are_in_the_order_in_which_they_acted(one):
    slow = span(1, chat(GO, asks(("post", "p", {}))), end_time=45)
    quick = span(2, chat(GO, asks(("read", "r", {}))))
    assert tools(one([slow, quick, span(3, tool("read", "r")), span(5, tool("post", "p"))])) == ["read", "post"]


def test_a_call_inside_itself_is_one_call_but_its_retry_is_another(one):
    outer = span(1, tool("pay", args='{"n": 1}'), end_time=99)
    inner = span(2, tool("pay", result="ok"), parent="s1")
    assert [(call.args, call.result) for call in one([outer, inner]).calls] == [({"n": 1}, "ok")]
    assert tools(one([outer, inner, span(3, tool("pay"), parent="s1")])) == ["pay", "pay"]
    assert tools(one([outer, span(2, tool("pay", args='{"n": 2}'), parent="s1")])) == ["pay", "pay"]


def test_two_instrumentations_that_know_nothing_of_each_other_record_one_request(one):
    outer = span(1, chat(GO, asks(("get", None, {}))), end_time=29)
    assert tools(one([outer, span(2, chat(GO, asks(("get", "c", {}))))])) == ["get"]


def test_without_content_the_calls_between_two_requests_are_one_reply(one):
    silent = {"gen_ai.operation.name": "chat"}
    spans = [span(1, silent), span(2, tool("a")), span(3, tool("b")), span(4, silent), span(5, tool("c"))]
    assert [call.group for call in one(spans).calls] == [0, 0, None]


def test_without_model_spans_calls_in_flight_together_are_one_reply(one):
    spans = [span(1, tool("a"), end_time=22), span(2, tool("b")), span(3, tool("c"))]
    assert [call.group for call in one(spans).calls] == [0, 0, None]


def test_a_result_that_was_not_captured_is_unknown(one):
    asked = asks(("get", "c", None))
    later = chat([asked, {"role": "user", "parts": [{"type": "tool_call_response", "id": "c"}]}], says("__REDACTED__"))
    episode = one([span(1, chat([], asked)), span(2, later)])
    assert ([(call.args, call.result) for call in episode.calls], episode.response) == ([(None, None)], None)


def test_a_sub_agent_is_neither_the_user_nor_the_answer(one):
    episode = one(
        [
            span(1, agent("main")),
            span(2, chat(GO, asks(("delegate", "d", {}))), parent="s1"),
            span(3, tool("delegate", "d"), parent="s1"),
            span(4, agent("mailer"), parent="s3"),
            span(5, chat([user("Mail")], asks(("send", "s", {}))), parent="s4"),
            span(6, chat([user("Mail")], says("Sent")), parent="s4"),
        ]
    )
    assert [(call.tool, call.agent) for call in episode.calls] == [("delegate", None), ("send", "mailer")]
    assert [(m.text, m.agent) for m in episode.messages] == [("Go", None), ("Mail", "mailer"), ("Sent", "mailer")]
    assert episode.response is None


def test_an_agent_that_is_handed_the_user_gives_the_answer(one):
    handoff = {"gen_ai.operation.name": "agent_handoff", "gen_ai.handoff.to_agent": "Billing Desk"}
    spans = [span(1, agent("main")), span(3, handoff, parent="s1"), span(4, agent("Billing Desk"))]
    assert tools(one(spans)) == ["transfer_to_billing_desk"]
    spans += [span(2, chat(GO, asks(("escalate", "e", {}))), parent="s1"), span(5, chat(GO, says("Hi")), parent="s4")]
    assert (tools(one(spans)), one(spans).response) == (["escalate"], "Hi")


def test_what_adk_retells_of_other_agents_is_not_the_users(one):
    shown = [user("For context: I am new. Go"), user("For context:[router] said: over to you")]
    assert [turn.text for turn in one([span(1, chat(shown, says("Done")))]).turns()] == ["For context: I am new. Go"]


def test_a_hosted_call_has_arguments_and_a_result(one):
    parts = [
        {"type": "server_tool_call", "id": "s", "name": "web_search", "server_tool_call": {"type": "web", "q": "x"}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"type": "web", "hits": 0}},
    ]
    (call,) = one([span(1, chat(GO, {"role": "assistant", "parts": parts}))]).calls
    assert (call.tool, call.args, call.result) == ("web_search", {"q": "x"}, {"hits": 0})


def test_an_output_tool_gives_the_answer_and_is_no_call(one):
    offered = json.dumps({"output_tools": [{"name": "final_result"}]})
    episode = one([span(1, chat(GO, asks(("final_result", "f", {"n": 1})), model_request_parameters=offered))])
    assert (tools(episode), episode.response) == ([], '{"n":1}')


def test_a_reply_in_an_event_is_read(one):
    message = {"tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": "{}"}}]}
    body = json.dumps({"finish_reason": "tool_calls", "message": message})
    events = [{"name": "gen_ai.choice", "attributes": {"gen_ai.event.content": body}}]
    assert tools(one([span(1, {"gen_ai.operation.name": "chat"}, events=events)])) == ["pay"]


def test_the_providers_reply_has_the_calls_that_openinference_leaves_out(one):
    custom = {"id": "c", "type": "custom", "custom": {"name": "exec", "input": "ls"}}
    attributes = {
        "openinference.span.kind": "LLM",
        "output.value": json.dumps({"choices": [{"message": {"role": "assistant", "tool_calls": [custom]}}]}),
        "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c",
    }
    episode = one([span(1, attributes)])
    assert (tools(episode), episode.warnings) == (["exec"], ())


def test_langchains_own_message_has_the_hosted_calls_that_openinference_leaves_out(one):
    hosted = {"type": "server_tool_call", "id": "s", "name": "web_search", "args": {}}
    message = {"type": "ai", "content": [hosted], "tool_calls": [{"id": "c", "name": "get", "args": {}}]}
    attributes = {
        "openinference.span.kind": "LLM",
        "output.value": json.dumps({"generations": [[{"message": message}]]}),
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "get",
    }
    assert tools(one([span(1, attributes)])) == ["web_search", "get"]


def test_every_frameworks_spans_give_its_run(one, shared):
    folder = shared / "corpus/frameworks"
    expected = json.loads((folder / "expected.json").read_text())
    names = [name for name in expected if any(mark in name for mark in ("spans", "otel", "trace_export"))]
    assert len(names) >= 12
    for name in names:
        episode = one(folder / name)
        known = [call for call in episode.calls if call.tool in ("get_order", "refund", "send_email")]
        assert [call.tool for call in known] == expected[name]["tools"], name
        assert [bool(call.is_error) for call in known[:4]] == [False, False, False, True], name
        assert (episode.prompt, episode.response) == ("Refund orders A-100 and A-200.", expected[name]["response"])
        assert (episode.complete, episode.warnings) == (True, ()), name
        run = assay.evaluate(policy=folder / "probe.yaml", traces=folder / name)
        broken = sorted(finding.rule for finding in run.findings)
        assert broken == ["large", "parallel"][: 1 + expected[name]["parallel"]], name
