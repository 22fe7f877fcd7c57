"""Short ways to write spans."""

import json


def span(n, attributes, trace="t", parent=None, **fields):
    times = {"start_time": n * 10, "end_time": n * 10 + 5}
    ids = {"trace_id": trace, "span_id": f"s{n}", "parent_span_id": parent}
    return {"name": f"span{n}", "attributes": attributes, **ids, **times, **fields}


def tool(name, call_id=None, args=None, result=None, **more):
    given = {"gen_ai.tool.call.id": call_id, "gen_ai.tool.call.arguments": args, "gen_ai.tool.call.result": result}
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, **given, **more}


def agent(name, **more):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **more}


def chat(shown, *replies, **more):
    messages = {"gen_ai.input.messages": json.dumps(shown), "gen_ai.output.messages": json.dumps(replies)}
    return {"gen_ai.operation.name": "chat", **messages, **more}


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}], "finish_reason": "stop"}


def asks(*calls):
    """Each call is its tool, id and arguments."""
    parts = [{"type": "tool_call", "name": name, "id": call_id, "arguments": args} for name, call_id, args in calls]
    return {"role": "assistant", "parts": parts, "finish_reason": "tool_call"}


def returns(call_id, value):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": value}]}


def tools(episode):
    return [call.tool for call in episode.calls]
