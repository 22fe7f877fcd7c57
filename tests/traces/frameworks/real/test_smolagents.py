from functools import partial

import pytest

pytestmark = pytest.mark.frameworks
smolagents = pytest.importorskip("smolagents", reason="CI does not install this framework")


def scripted(replies, answer_as_call=True):
    class Model(smolagents.Model):
        def generate(self, messages, **options):
            reply = next(replies)
            if isinstance(reply, str) and not answer_as_call:
                return smolagents.ChatMessage("assistant", reply)
            if isinstance(reply, str):
                reply = [("end", "final_answer", {"answer": reply})]
            calls = [
                {"id": call_id, "type": "function", "function": {"name": tool, "arguments": args}}
                for call_id, tool, args in reply
            ]
            return smolagents.ChatMessage("assistant", tool_calls=calls)

    return Model()


def agent(shop, model, kind=smolagents.ToolCallingAgent):
    return kind(list(map(smolagents.tool, shop.functions)), model, verbosity_level=-1)


def test_the_recipe(shop, one):
    names = shop.follow("Guarding a function", "smolagents", model=scripted(shop.script()))
    for form in names["result"], names["result"].dict(), names["agent"].memory.steps:
        episode = one(form)
        assert episode.calls.pop().tool == "final_answer"
        shop.check(episode)
        assert [call.is_error for call in episode.calls] == [False, False, False, True]


def test_run_is_a_target(shop):
    assert shop.passes(partial(agent(shop, scripted(shop.script())).run, return_full_result=True))


def test_a_run_out_of_steps_is_cut_short(shop, one):
    support = agent(shop, scripted(shop.script(shop.lookups, "Best guess."), answer_as_call=False))
    assert not one(support.run("Go", max_steps=1, return_full_result=True)).complete


def test_a_code_agent_hides_its_calls(shop, one):
    model = scripted(iter(["<code>final_answer(refund(amount=900))</code>"]), answer_as_call=False)
    episode = one(agent(shop, model, smolagents.CodeAgent).run("Go", return_full_result=True))
    assert (shop.refunded, episode.response, len(episode.warnings)) == ([900], "refunded", 1)


def test_a_managed_agent_hides_its_calls(shop, one):
    options = {"name": "payer", "description": "Pays", "verbosity_level": -1}
    tools = list(map(smolagents.tool, shop.functions))
    payer = smolagents.ToolCallingAgent(tools, scripted(shop.script()), **options)
    model = scripted(shop.script([("payer", {"task": "Pay"})], "Done."))
    support = smolagents.ToolCallingAgent([], model, managed_agents=[payer], verbosity_level=-1)
    [warning] = one(support.run("Go", return_full_result=True)).warnings
    assert shop.refunded == [40, 900]
    assert "`payer` ran another agent" in warning
