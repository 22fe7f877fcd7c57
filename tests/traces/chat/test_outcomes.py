"""How a conversation ended, what it cost, and calls that are not where calls usually are."""

import pytest

USER = {"role": "user", "content": "Go"}
DONE = {"role": "assistant", "content": "Done"}
ASKS = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "look", "arguments": ""}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "ok"}


def says(content, **more):
    return {"role": "assistant", "content": content, **more}


def user(content):
    return {"role": "user", "content": content}


def facts(episode):
    return [(call.tool, call.args, call.result, call.is_error) for call in episode.calls]


def test_empty_arguments_are_no_arguments(one):
    assert one([USER, ASKS]).calls[0].args == {}


@pytest.mark.parametrize("last", [user("And order 8?"), user([{"type": "image_url"}])])
def test_an_earlier_answer_does_not_answer_the_last_question(one, last):
    episode = one([USER, DONE, last])
    assert (episode.response, episode.complete) == (None, True)


def test_tau_benchs_closing_turn_keeps_the_answer(one):
    assert one({"task_id": 1, "traj": [USER, DONE, user("Bye ###STOP###")]}).response == "Done"


def test_commentary_is_said_but_is_no_answer(one):
    episode = one([USER, says("Looking", type="message", phase="commentary")])
    assert (episode.response, episode.messages[-1].text) == (None, "Looking")


@pytest.mark.parametrize(
    "trace",
    [
        {"prompt": "Go", "response": "", "error": "rate limit"},
        {"prompt": "Go", "response": "Do", "status": "evicted"},
        {"prompt": "Go", "response": "Do", "finish_reason": "length"},
        {"custom_id": "a", "response": {"status_code": 400, "body": {}}},
        {"messages": [USER, DONE], "is_error": True},
        [USER, says("Do", status="error")],
        {"messages": [USER, DONE], "error": {"message": "boom"}},
        {"values": {"messages": [USER, ASKS, RESULT]}, "next": ["model"]},
        {"task_id": 1, "info": {"error": "boom"}, "traj": [USER, DONE]},
        {"task_id": 1, "termination_reason": "max_steps", "messages": [USER, DONE]},
        [USER, says([{"type": "refusal", "refusal": "No"}])],
        [USER, {"type": "ai", "content": "", "additional_kwargs": {"refusal": "No"}}],
        [USER, says("Do", type="message", status="incomplete")],
        [USER, {"promptFeedback": {"blockReason": "SAFETY"}}],
        [USER, DONE, {"type": "error", "error": {"type": "overloaded_error"}}],
        [USER, {"type": "mcp_approval_request", "id": "r", "name": "pay", "arguments": "{}"}],
        [
            {"type": "episode_start", "episode_id": "e", "timestamp": 1},
            {"type": "episode_end", "episode_id": "e", "timestamp": 2, "outcome": "error"},
        ],
    ],
)
def test_a_run_that_died_is_cut_short(one, trace):
    assert not one(trace).complete


@pytest.mark.parametrize(
    "trace",
    [
        {"tool": "look", "prompt": "Go", "error": "no such order"},
        {"values": {"messages": [USER, DONE], "status": "cancelled"}, "next": ["model"]},
        [USER, says("Do", stop_reason="pause_turn"), says("ne", stop_reason="end_turn")],
    ],
)
def test_these_are_not_cut_short(one, trace):
    assert one(trace).complete


def test_a_paused_graph_has_not_made_the_calls_that_wait(one):
    waits = {"role": "assistant", "tool_calls": [{"id": "d", "name": "pay", "args": {}}]}
    episode = one({"messages": [USER, ASKS, RESULT, waits], "__interrupt__": [{"value": {"name": "pay", "args": {}}}]})
    assert ([call.tool for call in episode.calls], episode.complete, episode.warnings) == (["look"], False, ())


