import attrs
import pytest
from builders import episode, says, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)
DENY = {"deny": ["x"]}
NO_ERRORS = {"type": "no_tool_errors"}


def judged(score, **verdict):
    return episode(meta={"assay": {"judge": {"relevance": {"passed": True, "score": score} | verdict}}})


def relevance(**fields):
    return {"type": "relevance", "min_score": 0.1} | fields


@pytest.mark.parametrize(
    ("test", "trace", "exit_code", "reason"),
    [
        ({}, GOOD, 0, ""),
        ({}, BAD, 1, "E_TEST_FAILED"),
        ({}, episode("x"), 1, "E_POLICY_VIOLATION"),
        ({"quarantine": "known"}, episode("x", response="no"), 1, "E_POLICY_VIOLATION"),
        ({"expected": relevance()}, judged(1, verdict="abstain"), 1, "E_JUDGE_UNCERTAIN"),
        ({"expected": relevance(**{"not": True})}, judged(1, verdict="abstain"), 1, "E_JUDGE_UNCERTAIN"),
        ({"expected": [NO_ERRORS, says()]}, BAD, 1, "E_TEST_FAILED"),
        ({"expected": [NO_ERRORS, says()]}, episode(response=None), 3, "E_UNMEASURED"),
        ({"expected": [says("yes"), relevance()]}, GOOD, 2, "E_REPLAY_STRICT_MISSING"),
    ],
)
def test_the_reason_is_that_of_the_first_finding_behind_the_exit_code(test, trace, exit_code, reason):
    run = assay.evaluate(suite(test), traces=trace, policy=DENY, allow_no_calls=True)
    assert (run.exit_code, run.reason_code) == (exit_code, reason)


@pytest.mark.parametrize(
    ("found", "plan", "finished", "exit_code", "reason"),
    [
        (["pass"], {}, False, 3, "E_INTERRUPTED"),
        (["fail"], {}, False, 3, "E_INTERRUPTED"),
        ([], {}, True, 3, "E_INTERRUPTED"),
        ([], {"shard": (1, 2)}, True, 0, ""),
        (["fail", "error"], {}, True, 3, "E_INTERRUPTED"),
        (["fail"], {}, True, 1, "E_TEST_FAILED"),
        (["unstable"], {"strict": True}, True, 1, "E_TEST_FAILED"),
        (["skipped", "allowed_on_error"], {"strict": True}, True, 0, ""),
    ],
)
def test_statuses_alone_decide_and_an_unfinished_or_empty_run_is_not_green(found, plan, finished, exit_code, reason):
    results = tuple(assay.Result(id=status, status=status) for status in found)
    run = assay.Run(plan=assay.Plan(**plan), results=results, finished=finished)
    assert (run.exit_code, run.reason_code) == (exit_code, reason)


@pytest.mark.parametrize(("code", "exit_code"), [("E_CFG_PARSE", 2), ("E_TIMEOUT", 3)])
def test_an_error_of_the_whole_run_outranks_its_passing_results(code, exit_code):
    error = attrs.evolve(assay.evaluate(suite(), traces=UNANSWERED).findings[0], code=code)
    run = attrs.evolve(assay.evaluate(suite(), traces=GOOD), diagnostics=(error,))
    assert (run.exit_code, run.reason_code) == (exit_code, code)
