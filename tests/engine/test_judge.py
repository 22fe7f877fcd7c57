import sys

import attrs
import pytest
from builders import episode, judged, only, relevance, says, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)
DENY = {"deny": ["x"]}


def with_check(check, **test):
    """A run of one check of a plugin's, whose `check` method is this function."""

    class Plugin:
        @assay.hookimpl
        def assay_register_checks(self):
            return {"mine": attrs.frozen(type("Mine", (), {"check": lambda _, given: check(given)}))}

    return assay.evaluate(suite({"expected": {"type": "mine"} | test}), traces=GOOD, plugins=[Plugin()])


@pytest.mark.parametrize("negated", [False, True])
@pytest.mark.parametrize(
    "check",
    [lambda _: [1 / 0], lambda _: [False], lambda _: [assay.Score(float("nan"))], lambda _: [assay.Score(float("inf"))], lambda _: sys.exit(0)],
    ids=["raises", "yields a boolean", "scores NaN", "scores infinity", "exits"],
)  # fmt: skip
def test_a_broken_check_is_an_error_even_when_negated(check, negated):
    run = with_check(check, **{"not": negated})
    assert (only(run).status, run.exit_code, run.reason_code) == ("error", 3, "E_CHECK_CRASHED")


def test_a_failed_target_that_no_test_owns_does_not_escape_the_policy():
    failed = episode(meta={"assay": {"error": {"code": "E_TIMEOUT", "message": "too slow"}}})
    assert not assay.evaluate(policy=[{"type": "require", "tool": "a"}], traces=[episode("a"), failed]).passed


def test_a_failed_target_keeps_its_code_and_the_calls_that_it_made_are_still_judged():
    failed = {"id": "t", "meta": {"assay": {"error": {"code": "E_TIMEOUT", "message": "too slow"}}}}

    def codes(policy, made, **fields):
        run = assay.evaluate(suite(), traces=episode(made, **failed | fields), policy=policy, allow_no_calls=True)
        return sorted(finding.code for finding in only(run).findings)

    required = [{"type": "require", "tool": "a"}]
    assert codes(DENY, "x") == ["E_TIMEOUT", "E_TOOL_DENIED"]
    assert codes(required, "") == ["E_TIMEOUT"]
    assert codes(required, "", meta={}) == ["E_SEQUENCE_VIOLATION"]


def test_a_failure_in_an_episode_cut_short_is_the_only_finding():
    given = suite({"expected": {"type": "trace_must_not_call_tool", "tool": "x"}, "quarantine": "known"})
    assert [f.code for f in only(assay.evaluate(given, traces=episode("x", complete=False))).findings] == [
        "E_TRACE_ASSERT_FAIL"
    ]


def test_a_check_that_was_not_measured_does_not_hide_the_failure_of_the_next():
    given = suite({"expected": [{"type": "max_tokens", "max": 9}, says()], "on_error": "allow"})
    assert only(assay.evaluate(given, traces=BAD)).status == "fail"


def test_of_two_checks_of_one_type_the_lower_score_counts():
    for checks in [says(), says("yes")], [says("yes"), says()]:
        assert only(assay.evaluate(suite({"expected": checks}), traces=GOOD)).scores == {"must_contain": 0}


def test_a_score_below_the_floor_is_a_regression():
    given = suite({"expected": relevance()}, settings={"thresholding": {"min_floor": 0.7}})
    assert [finding.code for finding in assay.evaluate(given, traces=judged(0.69)).findings] == ["E_REGRESSION"]
