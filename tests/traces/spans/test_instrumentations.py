"""What particular instrumentations write when a run is structured, streamed, refused or over a limit."""

import json

import pytest
from span_records import agent, asks, chat, returns, says, span, tool, tools, user

GO = [user("Go")]
STEP = {"openinference.span.kind": "CHAIN"}
ACCEPTED = {"type": "tool", "data": {"type": "tool", "name": "Verdict", "content": "Returning structured response: .."}}
STATE = {"messages": [ACCEPTED], "structured_response": {"ok": True}}
HANDS_IN = chat(GO, asks(("Verdict", "c", {"ok": True})))


@pytest.mark.parametrize(
    "around",
    [
        [span(2, STEP | {"output.value": json.dumps(STATE)})],
        [span(1, agent("a")), span(2, STEP | {"output.value": json.dumps({"outputs": STATE})}, parent="s1")],
    ],
)
def test_langgraphs_structured_response_is_the_answer_and_no_call(around, one):
    episode = one([*around, span(3, HANDS_IN, parent="s2")])
    assert (episode.calls, json.loads(episode.response), episode.warnings) == ([], {"ok": True}, ())


def test_a_tool_that_ran_is_a_call_whatever_it_returned(one):
    root = span(1, STEP | {"output.value": json.dumps(STATE)})
    assert tools(one([root, span(2, HANDS_IN, parent="s1"), span(3, tool("Verdict", "c"), parent="s1")])) == ["Verdict"]


def test_strands_structured_output_is_the_answer_and_no_call(one):
    ran = tool("Verdict", "c", '{"ok": true}', "Successfully validated Verdict structured output")
    episode = one([span(1, HANDS_IN), span(2, ran)])
    assert (episode.calls, json.loads(episode.response)) == ([], {"ok": True})


def test_adks_answer_tool_is_no_call(one):
    assert tools(one([span(1, tool("get")), span(2, tool("set_model_response"))])) == ["get"]


def test_a_pydantic_ai_output_tool_with_its_own_name_is_a_call(one):
    offered = json.dumps({"output_tools": [{"name": "refund"}]})
    assert tools(one([span(1, chat(GO, asks(("refund", "c", {})), model_request_parameters=offered))])) == ["refund"]


def test_arguments_that_pydantic_ai_could_not_parse_stay_unparsed(one):
    (call,) = one([span(1, tool("refund", "c", json.dumps({"INVALID_JSON": '{"amount": 9'})))]).calls
    assert (call.args, call.raw_args) == (None, '{"amount": 9')


def smolagents_step(**fields):
    root = span(1, agent("a") | {"smolagents.max_steps": 1})
    return [root, span(2, STEP, parent="s1", **fields), span(3, chat(GO, asks(("get", "c", {}))), parent="s2")]


def test_an_answer_that_smolagents_forces_after_its_last_step_is_cut_short(one):
    assert one(smolagents_step()).complete
    assert not one([*smolagents_step(), span(4, chat(GO, says("Perhaps")), parent="s1")]).complete


def test_a_call_without_a_span_has_failed_if_its_step_has(one):
    assert one(smolagents_step()).calls[0].is_error is None
    assert one(smolagents_step(status={"code": 2})).calls[0].is_error is True


def test_llama_indexs_blocks_are_read_without_their_types(one):
    blocks = [{"text": "Paying."}, {"tool_call_id": "c", "tool_name": "refund", "tool_kwargs": {"amount": 9}}]

    def episode(blocks):
        output = json.dumps({"message": {"role": "assistant", "additional_kwargs": {}, "blocks": blocks}})
        return one([span(1, {"openinference.span.kind": "LLM", "output.value": output})])

    assert [(call.tool, call.args) for call in episode(blocks).calls] == [("refund", {"amount": 9})]
    assert episode(blocks).warnings == ()
    assert episode([*blocks, {"zq": 1}]).warnings


def test_a_streamed_response_that_is_written_as_its_repr(one):
    item = {"type": "function_call", "call_id": "c", "name": "refund", "arguments": "{}"}
    episode = one([span(1, chat(GO, says(repr({"id": "r", "object": "response", "output": [item], "status": None}))))])
    assert (tools(episode), episode.warnings) == (["refund"], ())


@pytest.mark.parametrize("key", ["droppedAttributesCount", "dropped_events_count"])
def test_what_a_models_span_has_dropped_may_hide_calls(key, one):
    reply = chat(GO, says("Done"))
    assert one([span(1, reply, **{key: 0}), span(2, {"http.method": "GET"}, **{key: 3})]).warnings == ()
    for dropped in span(2, reply, **{key: 3}), span(2, {"llm.model_name": "m"}, **{key: "3"}):
        (why,) = one([span(1, tool("get")), dropped]).warnings
        assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in why


def test_an_input_that_goes_on_from_the_last_one_adds_only_what_is_new(one):
    second = [*GO, asks(("get", "a", {})), returns("a", "one")]
    third = [*second, asks(("get", "b", {})), returns("b", "two"), user("And?")]
    requests = [chat(GO, second[1]), chat(second, third[3]), chat(third, says("Done"))]
    episode = one([span(n, request) for n, request in enumerate(requests, 1)])
    assert [(call.id, call.result) for call in episode.calls] == [("a", "one"), ("b", "two")]
    assert [(said.text, said.step) for said in episode.messages] == [("Go", 0), ("And?", 2), ("Done", 2)]


ASKS_TO_PAY = chat(GO, asks(("refund", "c", {"amount": 9})))
INTERRUPT = {"name": "exception", "attributes": {"exception.type": "langgraph.errors.GraphInterrupt"}}
TURN = span(3, STEP, parent="s1", name="turn")
WAITS = span(4, tool("refund", args='{"amount": 9}'), parent="s3")


@pytest.mark.parametrize(
    ("root", "after"),
    [
        (agent("a", final_result='{"calls": [], "approvals": [{"tool_name": "refund"}]}'), []),
        (agent("a"), [span(3, STEP, parent="s1", events=[INTERRUPT])]),
        (agent("a"), [TURN, WAITS]),
    ],
)
def test_a_run_that_waits_for_approval_is_cut_short_until_it_goes_on(root, after, one):
    assert one([span(1, agent("a")), span(2, ASKS_TO_PAY, parent="s1")]).complete
    paused = [span(1, root), span(2, ASKS_TO_PAY, parent="s1"), *after]
    assert not one(paused).complete
    history = [*GO, asks(("refund", "c", {"amount": 9})), returns("c", "paid")]
    assert one([*paused, span(9, chat(history, says("Done")), trace="later")]).complete


@pytest.mark.parametrize("trace", ["t", "later"])
def test_the_span_that_asks_for_approval_and_the_one_that_runs_are_one_call(trace, one):
    ran = span(5, tool("refund", args='{"amount": 9}', result="paid"), trace=trace)
    history = [*GO, asks(("refund", "c", {"amount": 9})), returns("c", "paid")]
    done = span(6, chat(history, says("Done")), trace=trace)
    episode = one([span(1, agent("a")), span(2, ASKS_TO_PAY, parent="s1"), TURN, WAITS, ran, done])
    assert [(call.tool, call.result) for call in episode.calls] == [("refund", "paid")]
    assert episode.complete
