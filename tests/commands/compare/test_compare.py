import json
import random
from pathlib import Path

import pytest

import assay

POLICY = {"deny": ["rm"]}
OLD_RUN = Path(__file__).parents[2] / "samples" / "run-v1.json"


def suite_run(passes, trials, *, words="x", **options):
    """A test for each entry of `passes`, which passes so many of its trials."""
    check = {"type": "must_contain", "must_contain": "ok"}
    tests = [{"id": f"t{n}", "input": f"q{n}", "expected": check} for n in range(len(passes))]
    traces = [
        {"prompt": f"q{n}", "response": f"{'ok' if trial < passed else 'no'} {words}"}
        for n, passed in enumerate(passes)
        for trial in range(trials)
    ]
    return assay.evaluate({"suite": "s", "tests": tests}, traces=traces, **options)


def compared(before, after, trials, **options):
    return assay.compare(suite_run(before, trials), suite_run(after, trials, words="y"), **options)


def episode(*calls, **fields):
    listed = [{"tool": call, "args": {}} if isinstance(call, str) else call for call in calls]
    return {"tool_calls": listed, **fields}


def policy_run(traces, policy=POLICY, **options):
    return assay.evaluate(policy=policy, traces=traces, **options)


def ids(changes):
    return [change.id for change in changes]


def test_many_small_drops_are_a_regression_of_the_suite():
    found = compared([4] * 10, [3] * 10, 4)
    assert (found.verdict, found.exit_code, found.base_rate, found.head_rate) == ("regressed", 1, 1, 0.75)
    assert found.p == pytest.approx(0.5**10)


def test_one_broken_test_is_a_regression_although_others_improved():
    found = compared([6, 2, 2, 2], [0, 4, 4, 4], 6)
    assert (found.verdict, found.p > 0.04) == ("regressed", True)
    assert (found.tasks[0].name, found.tasks[0].trend, found.tasks[0].head) == ("t0", "regressed", (0, 6, 0))


def test_noise_holds_although_it_has_new_failures():
    found = compared([4] * 39 + [3], [3] + [4] * 39, 4)
    assert (found.verdict, found.exit_code, ids(found.new), ids(found.fixed)) == ("held", 0, ["t0"], ["t39"])


def test_too_few_trials_are_undecided_and_the_trials_asked_for_do_tell():
    found = compared([1] * 5, [1] * 5, 1)
    assert (found.verdict, found.exit_code, found.trials_needed) == ("undecided", 3, 8)
    assert compared([8] * 5, [8] * 5, 8).verdict == "held"
    assert compared([1] * 5, [1] * 5, 1, margin=0.7).verdict == "held"


def test_a_test_that_never_passes_now_keeps_the_rest_from_holding():
    found = compared([2] * 100, [0] + [2] * 99, 2)
    assert (found.verdict, found.bound < 0.1, found.tasks[0].trend) == ("undecided", True, "suspect")


def test_tests_that_share_an_episode_are_not_so_many_trials():
    tests = [
        {"id": f"t{n}", "input": "q", "expected": {"type": "must_contain", "must_contain": "k"}} for n in range(40)
    ]

    def run(response):
        return assay.evaluate({"suite": "s", "tests": tests}, traces=[{"prompt": "q", "response": response}])

    found = assay.compare(run("ok"), run("no"))
    assert (found.verdict, found.p) == ("undecided", 0.5)
    assert assay.compare(run("ok"), run("okay")).verdict == "undecided"


def test_retries_do_not_hide_a_drop():
    suite = {
        "suite": "s",
        "tests": [{"id": "t", "input": "q", "expected": {"type": "must_contain", "must_contain": "ok"}}],
    }
    answers = iter(["no", "ok"] * 6)
    base = assay.evaluate(suite, target=lambda _: "ok", trials=6)
    head = assay.evaluate(suite, target=lambda _: next(answers), trials=6, rerun_failures=1, concurrency=1)
    assert (head.passed, assay.compare(base, head).verdict) == (True, "regressed")


