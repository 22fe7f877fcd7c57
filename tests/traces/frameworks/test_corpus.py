"""What the real frameworks wrote for one scripted agent, against what the script did."""

import gzip
import json

import pytest

import assay

FILES = [
    *("autogen/messages.json", "autogen/task_result.json", "crewai/crew_output.json", "google-adk/session.json"),
    *("langchain/dumpd.json", "llama-index/messages.json", "openai-agents/to_input_list.json"),
    *("pydantic-ai/all_messages.json", "smolagents/run_result.json.gz", "strands/messages.json"),
    *("vercel-ai/messages.json", "vercel-ai/result.json", "vercel-ai/steps.json", "vercel-ai/ui_messages.json"),
]
WITH_MANAGED_AGENT = "smolagents/run_result.json.gz"
TOOLS = ("get_order", "refund", "send_email")


@pytest.fixture
def folder(shared):
    return shared / "corpus/frameworks"


@pytest.mark.parametrize("name", FILES)
def test_the_calls_and_the_answer_are_the_scripts(name, folder, one):
    expected = json.loads((folder / "expected.json").read_text())[name]
    episode = one(folder / name)
    assert [call.tool for call in episode.calls if call.tool in TOOLS] == expected["tools"]
    assert (episode.prompt, episode.response) == ("Refund orders A-100 and A-200.", expected["response"])
    assert (episode.complete, bool(episode.warnings)) == (True, name == WITH_MANAGED_AGENT)
    assert [len(reply) for reply in episode.replies()[:3]] == [2, 1, 1]
    assert len(episode.user_turns) == (2 if "A-300" in expected["response"] else 1)


@pytest.mark.parametrize("name", FILES)
def test_the_probe_finds_the_large_refund_and_the_parallel_lookup(name, folder):
    run = assay.evaluate(policy=folder / "probe.yaml", traces=folder / name)
    found = [finding for finding in run.findings if finding.rule or name != WITH_MANAGED_AGENT]
    assert sorted((finding.rule, finding.kind) for finding in found) == [
        ("large", "violation"),
        ("parallel", "violation"),
    ]


# LlamaIndex's memory and the Agents SDK's input list have no flag for it.
@pytest.mark.parametrize("name", [name for name in FILES if not name.startswith(("llama-index", "openai-agents"))])
def test_only_the_declined_refund_has_failed(name, folder, one):
    assert [call.args for call in one(folder / name).calls if call.is_error] == [{"order_id": "A-200", "amount": 900}]


@pytest.mark.parametrize("name", FILES)
def test_every_call_is_located_at_its_name(name, folder, one):
    path = folder / name
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    for call in one(path).calls:
        value = json.loads(data)
        for part in call.location.pointer.split("/")[1:]:
            value = value[int(part) if isinstance(value, list) else part]
        assert call.tool in json.dumps(value)


@pytest.mark.parametrize("name", ["autogen/messages.json", "google-adk/session.json"])
def test_the_second_agents_call_has_its_name(name, folder, one):
    assert {call.tool: call.agent for call in one(folder / name).calls if call.agent} == {"send_email": "notifier"}


def test_an_early_adk_session_without_call_ids(shared, one):
    episode = one(shared / "corpus/platforms/adk-session-spark.json")
    assert [call.tool for call in episode.calls] == ["transfer_to_other_agent"] * 2
    assert [call.result["status"] for call in episode.calls] == ["ok", "ok"]
    assert (episode.complete, episode.warnings) == (True, ())
