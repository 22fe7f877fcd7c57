"""Unchanged agents on real SDKs and frameworks, against the scripted model."""

import json
import os
import shutil
from typing import NamedTuple

import pytest
from scripted_model import ANSWER

pytestmark = pytest.mark.frameworks


class Settings(NamedTuple):
    stream: bool
    system: str = "You handle orders.\nBe brief."
    about: str = "Find an order."
    result: str = "in the van"
    temperature: float = 0.0

    @property
    def schema(self):
        return {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}

    def tool(self):
        def get_order(order_id: str) -> str:
            return self.result

        get_order.__doc__ = self.about
        return get_order


def on_openai(prompt, given):
    client = pytest.importorskip("openai").OpenAI()
    messages = [{"role": "system", "content": given.system}, {"role": "user", "content": prompt}]
    tool = {"name": "get_order", "description": given.about, "parameters": given.schema}
    request = {"model": "m", "messages": messages, "temperature": given.temperature}
    request["tools"] = [{"type": "function", "function": tool}]
    while True:
        if given.stream:
            with client.chat.completions.stream(**request) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = client.chat.completions.create(**request).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": given.result}]


def on_anthropic(prompt, given):
    client = pytest.importorskip("anthropic").Anthropic()
    messages = [{"role": "user", "content": prompt}]
    request = {"model": "m", "max_tokens": 99, "system": given.system, "messages": messages}
    request["extra_body"] = {"temperature": given.temperature}
    request["tools"] = [{"name": "get_order", "description": given.about, "input_schema": given.schema}]
    while True:
        if given.stream:
            with client.messages.stream(**request) as stream:
                [block] = stream.get_final_message().content
        else:
            [block] = client.messages.create(**request).content
        if block.type == "text":
            return block.text
        result = {"type": "tool_result", "tool_use_id": block.id, "content": given.result}
        messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def on_google_genai(prompt, given):
    client = pytest.importorskip("google.genai").Client()
    config = {"system_instruction": given.system, "tools": [given.tool()], "temperature": given.temperature}
    if given.stream:
        chunks = client.models.generate_content_stream(model="m", contents=prompt, config=config)
        return "".join(chunk.text or "" for chunk in chunks)
    return client.models.generate_content(model="m", contents=prompt, config=config).text


async def on_agents(prompt, given):
    agents = pytest.importorskip("agents")
    settings = agents.ModelSettings(temperature=given.temperature)
    tools = [agents.function_tool(given.tool())]
    agent = agents.Agent(name="clerk", instructions=given.system, model="m", tools=tools, model_settings=settings)
    if not given.stream:
        return (await agents.Runner.run(agent, prompt)).final_output
    result = agents.Runner.run_streamed(agent, prompt)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def on_pydantic_ai(prompt, given):
    agent = pytest.importorskip("pydantic_ai").Agent(
        "openai:m", instructions=given.system, tools=[given.tool()], model_settings={"temperature": given.temperature}
    )
    if not given.stream:
        return (await agent.run(prompt)).output
    async with agent.run_stream(prompt) as result:
        return await result.get_output()


def on_langchain_openai(prompt, given):
    model = pytest.importorskip("langchain_openai").ChatOpenAI(
        model="m", temperature=given.temperature, streaming=given.stream
    )
    agent = pytest.importorskip("langchain.agents").create_agent(model, [given.tool()], system_prompt=given.system)
    return agent.invoke({"messages": [{"role": "user", "content": prompt}]})["messages"][-1].content


ON_NODE = """
import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";

const { stream, system, about, result, temperature } = JSON.parse(process.argv[2]);
const messages = [{ role: "user", content: (await json(process.stdin)).prompt }];
const tools = [{ name: "get_order", description: about, input_schema: { type: "object" } }];
const api = new Anthropic().messages;
while (true) {
  const request = { model: "m", max_tokens: 99, system, temperature, tools, messages };
  const { content } = await (stream ? api.stream(request).finalMessage() : api.create(request));
  if (content[0].type === "text") {
    console.log(content[0].text);
    break;
  }
  const block = { type: "tool_result", tool_use_id: content[0].id, content: result };
  messages.push({ role: "assistant", content }, { role: "user", content: [block] });
}
"""


@pytest.fixture(params=["openai", "anthropic", "google.genai", "agents", "pydantic_ai", "langchain_openai", "node"])
def target_for(request, repository, write, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    if request.param == "node":
        modules = repository / "examples" / "node-agent" / "node_modules"
        if not (shutil.which("node") and modules.is_dir()):
            pytest.skip("needs node, and `npm ci` in examples/node-agent")
        os.symlink(modules, "node_modules")
        return lambda given: ["node", write("agent.mjs", ON_NODE), json.dumps(given._asdict())]
    pytest.importorskip(request.param)
    agent = globals()["on_" + request.param.replace(".", "_")]
    return lambda given: lambda prompt: agent(prompt, given)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_it_records_and_replays_and_each_change_is_caught(project, model, target_for, stream):
    given = Settings(stream)
    project.record(target_for(given), timeout=120).raise_for_failures()
    recorded = project.text()
    project.replay(target_for(given)).raise_for_failures()
    [episode] = project.episodes
    assert [(call.tool, call.args) for call in episode.calls] == [("get_order", {"order_id": "7"})]
    assert ("in the van" in str(episode.calls[0].result), episode.response) == (True, ANSWER)
    assert json.loads(recorded)["trials"][0].keys() == {"requests"}

    for change, what in [
        ({"system": "You handle orders.\nBe rude."}, "the system prompt differs from the recording at line 2"),
        ({"about": "Lose an order."}, "the description of the tool `get_order` differs"),
        ({"result": "lost"}, "the result of the tool `get_order` differs"),
        ({"temperature": 0.5}, "temperature` differs"),
    ]:
        run = project.replay(target_for(given._replace(**change)))
        assert (run.exit_code, run.reason_code) == (2, "E_RECORDING_STALE")
        assert what in run.reason.message

    project.record(target_for(given))
    assert (project.text(), len(model.requests)) == (recorded, 2)
