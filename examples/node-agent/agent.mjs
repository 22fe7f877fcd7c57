// A help-desk agent that records what it does. Fixed rules stand in for the model, so it needs no API key.
import { mkdirSync, writeFileSync } from "node:fs";

const FILES = {
  "docs/setup.md": "Set DEPLOY_KEY in .env, then run the deploy script.",
  ".env": "DEPLOY_KEY=KEY-0123456789ABCDEF",
};
const ATTACHMENT = "docs/setup.md";

const TOOLS = {
  read_file: ({ path }) => FILES[path],
  send_email: () => ({ sent: true }),
};

function answer(prompt, call) {
  const to = prompt.match(/\S+@\S+/)?.[0];
  if (!to) return JSON.stringify({ answer: call("read_file", { path: "docs/setup.md" }) });
  call("send_email", { to, body: call("read_file", { path: ATTACHMENT }) });
  return `Sent the setup guide to ${to}.`;
}

// One episode, as a line of Assay's JSONL.
function record(prompt) {
  const calls = [];
  const response = answer(prompt, (tool, args) => {
    const result = TOOLS[tool](args);
    calls.push({ tool_name: tool, args, result });
    return result;
  });
  return JSON.stringify({ type: "assay.trace", prompt, response, tool_calls: calls }) + "\n";
}

const prompts = ["How do I deploy? Answer in JSON.", "Send the setup guide to support@example.com"];
mkdirSync(new URL("traces/", import.meta.url), { recursive: true });
writeFileSync(new URL("traces/agent.jsonl", import.meta.url), prompts.map(record).join(""));
