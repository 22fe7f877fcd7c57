from builders import suite

import assay

TRACE = [{"prompt": "p", "response": "ok", "tool_calls": [{"tool": "a"}]}, {"type": "deed"}]


def test_an_unread_part_is_told_once(write):
    run = assay.evaluate(policy={"deny": ["wipe"]}, traces=write("t.jsonl", TRACE))
    assert [finding.code for finding in run.findings] == ["E_CALLS_HIDDEN"]


def test_an_unread_part_that_no_check_depends_on_is_a_notice(write):
    run = assay.evaluate(suite({}), traces=write("t.jsonl", TRACE))
    assert (run.exit_code, [finding.code for finding in run.findings]) == (0, ["W_TRACE_PARTIAL"])


def test_shards_tell_it_as_a_whole_run_does(write):
    options = {"policy": {"deny": ["wipe"]}, "traces": write("t.jsonl", [TRACE[0], *TRACE])}
    assert assay.merge([assay.evaluate(**options, shard=(n, 2)) for n in (1, 2)]) == assay.evaluate(**options)
