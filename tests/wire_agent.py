"""A tool loop for each model API on the standard library. As a program, it takes its settings as JSON."""

import json
import os
import sys
from urllib.request import Request, urlopen

SYSTEM = "You handle orders.\nAsk before you refund.\nBe brief."
DIALECTS = ("chat", "responses", "anthropic", "gemini")


def post(url, body, headers=None):
    """The reply, or the data of a stream's events."""
    with urlopen(Request(url, json.dumps(body).encode(), headers or {}), timeout=20) as response:
        text = response.read().decode()
    if not response.headers["content-type"].startswith("text/event-stream"):
        return json.loads(text)
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]


def ask_chat(messages, **settings):
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    body = {"model": "m", "messages": messages, **settings}
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    if not settings.get("stream"):
        return reply["choices"][0]["message"]
    deltas = [chunk["choices"][0]["delta"] for chunk in reply]
    message = {"role": "assistant", "content": "".join(delta.get("content", "") for delta in deltas)}
    if parts := [part for delta in deltas for part in delta.get("tool_calls", ())]:
        function = parts[0]["function"] | {"arguments": "".join(part["function"]["arguments"] for part in parts)}
        message["tool_calls"] = [{"id": parts[0]["id"], "type": "function", "function": function}]
    return message


def chat(prompt, system, tool, run_tool, settings):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    while True:
        messages.append(ask_chat(messages, tools=[{"type": "function", "function": tool}], **settings))
        if not (calls := messages[-1].get("tool_calls")):
            return messages[-1]["content"]
        result = run_tool(json.loads(calls[0]["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": result})


def responses(prompt, system, tool, run_tool, settings):
    body = {"model": "m", "instructions": system, "tools": [{"type": "function", **tool}], **settings}
    body["input"] = [{"role": "user", "content": prompt}]
    while True:
        reply = post(os.environ["OPENAI_BASE_URL"] + "/responses", body)
        reply = reply[-1]["response"] if settings["stream"] else reply
        item = reply["output"][0]
        if item["type"] == "message":
            return item["content"][0]["text"]
        output = run_tool(json.loads(item["arguments"]))
        body["input"] = [{"type": "function_call_output", "call_id": item["call_id"], "output": output}]
        body["previous_response_id"] = reply["id"]


def anthropic(prompt, system, tool, run_tool, settings):
    messages = [{"role": "user", "content": prompt}]
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    while True:
        body = {"model": "m", "system": system, "tools": [tool], "messages": messages, **settings}
        # Without the version, as the AI SDK sends it.
        reply = post(os.environ["ANTHROPIC_BASE_URL"] + "/messages", body, headers)
        if settings["stream"]:
            block = reply[1]["content_block"]
            deltas = [event["delta"] for event in reply if event["type"] == "content_block_delta"]
            text = "".join(delta.get("text") or delta["partial_json"] for delta in deltas)
            block |= {"text": text} if block["type"] == "text" else {"input": json.loads(text)}
        else:
            block = reply["content"][0]
        if block["type"] == "text":
            return block["text"]
        result = {"type": "tool_result", "tool_use_id": block["id"], "content": run_tool(block["input"])}
        messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def gemini(prompt, system, tool, run_tool, settings):
    contents = [{"role": "user", "parts": [{"text": prompt}]}]
    body = {"systemInstruction": {"parts": [{"text": system}]}, "tools": [{"functionDeclarations": [tool]}]}
    body |= {"contents": contents, "generationConfig": {"temperature": settings["temperature"]}}
    method = "streamGenerateContent?alt=sse&" if settings["stream"] else "generateContent?"
    while True:
        reply = post(f"{os.environ['GEMINI_API_BASE']}/models/m:{method}key={os.environ['GEMINI_API_KEY']}", body)
        parts = [chunk["candidates"][0]["content"]["parts"][0] for chunk in (reply if settings["stream"] else [reply])]
        if "text" in parts[0]:
            return "".join(part["text"] for part in parts)
        # Made up, as pydantic-ai does.
        call = parts[0]["functionCall"] | {"id": os.urandom(4).hex()}
        result = {"id": call["id"], "name": call["name"], "response": {"result": run_tool(call["args"])}}
        contents.append({"role": "model", "parts": [{"functionCall": call}]})
        contents.append({"role": "user", "parts": [{"functionResponse": result}]})


def agent(dialect="chat", *, stream=False, system=SYSTEM, about="Find an order.", result="shipped", temperature=0):
    """`result` is the tool's, or a function of its arguments."""
    tool = {"name": "get_order", "description": about}
    run_tool = result if callable(result) else lambda _: result
    settings = {"stream": stream, "temperature": temperature}
    return lambda prompt: globals()[dialect](prompt, system, tool, run_tool, settings)


if __name__ == "__main__":
    print(agent(**json.loads(sys.argv[1]))(json.load(sys.stdin)["prompt"]))
