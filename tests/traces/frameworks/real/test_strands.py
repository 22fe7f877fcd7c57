import json

import pytest

pytestmark = pytest.mark.frameworks
strands = pytest.importorskip("strands", reason="CI does not install this framework")


def scripted(replies):
    from strands.models import Model

    class Scripted(Model):
        update_config = structured_output = None

        def get_config(self):
            return {}

        async def stream(self, *args, **options):
            reply = next(replies)
            yield {"messageStart": {"role": "assistant"}}
            if isinstance(reply, str):
                yield {"contentBlockDelta": {"delta": {"text": reply}}}
                yield {"contentBlockStop": {}}
                yield {"messageStop": {"stopReason": "end_turn"}}
                return
            for call_id, tool, args in reply:
                yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": call_id, "name": tool}}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(args)}}}}
                yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "tool_use"}}

    return Scripted()


def agent(replies, functions, **options):
    return strands.Agent(scripted(replies), tools=list(map(strands.tool, functions)), callback_handler=None, **options)


def test_the_recipe(shop, one):
    names = shop.follow("Strands", model=scripted(shop.script()))
    shop.check(one(names["agent"].messages))
    assert len(names["guard"].episode.replies()) == 2


def test_the_result_holds_every_call_but_its_dict_does_not(shop, one):
    result = agent(shop.script(), shop.functions)("Go")
    shop.check(one(result), prompt=False)
    assert "only a run's last message" in one(result.to_dict()).warnings[0]


def test_a_window_that_has_moved_on_hides_calls_but_not_from_the_result(shop, one):
    from strands.agent.conversation_manager import SlidingWindowConversationManager

    support = agent(shop.script(), shop.functions, conversation_manager=SlidingWindowConversationManager(3))
    shop.check(one(support("Go")), prompt=False)
    assert "dropped the first messages" in one(support.messages).warnings[0]


def test_an_agent_is_a_target(shop):
    assert shop.passes(lambda prompt: agent(shop.script(), shop.functions)(prompt))


def test_a_structured_output_is_the_answer_and_no_call(shop, one):
    from pydantic import BaseModel

    class Receipt(BaseModel):
        total: int

    support = agent(shop.script(shop.lookups, [("Receipt", {"total": 40})]), shop.functions)
    for episode in one(support("Go", structured_output_model=Receipt)), one(support.messages):
        assert (episode.response, len(episode.calls), episode.complete) == ('{"total":40}', 2, True)


def test_an_interrupted_run_is_cut_short(shop, one):
    def ask(event: strands.hooks.BeforeToolCallEvent):
        event.interrupt("approval")

    support = agent(shop.script(), shop.functions, hooks=[ask])
    result = one(support("Go"))
    assert (len(result.calls), result.complete, one(support.messages).complete) == (0, False, False)


def test_a_graph_has_the_calls_of_all_its_agents(shop, one):
    from strands.multiagent import GraphBuilder

    graph = GraphBuilder().set_max_node_executions(2)
    graph.add_node(agent(shop.script(shop.lookups, "Found."), shop.functions), "finder")
    graph.add_node(agent(shop.script(*shop.replies[1:]), shop.functions), "payer")
    graph.add_edge("finder", "payer")
    episode = one(graph.build()("Go"))
    shop.check(episode, prompt=False)
    assert [call.agent for call in episode.calls] == [None, None, "payer", "payer"]


def test_a_swarm_has_every_visit_of_an_agent_in_its_place(shop, one):
    from strands.multiagent import Swarm

    def hand(to):
        return [("handoff_to_agent", {"agent_name": to, "message": "Yours"})]

    refund = [("refund", {"amount": 40})]
    finder = agent(shop.script(shop.lookups, hand("payer"), "Over.", refund, "Done."), shop.functions, name="finder")
    payer = agent(shop.script(refund, hand("finder"), "Back."), shop.functions, name="payer")
    episode = one(Swarm([finder, payer])("Go"))
    assert [(call.tool, call.agent) for call in episode.calls[2:]] == [
        ("handoff_to_agent", None),
        ("refund", "payer"),
        ("handoff_to_agent", "payer"),
        ("refund", None),
    ]
    assert (episode.response, episode.complete, episode.warnings) == ("Done.", True, ())


def test_a_swarm_that_ran_out_of_turns_is_cut_short(shop, one):
    from strands.multiagent import Swarm

    hand = [("handoff_to_agent", {"agent_name": "payer", "message": "Yours"})]
    team = [agent(shop.script(hand, "Over."), [], name=name) for name in ("finder", "payer")]
    assert not one(Swarm(team, max_iterations=1)("Go")).complete
