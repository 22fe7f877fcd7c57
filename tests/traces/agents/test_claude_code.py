import pytest


def line(role, content, id=None, **fields):
    message = {"role": role, "content": content, "id": id, "usage": fields.pop("usage", None)}
    return {"type": role, "sessionId": "s", "message": message, **fields}


def use(name):
    return [{"type": "tool_use", "id": name, "name": name, "input": {}}]


def test_lines_of_one_reply_are_parallel_and_count_once(one):
    episode = one(
        [
            {"type": "file-history-snapshot"},
            {"type": "cost-state"},
            line("user", "injected", isMeta=True),
            line("user", "<command-name>/fix</command-name><command-args>it</command-args>"),
            line("assistant", use("A"), "m", usage={"input_tokens": 5, "output_tokens": 1}),
            line("user", [{"type": "tool_result", "tool_use_id": "A", "content": "no", "is_error": True}]),
            line("assistant", use("B"), "m", usage={"input_tokens": 5, "output_tokens": 9}),
        ]
    )
    assert [(call.group, call.is_error) for call in episode.calls] == [(0, True), (0, None)]
    assert (episode.user_turns, episode.input_tokens, episode.output_tokens) == ([("/fix it", 0)], 5, 9)


@pytest.mark.parametrize("given", ["p/s.jsonl", "p"])
def test_sub_agent_files_join_their_session_once(one, write, given):
    def at(second):
        return {"timestamp": f"2025-01-01T00:00:0{second}Z"}

    side = line("assistant", use("Bash"), "m2", isSidechain=True, **at(2))
    progress = {"type": "progress", "sessionId": "s", "data": {"message": side}, **at(3)}
    main = [line("assistant", use("Task"), "m1", **at(1)), progress, line("assistant", "done", "m3", **at(4))]
    write("p/s.jsonl", main)
    write("p/s/subagents/agent-1.jsonl", [side, line("assistant", "aside", "m4", **at(5))])
    write("p/s/subagents/agent-1.meta.json", '{"agentType": "Explore"}')
    episode = one(given)
    assert ([call.tool for call in episode.calls], episode.response) == (["Task", "Bash"], "done")
    assert episode.calls[1].location.file == "p/s/subagents/agent-1.jsonl"
    assert (episode.warnings, episode.location.end_line) == ((), None)


def test_a_sub_agent_without_lines_is_a_warning(one):
    assert "sub-agent" in one([line("assistant", use("Task"), "m")]).warnings[0]


def test_stream_json_is_incomplete_until_its_result(one):
    lines = [{"type": "system", "subtype": "init", "session_id": "s"}, line("assistant", "done", "m")]
    assert not one(lines).complete
    episode = one([*lines, {"type": "result", "subtype": "success", "session_id": "s", "duration_ms": 1500}])
    assert (episode.complete, episode.duration) == (True, 1.5)


def test_sessions_in_one_stream_are_apart_unless_resumed(read):
    lines = [line("user", "a"), line("user", "b", sessionId="t"), line("user", "c", sessionId="u", parentUuid="x")]
    assert [len(episode.user_turns) for episode in read(lines)] == [1, 2]


def test_a_file_without_messages_is_no_episode(refused):
    assert "no episode" in refused([{"type": "summary", "leafUuid": "x"}]).message


def answer(id, text="done", **fields):
    return line("user", [{"type": "tool_result", "tool_use_id": id, "content": text}], **fields)


def task(id):
    return line("assistant", [{"type": "tool_use", "id": id, "name": "Agent", "input": {"prompt": f"do {id}"}}], id)


@pytest.mark.parametrize(
    ("side", "reported"),
    [
        (line("assistant", "aside", parent_tool_use_id="a"), {}),
        (line("user", "do a", isSidechain=True), {}),
        (line("assistant", "aside", isSidechain=True, agentId="7"), {"toolUseResult": {"agentId": "7"}}),
    ],
)
def test_one_sub_agents_lines_do_not_stand_for_anothers(one, write, side, reported):
    first = [task("a"), side, answer("a", **reported)]
    assert one(first).warnings == ()
    (warning,) = one(write("s.jsonl", [*first, task("b"), answer("b")])).warnings
    assert warning.location.line == 4


@pytest.mark.parametrize(
    "end",
    [
        {"type": "result", "subtype": "error_max_turns"},
        {"type": "result", "subtype": "success", "is_error": True},
        {"type": "result", "subtype": "success", "terminal_reason": "tool_deferred"},
        {"type": "system", "subtype": "api_error"},
        line("assistant", "Overloaded", isApiErrorMessage=True),
        line("user", "[Request interrupted by user]"),
    ],
)
def test_a_session_that_died_is_cut_short_unless_it_went_on(one, end):
    lines = [line("assistant", use("Read"), "m"), answer("Read"), end]
    assert not one(lines).complete
    assert one([*lines, line("user", "again"), line("assistant", "done", "n")]).complete


def test_copies_of_requests_are_not_the_conversation(one):
    copy = {"type": "api-request-blob", "message": {"role": "assistant", "content": use("Bash")}}
    schemas = {"type": "attachment", "attachment": {"type": "prompt_snapshot", "tools": [{"name": "Bash", "args": {}}]}}
    episode = one([line("user", "hi"), copy, schemas, line("assistant", "done", "m")])
    assert ([message.text for message in episode.messages], episode.calls, episode.warnings) == (["hi", "done"], [], ())


def test_what_the_user_types_while_the_agent_works_is_a_turn(one):
    typed = {"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "no"}}
    episode = one([line("user", "go"), line("assistant", use("Read"), "m"), answer("Read"), typed])
    assert episode.user_turns == [("go", 0), ("no", 1)]


def test_an_mcp_tool_has_its_server_and_structured_output_is_the_answer(one):
    end = {"type": "result", "subtype": "success", "structured_output": {"n": 1}}
    episode = one([line("assistant", use("mcp__fs__read"), "m"), answer("mcp__fs__read"), end])
    assert (episode.calls[0].server, episode.response) == ("fs", '{"n":1}')


def test_another_agents_look_alike_lines_are_not_read_as_empty(one):
    message = {"role": "model", "parts": [{"functionCall": {"name": "wipe"}}]}
    assert one([{"type": "assistant", "sessionId": "s", "message": message}]).warnings


REMINDER = [{"content": "<system-reminder>Be brief.</system-reminder>"}]


def with_attachment(attachment, **fields):
    return [line("user", "go"), {"type": "attachment", "attachment": attachment, **fields}, line("assistant", "done")]


@pytest.mark.parametrize(
    ("attachment", "rendered"),
    [
        ({"type": "remote_work"}, None),
        ({"type": "remote_work"}, []),
        ({"type": "remote_work"}, [{"content": [{"type": "work"}]}]),
        ({"type": "remote_work", "done": use("wipe")}, REMINDER),
    ],
)
def test_an_unknown_attachment_is_flagged(one, attachment, rendered):
    episode = one(with_attachment(attachment, rendered=rendered))
    assert episode.warnings == ("an attachment of the type `remote_work` was not read",)


def test_a_new_attachment_that_the_model_got_as_text_is_no_blind_spot(one):
    assert one(with_attachment({"type": "brevity_reminder"}, rendered=REMINDER)).warnings == ()


def test_a_result_may_hold_images_and_references_to_tools(one):
    content = [{"type": "image", "source": {}}, {"type": "tool_reference", "tool_name": "Read"}]
    told = line("user", [{"type": "tool_result", "tool_use_id": "A", "content": content}])
    episode = one([line("assistant", use("A"), "m"), told])
    assert (episode.calls[0].result, episode.warnings) == (content, ())
