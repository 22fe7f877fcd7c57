import json

import pytest
from builders import episode, suite

import assay


@pytest.fixture(autouse=True)
def _project(write):
    write("eval.yaml", json.dumps(suite(traces="tr")))
    write("tr/a.jsonl", [episode("a")])


@pytest.mark.parametrize(
    ("words", "added"),
    [
        (["ci"], "tr/b.jsonl"),
        (["ci"], "tr/deep/b.json"),
        (["ci", "--trace-file=tr/*.jsonl"], "tr/b.jsonl"),
        (["ci", "--trace-file=tr/a.jsonl"], "tr/a/subagents/agent-1.jsonl"),
        (["mutate", "--mutators=empty_answer"], "tr/b.jsonl"),
    ],
)
def test_a_trace_added_after_the_run_makes_the_report_stale(words, added, cli, write):
    cli(*words)
    assert assay.gate().passed
    write(added, [episode("b")])
    report = assay.gate()
    assert (report.exit_code, report.warnings[0].partition(":")[0]) == (3, f"{added} is stale")


def test_what_the_run_would_not_read_and_its_own_reports_change_nothing(cli, write):
    cli("ci", "--report=json=tr/run.json", "--report=agent=tr/agent.jsonl")
    write("tr/notes.txt", "mine")
    write("other.jsonl", [episode("b")])
    assert assay.gate("tr/agent.jsonl").passed


def test_a_merged_report_notices_it_too(cli, write):
    for n in 1, 2:
        cli("run", f"--shard={n}/2", f"--report=json={n}.json")
    cli("merge", "1.json", "2.json", "--report=agent=agent.jsonl")
    assert assay.gate("agent.jsonl").passed
    write("tr/b.jsonl", [episode("b")])
    assert assay.gate("agent.jsonl").exit_code == 3
