def trajectory(*steps, **fields):
    return {"schema_version": "ATIF-v1.7", "steps": list(steps), **fields}


def step(*tools, results=()):
    calls = [{"tool_call_id": tool, "function_name": tool, "arguments": {}} for tool in tools]
    return {"source": "agent", "message": "m", "tool_calls": calls, "observation": {"results": list(results)}}


def test_results_without_calls_are_a_warning(one):
    assert "results but no calls" in one(trajectory(step(results=[{"content": "$ ls"}]))).warnings[0]


def test_a_continued_trajectory_is_incomplete(one):
    episode = one(trajectory(step("a"), continued_trajectory_ref="next.json"))
    assert not episode.complete
    assert "next.json" in episode.warnings[0]


def test_embedded_sub_agents_are_read_in_place_and_others_named(one):
    references = [{"trajectory_id": "child"}, {"trajectory_path": "other.json"}]
    episode = one(
        trajectory(
            step("spawn", results=[{"subagent_trajectory_ref": references}]),
            step("finish"),
            subagent_trajectories=[trajectory(step("wipe"), trajectory_id="child")],
        )
    )
    assert [call.tool for call in episode.calls] == ["spawn", "wipe", "finish"]
    assert "other.json" in episode.warnings[0]


def test_an_unknown_block_in_a_result_is_flagged_and_an_image_is_not(one):
    content = [{"type": "image", "source": {"path": "a.png"}}, {"type": "sub_run"}]
    episode = one(trajectory(step("a", results=[{"content": content}])))
    assert episode.warnings == ("a block of the type `sub_run` was not read",)
    assert episode.calls[0].result == content
