"""A small saved run of each framework: whole, with a part that nobody knows, and stopped early."""

import subprocess
import sys
from copy import deepcopy

import pytest
from framework_records import ARGS, CHAT, CHAT_CALL, FINAL, RUNS, UI_CALL, step, strands

import assay

HISTORIES = [
    "pydantic-ai",
    "google-adk",
    "strands",
    "llama-index",
    "autogen",
    "smolagents",
    "claude-agent-sdk",
    "vercel-ai",
]


def saved(name):
    """A copy of the record, and its list of entries."""
    record, path, _ = deepcopy(RUNS[name])
    entries = record
    for key in path:
        entries = entries[key]
    return record, entries


def is_whole(episode):
    calls = [call for call in episode.calls if call.tool != "final_answer"]
    assert [(call.tool, call.args, call.result) for call in calls] == [("refund", ARGS, "paid")]
    assert (episode.prompt, episode.response, episode.warnings) == ("Go", "Done.", ())
    return episode.complete


@pytest.mark.parametrize("name", RUNS)
def test_a_whole_run_with_metadata_beside_it(name, one, write):
    record = saved(name)[0] | {"test_id": "t", "labels": {"type": "nightly"}}
    episode = one(write("run.json", [record]), trace_format="framework")
    assert is_whole(episode)
    assert (episode.meta["test_id"], episode.meta["labels"]) == ("t", {"type": "nightly"})
    assert one(record).calls == episode.calls


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_is_the_same_bare_and_one_entry_a_line(name, one, write):
    _, entries = saved(name)
    assert is_whole(one(entries))
    assert is_whole(one(write("run.jsonl", entries), trace_format="framework"))


@pytest.mark.parametrize("name", RUNS)
def test_several_runs_are_several_episodes(name, read, write):
    record, _ = saved(name)
    assert list(map(is_whole, read(write("runs.jsonl", [record, record])))) == [True, True]
    assert list(map(is_whole, read([record, record]))) == [True, True]


@pytest.mark.parametrize("name", RUNS)
def test_an_unknown_part_is_no_pass_but_a_seen_violation_fails(name):
    record, entries = saved(name)
    assert assay.evaluate(policy={"deny": ["wipe"]}, traces=record).exit_code == 0
    entries.insert(1, RUNS[name][2])
    assert assay.evaluate(policy={"deny": ["wipe"]}, traces=record).exit_code == 3
    assert assay.evaluate(policy={"deny": ["refund"]}, traces=record).exit_code == 1


@pytest.mark.parametrize(
    "name", ["pydantic-ai", "google-adk", "strands", "llama-index", "autogen", "smolagents", "claude-agent-sdk"]
)
def test_a_history_that_stops_before_the_answer_is_cut_short(name, one):
    _, entries = saved(name)
    assert not one(entries[:-1]).complete


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("openai-agents", {"final_output": None}),
        ("openai-agents", {"interruptions": [{}]}),
        ("langgraph", {"__interrupt__": [{"value": "May I?"}]}),
        ("pydantic-ai", {"error": "the harness timed out"}),
        ("strands", {"stop_reason": "max_tokens"}),
        ("autogen", {"stop_reason": "Timeout of 5 seconds reached"}),
        ("smolagents", {"state": "max_steps_error"}),
    ],
)
def test_a_result_that_says_it_did_not_end_is_cut_short(name, change, one):
    assert not one(saved(name)[0] | change).complete


def test_lines_of_two_sessions_are_two_episodes(read, write):
    _, first = saved("claude-agent-sdk")
    _, second = saved("claude-agent-sdk")
    second[0]["data"]["session_id"] = "other"
    episodes = read(write("runs.jsonl", first + second))
    assert [(episode.id, is_whole(episode)) for episode in episodes] == [("s", True), ("other", True)]


@pytest.mark.parametrize("name", ["strands", "llama-index", "vercel-ai"])
def test_a_line_in_a_chat_dialect_stays_in_its_conversation(name, one, write):
    assert is_whole(one(write("run.jsonl", [saved(name)[1][0], *CHAT[1:]])))


def test_an_empty_list_beside_the_entries_does_not_replace_them(one):
    assert is_whole(one({"steps": []} | saved("vercel-ai")[0]))


@pytest.mark.parametrize("name", ["google-adk", "claude-agent-sdk", "vercel-ai"])
def test_the_prompt_may_stand_beside_a_history_that_lacks_it(name, one):
    record, entries = saved(name)
    del entries[name == "claude-agent-sdk"]
    episode = one(record | {"prompt": "Go"})
    assert is_whole(episode)
    assert episode.messages[0] == assay.Message("user", "Go", 0)


def test_the_agents_sdks_words_for_an_error_are_a_failure_in_its_input_list(one):
    _, items = saved("openai-agents")
    items[1]["raw_item"]["output"] = "An error occurred while running the tool."
    assert one([each["raw_item"] for each in items]).calls[0].is_error


def test_a_structured_response_is_read_under_the_name_langgraph(one):
    assert one({"messages": CHAT, "structured_response": {"n": 1}}, trace_format="langgraph").response == '{"n":1}'


def test_a_ui_call_that_waits_for_approval_is_cut_short(one):
    episode = one([{"role": "assistant", "parts": [UI_CALL | {"state": "approval-requested", "output": None}]}])
    assert (episode.calls, episode.complete) == ([], False)


