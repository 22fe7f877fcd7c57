"""Needs Node.js, and `ai` and `zod` in a folder on NODE_PATH."""

import json
import shutil
import subprocess

import pytest

import assay

pytestmark = pytest.mark.frameworks
SET_UP = """
const { writeFileSync } = require("node:fs");
const { generateText, readUIMessageStream, simulateReadableStream, stepCountIs, streamText, tool } = require("ai");
const { MockLanguageModelV3 } = require("ai/test");
const { z } = require("zod");

const [prompt, replies] = JSON.parse(process.argv[1]);
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const ending = (reply) => ({ finishReason: { unified: Array.isArray(reply) ? "tool-calls" : "stop" }, usage });
const calls = (reply) => reply.map(([toolCallId, toolName, args]) => ({ type: "tool-call", toolCallId, toolName, input: JSON.stringify(args) }));
const pieces = (delta) => ["start", "delta", "end"].map((kind) => ({ type: `text-${kind}`, id: "t", delta }));
const model = new MockLanguageModelV3({
  doGenerate: async (_, reply = replies.shift()) => ({
    content: Array.isArray(reply) ? calls(reply) : [{ type: "text", text: reply }], ...ending(reply), warnings: [],
  }),
  doStream: async (_, reply = replies.shift()) => ({
    stream: simulateReadableStream({ chunks: [...(Array.isArray(reply) ? calls(reply) : pieces(reply)), { type: "finish", ...ending(reply) }] }),
  }),
});
const tools = {
  get_order: tool({ inputSchema: z.object({ order_id: z.string() }), execute: ({ order_id }) => ({ total: order_id == "A-100" ? 40 : 900 }) }),
  refund: tool({ inputSchema: z.object({ amount: z.number() }), execute: () => "refunded" }),
};
"""
STREAMED = """
const result = streamText({ model, tools, prompt, stopWhen: stepCountIs(10) });
let last;
for await (last of readUIMessageStream({ stream: result.toUIMessageStream() }));
writeFileSync("ui.json", JSON.stringify([last]));
writeFileSync("steps.json", JSON.stringify(await result.steps));
"""


@pytest.fixture
def node(shop):
    if (
        not shutil.which("node")
        or subprocess.run(["node", "-e", "require.resolve('ai/test')"], capture_output=True).returncode
    ):
        pytest.skip("CI does not install this framework")

    def run(source):
        script = f"{SET_UP}(async () => {{ {source} }})()"
        subprocess.run(["node", "-e", script, json.dumps([shop.prompt, list(shop.script())])], check=True)

    return run


def test_the_recipe(shop, node, one):
    node(*shop.blocks("Vercel AI SDK"))
    shop.check(one("run.json"))
    assert [finding.rule for finding in assay.evaluate(policy=list(shop.policy), traces="run.json").findings] == [
        "large"
    ]


def test_a_streams_steps_and_ui_message(shop, node, one):
    node(STREAMED)
    shop.check(one("steps.json"), prompt=False)
    shop.check(one("ui.json"), prompt=False)


def test_a_run_that_waits_for_approval_is_cut_short(shop, node, one):
    node("tools.refund.needsApproval = true;\n" + shop.blocks("Vercel AI SDK")[0])
    assert (len(one("run.json").calls), one("run.json").complete) == (2, False)
