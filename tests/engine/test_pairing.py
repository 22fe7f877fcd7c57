import pytest
from builders import episode, statuses, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)
DENY = {"deny": ["x"]}


def only(run):
    (result,) = run.results
    return result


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
