import pytest
from builders import episode, says, statuses, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)
DENY = {"deny": ["x"]}
NO_ERRORS = {"type": "no_tool_errors"}


def only(run):
    (result,) = run.results
    return result


def retried(record):
    return record | {"meta": {"assay": {"retried": True}}}


def judged(score, **verdict):
    return episode(meta={"assay": {"judge": {"relevance": {"passed": True, "score": score} | verdict}}})


def relevance(**fields):
    return {"type": "relevance", "min_score": 0.1} | fields


def inline(tool):
    return {"type": "tool_blocklist", "test_tool_calls": [tool], "policy": {"blocked": ["x"]}}


@pytest.mark.parametrize(
    ("attempts", "status", "passed", "run", "tries"),
    [
        ([retried(BAD), GOOD], "flaky", 1, 1, 2),
        ([retried(UNANSWERED), GOOD], "flaky", 1, 1, 2),
        ([retried(BAD), retried(BAD), GOOD], "flaky", 1, 1, 3),
        ([retried(BAD), BAD], "fail", 0, 1, 2),
        ([retried(BAD), UNANSWERED], "error", 0, 1, 2),
        ([retried(BAD), episode(warnings=["calls may be hidden"])], "error", 0, 1, 2),
        ([retried(BAD), BAD | {"warnings": ["calls may be hidden"]}], "fail", 0, 1, 2),
        ([retried(episode("x")), GOOD], "fail", 1, 1, 2),
        ([retried(BAD), GOOD, BAD], "fail", 1, 2, 2),
        ([retried(BAD)], "fail", 0, 1, 1),
        ([retried(BAD), retried(BAD)], "fail", 0, 2, 1),
    ],
)
def test_only_a_later_attempt_excuses_an_earlier_one(attempts, status, passed, run, tries):
    result = only(assay.evaluate(suite(), traces=attempts, policy=DENY, allow_no_calls=True))
    assert (result.status, result.trials_passed, result.trials_run, result.attempts) == (status, passed, run, tries)


@pytest.mark.parametrize("ids", [{}, {"id": "t"}], ids=["by prompt", "by id"])
def test_a_pass_rate_or_a_retry_excuses_the_same_however_the_episodes_are_paired(ids):
    assert only(assay.evaluate(suite({"min_pass_rate": 0.5}), traces=[BAD | ids, GOOD | ids])).status == "flaky"
    assert only(assay.evaluate(suite(), traces=[retried(BAD) | ids, retried(BAD) | ids, GOOD | ids])).status == "flaky"
    assert only(assay.evaluate(suite(), traces=[retried(BAD) | ids, BAD | ids])).status == "fail"


def test_a_warning_neither_spoils_a_good_trial_nor_saves_a_bad_one():
    given = suite({"expected": [NO_ERRORS, says()], "min_pass_rate": 0.5})
    found = [only(assay.evaluate(given, traces=traces)) for traces in ([GOOD, BAD], [GOOD, BAD, BAD])]
    assert [(result.status, result.trials_passed) for result in found] == [("flaky", 1), ("fail", 1)]


def test_a_trial_with_a_violation_or_an_excused_error_is_not_counted_as_passed():
    traces = [GOOD, episode("x", warnings=["calls may be hidden"])]
    assert only(assay.evaluate(suite(), traces=traces, policy=DENY)).trials_passed == 1
    lenient = suite({"on_error": "allow", "min_pass_rate": 0.5})
    assert only(assay.evaluate(lenient, traces=[BAD, UNANSWERED])).status == "fail"


def test_strict_quarantine_fails_only_the_tests_in_quarantine():
    given = suite({}, {"id": "u", "quarantine": "known"})
    assert statuses(assay.evaluate(given, traces=GOOD, quarantine_mode="strict")) == {"t": "pass", "u": "fail"}
    assert statuses(assay.evaluate(given, traces=GOOD)) == {"t": "pass", "u": "pass"}


def test_the_score_is_the_lowest_mean_and_what_was_not_measured_has_none():
    given = suite({"expected": [relevance(), says()], "assertions": [{"type": "trace_max_steps", "max": 9}]})
    result = only(assay.evaluate(given, traces=[judged(0.5), judged(1.0)]))
    assert (result.score, result.scores) == (0.75, {"relevance": 0.75, "must_contain": 1.0})
    assert only(assay.evaluate(suite(), traces=[GOOD, UNANSWERED])).scores == {"must_contain": 1.0}


@pytest.mark.parametrize(("tool", "status", "score"), [("a", "pass", 1), ("x", "fail", 0)])
def test_inline_assertions_count_with_and_without_an_episode(tool, status, score):
    alone = only(assay.evaluate(suite() | {"tests": [{"id": "t", "assertions": [inline(tool)]}]}, traces=GOOD))
    assert (alone.status, alone.score, alone.trials_passed, alone.trials_run) == (status, score, score, 1)
    beside = only(assay.evaluate(suite({"assertions": [inline(tool)]}), traces=[GOOD, GOOD]))
    assert (beside.status, beside.score, beside.trials_run) == (status, score, 2)
