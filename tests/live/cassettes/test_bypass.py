"""A client that was built before the run has the model's own address, and a real key."""

import asyncio
import os
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from wire_agent import agent, post

QUESTION = {"model": "m", "messages": [{"role": "user", "content": "Is this safe?"}]}


def ask(url):
    post(f"{url}/chat/completions", QUESTION)


def connect(url):
    async def opened():
        _, writer = await asyncio.open_connection(urlsplit(url).hostname, urlsplit(url).port)
        writer.close()

    asyncio.run(opened())


@pytest.mark.parametrize("reach", [ask, connect])
def test_a_replay_that_reaches_for_the_model_is_stopped_though_the_agent_catches_it(project, model, reach):
    url = os.environ["OPENAI_BASE_URL"]

    def with_early_client(prompt):
        with suppress(OSError):
            reach(url)
        return agent()(prompt)

    project.record(agent())
    run = project.replay(with_early_client)
    assert (run.exit_code, run.reason_code, len(model.requests)) == (3, "E_CASSETTE_BYPASSED", 2)
    ask(url)
    assert len(model.requests) == 3


def test_a_tool_may_still_reach_another_server(project, model):
    with type(model)() as shop:
        url = shop.variables()["OPENAI_BASE_URL"]
        target = agent(result=lambda _: ask(url) or "shipped")
        project.record(target)
        assert (project.replay(target).exit_code, len(shop.requests)) == (0, 2)
