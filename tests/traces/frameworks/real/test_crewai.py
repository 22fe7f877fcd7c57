import json

import pytest

pytestmark = pytest.mark.frameworks


@pytest.fixture
def crewai(shop):
    """Imported only once its telemetry is off."""
    return pytest.importorskip("crewai", reason="CI does not install this framework")


def scripted(crewai, replies, native=True):
    class Model(crewai.BaseLLM):
        def supports_function_calling(self):
            return native

        def call(self, *args, **options):
            reply = next(replies)
            if isinstance(reply, str):
                return reply
            return [
                {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
                for call_id, tool, args in reply
            ]

    return Model(model="scripted", api_key="kept-in-the-model")


def agent(crewai, model, functions, role="support", **options):
    from crewai.tools import tool

    return crewai.Agent(role=role, goal="g", backstory="b", llm=model, tools=list(map(tool, functions)), **options)


def kicked_off(crewai, *agents, **options):
    tasks = [
        crewai.Task(description=f"Task {n}", expected_output="x", agent=each, **options)
        for n, each in enumerate(agents)
    ]
    return crewai.Crew(agents=list(agents), tasks=tasks).kickoff()


def test_the_recipe(crewai, shop, one, write):
    result = shop.follow("Guarding a function", "CrewAI", model=scripted(crewai, shop.script()))["result"]
    for form in result, result.tasks_output[0], write("result.json", result.model_dump_json().encode()):
        shop.check(one(form))
    assert [bool(call.is_error) for call in one(result).calls] == [False, False, False, True]


def test_kickoff_is_a_target(crewai, shop):
    assert shop.passes(agent(crewai, scripted(crewai, shop.script()), shop.functions).kickoff)


def test_each_task_is_read_once_with_its_agent(crewai, shop, one):
    refund = [("refund", {"amount": 40})]
    model = scripted(crewai, shop.script(shop.lookups, "Found.", refund, "Paid.", [("refund", {"amount": 1})], "Done."))
    support = agent(crewai, model, shop.functions)
    episode = one(kicked_off(crewai, support, agent(crewai, model, shop.functions, "payer"), support))
    assert [call.agent for call in episode.calls] == [None, None, "payer", None]
    assert ([turn.text for turn in episode.user_turns], episode.response) == (["Task 0", "Task 1", "Task 2"], "Done.")


def test_a_structured_output_is_the_answer(crewai, shop, one):
    from pydantic import BaseModel

    class Receipt(BaseModel):
        total: int

    result = kicked_off(crewai, agent(crewai, scripted(crewai, iter(['{"total": 40}'])), []), output_pydantic=Receipt)
    assert [json.loads(one(form).response) for form in (result, result.model_dump())] == [{"total": 40}] * 2


def test_calls_written_as_text_are_hidden_calls(crewai, shop, one):
    replies = iter(['Thought: pay\nAction: refund\nAction Input: {"amount": 900}', "Final Answer: Done."])
    episode = one(kicked_off(crewai, agent(crewai, scripted(crewai, replies, native=False), shop.functions)))
    assert (shop.refunded, len(episode.warnings)) == ([900], 1)


def test_an_agent_beside_the_messages_is_not_read(crewai, shop, one):
    support = agent(crewai, scripted(crewai, iter([])), [])
    episode = one({"messages": [{"role": "assistant", "content": "Hi"}], "by": support, "llm": support.llm})
    assert episode.meta == {"by": "<Agent>", "llm": "<Model>"}


def test_an_answer_that_max_iter_forced_is_cut_short(crewai, shop, one):
    model = scripted(crewai, shop.script(shop.lookups, "Best guess."))
    episode = one(kicked_off(crewai, agent(crewai, model, shop.functions, max_iter=1)))
    assert (episode.response, episode.complete) == ("Best guess.", False)


def test_a_tool_whose_result_is_the_answer_ends_the_run(crewai, shop, one):
    support = agent(crewai, scripted(crewai, shop.script(shop.lookups)), shop.functions)
    support.tools[0].result_as_answer = True
    assert one(kicked_off(crewai, support)).complete
