ASKED = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "open", "arguments": "{}"}}]}
HISTORY = [{"role": "user", "content": "Fix it"}, ASKED, {"role": "tool", "content": "text"}]


def run(*actions, status="submitted"):
    steps = [{"action": action, "observation": "seen"} for action in actions]
    return {"trajectory": steps, "history": HISTORY, "info": {"exit_status": status}}


def test_the_step_that_the_history_lacks_is_read(one):
    episode = one(run("open a.py", "submit"))
    assert [(call.tool, call.result) for call in episode.calls] == [("open", "text"), ("submit", "seen")]
    assert (episode.warnings, episode.complete) == ((), True)


def test_a_command_in_text_is_flagged(one):
    assert one(run("open a.py", "rm -rf build")).warnings[0].location.pointer == "/trajectory/1"


def test_a_run_that_did_not_submit_is_cut_short(one):
    assert not one(run("open a.py", status="exit_cost")).complete
