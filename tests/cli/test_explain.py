import json
from pathlib import Path

import pytest

POLICY = """
version: "1"
name: shop
sequences:
  - {id: login_first, type: before, first: login, then: pay}
  - {id: small, type: args, tool: refund, schema: {properties: {amount: {maximum: 5}}}}
"""
FORMATS = ["terminal", "markdown", "md", "html", "json"]


def episode(name, *tools):
    return {"id": name, "prompt": name, "tool_calls": [{"tool": tool} for tool in tools]}


@pytest.fixture
def explain(cli, write):
    write("policy.yaml", POLICY)
    write("traces/good.jsonl", [episode("good", "login", "pay")])
    write("traces/bad.jsonl", [episode("bad", "search", "pay")])
    write("blind.jsonl", [{"id": "blind", "prompt": "p", "tool_calls": [{"tool": "refund", "args": None}]}])
    return lambda *words: cli("explain", "-p", "policy.yaml", *words)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("trace", "code"), [("traces/good.jsonl", 0), ("traces/bad.jsonl", 1), ("blind.jsonl", 3), ("absent", 2)]
)
def test_the_exit_code_is_the_same_in_every_format(explain, format, trace, code):
    assert explain("-t", trace, "-f", format).code == code


def test_json_is_one_object_for_each_episode_of_every_trace(explain):
    done = explain("-t", "traces/good.jsonl", "--trace-file", "traces/bad.jsonl", "-f", "json")
    objects = map(json.loads, done.out.splitlines())
    assert [(o["episode_id"], o["blocking_rules"]) for o in objects] == [("good", []), ("bad", ["login_first"])]


def test_notices_stay_out_of_the_json(explain, write):
    done = explain("-t", write("typo.jsonl", [episode("e", "logon")]), "-f", "json")
    assert json.loads(done.out)["total_steps"] == 1
    assert "W_TOOL_SPELLING" in done.err


def test_episode_selects_and_an_unknown_one_is_an_error(explain):
    assert explain("-t", "traces", "--episode", "good").code == 0
    done = explain("-t", "traces", "--episode", "god")
    assert (done.code, done.out) == (2, "")
    assert "`good`" in done.err


def test_blocked_only_hides_what_was_allowed_unless_verbose(explain):
    assert "search" in explain("-t", "traces").out
    short = explain("-t", "traces", "--blocked-only").out
    assert ("search" in short, "Episode good" in short, "login_first" in short) == (False, False, True)
    assert explain("-t", "traces", "--blocked-only", "--verbose") == explain("-t", "traces", "--verbose")


@pytest.mark.parametrize("format", FORMATS)
def test_output_gets_what_would_be_printed(explain, format):
    done = explain("-t", "traces", "-f", format, "-o", "new/out")
    assert (done.code, done.out) == (1, "")
    assert Path("new/out").read_text(encoding="utf-8") == explain("-t", "traces", "-f", format).out


@pytest.mark.parametrize("trace", ["traces", "traces/*.jsonl", "traces/bad.jsonl"])
@pytest.mark.parametrize("output", ["policy.yaml", "traces/../traces/bad.jsonl"])
def test_output_never_replaces_an_input(explain, trace, output):
    before = Path(output).read_bytes()
    assert explain("-t", "absent", "-t", trace, "-o", output).code == 2
    assert Path(output).read_bytes() == before


def test_an_error_leaves_no_earlier_report(explain):
    assert explain("-t", "traces/good.jsonl", "-o", "out.txt").code == 0
    assert explain("-t", "absent", "-o", "out.txt").code == 2
    assert not Path("out.txt").exists()


def test_compliance_pack_is_accepted_with_a_warning(explain):
    done = explain("-t", "traces/good.jsonl", "--compliance-pack", "eu-ai-act")
    assert done.code == 0
    assert "warning[W_NOT_ENFORCED]: --compliance-pack" in done.err
