import json

import pytest

import assay

POLICY = [
    {"id": "look_first", "type": "before", "first": "look", "then": "pay"},
    {"id": "ask_first", "type": "before", "first": "ask", "then": "refund"},
    {"id": "idle", "type": "before", "first": "ask", "then": "close"},
]
NOT_RUN = "The agent's code was not run"


def episode(name, *tools, **fields):
    return {"id": name, "tool_calls": [{"tool": tool, "args": {}} for tool in tools], **fields}


@pytest.fixture
def reports(tmp_path):
    def run(*args, **options):
        paths = {name: tmp_path / name for name in ("console", "markdown", "summary")}
        assay.evaluate(*args, reporters=paths, **options)
        return [path.read_text() for path in paths.values()]

    return run


def test_a_green_report_says_what_was_checked_and_what_nothing_exercised(reports):
    console, comment, summary = reports(policy=POLICY, traces=[episode("a", "look", "pay")])
    assert "look_first rule 1 0 0% (0% to 79%)" in " ".join(console.split())
    assert "| `look_first` | rule | 1 | 0 | 0% (0% to 79%) |" in comment
    assert "| `idle` | rule | 0 | 0 | never exercised |" in comment
    first = json.loads(summary)["rates"][0]
    assert (first["name"], first["exercised"], first["high"]) == ("look_first", 1, pytest.approx(0.7935, abs=1e-4))


def test_a_rule_that_is_broken_often_does_not_hide_the_findings_of_another(reports):
    traces = [*(episode(f"e{n}", "pay") for n in range(600)), episode("last", "refund")]
    console, comment, _ = reports(policy=POLICY, traces=traces)
    assert console.index("Exercised") < console.index("look_first: 49 of 600") < console.index("ask_first: 1 finding")
    assert comment.index("Exercised") < comment.index("### `look_first`") < comment.index("### `ask_first`: 1 finding")
    assert len(comment.encode()) < 65_536


def test_passing_lines_come_before_the_failures(reports):
    traces = [episode("bad", "pay"), *(episode(f"e{n}", "look") for n in range(40))]
    console, _, _ = reports(policy=POLICY, traces=traces)
    assert console.rindex("\npass ") < console.index("error[") < console.index("\nfail ")


def test_only_a_run_on_stored_traces_says_that_the_agent_was_not_run(reports):
    test = {"id": "t", "input": "q", "expected": {"type": "must_contain", "must_contain": "ok"}}
    suite = {"suite": "s", "tests": [test]}
    console, comment, summary = reports(suite, traces=[{"prompt": "q", "response": "ok"}])
    assert (NOT_RUN in console, NOT_RUN in comment, json.loads(summary)["agent_was_run"]) == (True, True, False)
    console, comment, summary = reports(suite, target=lambda _: "ok")
    assert (NOT_RUN in console, NOT_RUN in comment, json.loads(summary)["agent_was_run"]) == (False, False, True)


def test_the_console_gives_no_full_score_to_a_test_that_failed(tmp_path):
    test = {"id": "t", "input": "p", "expected": {"type": "must_contain", "must_contain": "ok"}}
    trace = {"prompt": "p", "response": "ok", "tool_calls": [{"tool": "wipe", "args": {}}]}
    out = tmp_path / "out.txt"
    assay.evaluate({"suite": "s", "tests": [test]}, policy={"deny": ["wipe"]}, traces=trace, reporters={"console": out})
    [line] = [line for line in out.read_text(encoding="utf-8").splitlines() if line.startswith("fail ")]
    assert "score" not in line
