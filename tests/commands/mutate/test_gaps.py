"""One line for each gap, and a gate that still judges each mutant."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from builders import apply, call, episode, git, suite

import assay

REPORT = "reports/mutation/agent.jsonl"
COPY = "reports/mutation/agent.traces.jsonl"


def refund(order, amount=20, **fields):
    made = [call("get_order", order_id=order), call("refund", lines=[{"amount": amount}, {"amount": 1}])]
    return episode(made, prompt=f"Refund {order}", id=order, **fields)


def survivors(path=REPORT):
    return [line for line in map(json.loads, Path(path).read_text().splitlines()) if line["kind"] == "survivor"]


@pytest.fixture
def mutate(write):
    def mutate(episodes, policy="deny: [exec]\n", output=REPORT, **options):
        return assay.mutate(policy=write("p.yaml", policy), traces=write("t.jsonl", episodes), output=output, **options)

    return mutate


def test_a_gap_is_one_line_with_a_count_and_tools_that_only_read_come_last(mutate):
    mutate([refund("A1"), refund("B2")], mutators=["change_id", "inflate_number", "repeat_call"])
    assert [(s["mutatorName"], s["tool"], s.get("argument"), s["count"]) for s in survivors()] == [
        ("inflate_number", "refund", "lines[].amount", 4),
        ("repeat_call", "refund", None, 2),
        ("change_id", "get_order", "order_id", 2),
        ("repeat_call", "get_order", None, 2),
    ]


def test_a_gap_is_ignored_by_its_argument():
    given = suite(mutation={"ignore": [{"tool": "pay", "argument": "tip", "reason": "any tip will do"}]})
    report = assay.mutate(given, traces=episode([call("pay", tip=1, amount=2)]), mutators="inflate_number")
    assert [(gap.example.argument, gap.example.status) for gap in report.gaps] == [
        ("amount", "survivor"),
        ("tip", "ignored"),
    ]


def test_a_new_survivor_in_a_known_gap_fails_and_becomes_the_example(mutate, cli):
    mutate([refund("A1")], output="base.jsonl", mutators="inflate_number")
    mutate([refund("A1"), refund("B2")], mutators="inflate_number")
    report = assay.gate(baseline="base.jsonl")
    [line] = report.failing
    assert (line["count"], line["newCount"], line["episode"], report.lines[-1]["newSurvivors"]) == (4, 2, "B2", 2)
    assert "(4 mutants, 2 new)" in cli("gate", "--baseline", "base.jsonl", "--format", "text").out
    cli(*shlex.split(line["rerunExact"])[1:])
    assert [(s["key"], s["episode"], "patch" in s) for s in survivors()] == [(line["key"], "B2", True)]


def test_a_loosened_rule_fails_although_the_gap_and_its_count_are_known(mutate):
    def capped(most):
        schema = {"properties": {"lines": {"items": {"properties": {"amount": {"maximum": most}}}}}}
        return json.dumps({"sequences": [{"type": "args", "tool": "refund", "schema": schema}]})

    mutate([refund("A1"), refund("B2", 2)], capped(500), "base.jsonl", mutators="inflate_number")
    mutate([refund("A1"), refund("B2", 90)], capped(5000), mutators="inflate_number")
    assert [s["count"] for s in (*survivors("base.jsonl"), *survivors())] == [3, 3]
    assert assay.gate(baseline="base.jsonl").exit_code == 1


def test_a_gap_whose_example_is_gone_is_still_known(mutate):
    mutate([refund("A1"), refund("B2")], output="base.jsonl")
    mutate([refund("B2")])
    assert assay.gate(baseline="base.jsonl").exit_code == 0


def test_since_looks_at_every_mutant_of_a_gap(mutate):
    mutate([refund("A1"), refund("B2")], mutators="inflate_number")
    git("init")
    git("add", "p.yaml", "t.jsonl")
    git("commit", "-m", "start")
    assert assay.gate(since="HEAD").exit_code == 0
    mutate([refund("A1"), refund("B2"), refund("C3")], mutators="inflate_number")
    [line] = assay.gate(since="HEAD").failing
    assert (line["episode"], line["count"], line["location"]["start"]["line"]) == ("C3", 2, 3)


def test_a_report_without_the_mutants_of_its_gaps_cannot_pass(mutate, write):
    mutate([refund("A1")], output="base.jsonl")
    mutate([refund("A1"), refund("B2")])
    write(REPORT, Path(REPORT).read_text().replace('"undetected"', '"other"'))
    assert assay.gate(baseline="base.jsonl").exit_code == 3


def test_a_baseline_with_a_line_for_each_mutant_and_fewer_mutators_still_serves(mutate, repository):
    shutil.copy(repository / "tests" / "samples" / "mutation-v1.jsonl", "base.jsonl")
    mutate([refund("A1")])
    report = assay.gate(baseline="base.jsonl")
    summary = report.lines[-1]
    assert (report.exit_code, summary["newSurvivors"], summary["fixedSurvivors"], summary["outOfScope"]) == (0, 0, 0, 0)
    assert "older than the mutators drop_confirmation, break_bounds, change_fact" in report.warnings[0]
    mutate([refund("A1")], "deny: [other]\n")
    assert [line["mutatorName"] for line in assay.gate(baseline="base.jsonl").failing] == ["insert_dangerous_call"]


def test_a_long_episode_gets_short_patches_that_make_the_mutant(mutate):
    report = mutate([refund("A1"), refund("B2", meta={"note": "long " * 1000}), refund("C3", meta={"n": "x" * 3000})])
    saved = Path(COPY).read_bytes()
    before = list(assay.read_traces(COPY))
    for mutant in [mutant for mutant in report.survivors if mutant.episode == "C3"]:
        assert "xxx" * 500 not in mutant.patch
        apply(mutant.patch)
        after = list(assay.read_traces(COPY))
        assert (after[0], after[1].id) == (before[0], "C3")
        assert after[1] != before[1]
        Path(COPY).write_bytes(saved)


def test_patches_stop_at_three_times_the_input_and_a_rerun_gives_the_rest(mutate, cli):
    wide = json.dumps({f"field_{letter}": "text" for letter in "abcdefghijklmnopqrst"} | {"log": "x" * 150_000})
    mutate([episode([call("get", wide), call("act")]), episode("a", "other", meta={"log": "y" * 150_000})])
    assert sum(path.stat().st_size for path in Path(REPORT).parent.iterdir()) <= 3 * Path("t.jsonl").stat().st_size
    assert "patch" in survivors()[0]
    lacking = next(line for line in survivors() if "patch" not in line)
    cli(*shlex.split(lacking["rerunExact"])[1:])
    assert "patch" in survivors()[0]


def test_what_fails_on_a_real_episode_is_not_said_to_kill_nothing():
    rules = [{"id": name, "type": "blocklist", "pattern": name} for name in ("wipe", "never")]
    tests = suite({}, {"id": "red", "input": "q"})
    report = assay.mutate(tests, policy=rules, traces=[episode("a"), episode("wipe", "q", response="no")])
    assert [idle.name for idle in report.without_kills] == ["never"]


def test_all_that_is_written_for_real_runs_is_at_most_three_times_their_size(shared, repository, tmp_path):
    traces = sorted((shared / "corpus" / "traces" / "tau-bench").glob("airline-*.json"))
    policy = repository / "examples" / "airline" / "policy.yaml"
    report = assay.mutate(policy=policy, traces=traces, output=tmp_path / "agent.jsonl")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 3 * sum(path.stat().st_size for path in traces)
    assert report.without_kills == ()
