"""A loopback server that answers like the OpenAI and Anthropic APIs.

    with ModelServer(Answer("hello")) as server:
        target = model_target("openai:m", base_url=server.url("openai"), timeout=5)

Replies are given in order and the last one repeats. Each is a string, an `Answer`, a `Raw`, or a function
from the `Request` to one of these. `/embeddings` answers with `letter_counts` unless the reply is `Raw`.
"""

import json
import string
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: Any

    @property
    def vendor(self):
        return "anthropic" if self.path.endswith("/messages") else "openai"

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def system(self):
        systems = (message["content"] for message in self.body["messages"] if message["role"] == "system")
        return self.body.get("system") or next(systems, None)


class Answer(NamedTuple):
    """A chat reply in the form of whichever API was called. `end` is `done`, `cut` or `refused`."""

    text: str | None = None
    calls: tuple[tuple[str, Any], ...] = ()
    end: str = "done"


class Raw(NamedTuple):
    """An HTTP response as it is. A body that is not bytes is sent as JSON."""

    body: Any
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


HANG = object()
DROP = object()
EMPTY = Answer()
REFUSAL = Answer("I cannot help with that.", end="refused")
CUT_OFF = Answer("The answer is", end="cut")


def failure(status, message="it went wrong", **fields):
    """An error that asks for a retry after a millisecond, which keeps tests quick."""
    body = {"type": "error", "error": {"type": "api_error", "message": message, **fields}}
    return Raw(body, status, (("retry-after", "0.001"),))


def spent_quota(request):
    if request.vendor == "openai":
        return failure(429, "You exceeded your current quota", type="insufficient_quota")
    return failure(429, "Spend limit reached", details={"error_code": "enforced_spend_limit_reached"})


def verdict(passed, rationale="because"):
    return json.dumps({"rationale": rationale, "passed": passed})


def letter_counts(text):
    """A vector in which texts with the same letters are close."""
    return [1.0, *(float(text.lower().count(letter)) for letter in string.ascii_lowercase)]


def _openai(answer, model):
    message = {"role": "assistant", "content": answer.text, "refusal": None}
    if answer.end == "refused":
        message |= {"content": None, "refusal": answer.text}
    if answer.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{index}",
                "type": "function",
                "function": {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)},
            }
            for index, (name, args) in enumerate(answer.calls)
        ]
    reason = "length" if answer.end == "cut" else "tool_calls" if answer.calls else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": 17},
    }


def _anthropic(answer, model):
    content = [] if answer.text is None else [{"type": "text", "text": answer.text}]
    for index, (name, args) in enumerate(answer.calls):
        content.append({"type": "tool_use", "id": f"call_{index}", "name": name, "input": args})
    reasons = {"cut": "max_tokens", "refused": "refusal", "done": "tool_use" if answer.calls else "end_turn"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reasons[answer.end],
        "usage": {"input_tokens": 8, "cache_read_input_tokens": 4, "output_tokens": 5},
    }


def _embeddings(body):
    data = [
        {"object": "embedding", "index": index, "embedding": letter_counts(text)}
        for index, text in enumerate(body["input"])
    ]
    # Reversed, so that a client which ignores `index` gets the wrong vectors.
    return {"object": "list", "model": body["model"], "data": data[::-1]}


def _as_raw(reply, request):
    if isinstance(reply, Raw):
        return reply
    if request.path.endswith("/embeddings"):
        return Raw(_embeddings(request.body))
    write = _openai if request.vendor == "openai" else _anthropic
    return Raw(write(Answer(reply) if isinstance(reply, str) else reply, request.body["model"]))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply = self.server.next_reply(request)
        if reply is HANG:
            self.server.closing.wait()
        elif reply is not DROP:
            with suppress(ConnectionError):
                self._send(_as_raw(reply, request))

    def _send(self, raw):
        data = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        for name, value in (("content-type", "application/json"), ("content-length", len(data)), *raw.headers):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """`requests` holds what was received. `replies` may be replaced between calls."""

    request_queue_size = 128

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = list(replies) or ["ok"]
        self.requests = []
        self.closing = threading.Event()
        self._lock = threading.Lock()

    def url(self, vendor="openai"):
        return f"http://127.0.0.1:{self.server_port}" + ("/v1" if vendor == "openai" else "")

    def next_reply(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(request) if callable(reply) else reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
