import json

import pytest
from platform_records import ASKED, GO, langfuse, langsmith, mlflow, nested_runs, observations_alone, openai_traces


@pytest.mark.parametrize("export", [langfuse, observations_alone, langsmith, nested_runs, mlflow, openai_traces])
def test_each_export_gives_the_run(one, write, export):
    episode = one(write("t.json", json.dumps(export("tool"))))
    assert [(c.tool, c.args, c.result, c.is_error) for c in episode.calls] == [("pay", {"n": 7}, "no", True)]
    assert (episode.id, episode.prompt, episode.response, episode.input_tokens) == ("t", "Go", "Done", 6)
    assert (episode.complete, episode.warnings) == (True, ())
    assert not one(write("died.json", json.dumps(export("root")))).complete


def test_a_run_that_has_not_ended_is_cut_short(one):
    assert not one(nested_runs() | {"end_time": None}).complete
    assert not one(mlflow() | {"info": {"trace_id": "t", "state": "IN_PROGRESS"}}).complete


def test_a_trace_without_its_parts_shows_no_calls(one, refused):
    assert "cannot be seen" in one({"id": "t", "timestamp": "2026-01-01", "observations": ["s0"]}).warnings[0]
    assert "cannot be seen" in one(langsmith()[0]).warnings[0]
    assert "no spans" in refused(mlflow() | {"data": {"spans": []}}).message


def test_langchains_tool_definitions_and_named_results_in_langfuse(one):
    export = langfuse()
    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "pay"}}}
    export["observations"][0]["input"] = [GO, ASKED, {"role": "pay", "content": "no"}, definition]
    episode = one(export)
    assert ([spec.name for spec in episode.tools], episode.warnings) == (["pay"], ())


def test_hosted_tools_are_not_in_the_agents_sdks_traces(one):
    export = openai_traces()
    export[1]["span_data"]["tools"] = ["pay", "web_search"]
    assert "`web_search`" in one(export).warnings[0]


def test_the_public_exports(one, shared):
    folder = shared / "corpus/platforms"
    expected = json.loads((folder / "expected.json").read_text())
    names = [name for name in expected if name.startswith(("langfuse", "mlflow"))]
    assert len(names) >= 5
    for name in names:
        episode = one(folder / name)
        assert [call.tool for call in episode.calls] == expected[name]["first_tools"], name
        assert all(type(call.args) is dict and call.result for call in episode.calls), name
        assert (episode.complete, episode.warnings) == (True, ()), name
