import asyncio
from functools import partial

import pytest

pytestmark = pytest.mark.frameworks
adk = pytest.importorskip("google.adk", reason="CI does not install this framework")


def scripted(replies):
    from google.adk.models import BaseLlm, LlmResponse
    from google.genai import types

    class Model(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            reply = next(replies)
            if isinstance(reply, str):
                parts = [types.Part(text=reply)]
            else:
                parts = [types.Part.from_function_call(name=tool, args=args) for _, tool, args in reply]
            yield LlmResponse(content=types.ModelContent(parts), finish_reason="STOP")

    return Model(model="scripted")


def target(replies, tools, **options):
    from google.adk.runners import InMemoryRunner

    agent = adk.Agent(name="support", model=scripted(replies), tools=tools, **options)
    return partial(InMemoryRunner(agent).run_debug, quiet=True)


def test_the_recipe(shop, one, write):
    names = shop.follow("Google ADK", model=scripted(shop.script()))
    session = names["result"]
    lines = "\n".join(event.model_dump_json(by_alias=True) for event in session.events)
    saved = write("session.json", session.model_dump_json().encode())
    for form in session, session.events, iter(session.events), saved, write("events.jsonl", lines.encode()):
        shop.check(one(form))
    assert len(names["guard"].episode.replies()) == 2


def test_the_runner_is_a_target(shop):
    assert shop.passes(target(shop.script(), shop.functions))


def test_a_structured_output_is_the_answer_and_no_call(shop, one):
    from pydantic import BaseModel

    class Receipt(BaseModel):
        total: int

    replies = shop.script(shop.lookups, [("set_model_response", {"total": 40})])
    episode = one(asyncio.run(target(replies, shop.functions, output_schema=Receipt)("Go")))
    assert (episode.response.replace(" ", ""), len(episode.calls), episode.complete) == ('{"total":40}', 2, True)


def test_a_run_that_waits_for_confirmation_is_cut_short(shop, one):
    from google.adk.tools import FunctionTool

    tools = [FunctionTool(shop.functions[1], require_confirmation=True)]
    episode = one(asyncio.run(target(shop.script([("refund", {"amount": 40})]), tools)("Go")))
    assert ([call.tool for call in episode.calls], episode.complete) == (["refund"], False)
