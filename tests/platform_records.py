"""One run, as each tracing platform exports it."""

import json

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
