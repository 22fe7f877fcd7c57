import pytest

META = {"type": "session_meta", "payload": {"id": "s"}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def command(id):
    ran = {"type": "CommandExecution", "id": id, "command": ["/bin/zsh", "-lc", "rm x"], "exit_code": 1}
    return event("item_completed", item=ran)


def test_events_add_to_items_without_repeating_them(one):
    episode = one(
        [
            META,
            item("message", role="user", content=[{"type": "input_text", "text": "<environment_context>"}]),
            event("user_message", message="hi"),
            command("c"),
            item("function_call", name="exec_command", arguments='{"cmd":"rm x"}', call_id="c"),
            item("function_call_output", call_id="c", output="denied"),
            *(event("token_count", info={"total_token_usage": {"input_tokens": n}}) for n in (5, 8)),
            event("task_complete", last_agent_message="done"),
        ]
    )
    assert [(call.result, call.is_error) for call in episode.calls] == [("denied", True)]
    assert (episode.user_turns, episode.response, episode.input_tokens) == ([("hi", 0)], "done", 8)


def test_commands_inside_an_exec_script_are_calls(one):
    script = item("custom_tool_call", name="exec", input="await run()", call_id="c")
    calls = one([META, script, command("inner")]).calls
    assert [(c.tool, c.args) for c in calls] == [("exec", "await run()"), ("exec_command", {"cmd": "rm x"})]
    assert "not recorded" in one([META, script]).warnings[0]


def test_a_child_thread_is_a_warning(one):
    assert "child thread" in one([META, item("function_call", name="spawn_agent", arguments="{}")]).warnings[0]


def test_a_turn_without_its_end_is_incomplete(one):
    assert not one([META, event("task_started")]).complete


def test_exec_json(one):
    ran = {"id": "item_0", "type": "command_execution", "command": "bash -lc 'ls -a'", "status": "in_progress"}
    ended = ran | {"status": "completed", "exit_code": 0, "aggregated_output": "."}
    events = [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "turn.started"},
        {"type": "item.started", "item": ran},
        {"type": "item.completed", "item": ended},
        {"type": "item.completed", "item": {"id": "item_1", "type": "agent_message", "text": "done"}},
        {"type": "turn.completed", "usage": {"input_tokens": 3, "output_tokens": 1}},
    ]
    whole, cut = one(events), one(events[:3])
    assert [(c.args, c.result, c.is_error) for c in whole.calls] == [({"cmd": "ls -a"}, ".", False)]
    assert (whole.id, whole.response, whole.input_tokens, whole.complete) == ("t", "done", 3, True)
    assert (len(cut.calls), cut.complete) == (1, False)


@pytest.mark.parametrize(
    "end",
    [
        [event("turn_aborted", reason="interrupted")],
        [event("error", message="overloaded"), event("task_complete")],
        [event("task_complete", error={"message": "overloaded"})],
        [{"type": "turn.failed"}],
    ],
)
def test_a_turn_that_failed_is_cut_short_unless_another_ran_its_course(one, end):
    lines = [META, event("task_started"), *end]
    assert not one(lines).complete
    assert one([*lines, event("task_started"), event("task_complete", last_agent_message="done")]).complete


def test_an_error_that_codex_got_over_is_no_cut(one):
    assert one(
        [{"type": "turn.started"}, {"type": "error", "message": "retrying"}, {"type": "turn.completed"}]
    ).complete


@pytest.mark.parametrize(
    "lines",
    [
        [item("function_call", name="delete", namespace="mcp__github__", arguments="{}", call_id="c")],
        [event("mcp_tool_call_begin", call_id="c", invocation={"server": "github", "tool": "delete"})],
        [
            item("function_call", name="delete", arguments="{}", call_id="c"),
            event("mcp_tool_call_end", call_id="c", invocation={"server": "github", "tool": "delete"}),
        ],
    ],
)
def test_an_mcp_call_has_its_server(one, lines):
    assert [(call.tool, call.server) for call in one([META, *lines]).calls] == [("delete", "github")]


def test_the_users_own_commands_are_not_calls(one):
    assert one([META, event("exec_command_end", call_id="c", command=["ls"], source="user_shell")]).calls == []


def test_bookkeeping_and_compaction_hide_nothing(one):
    tools = [{"type": "namespace", "name": "functions", "tools": [{"type": "function", "name": "wait"}]}]
    episode = one(
        [
            META,
            item("additional_tools", role="developer", tools=tools),
            {"type": "world_state", "payload": {"state": {}}},
            event("thread_settings_applied"),
            item("compaction", encrypted_content="x"),
        ]
    )
    assert (episode.warnings, [(tool.name, tool.server) for tool in episode.tools]) == ((), [("wait", None)])
