import json

import pytest
from builders import episode, judged, only, refusal, relevance, says, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)


def against_baseline(write, checks, trace, *entries):
    stored = [{"test_id": "t"} | entry for entry in entries]
    path = write("base.json", json.dumps({"schema_version": 1, "suite": "s", "entries": stored}))
    given = suite({"expected": checks}, settings={"thresholding": {"mode": "relative", "max_drop": 0.25}})
    result = only(assay.evaluate(given, traces=trace, baseline=path))
    return result.status, [finding.code for finding in result.findings]


SCORED = {"metric": "relevance", "score": 1}


def test_a_check_without_an_entry_or_a_score_does_not_hide_the_drop_of_the_next(write):
    found = against_baseline(write, [says(), relevance()], judged(0.5), SCORED)
    assert found == ("fail", ["W_BASELINE", "E_REGRESSION"])
    found = against_baseline(write, [{"type": "max_tokens", "max": 9}, relevance()], judged(0.5), SCORED)
    assert found == ("fail", ["E_UNMEASURED", "E_REGRESSION"])


def test_of_two_checks_of_one_type_the_smaller_max_drop_holds(write):
    checks = [relevance(thresholding={"max_drop": 0.1}), relevance()]
    assert against_baseline(write, checks, judged(0.8), SCORED) == ("fail", ["E_REGRESSION"])


def test_the_max_drop_of_one_type_of_check_does_not_bind_another(write):
    checks = [relevance(thresholding={"max_drop": 0.6}), says()]
    assert against_baseline(write, checks, judged(0.5), SCORED, {"metric": "must_contain", "score": 1}) == ("pass", [])


@pytest.mark.parametrize(
    ("before", "trials", "status"),
    [("exercised", ["z"], "warn"), ("not_exercised", ["z"], "pass"), ("exercised", ["a b"], "pass"), ("exercised", ["z", "a b"], "pass")],
)  # fmt: skip
def test_a_check_that_no_longer_has_anything_to_read_in_any_trial_warns(before, trials, status, write):
    check = {"type": "sequence_valid", "rules": [{"type": "before", "first": "a", "then": "b"}]}
    entry = {"metric": "sequence_valid", "score": 1, "meta": {"exercised": before}}
    found, codes = against_baseline(write, check, [episode(made) for made in trials], entry)
    assert (found, set(codes) - {"W_NOT_EXERCISED"}) == (status, set())


@pytest.mark.parametrize("score", [True, "1", None, float("inf"), float("-inf")])
def test_a_baseline_score_that_is_not_a_finite_number_is_refused(score, write):
    (finding,) = refusal(against_baseline, write, relevance(), judged(1), SCORED | {"score": score})
    assert finding.code == "E_BASELINE_INVALID"


def test_a_missing_baseline_is_refused(tmp_path):
    (finding,) = refusal(assay.evaluate, suite(), traces=GOOD, baseline=tmp_path / "none.json")
    assert finding.code == "E_BASELINE_INVALID"
