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
            {"type": "some-new-kind"},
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
