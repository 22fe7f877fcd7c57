"""The SDK runs its own Claude Code, here against a scripted Messages API on loopback."""

import asyncio
import json
import os
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

pytestmark = pytest.mark.frameworks
sdk = pytest.importorskip("claude_agent_sdk", reason="CI does not install this framework")


def events(reply, number):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield "message_start", {"message": message | {"usage": usage}}
    if isinstance(reply, str):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply})]
    else:
        blocks = [
            (
                {
                    "type": "tool_use",
                    "id": call_id,
                    "name": tool if tool[0].isupper() else f"mcp__shop__{tool}",
                    "input": {},
                },
                {"type": "input_json_delta", "partial_json": json.dumps(args)},
            )
            for call_id, tool, args in reply
        ]
    for index, (block, delta) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": block}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield (
        "message_delta",
        {"delta": {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}, "usage": usage},
    )
    yield "message_stop", {}


@pytest.fixture
def replies(monkeypatch, tmp_path):
    """The list from which the API takes its replies."""
    waiting = []

    class Api(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = waiting.pop(0) if body.get("tools") and body.get("stream") and waiting else "Nothing."
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for kind, data in events(reply, len(waiting)):
                self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n".encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    Thread(target=server.serve_forever, daemon=True).start()
    # The child process must see nothing of the developer's own set-up.
    for name in os.environ.keys() - {"PATH"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    yield waiting
    server.shutdown()
    server.server_close()


def server_of(shop):
    def tool(function, schema):
        async def run(args):
            return {"content": [{"type": "text", "text": json.dumps(function(**args))}]}

        return sdk.tool(function.__name__, "A tool", schema)(run)

    get_order, refund = shop.functions
    return sdk.create_sdk_mcp_server("shop", tools=[tool(get_order, {"order_id": str}), tool(refund, {"amount": int})])


def asked(shop, **options):
    async def messages():
        given = sdk.ClaudeAgentOptions(mcp_servers={"shop": server_of(shop)}, allowed_tools=["mcp__shop"], **options)
        return [message async for message in sdk.query(prompt="Go", options=given)]

    return asyncio.run(messages())


def test_the_recipe(shop, replies, one, write):
    replies += shop.script()
    result = shop.follow("Claude Agent SDK", model="scripted", server=server_of(shop))["result"]
    for episode in one(result), one(write("messages.jsonl", list(map(asdict, result)))):
        assert [call.tool.rpartition("__")[2] for call in episode.calls] == [
            "get_order",
            "get_order",
            "refund",
            "refund",
        ]
        assert [len(reply) for reply in episode.replies()] == [2, 1, 1]
        assert (episode.response, episode.complete, episode.warnings) == (shop.answer, True, ())
    assert not one(result[:-1]).complete


def test_a_structured_output_is_the_answer(shop, replies, one):
    replies += shop.script([("StructuredOutput", {"total": 40})], "Done.")
    schema = {"type": "object", "properties": {"total": {"type": "integer"}}}
    episode = one(asked(shop, output_format={"type": "json_schema", "schema": schema}))
    assert (episode.response, episode.complete) == ('{"total":40}', True)


def test_a_sub_agents_call_has_its_name(shop, replies, one):
    start = {"subagent_type": "payer", "description": "Pay", "prompt": "Pay", "run_in_background": False}
    replies += shop.script([("Agent", start)], [("refund", {"amount": 40})], "Paid.", "Done.")
    episode = one(asked(shop, agents={"payer": sdk.AgentDefinition("Pays", "Pay")}))
    assert ([call.agent for call in episode.calls], episode.response, episode.warnings) == (
        [None, "payer"],
        "Done.",
        (),
    )
