"""Each trace format with a given number of calls. Most are in one episode, where a reader could turn quadratic."""

import json

ARGS = {"order_id": "A-1001", "amount": 25}
TEXT = json.dumps(ARGS)
USER = {"role": "user", "content": "Refund my order."}


def repeat(count, *entries):
    """The entries again and again, each time with a call id of their own in place of "c"."""
    text = json.dumps(entries)
    return [entry for n in range(count) for entry in json.loads(text.replace('"c"', f'"c{n}"'))]


def chat(count):
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": TEXT}}
    result = {"role": "tool", "tool_call_id": "c", "content": "ok"}
    return [USER, *repeat(count, {"role": "assistant", "tool_calls": [call]}, result)]


def anthropic(count):
    call = {"type": "tool_use", "id": "c", "name": "refund", "input": ARGS}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "ok"}
    return repeat(count, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]})


def responses(count):
    call = {"type": "function_call", "call_id": "c", "name": "refund", "arguments": TEXT}
    return repeat(count, call, {"type": "function_call_output", "call_id": "c", "output": "ok"})


def langgraph(count):
    call = {"type": "ai", "content": "", "tool_calls": [{"id": "c", "name": "refund", "args": ARGS}]}
    return [{"values": {"messages": repeat(count, call, {"type": "tool", "tool_call_id": "c", "content": "ok"})}}]


def gemini(count):
    call = {"functionCall": {"id": "c", "name": "refund", "args": ARGS}}
    result = {"functionResponse": {"id": "c", "name": "refund", "response": {"output": "ok"}}}
    return [{"contents": repeat(count, {"role": "model", "parts": [call]}, {"role": "user", "parts": [result]})}]


def pydantic_ai(count):
    named = {"tool_name": "refund", "tool_call_id": "c"}
    call = {"kind": "response", "parts": [named | {"part_kind": "tool-call", "args": TEXT}]}
    result = {"kind": "request", "parts": [named | {"part_kind": "tool-return", "content": "ok"}]}
    answer = {"kind": "response", "parts": [{"part_kind": "text", "content": "Done."}]}
    return [[*repeat(count, call, result), answer]]


def google_adk(count):
    (record,) = gemini(count)
    contents = [*record["contents"], {"role": "model", "parts": [{"text": "Done."}]}]
    return [{"events": [{"author": "agent", "invocationId": "i", "content": content} for content in contents]}]


def events(count):
    head = {"episode_id": "e", "timestamp": 1}
    call = head | {"type": "tool_call", "step_id": "s", "tool_name": "refund", "args": ARGS}
    return [head | {"type": "episode_start"}, *repeat(count, call), head | {"type": "episode_end"}]


def mcp(count):
    call = {"jsonrpc": "2.0", "id": "c", "method": "tools/call", "params": {"name": "refund", "arguments": ARGS}}
    return repeat(count, call, {"jsonrpc": "2.0", "id": "c", "result": {"content": []}})


def atif(count):
    call = {"tool_call_id": "c", "function_name": "refund", "arguments": ARGS}
    step = {"source": "agent", "tool_calls": [call], "observation": {"results": [{"source_call_id": "c"}]}}
    return [{"schema_version": "ATIF-v1.5", "steps": repeat(count, step)}]


def otlp(count, attributes):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    head = {"traceId": "ab" * 16, "name": "refund", "attributes": pairs}
    spans = [head | {"spanId": f"{n + 1:016x}", "startTimeUnixNano": str(count - n)} for n in range(count)]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}]


LINES = {
    "assay": lambda n: [{"prompt": "p", "tool_calls": repeat(n, {"tool": "refund", "args": ARGS})}],
    "assay-events": events,
    "calls": lambda n: repeat(n, {"tool": "refund", "args": ARGS}),
    "spans": lambda n: [{"spans": repeat(n, {"name": "refund", "attributes": ARGS})}],
    "openai-chat": lambda n: [{"messages": chat(n)}],
    "openai-chat, 10 calls a line": lambda n: repeat(n // 10, {"messages": chat(10)}),
    "messages": chat,
    "api-log, 10 calls a line": lambda n: repeat(n // 10, {"request": {"messages": chat(10)}, "response": USER}),
    "tau-bench": lambda n: [{"task_id": 0, "trial": 0, "traj": chat(n)}],
    "openai-responses": lambda n: [{"input": responses(n)}],
    "anthropic": lambda n: [{"messages": anthropic(n)}],
    "claude-code": lambda n: [{"type": m["role"], "sessionId": "s", "message": m} for m in anthropic(n)],
    "codex": lambda n: [{"type": "response_item", "payload": item} for item in responses(n)],
    "mcp": mcp,
    "otel-genai": lambda n: otlp(n, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": TEXT}),
    "openinference": lambda n: otlp(n, {"openinference.span.kind": "TOOL", "input.value": TEXT}),
    "langgraph": langgraph,
    "atif": atif,
    "gemini": gemini,
    "pydantic-ai": pydantic_ai,
    "google-adk": google_adk,
}
