"""Runs a command with a scripted model in OpenAI's place, so that the example records without a key."""

import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def call(name, **args):
    function = {"name": name, "arguments": json.dumps(args)}
    return {"content": None, "tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}


def reply_to(messages):
    limit = int(re.search(r"up to (\d+)", messages[0]["content"])[1])
    order_id = re.search(r"A-\d+", messages[1]["content"])[0]
    if messages[-1]["role"] == "user":
        return call("get_order", order_id=order_id)
    result = json.loads(messages[-1]["content"])
    if "refunded" in result:
        return {"content": f"Refunded {result['refunded']} for order {order_id}."}
    if "ticket" in result:
        return {"content": f"A colleague will review order {order_id}."}
    if result["total"] > limit:
        return call("escalate", order_id=order_id)
    return call("refund", order_id=order_id, amount=result["total"])


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **reply_to(request["messages"])}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
        reply = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
Thread(target=server.serve_forever, daemon=True).start()
variables = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "none"}
sys.exit(subprocess.call(sys.argv[1:], env=os.environ | variables))
