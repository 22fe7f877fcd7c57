import asyncio
from functools import partial

import pytest

from assay_core.traces.objects import as_json_data

pytestmark = pytest.mark.frameworks
agents = pytest.importorskip("agents")


def scripted(replies):
    from agents.testing import ScriptedModel, assistant_message, function_call

    def output(reply):
        if isinstance(reply, str):
            return [assistant_message(reply)]
        return [function_call(tool, args, call_id=call_id) for call_id, tool, args in reply]

    return ScriptedModel([output(reply) for reply in replies])


def agent(model, functions=(), name="support", **more):
    return agents.Agent(name, model=model, tools=[agents.function_tool(each) for each in functions], **more)


def ran(agent, **options):
    return asyncio.run(agents.Runner.run(agent, "Go", **options))


def test_the_recipe(shop, one):
    names = shop.follow("OpenAI Agents SDK", model=scripted(shop.script()))
    shop.check(one(names["result"]))
    shop.check(one(names["result"].to_input_list()))
    shop.check(one(names["result"].new_items), prompt=False)
    assert len(names["guard"].episode.replies()) == 2


def test_run_is_a_target(shop):
    assert shop.passes(partial(agents.Runner.run, agent(scripted(shop.script()), shop.functions)))


def test_a_handoff_names_the_agent_and_keeps_its_answer(shop, one):
    model = scripted(shop.script([("transfer_to_payer", {})], [("refund", {"amount": 40})], "Done."))
    episode = one(ran(agent(model, handoffs=[agent(model, shop.functions, "payer")])))
    assert [(call.tool, call.agent) for call in episode.calls] == [("transfer_to_payer", None), ("refund", "payer")]
    assert (episode.response, episode.warnings) == ("Done.", ())


def test_a_call_that_a_handoff_filters_out_is_still_seen(shop, one):
    from agents.extensions.handoff_filters import remove_all_tools

    model = scripted(shop.script(shop.lookups, [("transfer_to_payer", {})], [("refund", {"amount": 40})], "Done."))
    handoff = agents.handoff(agent(model, shop.functions, "payer"), input_filter=remove_all_tools)
    episode = one(ran(agent(model, shop.functions, handoffs=[handoff])))
    assert [[call.tool for call in reply] for reply in episode.replies()][1:] == [["transfer_to_payer"], ["refund"]]
    assert episode.input_tokens is None


def test_a_nested_history_hides_calls(shop, one):
    model = scripted(shop.script([("transfer_to_payer", {})], "Done."))
    handoff = agents.handoff(agent(model, name="payer"), nest_handoff_history=True)
    assert one(ran(agent(model, handoffs=[handoff]))).warnings == (
        "a handoff replaced the earlier messages by a summary",
    )


def test_an_agent_as_a_tool_hides_calls(shop, one):
    model = scripted(shop.script([("pay", {"input": "Go"})], [("refund", {"amount": 40})], "Paid.", "Done."))
    boss = agents.Agent("boss", model=model, tools=[agent(model, shop.functions).as_tool("pay", "Pays")])
    (warning,) = one(ran(boss)).warnings
    assert "`pay` ran another agent" in warning


def test_a_tool_that_raises_has_failed(shop, one):
    model = scripted(shop.script([("get_order", {"order_id": "none"})], "Sorry."))
    assert one(ran(agent(model, shop.functions))).calls[0].is_error


def test_a_structured_output_is_the_answer(shop, one):
    assert one(ran(agent(scripted(['{"response": [1, 2]}']), output_type=list[int]))).response == "[1,2]"


def test_a_run_that_waits_or_died_is_cut_short(shop, one):
    tools = [agents.function_tool(shop.functions[1], needs_approval=True)]
    paused = ran(agents.Agent("support", model=scripted(shop.script([("refund", {"amount": 40})])), tools=tools))
    with pytest.raises(agents.MaxTurnsExceeded) as died:
        ran(agent(scripted(shop.script([("refund", {"amount": 40})], "Done.")), shop.functions), max_turns=1)
    for form, made in (paused, 0), (paused.to_state().to_json(), 0), (died.value.run_data, 1):
        episode = one(form)
        assert (episode.prompt, len(episode.calls), episode.complete, episode.warnings) == ("Go", made, False, ())


def test_nothing_of_the_agent_or_its_context_is_read(shop):
    model = scripted(shop.script())
    model.key = "kept-in-the-model"
    result = ran(agent(model, shop.functions), context={"key": "kept-in-the-context"})
    assert "kept-in" not in str(as_json_data([result, result.last_agent]))
