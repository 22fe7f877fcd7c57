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
