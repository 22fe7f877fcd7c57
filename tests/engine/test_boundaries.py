"""The edges of statuses, exit codes, pairing and baselines: one step further and the verdict differs."""

import json
import sys

import attrs
import pytest
from builders import episode, refusal, says, statuses, suite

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


@pytest.mark.parametrize(
    ("attempts", "status", "passed", "run", "tries"),
    [
        ([retried(BAD), GOOD], "flaky", 1, 1, 2),
        ([retried(UNANSWERED), GOOD], "flaky", 1, 1, 2),
        ([retried(BAD), retried(BAD), GOOD], "flaky", 1, 1, 3),
        ([retried(BAD), BAD], "fail", 0, 1, 2),
        ([retried(BAD), UNANSWERED], "error", 0, 1, 2),
        ([retried(BAD), episode(warnings=["calls may be hidden"])], "unstable", 1, 1, 2),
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


def test_a_replay_needs_as_many_episodes_as_the_run_asks_for_trials():
    assert [assay.evaluate(suite(), traces=[GOOD, GOOD], trials=n).exit_code for n in (2, 3)] == [0, 2]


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


def test_match_is_not_widened_by_the_id_of_the_test():
    given = suite({"match": {"meta.task_id": 7}})
    assert assay.evaluate(given, traces=GOOD | {"id": "t"}).reason_code == "E_TRACE_MISS"


def test_match_does_not_fall_back_on_the_prompt_that_another_test_has():
    given = suite({"match": {"meta.task_id": 7}}, {"id": "u"})
    assert statuses(assay.evaluate(given, traces=GOOD)) == {"t": "error", "u": "pass"}


def test_one_episode_may_be_taken_by_a_match_and_by_its_id():
    given = suite({"match": {"id": "u"}}, {"id": "u", "input": None})
    assert statuses(assay.evaluate(given, traces=BAD | {"id": "u"})) == {"t": "fail", "u": "fail"}


def test_match_does_not_round_a_number():
    given = suite({"match": {"meta.task_id": 7}})
    assert assay.evaluate(given, traces=episode(task_id=7.5)).reason_code == "E_TRACE_MISS"


def test_a_policy_covers_the_episodes_of_a_prompt_once_whoever_takes_them():
    traces = [episode("a", id="a"), episode("x", id="spare")]
    assert statuses(assay.evaluate(suite({"id": "a"}, {"id": "b"}), traces=traces, policy=DENY)) == {
        "a": "pass",
        "b": "fail",
    }


@pytest.mark.parametrize("meta", [{"a.b": 7}, {"a": {"b": 7.0}}])
def test_match_reads_a_dotted_key_or_a_nested_one(meta):
    traces = [GOOD | {"meta": meta}, BAD | {"meta": {"a": 7}}]
    assert only(assay.evaluate(suite({"match": {"meta.a.b": 7}}), traces=traces)).status == "pass"


@pytest.mark.parametrize("owner", [{"match": {"id": "e"}}, {"id": "e"}, {"id": "e", "input": None}])
def test_an_episode_that_one_test_owns_still_counts_for_another_with_its_prompt(owner):
    run = assay.evaluate(suite({"id": "a"} | owner, {"id": "z"}), traces=[BAD | {"id": "e"}, GOOD])
    assert [(result.status, result.trials_run) for result in run.results] == [("fail", 1), ("fail", 2)]


def test_a_live_recording_answers_only_the_test_and_the_prompt_that_it_was_made_for():
    def reason(prompt, **fields):
        recorded = episode(prompt=prompt, id="t", meta={"assay": {"live": True}} | fields)
        return assay.evaluate(suite({"match": {"meta.task_id": 7}}), traces=recorded).reason_code

    assert reason("p", test_id="t") == ""
    assert reason("an older prompt", test_id="t") == "E_TRACE_MISS"
    assert reason("p", test_id="other") == "E_TRACE_MISS"


def test_an_episode_of_a_test_that_asks_for_trials_can_be_run_alone():
    run = assay.evaluate(suite({"trials": 2}), traces=[GOOD | {"id": "e1"}, BAD | {"id": "e2"}], episodes=["e1"])
    assert (only(run).status, run.exit_code) == ("pass", 0)


def test_a_failed_check_keeps_its_key_when_its_episode_is_run_alone():
    traces = [BAD | {"id": "e1"}, BAD | {"id": "e2"}]
    _, second = assay.evaluate(suite(), traces=traces).findings
    assert [f.key for f in assay.evaluate(suite(), traces=traces, episodes=["e2"]).findings] == [second.key]


def test_the_key_of_a_violation_goes_by_the_prompt_and_not_by_the_order_of_episodes():
    def keys(*prompts):
        return [f.key for f in assay.evaluate(policy=DENY, traces=[episode("x", prompt=p) for p in prompts]).findings]

    assert keys("p", "q") == keys("q", "p")[::-1]


def test_shards_share_out_the_episodes_in_turn():
    traces = [episode("x", id=name) for name in "edcba"]
    shards = [list(statuses(assay.evaluate(policy=DENY, traces=traces, shard=(n, 3)))) for n in (1, 2, 3)]
    assert shards == [["e", "b"], ["d", "a"], ["c"]]


def test_episodes_with_one_id_get_a_result_each():
    run = assay.evaluate(policy=DENY, traces=[episode(made, id="e") for made in "axa"])
    assert [(r.id, r.status, r.trials_passed, r.trials_run) for r in run.results] == [
        ("e", "pass", 1, 1),
        ("e#2", "fail", 0, 1),
        ("e#3", "pass", 1, 1),
    ]


@pytest.mark.parametrize("narrowed", [{"tests": ["t"]}, {"tags": ["mine"]}])
def test_a_filter_on_tests_leaves_out_the_episodes_that_no_test_takes(narrowed):
    traces = [episode("a"), episode("x", prompt="q")]
    assert statuses(assay.evaluate(suite({"tags": ["mine"]}), traces=traces, policy=DENY, **narrowed)) == {"t": "pass"}


def test_a_listener_hears_every_finding_and_result_once():
    findings, results = [], []

    class Listener:
        @assay.hookimpl
        def assay_finding(self, finding):
            findings.append(finding.code)

        @assay.hookimpl
        def assay_result(self, result):
            results.append(result.id)

    assay.evaluate(suite(), traces=[BAD, episode("x", prompt="q", id="e")], policy=DENY, plugins=[Listener()])
    assert (sorted(findings), sorted(results)) == (["E_TEST_FAILED", "E_TOOL_DENIED"], ["e", "t"])


def test_incremental_skips_only_a_test_whose_every_trial_passed_before(tmp_path):
    def status(*traces):
        return only(assay.evaluate(suite(), traces=list(traces), incremental=True, db=tmp_path / "store.db")).status

    assert [status(BAD), status(BAD), status(GOOD), status(GOOD)] == ["fail", "fail", "pass", "skipped"]
    assert [status(GOOD, episode(response="ok then")), status(GOOD, BAD)] == ["pass", "fail"]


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


def test_a_score_below_the_floor_is_a_regression():
    given = suite({"expected": relevance()}, settings={"thresholding": {"min_floor": 0.7}})
    assert [finding.code for finding in assay.evaluate(given, traces=judged(0.69)).findings] == ["E_REGRESSION"]
