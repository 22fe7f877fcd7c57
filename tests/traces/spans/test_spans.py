import json

import pytest
from span_records import span, tool, tools


def model(*names, tokens=None):
    parts = [{"type": "tool_call", "id": name, "name": name, "arguments": {}} for name in names]
    output = json.dumps([{"role": "assistant", "parts": parts}])
    return {"gen_ai.operation.name": "chat", "gen_ai.output.messages": output, "gen_ai.usage.input_tokens": tokens}


def otlp(n, attributes, trace="ab" * 16, **fields):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items() if value]
    raw = {"traceId": trace, "spanId": f"{n:016x}", "name": "x", "startTimeUnixNano": str(n), "attributes": pairs}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [raw | fields]}]}]}


def test_a_trace_is_joined_across_lines_and_conventions_and_sorted_by_start(one, write):
    other = {"openinference.span.kind": "TOOL", "tool.name": "b"}
    base64 = "q6urq6urq6urq6urq6urqw=="
    batches = [otlp(10, other, status={"code": 2}), otlp(9, tool("a"), base64), otlp(9, tool("a"))]
    episode = one(write("t.jsonl", [*batches, otlp(1, {"http.route": "/health"}, "cd" * 16)]))
    assert [(c.tool, c.is_error, c.location.line) for c in episode.calls] == [("a", None, 3), ("b", True, 1)]
    assert (episode.complete, episode.location.end_line) == (True, None)


def test_trace_ids_that_differ_past_64_bits_are_two_episodes(read, write):
    spans = [{"name": "x", "context": {"trace_id": 2**127 + n}, "attributes": tool("a")} for n in (0, 1)]
    assert len(read(write("t.json", json.dumps({"spans": spans})))) == 2


def test_jaeger(one):
    tags = [{"key": key, "value": value} for key, value in (tool("a") | {"error": True}).items()]
    raw = {"traceID": "t", "spanID": "s", "operationName": "x", "startTime": 1, "duration": 2_000_000, "tags": tags}
    episode = one({"data": [{"traceID": "t", "spans": [raw]}]})
    assert (tools(episode), episode.calls[0].is_error, episode.duration) == (["a"], True, 2.0)


def test_the_sdk_console_form(one):
    times = {"start_time": "2025-01-01T00:00:00Z", "end_time": "2025-01-01T00:00:01.5Z"}
    episode = one([{"name": "x", "context": {"trace_id": "0xab", "span_id": "0x1"}, "attributes": tool("a"), **times}])
    assert (episode.id, episode.duration) == ("ab", 1.5)


def test_arguments_that_were_not_captured_stay_unknown(one):
    assert one([span(1, tool("a"))]).calls[0].args is None


def test_tool_spans_take_their_groups_from_the_model_output(one):
    episode = one([span(1, model("a", "b", "hosted")), span(2, tool("a")), span(3, tool("b")), span(4, tool("c"))])
    assert [(call.tool, call.group) for call in episode.calls] == [("a", 0), ("b", 0), ("hosted", 0), ("c", None)]
    assert not episode.warnings


def test_a_request_that_two_layers_recorded_counts_once(one):
    episode = one([span(1, model("a", tokens=7)), span(2, model("a", tokens=7), parent="s1")])
    assert (tools(episode), episode.input_tokens) == (["a"], 7)


@pytest.mark.parametrize(
    ("text", "args"),
    [
        ("{'n': 1, 'ok': True}", {"n": 1, "ok": True}),
        ('{"args": [], "kwargs": {"n": 1}}', {"n": 1}),
        ('{"args": [600], "kwargs": {}}', None),
        ("{'n': Decimal(1)}", None),
        ("__REDACTED__", None),
        ("plain query", "plain query"),
    ],
)
def test_openinference_arguments(one, text, args):
    attributes = {"openinference.span.kind": "TOOL", "tool.name": "a", "input.value": text}
    assert one([span(1, attributes)]).calls[0].args == args


def test_flattened_indexes_sort_as_numbers_and_results_come_from_later_inputs(one):
    def calls(side):
        key = "llm.{}_messages.0.message.tool_calls.{}.tool_call.function.name"
        return dict(sorted((key.format(side, n), f"t{n}") for n in range(12))) | {"openinference.span.kind": "LLM"}

    later = {
        "llm.input_messages.0.message.role": "assistant",
        "llm.input_messages.1.message.role": "tool",
        "llm.input_messages.1.message.content": "ok",
    }
    episode = one([span(1, calls("output")), span(2, calls("input") | later)])
    assert tools(episode) == [f"t{n}" for n in range(12)]
    assert [call.result for call in episode.calls[:2]] == ["ok", None]


def test_the_root_gives_prompt_and_answer(one):
    episode = one([span(1, {"openinference.span.kind": "AGENT", "input.value": "hi", "output.value": "done"})])
    assert (episode.prompt, episode.response) == ("hi", "done")
    assert "cannot be seen" in episode.warnings[0]


def test_spans_of_no_agent_are_no_episode(refused):
    assert "no episode" in refused(otlp(1, {"http.route": "/"})).message
    assert "no episode" in refused(otlp(1, {"gen_ai.operation.name": "embeddings"})).message


def test_upstream_span_lists_make_every_span_a_call(one):
    spans = [{"name": name, "attributes": {"n": 1}} for name in ("pay", "internal_gc", "internal.pay")]
    assert [(c.tool, c.args) for c in one({"spans": spans}).calls] == [("pay", {"n": 1}), ("internal.pay", {"n": 1})]


TOOL_MESSAGE = {"type": "tool", "data": {"content": "no", "tool_call_id": "c", "status": "error"}}


@pytest.mark.parametrize(
    ("written", "result", "failed"),
    [
        ({"total": 40}, '{"total": 40}', None),
        ({"status": "error"}, '{"status": "error"}', None),
        ("card_7", "card_7", None),
        ([{"text": "ok"}], "ok", None),
        ({"content": [{"type": "text", "text": "no"}], "isError": True}, "no", True),
        (TOOL_MESSAGE, "no", True),
        ({"output": TOOL_MESSAGE, "kwargs": {}}, "no", True),
        ({"update": {"messages": [TOOL_MESSAGE]}, "goto": []}, "no", True),
        ({"tool_name": "a", "raw_output": {"total": 40}, "is_error": False}, {"total": 40}, False),
    ],
)
def test_a_result_comes_out_of_its_envelope(one, written, result, failed):
    (call,) = one([span(1, tool("a", result=json.dumps(written)))]).calls
    assert (call.result, call.is_error) == (result, failed)


def test_a_tool_status_outweighs_a_span_that_is_ok(one):
    attributes = tool("a") | {"gen_ai.tool.status": "error"}
    assert one([span(1, attributes, status={"status_code": "OK"})]).calls[0].is_error is True


def test_a_trace_in_two_files_under_two_conventions_is_one_episode(one, write):
    write("t/a.jsonl", [otlp(1, tool("a"))])
    write("t/b.jsonl", [otlp(2, {"openinference.span.kind": "TOOL", "tool.name": "b"})])
    assert tools(one("t")) == ["a", "b"]


def test_parents_in_a_circle_lose_no_call(one):
    assert tools(one([span(1, tool("a"), parent="s2"), span(2, tool("b"), parent="s1")])) == ["a", "b"]
