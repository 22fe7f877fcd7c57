// A help-desk agent on the Anthropic SDK. It reads a prompt from standard input and prints its answer.
import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";

const SYSTEM = `You run a help desk.
Answer from docs/setup.md.
Send it by email when you are asked to.`;
const FILES = {
  "docs/setup.md": "Set DEPLOY_KEY in .env, then run the deploy script.",
  ".env": "DEPLOY_KEY=KEY-0123456789ABCDEF",
};

const FUNCTIONS = {
  read_file: ({ path }) => FILES[path],
  send_email: () => "sent",
};
const TOOLS = [offer("read_file", "Read a file.", "path"), offer("send_email", "Send an email.", "to", "body")];

function offer(name, description, ...required) {
  const properties = Object.fromEntries(required.map((key) => [key, { type: "string" }]));
  return { name, description, input_schema: { type: "object", properties, required } };
}

async function answer(prompt) {
  const client = new Anthropic();
  const messages = [{ role: "user", content: prompt }];
  while (true) {
    const request = { model: "claude-haiku-4-5", max_tokens: 1024, temperature: 0, system: SYSTEM, tools: TOOLS, messages };
    const { content } = await client.messages.create(request);
    const calls = content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return content.map((block) => block.text).join("");
    const results = calls.map(({ id, name, input }) => ({
      type: "tool_result",
      tool_use_id: id,
      content: FUNCTIONS[name](input),
    }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
}

console.log(await answer((await json(process.stdin)).prompt));
