import pytest

pytestmark = pytest.mark.frameworks
langchain = pytest.importorskip("langchain.agents")
THREAD = {"configurable": {"thread_id": "t1"}}
GO = {"messages": "Go"}


def scripted(replies):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def message(reply):
        if isinstance(reply, str):
            return AIMessage(reply)
        return AIMessage("", tool_calls=[{"id": call_id, "name": tool, "args": args} for call_id, tool, args in reply])

    return Model(messages=map(message, replies))


def saving(replies, functions, **options):
    from langgraph.checkpoint.memory import InMemorySaver

    return langchain.create_agent(scripted(replies), functions, checkpointer=InMemorySaver(), **options)


def test_the_recipe(shop, one):
    names = shop.follow("LangGraph", model=scripted(shop.script()))
    shop.check(one(names["result"]))
    assert len(names["guard"].episode.replies()) == 2


def test_invoke_is_a_target(shop):
    agent = langchain.create_agent(scripted(shop.script()), shop.functions)
    assert shop.passes(lambda prompt: agent.invoke({"messages": prompt}))


def test_a_snapshot_and_a_typed_output(shop, one):
    agent = saving(shop.script(), shop.functions)
    shop.check(one(agent.invoke({"messages": shop.prompt}, THREAD, version="v2")))
    shop.check(one(agent.get_state(THREAD)))


def test_a_structured_response_is_the_answer_and_no_call(shop, one):
    from langchain.agents.structured_output import ToolStrategy
    from pydantic import BaseModel

    class Receipt(BaseModel):
        total: int

    replies = shop.script(shop.lookups, [("Receipt", {"total": 40})])
    agent = saving(replies, shop.functions, response_format=ToolStrategy(Receipt))
    for episode in one(agent.invoke(GO, THREAD)), one(agent.get_state(THREAD)):
        assert (episode.response, len(episode.calls), episode.complete, episode.warnings) == (
            '{"total":40}',
            2,
            True,
            (),
        )


def test_a_paused_graph_is_cut_short(shop, one):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    agent = saving(shop.script(), shop.functions, middleware=[HumanInTheLoopMiddleware({"refund": True})])
    for episode in one(agent.invoke(GO, THREAD)), one(agent.get_state(THREAD)):
        assert (len(episode.calls), episode.complete) == (2, False)


def test_a_summary_hides_calls(shop, one):
    from langchain.agents.middleware import SummarizationMiddleware

    summarise = SummarizationMiddleware(scripted(["So far"] * 9), trigger=("messages", 4), keep=("messages", 2))
    state = saving(shop.script(), shop.functions, middleware=[summarise]).invoke(GO, THREAD)
    assert one(state).warnings == ("earlier messages were replaced by a summary",)
