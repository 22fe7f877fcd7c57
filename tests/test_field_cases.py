"""Faults that users of neighbouring tools have reported, as far as no other test has the exact case."""

from pathlib import Path

import pytest
from builders import call, episode, refusal, suite

import assay


def check(expected, trace, **options):
    return assay.evaluate(suite({"expected": expected}), traces=trace, **options)


def trajectory(calls, **options):
    return {"type": "trajectory", "calls": calls, **options}


def test_one_string_is_not_three_letters():
    assert check({"type": "must_contain", "must_contain": "abc"}, episode(response="c b a")).exit_code == 1


@pytest.mark.parametrize("expected", [{"type": "tool_blocklist", "blocked": []}, {"type": "args_valid"}])
def test_a_check_that_cannot_fail_is_wrong_input(expected):
    assert refusal(check, expected, episode("a"))[0].code == "E_CANNOT_FAIL"


@pytest.mark.parametrize("budget", [{"type": "max_tokens", "max": 9}, {"type": "max_latency", "max_seconds": 9}])
def test_a_budget_on_a_trace_without_figures_is_a_junit_error(budget, write):
    check(budget, episode(), reporters={"junit": "junit.xml"})
    report = Path("junit.xml").read_text()
    assert ("<error" in report, "<failure" in report) == (True, False)


@pytest.mark.parametrize(("verdict", "status"), [({"score": 0}, "fail"), ({}, "error")])
def test_a_score_of_zero_fails_and_no_score_is_not_measured(verdict, status):
    run = check({"type": "faithfulness"}, episode(meta={"assay": {"judge": {"faithfulness": verdict}}}))
    assert run.results[0].status == status


@pytest.mark.parametrize("mode", ["strict", "in_order", "unordered", "superset"])
def test_repeats_count(mode):
    assert check(trajectory(["search", "search"], mode=mode), episode("search")).exit_code == 1


def test_an_order_with_a_repeat_names_the_call_that_nothing_follows():
    (finding,) = check(trajectory(["A", "B", "A"], mode="in_order"), episode("A A B")).findings
    assert all(part in finding.message for part in ("A", "B", "2"))


def test_an_argument_mismatch_gives_index_tool_path_and_both_values():
    expected = trajectory(["first", {"tool": "find", "args": {"q": "apple"}}])
    (finding,) = check(expected, episode([call("first"), call("find", q="banana")])).findings
    assert all(part in finding.message for part in ("1", "find", "q", "apple", "banana"))


@pytest.mark.parametrize(("args", "exit_code"), [("subset", 0), ("exact", 1)])
def test_an_added_argument_passes_only_in_subset_mode(args, exit_code):
    expected = trajectory([{"tool": "weather", "args": {"city": "Paris"}}], args=args)
    assert check(expected, episode([call("weather", city="Paris", request_id=1)])).exit_code == exit_code


@pytest.mark.parametrize("reply", ["lookup+refund", "refund+lookup"])
@pytest.mark.parametrize(
    "expected",
    [
        trajectory(["lookup", "refund"], mode="in_order"),
        {"type": "trace_tool_sequence", "sequence": ["lookup", "refund"], "allow_other_tools": True},
        {"type": "sequence_valid", "rules": [{"type": "before", "first": "lookup", "then": "refund"}]},
    ],
)
def test_calls_of_one_reply_are_in_no_order(expected, reply):
    assert check(expected, episode(reply)).exit_code == 1