def test_a_rule_that_only_warns_can_regress_even_if_the_base_never_exercised_it():
    policy = [{"id": "ask", "type": "before", "first": "ask", "then": "pay", "severity": "warning"}]
    base = policy_run([episode("look", prompt=f"q{n}") for n in range(8)], policy)
    head = policy_run([episode("look", "pay", prompt=f"q{n}") for n in range(8)], policy)
    found = assay.compare(base, head)
    (rule,) = found.rates
    assert (found.verdict, found.head_rate, rule.regressed, rule.head.broken) == ("regressed", 1, True, 8)
    assert found.tasks[0].diff.calls[0].breaks == ("ask",)


@pytest.mark.parametrize(
    "naming", [lambda n: {"prompt": f"q{n % 3}"}, lambda n: {"meta": {"task_id": n % 3}}, lambda n: {}]
)
@pytest.mark.parametrize("count", [3, 60])
def test_equal_runs_in_other_folders_and_another_order_hold(tmp_path, naming, count):
    records = [episode("rm" if n % 4 == 0 else "ls", response=f"r{n}", **naming(n)) for n in range(count)]
    runs = []
    for folder in "a", "b":
        path = tmp_path / folder / f"{folder}.jsonl"
        path.parent.mkdir()
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        runs.append(policy_run(path))
        records.reverse()
        random.Random(1).shuffle(records)
    found = assay.compare(*runs)
    assert (found.verdict, *found) == ("held", (), (), ())


def test_episodes_pair_by_task_and_not_by_place():
    base = policy_run([episode("rm", prompt="a"), episode("ls", prompt="b"), episode("ls", prompt="c")])
    head = policy_run([episode("rm", prompt="c"), episode("ls", prompt="b"), episode("ls", prompt="a")])
    found = assay.compare(base, head)
    assert [(change.before.id, change.after.id) for change in found.new] == [("episode-3", "episode-1")]
    assert [(task.name, task.trend) for task in found.tasks] == [("c", "suspect"), ("a", "better"), ("b", "same")]


def test_episodes_of_no_task_pair_by_the_ids_that_they_were_given():
    base = policy_run([episode("rm", id="a"), episode("ls", id="b")])
    found = assay.compare(base, policy_run([episode("ls", id="a"), episode("rm", id="b")]))
    assert (ids(found.new), ids(found.fixed)) == (["b"], ["a"])


def test_other_arguments_are_not_the_same_episode():
    runs = [policy_run([episode({"tool": "pay", "args": {"sum": amount}}, prompt="q")]) for amount in (1, 1000)]
    assert assay.compare(*runs).verdict == "undecided"


def test_by_groups_episodes_by_their_meta_and_refuses_a_path_that_they_lack():
    base, head = (
        policy_run([episode("ls", prompt=f"{side}{n}", meta={"case": {"name": "ab"[n % 2]}}) for n in range(4)])
        for side in "xy"
    )
    assert assay.compare(base, head).reason == "No test or task was measured in both runs."
    found = assay.compare(base, head, by="meta.case.name")
    assert [(task.name, task.head.trials) for task in found.tasks] == [("meta.case.name a", 2), ("meta.case.name b", 2)]
    with pytest.raises(assay.AssayError) as raised:
        assay.compare(base, head, by="meta.case.nam")
    assert "meta.case.name" in raised.value.findings[0].fix


def test_redacted_runs_pair_by_prompt_without_showing_it():
    base, head = (policy_run([episode(tool, prompt="my address")], redact_prompts=True) for tool in ("ls", "rm"))
    found = assay.compare(base, head)
    assert ([task.trend for task in found.tasks], "address" in json.dumps(found.to_dict())) == (["suspect"], False)


