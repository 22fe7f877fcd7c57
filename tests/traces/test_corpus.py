"""Recorded traces, against counts that an independent script made."""

import gzip
import json

import pytest

import assay
from assay_core.traces.lines import with_line
from assay_core.traces.native.records import to_record

FORMATS = [
    *("tau-bench", "openai-chat", "openai-responses", "anthropic", "claude-code", "codex", "mcp"),
    *("otel-genai", "openinference", "langgraph", "atif"),
]
# These describe the file, not the episode.
ABOUT_THE_FILE = {"provider_run_calls", "file_order_differs", "tool_spans"}


@pytest.fixture(params=FORMATS)
def files(request, shared):
    folder = shared / "corpus/traces"
    expected = json.loads((folder / "expected.json").read_text())
    found = [
        (folder / name, request.param, facts) for name, facts in expected.items() if name.startswith(request.param)
    ]
    assert found
    return found


def measure(key, episodes, path):
    calls = [call for episode in episodes for call in episode.calls]
    # The script counted flags. A hosted tool has none, and fails with a block of its own.
    errors = sum(call.is_error is True and "_tool_result_error" not in str(call.result) for call in calls)
    if key == "sidechain_calls":
        lines = path.read_text().split("\n")
        return sum(json.loads(lines[call.location.line - 1])["isSidechain"] for call in calls)
    return {
        "episodes": len(episodes),
        "tool_calls": len(calls),
        "first_episode_tools": [call.tool for call in episodes[0].calls],
        "error_results": errors,
        "nonzero_exit_codes": errors,
        "reward_1": sum(episode.meta.get("reward") == 1 for episode in episodes),
        "reused_call_ids": sum(len(e.calls) - len({call.id for call in e.calls}) for e in episodes),
        "output_tokens": episodes[0].output_tokens,
        "input_tokens_with_cache": episodes[0].input_tokens,
        "user_turns": len(episodes[0].user_turns),
    }[key]


def test_counts_match(files, read):
    for path, _, facts in files:
        wanted = {key: value for key, value in facts.items() if key not in ABOUT_THE_FILE}
        episodes = read(path)
        assert {key: measure(key, episodes, path) for key in wanted} == wanted, path


def test_naming_the_format_changes_nothing(files, read):
    for path, name, _ in files:
        assert read(path, trace_format=name) == read(path)


def test_no_other_format_gives_fewer_calls_without_an_error(files, read):
    for path, _, facts in files:
        for other in [*FORMATS, "assay", "assay-events", "calls", "spans", "messages", "api-log"]:
            try:
                calls = sum(len(episode.calls) for episode in read(path, trace_format=other))
            except assay.AssayError:
                continue
            assert calls == facts["tool_calls"], (path, other)


def test_ingested_episodes_read_back_equal(files, read, write):
    for path, _, _ in files:
        episodes = read(path)
        assert read(write("own.jsonl", [to_record(episode) for episode in episodes])) == episodes


def test_every_call_is_located_at_its_name(files, read):
    for path, _, _ in files:
        text = path.read_text()
        for call in (call for episode in read(path) for call in episode.calls):
            place = call.location
            value = json.loads(text.split("\n")[place.line - 1] if place.line else text)
            for part in place.pointer.split("/")[1:]:
                value = value[int(part) if isinstance(value, list) else part]
            assert call.tool in json.dumps(value)
            assert with_line(place).line >= 1


def test_only_the_file_with_commands_in_its_text_may_hide_calls(files, read):
    for path, _, _ in files:
        flagged = any(episode.warnings for episode in read(path))
        assert flagged == (path.name == "commands-in-text.json"), path


@pytest.mark.parametrize("name", ["airline", "retail"])
def test_tau2_results_are_read_whole(shared, read, name):
    path = shared / f"corpus/rules/{name}.tau2.json.gz"
    runs = json.loads(gzip.decompress(path.read_bytes()))["simulations"]
    results = [[each["error"] for each in run["messages"] if each["role"] == "tool"] for run in runs]
    episodes = read(path)
    assert [[call.is_error for call in episode.calls] for episode in episodes] == results
    assert all(episode.complete and not episode.warnings for episode in episodes)


@pytest.mark.parametrize("prefix", ["google-", "bedrock-", "pi-"])
def test_replies_of_other_apis_match_their_counts(shared, one, prefix):
    folder = shared / "corpus/platforms"
    expected = json.loads((folder / "expected.json").read_text())
    wanted = {name: facts["first_tools"] for name, facts in expected.items() if name.startswith(prefix)}
    episodes = {name: one(folder / name) for name in wanted}
    assert {name: [call.tool for call in episode.calls] for name, episode in episodes.items()} == wanted
    assert {(episode.complete, episode.warnings) for episode in episodes.values()} == {(True, ())}
