import asyncio

import pytest

pytestmark = pytest.mark.frameworks
pai = pytest.importorskip("pydantic_ai")


def scripted(replies):
    from pydantic_ai.models.function import FunctionModel

    def reply(messages, info):
        step = next(replies)
        if isinstance(step, str):
            return pai.ModelResponse([pai.TextPart(step)])
        return pai.ModelResponse([pai.ToolCallPart(tool, args, call_id) for call_id, tool, args in step])

    return FunctionModel(reply)


def test_the_recipe(shop, one, write):
    from pydantic import TypeAdapter

    names = shop.follow("pydantic-ai", model=scripted(shop.script()))
    result = names["result"]
    whole = write("result.json", TypeAdapter(pai.AgentRunResult).dump_json(result))
    for form in result, result.all_messages(), write("messages.json", result.all_messages_json()), whole:
        shop.check(one(form))
    assert [call.is_error for call in one(result).calls] == [False, False, False, True]
    assert len(names["guard"].episode.replies()) == 2


def test_run_is_a_target(shop):
    assert shop.passes(pai.Agent(scripted(shop.script()), tools=shop.functions).run)


def test_a_structured_output_is_the_answer_and_no_call(shop, one):
    from pydantic import BaseModel

    class Receipt(BaseModel):
        total: int

    replies = shop.script([("final_result", {"total": "many"})], [("final_result", {"total": 40})])
    result = asyncio.run(pai.Agent(scripted(replies), output_type=Receipt).run("Go"))
    for episode in one(result), one(result.all_messages()):
        assert (episode.response, episode.calls, episode.complete) == ('{"total":40}', [], True)


def test_a_run_that_waits_for_approval_is_cut_short(shop, one):
    tools = [pai.Tool(shop.functions[1], requires_approval=True)]
    replies = shop.script([("refund", {"amount": 40})])
    agent = pai.Agent(scripted(replies), tools=tools, output_type=[str, pai.DeferredToolRequests])
    episode = one(asyncio.run(agent.run("Go")))
    assert (len(episode.calls), episode.response, episode.complete) == (0, None, False)


def test_a_run_that_died_is_cut_short(shop, one):
    agent = pai.Agent(scripted(shop.script()), tools=shop.functions)
    with pai.capture_run_messages() as messages, pytest.raises(pai.UsageLimitExceeded):
        asyncio.run(agent.run("Go", usage_limits=pai.UsageLimits(request_limit=1)))
    assert (len(one(messages).calls), one(messages).complete) == (2, False)


def test_a_streamed_result(one):
    from pydantic_ai.models.test import TestModel

    async def stream():
        async with pai.Agent(TestModel(custom_output_text="Hello there")).run_stream("Go") as result:
            early = one(result)
            await result.get_output()
            return early, one(result)

    early, late = asyncio.run(stream())
    assert (early.complete, late.complete, late.response) == (False, True, "Hello there")
