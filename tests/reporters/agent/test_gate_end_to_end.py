"""`gate` and `convert` on what `assay ci` really writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import assay

SUITE = """
    configVersion: 1
    suite: shop
    model: trace
    tests:
      - id: greets
        input: hello
        expected: {type: must_contain, must_contain: [hi]}
"""
POLICY = """
    version: "1.1"
    name: shop
    sequences:
      - id: login_first
        type: before
        first: login
        then: pay
"""
GREETING = {"id": "greeting", "prompt": "hello", "response": "hi"}


def purchase(name, *tools):
    calls = [{"tool": tool, "args": {}, "result": "ok"} for tool in tools]
    return {"id": name, "prompt": f"buy {name}", "response": "done", "tool_calls": calls}


def events(name, *tools):
    calls = [
        {"type": "tool_call", "episode_id": name, "step_id": tool, "tool_name": tool, "args": {}, "result": 1}
        for tool in tools
    ]
    start = {"type": "episode_start", "episode_id": name, "input": {"prompt": f"buy {name}"}}
    end = {"type": "episode_end", "episode_id": name, "final_output": "done"}
    return [event | {"timestamp": 0, "call_index": 0} for event in (start, *calls, end)]


def commit():
    for words in (["init", "-qb", "main"], ["add", "eval.yaml", "policy.yaml", "traces"], ["commit", "-qm", "a"]):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], check=True)


@pytest.fixture
def ci(write, cli, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    write("eval.yaml", SUITE)
    write("policy.yaml", POLICY)
    write("traces/greeting.jsonl", [GREETING])
    return lambda *more: cli("ci", "--policy", "policy.yaml", "--trace-file", "traces", *more).code


@pytest.mark.parametrize("record", [events, lambda *words: [purchase(*words)]])
def test_deleting_only_the_login_call_fails_the_gate(ci, write, record):
    write("traces/shop.jsonl", record("old", "pay") + record("good", "login", "pay"))
    commit()
    assert (ci(), assay.gate().exit_code, assay.gate(since="main").exit_code) == (1, 1, 0)
    write("traces/shop.jsonl", record("old", "pay") + record("good", "pay"))
    assert assay.gate(since="main").exit_code == 3
    assert ci() == 1
    report = assay.gate(since="main")
    assert (report.exit_code, [item["episode"] for item in report.failing]) == (1, ["good"])


@pytest.mark.parametrize(
    ("file", "old", "new"), [("eval.yaml", "[hi]", "[welcome]"), ("policy.yaml", "first: login", "first: auth")]
)
def test_tightening_a_check_or_rule_fails_the_gate_on_unchanged_traces(ci, write, file, old, new):
    write("traces/shop.jsonl", [purchase("good", "login", "pay")])
    commit()
    assert (ci(), assay.gate().exit_code) == (0, 0)
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert (ci(), assay.gate(since="main").exit_code) == (1, 1)


@pytest.mark.parametrize(
    ("lenient", "strict"),
    [
        ("aliases: {login: [auth, pin]}\n", "aliases: {login: [pin]}\n"),
        ("aliases: {login: [auth]}\n", ""),
        ("    severity: warning\n", ""),
        ("    severity: warning\n", "  - type: require\n    tool: hello\n    severity: warning\n"),
    ],
)
def test_an_edit_beside_a_rule_that_makes_it_fail_is_not_dropped(ci, write, lenient, strict):
    write("traces/shop.jsonl", [purchase("shop", "auth", "pay")])
    rule = Path("policy.yaml").read_text()
    write("policy.yaml", rule + lenient)
    commit()
    assert ci() == 0
    write("policy.yaml", rule + strict)
    assert (ci(), assay.gate(since="main").exit_code) == (1, 1)


def test_a_baseline_tells_known_new_fixed_and_removed_apart(ci, write):
    write("traces/shop.jsonl", [purchase(name, "pay") for name in ("known", "mended", "removed")])
    ci()
    Path(".assay/agent.jsonl").rename("base.jsonl")
    now = [purchase("fresh", "pay"), purchase("mended", "login", "pay"), purchase("known", "pay")]
    write("traces/shop.jsonl", now)
    ci()
    lines = assay.gate(baseline="base.jsonl").lines
    assert {line["episode"]: (line["kind"], line.get("new")) for line in lines if "episode" in line} == {
        "fresh": ("violation", True),
        "known": ("violation", False),
        "mended": ("fixed", None),
        "removed": ("outOfScope", None),
    }


@pytest.mark.parametrize("flags", [["--test", "greets"], ["--shard", "1/2"], ["--config", "missing.yaml"]])
def test_a_partial_or_broken_run_does_not_gate_green(ci, write, flags):
    write("traces/shop.jsonl", [purchase("good", "login", "pay")])
    ci()
    ci(*flags)
    assert assay.gate().exit_code == 3


def test_a_converted_run_equals_the_live_reports(ci, write, cli):
    write("traces/shop.jsonl", [purchase("bad", "pay")])
    assert ci() == 1
    live = {"junit": "junit.xml", "sarif": "sarif.json", "agent": ".assay/agent.jsonl"}
    assert cli("convert", "run.json", *(f"--report={name}=again/{name}" for name in live)) == (0, "", "")
    for name, path in live.items():
        assert Path("again", name).read_text() == Path(path).read_text()
    agent = Path(live["agent"]).read_text()
    assert cli("convert", "run.json") == (0, agent, "")
    assert assay.convert("run.json") == [json.loads(line) for line in agent.splitlines()]


@pytest.mark.parametrize(
    ("flag", "code"),
    [
        ("--report=json=run.json", 2),
        ("--output=eval.yaml", 2),
        ("--report=nonsense=x", 2),
        ("--report=junit=eval.yaml/below", 3),
    ],
)
def test_a_replay_that_cannot_be_written_does_not_exit_0(ci, write, cli, flag, code):
    write("traces/shop.jsonl", [purchase("good", "login", "pay")])
    assert ci() == 0
    assert cli("convert", "run.json", flag).code == code
