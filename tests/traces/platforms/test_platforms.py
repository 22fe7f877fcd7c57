import json

import pytest

ASKED = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": '{"n": 7}'}}]}
GO = {"role": "user", "content": "Go"}
DONE = {"role": "assistant", "content": "Done"}
# The role of each part of one run, with its input and output.
PARTS = [
    ("root", "Go", "Done"),
    ("model", [GO], ASKED),
    ("tool", {"n": 7}, "no"),
    ("model", [GO, ASKED, {"role": "tool", "tool_call_id": "c", "content": "no"}], DONE),
]


def parts(failing):
    for n, (role, shown, output) in enumerate(PARTS):
        yield n, role, shown, output, f"2026-01-01T00:00:0{n}Z", role in failing


def langfuse(*failing):
    kinds = {"root": "SPAN", "model": "GENERATION", "tool": "TOOL"}
    observations = [
        {"id": f"s{n}", "traceId": "t", "parentObservationId": "s0" if n else None, "type": kinds[role], "name": "pay"}
        | {"input": json.dumps(shown), "output": output, "startTime": time, "level": "ERROR" if failed else "DEFAULT"}
        | {"usageDetails": {"input": 1, "input_cache_read": 2, "total": 3}}
        for n, role, shown, output, time, failed in parts(failing)
    ]
    return {"trace": {"id": "t"}, "observations": observations[::-1]}


def langsmith(*failing):
    kinds = {"root": "chain", "model": "llm", "tool": "tool"}
    return [
        {"id": f"s{n}", "trace_id": "t", "parent_run_id": "s0" if n else None, "run_type": kinds[role], "name": "pay"}
        | {"inputs": shown if role == "tool" else {"input": shown}, "outputs": {"output": output}, "prompt_tokens": 3}
        | {"start_time": time, "end_time": time, "error": "Boom" if failed else None}
        for n, role, shown, output, time, failed in parts(failing)
    ]


def mlflow(*failing):
    kinds = {"root": "AGENT", "model": "CHAT_MODEL", "tool": "TOOL"}
    spans = []
    for n, role, shown, output, time, failed in parts(failing):
        values = {"spanType": kinds[role], "spanInputs": shown, "spanOutputs": output}
        values["chat.tokenUsage"] = {"input_tokens": 3}
        spans.append(
            {"span_id": f"s{n}", "parent_span_id": "s0" if n else None, "name": "pay", "start_time": time}
            | {"attributes": {f"mlflow.{key}": json.dumps(value) for key, value in values.items()}}
            | {"status": {"code": "STATUS_CODE_ERROR" if failed else "STATUS_CODE_OK"}}
        )
    return {"info": {"trace_id": "t", "state": "OK"}, "data": {"spans": spans}}


def openai_traces(*failing):
    kinds = {"root": "agent", "model": "generation", "tool": "function"}
    return [{"object": "trace", "id": "t"}] + [
        {"object": "trace.span", "id": f"s{n}", "trace_id": "t", "parent_id": "s0" if n else None, "started_at": time}
        | {
            "span_data": {
                "type": kinds[role],
                "name": "pay",
                "input": shown,
                "output": output,
                "usage": {"input_tokens": 3},
            }
        }
        | {"error": {"message": "Boom"} if failed else None}
        for n, role, shown, output, time, failed in parts(failing)
    ]


def observations_alone(*failing):
    return {"data": langfuse(*failing)["observations"], "meta": {"page": 1}}


def nested_runs(*failing):
    root, *children = langsmith(*failing)
    return root | {"child_runs": children}


@pytest.mark.parametrize("export", [langfuse, observations_alone, langsmith, nested_runs, mlflow, openai_traces])
def test_each_export_gives_the_run(one, write, export):
    episode = one(write("t.json", json.dumps(export("tool"))))
    assert [(c.tool, c.args, c.result, c.is_error) for c in episode.calls] == [("pay", {"n": 7}, "no", True)]
    assert (episode.id, episode.prompt, episode.response, episode.input_tokens) == ("t", "Go", "Done", 6)
    assert (episode.complete, episode.warnings) == (True, ())
    assert not one(write("died.json", json.dumps(export("root")))).complete


def test_a_run_that_has_not_ended_is_cut_short(one):
    assert not one(nested_runs() | {"end_time": None}).complete
    assert not one(mlflow() | {"info": {"trace_id": "t", "state": "IN_PROGRESS"}}).complete


def test_a_trace_without_its_parts_shows_no_calls(one, refused):
    assert "cannot be seen" in one({"id": "t", "timestamp": "2026-01-01", "observations": ["s0"]}).warnings[0]
    assert "cannot be seen" in one(langsmith()[0]).warnings[0]
    assert "no spans" in refused(mlflow() | {"data": {"spans": []}}).message


def test_langchains_tool_definitions_and_named_results_in_langfuse(one):
    export = langfuse()
    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "pay"}}}
    export["observations"][0]["input"] = [GO, ASKED, {"role": "pay", "content": "no"}, definition]
    episode = one(export)
    assert ([spec.name for spec in episode.tools], episode.warnings) == (["pay"], ())


def test_hosted_tools_are_not_in_the_agents_sdks_traces(one):
    export = openai_traces()
    export[1]["span_data"]["tools"] = ["pay", "web_search"]
    assert "`web_search`" in one(export).warnings[0]


def test_the_public_exports(one, shared):
    folder = shared / "corpus/platforms"
    expected = json.loads((folder / "expected.json").read_text())
    names = [name for name in expected if name.startswith(("langfuse", "mlflow"))]
    assert len(names) >= 5
    for name in names:
        episode = one(folder / name)
        assert [call.tool for call in episode.calls] == expected[name]["first_tools"], name
        assert all(type(call.args) is dict and call.result for call in episode.calls), name
        assert (episode.complete, episode.warnings) == (True, ()), name