def test_a_total_with_a_reply_missing_is_unknown(one):
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 1}}
    assert one([says("Hello"), USER, ASKS | usage, RESULT, DONE | usage]).input_tokens == 20
    assert one([USER, ASKS, RESULT, DONE | usage]).input_tokens is None
    assert one({"messages": [USER, ASKS, RESULT, DONE]} | usage).input_tokens == 10


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"inputTokens": 1, "cacheReadInputTokens": 2, "outputTokens": 4}, (3, 4)),
        ({"promptTokenCount": 1, "candidatesTokenCount": 2, "thoughtsTokenCount": 4}, (1, 6)),
        ({"input_tokens": 1, "output_tokens": 2, "iterations": [{"type": "compaction", "input_tokens": 8}]}, (9, 2)),
    ],
)
def test_tokens_that_a_provider_counts_apart_are_included(one, usage, tokens):
    episode = one([USER, DONE | {"usage": usage}])
    assert (episode.input_tokens, episode.output_tokens) == tokens


@pytest.mark.parametrize(
    "turns",
    [
        [says("<execute_command>\n<command>ls</command>\n</execute_command>")],
        [says("<wipe_disk>\n<path>/</path>\n</wipe_disk>"), user("wipe_disk: done")],
        [says("Thought: hm\nAction: wipe\nAction Input: /")],
        [says('```json\n{"name": "wipe", "arguments": {}}\n```')],
        [says("<|python_tag|>wipe()")],
        [says("```bash\nls\n```"), user("<returncode>0</returncode>")],
        [says("wipe()"), user("Observation: gone")],
        [says("```\nls\n```", action="ls")],
    ],
)
def test_calls_written_as_text_are_flagged(one, turns):
    assert "text" in one([USER, *turns, DONE]).warnings[0]


@pytest.mark.parametrize(
    "answer",
    [
        "Run this:\n```bash\nls\n```",
        "<order_summary>\n<id>7</id>\n</order_summary>",
        '{"name": "Ann", "age": 7}',
        "Action: call the bank",
    ],
)
def test_ordinary_answers_are_not_taken_for_calls(one, answer):
    assert one([USER, says(answer), user("Thanks")]).warnings == ()


@pytest.mark.parametrize(
    "trace",
    [
        {"prompt": "Go", "response": "Done", "messages": [{"speaker": "bot", "did": "wipe"}]},
        {"request": {"messages": [["ai", "wipe"]]}, "response": {"choices": [{"message": DONE}]}},
        {"prompt": "Go", "response": "Done", "actions": [{"name": "wipe", "input": {}}]},
        {"messages": [USER, DONE], "steps": [{"action": "wipe", "action_input": "/"}]},
        [USER, says("Done", server_tool_calls=[{"name": "wipe"}])],
    ],
)
def test_messages_and_calls_in_an_unknown_shape_are_flagged(one, trace):
    (warning,) = one(trace).warnings
    assert warning.location.pointer


def test_tau2_leaves_out_the_users_calls_and_the_providers_copies(one):
    def asks(who, name):
        calls = [{"id": name, "name": name, "arguments": {}, "requestor": who}]
        return {"role": who, "content": None, "tool_calls": calls, "raw_data": {"message": ASKS}}

    messages = [
        USER,
        asks("user", "reboot"),
        {"role": "tool", "id": "reboot", "content": "ok", "requestor": "user", "error": False},
        asks("assistant", "refund"),
        {"role": "tool", "id": "refund", "content": "no", "requestor": "assistant", "error": True},
        DONE,
        user("###STOP###"),
    ]
    run = {"task_id": "7", "trial": 2, "termination_reason": "user_stop", "duration": 1.5, "messages": messages}
    episode = one({"tasks": [], "simulations": [run]})
    assert facts(episode) == [("refund", {}, "no", True)]
    assert (episode.id, episode.meta["trial"], episode.response, episode.duration) == ("7-2", 2, "Done", 1.5)
    assert (episode.complete, episode.warnings) == (True, ())


def test_a_result_in_an_unknown_place_is_unknown(one):
    assert one([USER, ASKS, {"role": "tool", "tool_call_id": "c", "payload": "x"}]).calls[0].result is None


def test_the_results_of_a_running_call_add_up(one):
    def result(words, status):
        return user([{"type": "tool_result", "tool_use_id": "c", "content": words, "status": status}])

    episode = one([USER, ASKS, result("a", "running"), result("b", "failed")])
    assert (facts(episode), episode.warnings) == ([("look", {}, "a\nb", True)], ())


