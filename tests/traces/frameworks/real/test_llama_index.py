import asyncio

import pytest

pytestmark = pytest.mark.frameworks
workflow = pytest.importorskip("llama_index.core.agent.workflow", reason="CI does not install this framework")


def scripted(replies):
    from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
    from llama_index.core.llms.mock import MockFunctionCallingLLM

    def reply(messages, **options):
        step = next(replies)
        if isinstance(step, str):
            return ChatMessage(step, role="assistant")
        blocks = [ToolCallBlock(tool_call_id=call_id, tool_name=tool, tool_kwargs=args) for call_id, tool, args in step]
        return ChatMessage(role="assistant", blocks=blocks)

    return MockFunctionCallingLLM(response_generator=reply, is_chat_model=True)


def target(shop, **options):
    async def run(prompt):
        return await workflow.FunctionAgent(llm=scripted(shop.script()), tools=shop.functions).run(prompt, **options)

    return run


def test_the_recipe(shop, one):
    events = shop.follow("Guarding a function", "LlamaIndex", model=scripted(shop.script()))["result"]
    episode = one(events)
    shop.check(episode)
    assert [call.is_error for call in episode.calls] == [False, False, False, True]


def test_the_result_and_the_memory(shop, one):
    from llama_index.core.memory import ChatMemoryBuffer

    memory = ChatMemoryBuffer(token_limit=10_000, tokenizer_fn=str.split)
    result = asyncio.run(target(shop, memory=memory)(shop.prompt))
    shop.check(one(memory.get_all()))
    for episode in one(result), one(result.model_dump(warnings=False)):
        assert sorted(call.tool for call in episode.calls) == ["get_order", "get_order", "refund", "refund"]
        assert (episode.response, episode.complete, episode.warnings) == (shop.answer, True, ())
    assert one(result).calls[-1].result == "refunded"


def test_run_is_a_target(shop):
    assert shop.passes(target(shop))
