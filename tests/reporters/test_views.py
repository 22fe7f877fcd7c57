import json
import re

import pytest

import assay
from assay_reporters.views.coverage import render_coverage
from assay_reporters.views.explanation import render_explanation

POLICY = """
version: "1"
name: files
sequences:
  - {id: no_leak, type: never_after, trigger: read, forbidden: post}
  - {id: must_close, type: require, tool: close}
"""
HOSTILE = "\x1b[2J\n::error::x ##[error] <img src=x> @all `|"
TEXT_FORMATS = ["terminal", "markdown"]


@pytest.fixture
def explained(write):
    def explained(*tools):
        calls = [{"tool": tool} if isinstance(tool, str) else tool for tool in tools]
        return assay.explain(write("t.jsonl", calls or [{"prompt": "hi"}]), write("policy.yaml", POLICY))

    return explained


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_a_blocked_step_has_its_rule_places_and_cause(explained, format):
    text = render_explanation(explained("read", "think", "post", "close"), format)
    step = text[re.search(r"2\W+violation\W+post", text).start() :]
    for part in "t.jsonl:3", "no_leak", "policy.yaml:4", "caused by call 0":
        assert part in step
    assert "must_close" not in text
    assert ("1 broke a rule" in text, "blocked" in text) == (True, False)


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_verbose_has_every_rule_at_every_step(explained, format):
    text = render_explanation(explained("think", "read", "close"), format, verbose=True)
    assert re.findall(r"held `?(\w+)", text) == ["no_leak", "must_close"] * 3


@pytest.mark.parametrize("format", [*TEXT_FORMATS, "html"])
@pytest.mark.parametrize("tools", [(), ("think",)])
def test_a_failure_at_the_end_shows_once_even_without_calls(explained, format, tools):
    text = render_explanation(explained(*tools), format, blocked_only=True)
    assert len(re.findall(r"broken (`|<code>)?must_close", text)) == 1
    assert "1 unmet at the end" in text
    assert "broke a rule" not in text
    assert format == "html" or "blocked" not in text


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_only_calls_of_one_reply_are_marked_parallel(explained, format):
    calls = [{"tool": "close", "group": group} for group in (0, 1, 1, 2)]
    assert re.findall("parallel: [^)]*", render_explanation(explained(*calls), format)) == (["parallel: calls 1-2"] * 2)


@pytest.mark.parametrize("format", [*TEXT_FORMATS, "html"])
def test_notices_are_shown(explained, format):
    assert "did you mean" in render_explanation(explained("Read", "close"), format)


@pytest.mark.parametrize("format", [*TEXT_FORMATS, "html"])
def test_an_episode_cut_short_is_never_called_passed(format):
    trace = {"prompt": "p", "complete": False, "tool_calls": [{"tool": "a"}]}
    text = render_explanation(assay.explain(trace, {"tools": {"deny": ["rm"]}}), format).lower()
    assert ("not measured" in text, "passed" in text) == (True, False)


def hostile_views():
    trace = {"id": HOSTILE, "prompt": HOSTILE, "tool_calls": [{"tool": HOSTILE, "args": {HOSTILE: HOSTILE}}]}
    policy = {"name": HOSTILE, "tools": {"allow": ["a"]}}
    return assay.explain(trace, policy), assay.coverage(trace, policy)


def test_trace_text_cannot_drive_a_terminal_or_a_ci_runner():
    explanation, report = hostile_views()
    text = render_explanation(explanation, verbose=True) + render_coverage(report)
    assert "<img" in text
    assert not re.search(r"(?m)\x1b|^\s*::|##\[", text)


def test_trace_text_stays_inside_code_spans():
    explanation, report = hostile_views()
    text = render_explanation(explanation, "md", verbose=True) + render_coverage(report, "markdown")
    assert "<img" in text
    assert not re.search("<img|@all", re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", text))


@pytest.mark.parametrize("format", [*TEXT_FORMATS, "html", "json"])
@pytest.mark.parametrize("value", [2**70, json.loads("[" * 300 + "]" * 300)], ids=["big", "deep"])
def test_values_that_json_writers_refuse_are_shown(explained, format, value):
    assert "odd_value" in render_explanation(explained({"tool": "close", "args": {"odd_value": value}}), format)


def test_an_unknown_format_is_an_error(explained):
    with pytest.raises(assay.AssayError, match="unknown format `pdf`"):
        render_explanation(explained("close"), "pdf")


@pytest.mark.parametrize("format", ["text", "markdown", "github"])
def test_coverage_names_what_is_missing_and_never_rounds_up(format):
    policy = {"tools": {"allow": ["get", "put", "list"]}}
    report = assay.coverage([{"tool": "get"}, {"tool": "put"}], policy, min_coverage=66.7)
    text = render_coverage(report, format)
    assert re.search(r"Tools\W+66.6%\W+2 of 3", text)
    assert re.search(r"Tools never called\W+list", text)
    assert "coverage of 66.6% is below the minimum of 66.7%" in text


def test_github_annotates_the_call_and_counts_what_it_leaves_out(write):
    report = assay.coverage(write("t.jsonl", [{"tool": "rm"}] * 12), {"tools": {"deny": ["rm"]}})
    text = render_coverage(report, "github")
    assert re.findall(r"(?m)^::error file=t.jsonl,line=(\d+)", text) == list("123456789")
    assert "3 more findings not shown" in text