def test_an_mcp_tool_has_its_server(one):
    record, items = saved("openai-agents")
    items[0]["tool_origin"] = {"type": "mcp", "mcp_server_name": "shop"}
    assert one(record).calls[0].server == "shop"


def test_smolagents_final_answer_is_a_call_as_in_its_spans(one):
    steps = [step([FINAL, CHAT_CALL], "paid\nDone.", is_final_answer=True), {"task": "Thanks"}]
    episode = one(steps)
    assert [(call.tool, call.result, call.group) for call in episode.calls] == [
        ("final_answer", "Done.", 0),
        ("refund", "paid", 0),
    ]
    assert [said.text for said in episode.messages] == ["Done.", "Thanks"]


def test_joined_results_that_cannot_be_told_apart_are_unknown(one):
    episode = one([step([CHAT_CALL, CHAT_CALL | {"id": "d"}], "paid\nin full\npaid")])
    assert [call.result for call in episode.calls] == [None, None]


def test_a_tool_cannot_hide_its_call_behind_the_words_of_an_output_tool(one):
    record, messages = saved("pydantic-ai")
    messages[2]["parts"][0]["content"] = "Final result processed."
    state = {"messages": deepcopy(CHAT), "structured_response": {"total": 1}}
    state["messages"][2]["content"] = "Returning structured response: total=1"
    assert [call.tool for each in (record, state) for call in one(each).calls] == ["refund", "refund"]


def test_a_broken_entry_is_refused(refused):
    record, messages = saved("pydantic-ai")
    del messages[1]["parts"][0]["tool_name"]
    assert refused(record).message == "broken framework record: it lacks 'tool_name'"


def test_other_formats_import_no_reader_of_a_framework():
    script = f"import sys, assay; list(assay.read_traces({CHAT!r})); print(sorted(m.split('.')[-1] for m in sys.modules if '.frameworks.' in m))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "['formats', 'shapes']"


def test_what_an_autogen_model_writes_beside_its_calls_is_said(one):
    def event(kind, content):
        return {"source": "support", "type": kind, "content": content}

    episode = one(
        [
            event("ThoughtEvent", "Paying."),
            event("ToolCallRequestEvent", [{"id": "c", "name": "refund", "arguments": "{}"}]),
            event("ToolCallExecutionEvent", [{"call_id": "c", "content": "paid"}]),
            event("ThoughtEvent", "It worked."),
            event("TextMessage", "Done."),
        ]
    )
    assert [(said.text, said.step) for said in episode.messages] == [("Paying.", 0), ("Done.", 1)]
    assert [thought.text for thought in episode.reasoning] == ["It worked."]


@pytest.mark.parametrize(("reason", "complete"), [("stop", True), ("length", False)])
def test_a_llama_index_result_ends_as_the_providers_reply_did(reason, complete, one):
    response = {"role": "assistant", "blocks": [{"block_type": "text", "text": "Do"}]}
    raw = {"choices": [{"finish_reason": reason}]}
    assert one({"current_agent_name": "a", "tool_calls": [], "response": response, "raw": raw}).complete is complete


def test_a_call_whose_arguments_crewai_could_not_parse_has_failed(one):
    refusal = "Error: Failed to parse tool arguments as JSON: Expecting value"
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]},
        {"role": "tool", "tool_call_id": CHAT_CALL["id"], "content": refusal},
    ]
    episode = one({"raw": "Done.", "agent_role": "support", "messages": messages, "tool_failures": []})
    assert [call.is_error for call in episode.calls] == [True]


@pytest.mark.parametrize(("answer", "complete"), [("paid", True), ("Best guess.", False)])
def test_a_crewai_answer_that_is_no_message_is_a_tools_result_or_was_forced(answer, complete, one):
    assert one({"raw": answer, "agent_role": "support", "messages": CHAT[:-1]}).complete is complete


def test_a_call_that_strands_lost_to_the_token_limit_is_cut_short_until_the_next_reply(one):
    _, messages = saved("strands")
    lost = "The selected tool refund's tool use was incomplete due to maximum token limits being reached."
    cut = [messages[0], strands("assistant", text=lost)]
    assert not one(cut).complete
    assert one(cut + messages).complete


def test_the_agents_of_a_strands_team_are_named(one):
    _, messages = saved("strands")
    team = [message | {"agent": name} for name in ("finder", "payer") for message in messages[1:]]
    record = {"type": "agent_result", "messages": team, "message": None, "status": "completed"}
    assert [call.agent for call in one(record).calls] == [None, "payer"]
    assert not one(record | {"status": "failed"}).complete


@pytest.mark.parametrize(
    "outcome",
    [
        {"observations": "Here is the final answer from your managed agent 'helper':\nSent."},
        {"error": {"message": "Error executing request to team member 'helper' with arguments {}: down"}},
    ],
)
def test_a_managed_agent_hides_calls_from_its_own_call_on(outcome):
    record, steps = saved("smolagents")
    steps.insert(2, step([{"id": "h", "function": {"name": "helper"}}], None) | outcome)

    def exit_code(rule):
        return assay.evaluate(policy=[rule], traces=record).exit_code

    assert exit_code({"type": "blocklist", "pattern": "send_email"}) == 3
    assert exit_code({"type": "before", "first": "login", "then": "refund"}) == 1
    assert exit_code({"type": "before", "first": "login", "then": "final_answer"}) == 3
    assert exit_code({"type": "require", "tool": "login"}) == 3
