import json

import pytest

import assay


@pytest.fixture
def airline(repository):
    return repository / "examples" / "airline"


def violations(findings):
    return sorted((f.rule, f.episode, f.step) for f in findings if f.kind != "notice")


def test_the_first_command_passes_without_a_remark(cli, repository, airline, monkeypatch):
    monkeypatch.chdir(repository)
    assert cli("run", "--config", "examples/airline/eval.yaml").code == 0
    run = assay.evaluate(airline / "eval.yaml")
    assert (run.summary.counts["pass"], run.findings, run.summary.unexercised_rules) == (5, (), ())


def test_the_good_traces_cover_the_whole_policy(airline):
    assert assay.coverage(suite=airline / "eval.yaml").overall_percent == 100


def test_each_broken_trace_breaks_one_rule(airline):
    run = assay.evaluate(policy=airline / "policy.yaml", traces=airline / "traces" / "broken")
    assert run.exit_code == 1
    assert violations(run.findings) == [
        ("one_certificate_per_booking", "two-certificates", 2),
        ("payment_id_seen_in_result", "invented-card", 2),
        ("same_reservation_read_first", "wrong-reservation", 1),
        ("user_before_payment", "no-user-lookup", 2),
    ]


def test_the_policy_finds_exactly_the_violations_in_tau_bench(airline, shared):
    folder = shared / "corpus" / "traces" / "tau-bench"
    rules = json.loads((folder / "rules-expected.json").read_text())
    policy, traces = assay.load_policy(airline / "policy.yaml"), sorted(folder.glob("airline-trial*.json"))
    ids = [rule.id for rule in policy.rules]
    expected = sorted(
        (rule, f"{entry['task_id']}-{entry['trial']}", index)
        for rule in ids
        for entry in rules[rule]["violations"]
        for index in entry["call_indexes"]
    )
    assert (len(ids), len(expected)) == (4, 20 + 2 + 4 + 6)

    run = assay.evaluate(policy=policy, traces=traces)
    assert violations(run.findings) == expected
    assert (run.summary.episodes, run.summary.calls, run.summary.counts["fail"]) == (40, 183, 15)
    assert expected == sorted(
        (rule.rule_id, episode.id, step.index)
        for episode in assay.explain(traces, policy).episodes
        for step in episode.steps
        for rule in step.rules
        if not rule.passed
    )