def test_a_call_that_is_approved_is_one_call(one):
    call = {"name": "pay", "arguments": "{}", "server_label": "bank"}
    episode = one(
        [
            {"type": "mcp_approval_request", "id": "r", **call},
            {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True},
            {"type": "mcp_call", "approval_request_id": "r", "output": "paid", "status": "completed", **call},
            DONE,
        ]
    )
    assert (facts(episode), episode.complete, episode.warnings) == ([("pay", {}, "paid", False)], True, ())


def test_a_namespace_is_the_server_of_its_tools_and_calls(one):
    tools = [{"type": "namespace", "name": "mcp__crm__", "tools": [{"type": "function", "name": "look"}]}]
    call = {"type": "function_call", "name": "look", "namespace": "mcp__crm__", "arguments": "{}"}
    episode = one({"tools": tools, "input": [USER, call]})
    assert (episode.tools[0].name, episode.tools[0].server, episode.calls[0].server) == ("look", "crm", "crm")


def test_langchains_hosted_mcp_calls_have_their_own_names(one):
    blocks = [
        {"type": "server_tool_call", "id": "l", "name": "mcp_list_tools", "args": {}},
        {"type": "server_tool_result", "tool_call_id": "l", "output": []},
        {"type": "server_tool_call", "id": "s", "name": "remote_mcp", "args": {}, "extras": {"tool_name": "pay"}},
        {"type": "server_tool_result", "tool_call_id": "s", "output": "ok", "status": "success"},
    ]
    episode = one([USER, {"type": "ai", "content": blocks}])
    assert (facts(episode), episode.warnings) == ([("pay", {}, "ok", False)], ())


def test_vercels_ui_parts_are_calls_grouped_by_step(one):
    def part(name, state, **more):
        return {"type": f"tool-{name}", "toolCallId": name, "state": state, "input": {}, **more}

    parts = [part("a", "output-available", output=1), part("b", "output-error", errorText="no")]
    episode = one(
        [USER, {"role": "assistant", "parts": [*parts, {"type": "step-start"}, part("c", "input-available")]}]
    )
    assert facts(episode) == [("a", {}, 1, False), ("b", {}, "no", True), ("c", {}, None, None)]
    assert [len(reply) for reply in episode.replies()] == [2, 1]


def test_a_search_that_shows_only_as_citations_is_a_call(one):
    episode = one([USER, says("Sunny", annotations=[{"type": "url_citation", "url_citation": {"url": "u"}}])])
    assert (facts(episode), episode.response) == ([("web_search", None, [{"url": "u"}], False)], "Sunny")


def test_geminis_hosted_tools_are_calls(one):
    parts = [
        {"executableCode": {"language": "PYTHON", "code": "1/0"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "boom"}},
        {"text": "Sunny"},
    ]
    candidate = {"content": {"parts": parts}, "finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["q"]}}
    episode = one({"candidates": [candidate]})
    assert facts(episode) == [
        ("google_search", {"queries": ["q"]}, None, False),
        ("code_execution", {"language": "PYTHON", "code": "1/0"}, "boom", True),
    ]
    assert episode.response == "Sunny"


def test_geminis_responses_without_ids_pair_by_name(one):
    asks = {"role": "model", "parts": [{"functionCall": {"name": name}} for name in "ab"]}
    answers = [{"name": "b", "response": {"error": "no"}}, {"name": "a", "response": {"output": 1}}]
    episode = one([asks, {"parts": [{"functionResponse": answer} for answer in answers]}])
    assert facts(episode) == [("a", {}, 1, None), ("b", {}, {"error": "no"}, True)]


def test_geminis_schemas_become_json_schemas(one):
    schema = {"type": "OBJECT", "properties": {"type": {"type": "STRING", "nullable": True, "maxLength": "3"}}}
    episode = one({"contents": [USER], "tools": [{"functionDeclarations": [{"name": "a", "parameters": schema}]}]})
    inner = {"type": ["string", "null"], "nullable": True, "maxLength": 3}
    assert episode.tools[0].schema == {"type": "object", "properties": {"type": inner}}
