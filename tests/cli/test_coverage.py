import json
from pathlib import Path

import pytest

POLICY = """
version: "1"
tools: {deny: [drop_table]}
sequences:
  - {id: login_first, type: before, first: login, then: pay}
  - {id: no_refund_after_ship, type: never_after, trigger: ship, forbidden: pay}
"""
SUITE = """
suite: shop
model: trace
traces: paid.jsonl
policy: policy.yaml
tests: [{id: t, input: p, expected: {type: must_contain, must_contain: [ok]}}]
"""


@pytest.fixture
def coverage(cli, write):
    write("policy.yaml", POLICY)
    for name, tools in {"paid": ["login", "pay"], "idle": ["login"], "drop": ["drop_table"]}.items():
        write(f"{name}.jsonl", [{"id": name, "prompt": "p", "tool_calls": [{"tool": t} for t in tools]}])
    return lambda name, *words: cli("coverage", "--policy", "policy.yaml", "--traces", f"{name}.jsonl", *words)


def test_json_has_the_figures(coverage):
    done = coverage("paid", "--format", "json")
    report = json.loads(done.out)
    assert (done.code, report["overall_coverage_pct"]) == (0, 50)
    assert report["tool_coverage"]["unseen_tools"] == ["drop_table", "ship"]
    assert report["rule_coverage"]["untriggered_rules"] == ["no_refund_after_ship"]


@pytest.mark.parametrize("format", ["text", "json", "markdown", "github"])
def test_a_missed_minimum_or_a_violation_exits_1(coverage, format):
    assert coverage("paid", "--format", format, "--min-coverage", "50").code == 0
    assert coverage("paid", "--format", format, "--min-coverage", "50.1").code == 1
    done = coverage("drop", "--format", format)
    assert done.code == 1
    assert "`drop_table` is denied" in done.out


@pytest.mark.parametrize("minimum", ["101", "-1", "nan", "half"])
def test_the_minimum_is_a_percentage(coverage, minimum):
    assert coverage("paid", f"--min-coverage={minimum}").code == 2


@pytest.mark.parametrize("format", ["text", "json", "markdown", "github"])
def test_a_drop_from_the_baseline_fails_and_is_named(coverage, format):
    assert coverage("paid", "--export-baseline", "base.json").code == 0
    assert coverage("paid", "--baseline", "base.json").code == 0
    done = coverage("idle", "--baseline", "base.json", "--format", format)
    assert done.code == 1
    assert "rule coverage fell from 50.0" in done.out + done.err


@pytest.mark.parametrize("words", [(), ("--config", "eval.yaml"), ("--policy", "policy.yaml")])
def test_the_suite_supplies_what_the_flags_leave_out(cli, coverage, write, words):
    write("eval.yaml", SUITE)
    assert cli("coverage", *words) == coverage("paid")


def test_without_traces_it_exits_2(cli, coverage):
    assert cli("coverage", "--policy", "policy.yaml").code == 2


def test_output_gets_what_would_be_printed(coverage):
    assert coverage("paid", "--output", "out.txt").out == ""
    assert Path("out.txt").read_text() == coverage("paid").out


@pytest.mark.parametrize("flag", ["--output", "--export-baseline"])
@pytest.mark.parametrize("path", ["policy.yaml", "paid.jsonl", "base.json", "eval.yaml"])
def test_no_output_replaces_an_input(cli, coverage, write, flag, path):
    write("eval.yaml", SUITE)
    coverage("paid", "--export-baseline", "base.json")
    before = Path(path).read_bytes()
    assert cli("coverage", "--baseline", "base.json", flag, path).code == 2
    assert Path(path).read_bytes() == before


def test_two_outputs_cannot_share_a_path(coverage):
    assert coverage("paid", "--output", "x.json", "--export-baseline", "x.json").code == 2
