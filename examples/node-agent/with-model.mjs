// Runs a command with a scripted model in Anthropic's place, so that the example records without a key.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const call = (name, input) => ({ type: "tool_use", id: `toolu_${name}`, name, input });
const say = (text) => ({ type: "text", text });

function replyTo({ system, messages }) {
  const to = messages[0].content.match(/\S+@\S+/)?.[0];
  const [result] = messages.at(-1).content;
  if (messages.length === 1) return call("read_file", { path: system.match(/from (\S+)\.$/m)[1] });
  if (!to) return say(JSON.stringify({ answer: result.content }));
  if (result.tool_use_id === "toolu_read_file") return call("send_email", { to, body: result.content });
  return say(`Sent the setup guide to ${to}.`);
}

const server = createServer(async (request, response) => {
  const block = replyTo(await json(request));
  const stop_reason = block.type === "text" ? "end_turn" : "tool_use";
  const reply = { id: "scripted", type: "message", role: "assistant", model: "scripted", content: [block], stop_reason };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
});
await once(server.listen(0, "127.0.0.1"), "listening");

const [command, ...words] = process.argv.slice(2);
const env = { ...process.env, ANTHROPIC_BASE_URL: `http://127.0.0.1:${server.address().port}`, ANTHROPIC_API_KEY: "none" };
const [code] = await once(spawn(command, words, { env, stdio: "inherit" }), "exit");
process.exit(code ?? 1);
