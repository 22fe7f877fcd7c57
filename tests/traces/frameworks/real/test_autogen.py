import asyncio
import json

import pytest

pytestmark = pytest.mark.frameworks
replay = pytest.importorskip("autogen_ext.models.replay", reason="CI does not install this framework")


def scripted(replies):
    from autogen_core import FunctionCall
    from autogen_core.models import CreateResult, RequestUsage

    def result(reply):
        if isinstance(reply, str):
            return reply
        calls = [FunctionCall(call_id, json.dumps(args), tool) for call_id, tool, args in reply]
        return CreateResult(finish_reason="function_calls", content=calls, usage=RequestUsage(1, 1), cached=False)

    abilities = {"function_calling": True, "vision": False, "json_output": False, "structured_output": False}
    return replay.ReplayChatCompletionClient(list(map(result, replies)), {"family": "unknown", **abilities})


def agent(replies, tools, name="support"):
    from autogen_agentchat.agents import AssistantAgent

    return AssistantAgent(name, scripted(replies), tools=tools, max_tool_iterations=10)


def test_the_recipe(shop, one, write):
    names = shop.follow("Guarding a function", "AutoGen", model=scripted(shop.script()))
    result = names["result"]
    context = asyncio.run(names["agent"].model_context.get_messages())
    for form in (
        result,
        [*result.messages, result],
        iter([*result.messages, result]),
        context,
        write("result.json", result.model_dump_json().encode()),
    ):
        shop.check(one(form))


def test_run_is_a_target(shop):
    assert shop.passes(agent(shop.script(), shop.functions).run)


def test_an_agent_as_a_tool_is_a_sub_agent(shop, one):
    from autogen_agentchat.tools import AgentTool

    payer = AgentTool(agent([[("inner", "refund", {"amount": 40})], "Paid."], shop.functions, "payer"))
    episode = one(asyncio.run(agent(shop.script([("payer", {"task": "Pay"})], "Done."), [payer]).run(task="Go")))
    assert [(call.tool, call.agent) for call in episode.calls] == [("payer", None), ("refund", "payer")]
    assert [(said.text, said.agent) for said in episode.messages] == [
        *(("Go", None), ("Pay", "payer"), ("Paid.", "payer"), ("Done.", None))
    ]


def test_a_team_is_cut_short_by_a_limit_only(shop, one):
    from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
    from autogen_agentchat.teams import RoundRobinGroupChat

    def ran(condition):
        members = [agent(["Yours."], []), agent(shop.script(), shop.functions, "payer")]
        return one(asyncio.run(RoundRobinGroupChat(members, termination_condition=condition).run(task=shop.prompt)))

    whole = ran(TextMentionTermination("Refunded"))
    shop.check(whole)
    assert {call.agent for call in whole.calls} == {"payer"}
    assert not ran(MaxMessageTermination(2)).complete
