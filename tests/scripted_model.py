"""A loopback model that speaks OpenAI chat and Responses, Anthropic and Gemini, plain and streamed.

It calls `get_order` until a request holds a result, and then answers. Ids and times are new in each reply, and
streams split every text into pieces, as real ones do. `script` may give a reply of its own for a request's body.
"""

import gzip
import json
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import batched
from typing import Any, NamedTuple

ANSWER = "Order 7 has shipped."
COOKIE = "session=c00kie-0f-the-provider"
URL_VARIABLES = (
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
    "ANTHROPIC_API_BASE",
    "GOOGLE_GEMINI_BASE_URL",
    "GEMINI_API_BASE",
)
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY")


class Call(NamedTuple):
    name: str
    args: Any


class Status(NamedTuple):
    code: int
    message: str = "it went wrong"
    headers: tuple = ()


class Cut(NamedTuple):
    """A stream without its last events."""

    reply: Any


def has_result(body):
    text = json.dumps(body)
    return any(
        mark in text for mark in ('"role": "tool"', '"tool_result"', '"function_call_output"', '"functionResponse"')
    )


def look_up_and_answer(body):
    return ANSWER if has_result(body) else Call("get_order", {"order_id": "7"})


def _id(prefix):
    return prefix + uuid.uuid4().hex[:12]


def _pieces(text):
    return ["".join(piece) for piece in batched(text, 5, strict=False)]


def chat(reply, body):
    head = {"id": _id("chatcmpl-"), "object": "chat.completion", "created": int(time.time()), "model": body["model"]}
    usage = {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": 17}
    if isinstance(reply, Call):
        call = {"id": _id("call_"), "type": "function", "function": {"name": reply.name, "arguments": ""}}
        deltas = [{"tool_calls": [{"index": 0, **call}]}]
        deltas += [
            {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            for piece in _pieces(json.dumps(reply.args))
        ]
        message = {
            "content": None,
            "tool_calls": [call | {"function": {"name": reply.name, "arguments": json.dumps(reply.args)}}],
        }
        reason = "tool_calls"
    else:
        deltas = [{"content": piece} for piece in _pieces(reply)]
        message = {"content": reply}
        reason = "stop"
    whole = head | {"choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}]}
    choices = [
        {"index": 0, "delta": delta, "finish_reason": None} for delta in [{"role": "assistant", "content": ""}, *deltas]
    ]
    chunks = [head | {"object": "chat.completion.chunk", "choices": [choice]} for choice in choices]
    last = chunks[0] | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}
    return whole | {"usage": usage}, [*chunks, last, "[DONE]"]


def responses(reply, body):
    if isinstance(reply, Call):
        text = json.dumps(reply.args)
        item = {"type": "function_call", "id": _id("fc_"), "call_id": _id("call_"), "name": reply.name}
        opened, item = item | {"arguments": ""}, item | {"arguments": text, "status": "completed"}
        place = {"item_id": item["id"], "output_index": 0}
        middle = [
            {"type": "response.function_call_arguments.delta", **place, "delta": piece} for piece in _pieces(text)
        ]
        middle.append({"type": "response.function_call_arguments.done", **place, "arguments": text})
    else:
        part = {"type": "output_text", "text": reply, "annotations": []}
        item = {"type": "message", "id": _id("msg_"), "role": "assistant", "status": "completed", "content": [part]}
        opened = item | {"content": []}
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        middle = [{"type": "response.content_part.added", **place, "part": part | {"text": ""}}]
        middle += [
            {"type": "response.output_text.delta", **place, "delta": piece, "logprobs": []} for piece in _pieces(reply)
        ]
        middle.append({"type": "response.output_text.done", **place, "text": reply, "logprobs": []})
    usage = {"input_tokens": 12, "output_tokens": 5, "total_tokens": 17}
    usage |= {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = {"id": _id("resp_"), "object": "response", "created_at": int(time.time()), "status": "completed"}
    whole |= {name: body.get(name) for name in ("model", "instructions", "previous_response_id")}
    whole |= {"tools": body.get("tools", []), "tool_choice": "auto", "parallel_tool_calls": True}
    whole |= {"output": [item], "usage": usage, "error": None}
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": opened},
        *middle,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def anthropic(reply, body):
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": _id("toolu_"), "name": reply.name, "input": reply.args}
        opened = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(json.dumps(reply.args))]
    else:
        block = {"type": "text", "text": reply}
        opened = block | {"text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(reply)]
    stop = {"stop_reason": "tool_use" if isinstance(reply, Call) else "end_turn", "stop_sequence": None}
    head = {"id": _id("msg_"), "type": "message", "role": "assistant", "model": body["model"]}
    head["usage"] = {"input_tokens": 12, "output_tokens": 5}
    return head | {"content": [block], **stop}, [
        {"type": "message_start", "message": head | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": opened},
        {"type": "ping"},
        *[{"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas],
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def gemini(reply, _):
    head = {"responseId": _id(""), "modelVersion": "m"}
    head["usageMetadata"] = {"promptTokenCount": 12, "candidatesTokenCount": 5, "totalTokenCount": 17}

    def holding(part, **more):
        return head | {"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, **more}]}

    if isinstance(reply, Call):
        whole = holding({"functionCall": {"name": reply.name, "args": reply.args}}, finishReason="STOP")
        return whole, [whole]
    *first, last = [{"text": piece} for piece in _pieces(reply)]
    return holding({"text": reply}, finishReason="STOP"), [*map(holding, first), holding(last, finishReason="STOP")]


def event_stream(events):
    lines = []
    for event in events:
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return "".join(lines).encode()


class Received(NamedTuple):
    path: str
    headers: dict[str, str]
    body: Any


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        reply = self.server.script(body)
        if isinstance(reply, Status):
            error = json.dumps({"error": {"type": "api_error", "message": reply.message}}).encode()
            return self._send(reply.code, "application/json", error, (("retry-after-ms", "1"), *reply.headers))
        path = self.path.partition("?")[0]
        write = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": anthropic}.get(path, gemini)
        whole, events = write(reply.reply if isinstance(reply, Cut) else reply, body)
        if body.get("stream") or "alt=sse" in self.path:
            return self._send(200, "text/event-stream", event_stream(events[:2] if isinstance(reply, Cut) else events))
        return self._send(200, "application/json", json.dumps(whole).encode())

    def _send(self, status, content_type, data, headers=()):
        if self.server.compresses:
            data = gzip.compress(data)
            headers = (*headers, ("content-encoding", "gzip"))
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (
                ("content-type", content_type),
                ("content-length", len(data)),
                ("set-cookie", COOKIE),
                *headers,
            ):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = look_up_and_answer
        self.compresses = False
        self.requests = []

    def variables(self):
        """Every base URL, so that no SDK falls back to its own host."""
        return {name: self.url + "/v1" * name.startswith("OPENAI") for name in URL_VARIABLES}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
