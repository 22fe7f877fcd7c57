import pytest
from builders import episode, statuses, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)
DENY = {"deny": ["x"]}


def only(run):
    (result,) = run.results
    return result


def test_a_replay_needs_as_many_episodes_as_the_run_asks_for_trials():
    assert [assay.evaluate(suite(), traces=[GOOD, GOOD], trials=n).exit_code for n in (2, 3)] == [0, 2]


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