def test_what_the_head_could_not_measure_never_holds():
    good = [episode("ls", prompt=f"q{n}") for n in range(50)]
    cut = assay.Episode("cut", "q0", calls=[assay.ToolCall("ls", {})], complete=False)
    found = assay.compare(policy_run(good), policy_run([*good, cut]))
    assert (found.verdict, found.reason) == (
        "undecided",
        "The head run could not measure 1 trial, which may hide a drop.",
    )
    assert assay.compare(policy_run([cut]), policy_run([cut])).verdict == "undecided"
    no_calls = policy_run([{"prompt": "q", "response": "r"}])
    assert assay.compare(no_calls, no_calls).verdict == "undecided"


def test_added_and_removed_tests_are_listed_outside_the_verdict():
    found = compared([4] * 40 + [4], [4] * 40, 4)
    assert (found.verdict, found.tasks[0].trend, ids(found.changed)) == ("held", "removed", ["t40"])
    assert any("lacks 1" in note for note in found.notes)


@pytest.mark.parametrize(("passes", "verdict"), [([1, 1, 1], "held"), ([1, 1, 0], "undecided"), ([1], "undecided")])
def test_equal_runs_still_hold_with_a_new_test_that_passes(passes, verdict):
    assert assay.compare(suite_run([1, 1], 1), suite_run(passes, 1)).verdict == verdict


def test_an_old_run_file_compares_with_itself_and_with_a_new_run():
    assert assay.compare(OLD_RUN, OLD_RUN).verdict == "held"
    tests = [
        {"id": name, "input": "q", "expected": {"type": "must_contain", "must_contain": "ok"}} for name in ["greets"]
    ]
    found = assay.compare(
        OLD_RUN, assay.evaluate({"suite": "s", "tests": tests}, traces=[{"prompt": "q", "response": "no"}])
    )
    assert (found.verdict, ids(found.new), found.tasks[0].base) == ("undecided", ["greets"], (1, 1, 0))


@pytest.mark.parametrize("options", [{"margin": 10}, {"margin": 0}, {"margin": float("nan")}, {"by": "task"}])
def test_a_wrong_option_is_refused(options):
    with pytest.raises(assay.AssayError) as raised:
        assay.compare(OLD_RUN, OLD_RUN, **options)
    assert raised.value.exit_code == 2


def diff_of(base_calls, head_calls):
    base = policy_run([assay.Episode(f"b{n}", "q", calls=calls) for n, calls in enumerate(base_calls)])
    head = policy_run([assay.Episode("h", "q", calls=head_calls)])
    return assay.compare(base, head).tasks[0].diff


def call(tool, group=None, **args):
    return assay.ToolCall(tool, args, group=group)


def test_the_diff_is_against_the_nearest_base_with_changed_and_missing_calls_first():
    near = [call("get", n=1), call("get", n=2), call("rules"), call("pay", sum=40, to="x")]
    diff = diff_of([[call("other")], near], [call("rm"), call("get", n=2), call("pay", sum=400, note="")])
    assert (diff.base.episode, diff.equal_calls) == ("b1", 1)
    assert [(c.kind, c.tool) for c in diff.calls] == [
        ("missing", "get"),
        ("missing", "rules"),
        ("changed", "pay"),
        ("added", "rm"),
    ]
    assert diff.calls[2].arguments == (("sum", "40", "400"), ("to", '"x"', None), ("note", None, '""'))


def test_the_order_within_a_parallel_reply_is_no_difference():
    diff = diff_of([[call("a", 0), call("b", 0)]], [call("b", 0), call("a", 0), call("rm")])
    assert [(c.kind, c.tool, c.step) for c in diff.calls] == [("added", "rm", 2)]


def test_episodes_whose_arguments_were_not_kept_are_not_called_the_same():
    runs = [policy_run(episode(*["look"] * 201, {"tool": "pay", "args": {"n": n}})) for n in (1, 9000)]
    assert assay.compare(*runs).reason == "Every episode has the same outcome, tools and answer in both runs."
