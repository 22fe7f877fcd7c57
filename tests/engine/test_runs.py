"""Pairing, trials, statuses, filters, keys and baselines."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from builders import call, episode, refusal, says, statuses, suite

import assay

GOOD, BAD = episode(), episode(response="no")


def test_a_test_takes_its_prompt_but_prefers_episodes_with_its_id():
    given = suite({"id": "a"}, {"id": "b"}, {"id": "c"})
    run = assay.evaluate(given, traces=[BAD | {"id": "x"}, GOOD | {"id": "a"}, GOOD | {"meta": {"test_id": "b"}}])
    assert [(r.status, r.trials_passed, r.trials_run) for r in run.results] == [
        ("pass", 1, 1),
        ("pass", 1, 1),
        ("fail", 2, 3),
    ]


def test_match_selects_outright_and_a_test_without_input_goes_by_id():
    given = suite({"match": {"meta.task_id": 7}}, {"id": "e9", "input": None})
    traces = [episode(prompt="x", task_id=7), episode(prompt="y", task_id="7"), BAD, episode(prompt="z", id="e9")]
    assert [(r.status, r.trials_run) for r in assay.evaluate(given, traces=traces).results] == [
        ("pass", 1),
        ("pass", 2),
    ]


@pytest.mark.parametrize("on_error", ["block", "allow"])
def test_a_trace_miss_exits_2_and_suggests_the_nearest_prompt(on_error):
    run = assay.evaluate(
        suite({"input": "Refund order 7", "on_error": on_error}), traces=episode(prompt="Refund order 8")
    )
    assert (run.exit_code, run.reason_code, statuses(run)) == (2, "E_TRACE_MISS", {"t": "error"})
    assert "'Refund order 8'" in run.findings[0].fix


def test_every_one_of_many_misses_is_given_its_own_near_prompt(monkeypatch):
    monkeypatch.setattr("assay_core.parsing.spelling.SUGGESTION_CHARS", 0)
    given = suite(*({"id": f"t{n:03}", "input": f"Please refund order {n}."} for n in range(200)))
    spare = [f"please refund order {n}!" for n in range(200)]
    run = assay.evaluate(given, traces=[episode(prompt=prompt) for prompt in spare])
    assert [finding.actual for finding in run.findings] == spare


def test_the_nearest_prompt_wins_over_those_that_start_or_end_alike():
    alike = [f"Cancel order A-1234 for {n}" for n in range(50)] + [f"{n} A-1234 and refund it" for n in range(50)]
    spare = [*alike, "Cancel order B9876 and refund it", "Dancel order A-1234 and refund us"]
    run = assay.evaluate(
        suite({"input": "Cancel order A-1234 and refund it"}), traces=[episode(prompt=p) for p in spare]
    )
    assert run.findings[0].actual == "Dancel order A-1234 and refund us"


def test_only_a_stub_model_answers_without_traces_and_it_says_so():
    run = assay.evaluate(suite({"expected": says("passed")}, model="fake-1"))
    assert (run.exit_code, run.diagnostics[0].code) == (0, "W_STUB_MODEL")
    for model in "gpt-4o", "trace":
        assert refusal(assay.evaluate, suite(model=model))[0].code == "E_TRACE_NOT_FOUND"


def test_the_pass_rate_is_per_test():
    tests = [{"id": f"t{n}", "input": f"p{n}"} for n in range(10)]
    passing = dict.fromkeys(range(10), 10) | {0: 0, 1: 8, 2: 7}
    traces = [
        (GOOD if trial < good else BAD) | {"prompt": f"p{n}"} for n, good in passing.items() for trial in range(10)
    ]
    run = assay.evaluate(suite(*tests, settings={"min_pass_rate": 0.8}), traces=traces)
    assert (run.exit_code, [r.status for r in run.results[:4]]) == (1, ["fail", "flaky", "fail", "pass"])
    flaky = run.results[1]
    assert flaky.pass_interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert (flaky.pass_at(2), flaky.pass_all(2)) == pytest.approx((44 / 45, 28 / 45))


def test_no_pass_rate_or_quarantine_excuses_a_violation_or_an_unmeasured_trial():
    lenient = suite({"min_pass_rate": 0.5, "quarantine": "known"})
    assert statuses(assay.evaluate(lenient, traces=[GOOD, GOOD, episode("x")], policy={"deny": ["x"]})) == {"t": "fail"}
    assert statuses(assay.evaluate(lenient, traces=[GOOD, GOOD, episode("x", response=None)])) == {"t": "error"}


def test_fewer_trials_than_the_test_asks_for_is_a_miss():
    assert assay.evaluate(suite({"trials": 3}), traces=[GOOD, GOOD]).reason_code == "E_TRACE_MISS"


def test_a_policy_covers_episodes_that_no_test_takes():
    traces = [
        episode("x", id="shadowed"),
        episode("a", id="t"),
        episode("x", prompt="other", id="t"),
        episode("a", prompt="q", id="e"),
    ]
    run = assay.evaluate(suite(), traces=traces, policy={"deny": ["x"]})
    assert statuses(run) == {"t": "pass", "shadowed": "fail", "t#2": "fail", "e": "pass"}


@pytest.mark.parametrize(
    ("test", "trace", "options", "status", "exit_code"),
    [
        ({}, GOOD, {"strict": True}, "pass", 0),
        ({"on_error": "allow"}, BAD, {}, "fail", 1),
        ({"on_error": "allow"}, episode("a", response=None), {"strict": True}, "allowed_on_error", 0),
        ({}, episode("a", response=None), {}, "error", 3),
        ({}, episode(response="ok...[TRUNCATED]"), {}, "error", 3),
        ({"expected": {"type": "trace_must_not_call_tool", "tool": "x"}}, episode("a", complete=False), {}, "error", 3),
        ({"expected": {"type": "trace_must_call_tool", "tool": "a"}}, episode("a", complete=False), {}, "pass", 0),
        ({"expected": {"type": "regex_match", "pattern": ".*"}}, GOOD, {}, "warn", 0),
        ({"quarantine": "known"}, BAD, {}, "warn", 0),
        ({"quarantine": "known"}, BAD, {"strict": True}, "warn", 1),
        ({"quarantine": "known"}, BAD, {"quarantine_mode": "off"}, "fail", 1),
        ({"quarantine": "known"}, GOOD, {"quarantine_mode": "strict"}, "fail", 1),
        ({"min_pass_rate": 0.5}, [GOOD, BAD], {}, "flaky", 0),
        ({"min_pass_rate": 0.5}, [GOOD, BAD], {"strict": True}, "flaky", 1),
    ],
)
def test_status_and_exit_code(test, trace, options, status, exit_code):
    run = assay.evaluate(suite(test), traces=trace, **options)
    assert (run.results[0].status, run.exit_code, run.passed) == (status, exit_code, exit_code == 0)


def test_wrong_input_outranks_not_measured_which_outranks_failed():
    tests = [{}, {"id": "u", "input": "q"}, {"id": "v", "input": "missing"}]
    traces = [BAD, episode("a", prompt="q", response=None)]
    assert [assay.evaluate(suite(*tests[:n]), traces=traces).exit_code for n in (1, 2, 3)] == [1, 3, 2]


def test_a_run_has_no_truth_value_and_can_raise():
    run = assay.evaluate(suite(), traces=BAD)
    with pytest.raises(TypeError):
        bool(run)
    with pytest.raises(AssertionError, match="lacks 'ok'"):
        run.raise_for_failures()
    assert assay.evaluate(suite(), traces=GOOD).raise_for_failures() is None


def test_filters_select_and_selecting_nothing_is_an_error():
    given = suite({"tags": ["x"]}, {"id": "u", "input": "q", "tags": ["y"]})
    traces = [GOOD | {"id": "e1"}, BAD | {"id": "e2"}, episode(prompt="q", id="e3"), episode(prompt="spare", id="e4")]
    assert statuses(assay.evaluate(given, traces=traces, tests="u")) == {"u": "pass"}
    assert statuses(assay.evaluate(given, traces=traces, tags=["x"])) == {"t": "fail"}
    assert statuses(assay.evaluate(given, traces=traces, episodes=["e1"])) == {"t": "pass"}
    assert assay.evaluate(given, traces=traces, episodes=["e4"]).reason_code == "E_NOTHING_SELECTED"
    for options in ({"tests": ["u", "v"]}, {"tags": ["z"]}, {"episodes": ["e5"]}, {"tests": ["u"], "tags": ["x"]}):
        assert refusal(assay.evaluate, given, traces=traces, **options)[0].code == "E_NOTHING_SELECTED"


def test_a_key_survives_edits_and_re_recording_but_not_a_worse_value(write):
    def keys(*records, **options):
        policy = {"schemas": {"refund": {"properties": {"amount": {"maximum": 500}}}}}
        return [
            f.key for f in assay.evaluate(policy=policy, traces=write("t.jsonl", list(records)), **options).findings
        ]

    known = episode([call("refund", amount=600)], id="a")
    moved = episode([call("get"), call("refund", amount=600, note="x") | {"id": "call_9"}], id="b", response="other")
    assert keys(known) == keys(episode("get", prompt="q"), moved)
    assert keys(known) != keys(episode([call("refund", amount=60_000)], id="a"))
    assert len(set(keys(known, moved))) == 2
    assert keys(known, moved, episodes=["b"]) == keys(known, moved)[1:]


def test_a_check_points_at_the_suite_and_a_violation_at_the_call(write):
    write("eval.yaml", "suite: s\ntests:\n  - id: t\n    input: p\n    expected:\n      must_contain: ok\n")
    write("p.yaml", "deny:\n  - y\n  - x\n")
    write("t.json", json.dumps(episode(["a", "x"], response="no"), indent=1))
    failure, violation = assay.evaluate("eval.yaml", traces="t.json", policy="p.yaml").findings
    assert [str(failure.location), str(failure.related[0])] == ["eval.yaml:6:7", "t.json:1"]
    assert [str(violation.location), str(violation.related[0]), violation.step] == ["t.json:6", "p.yaml:3:5", 1]
    assert assay.evaluate(policy="p.yaml", traces=episode("x")).findings[0].location.line == 3


def judged(score, passed=True):
    return episode(meta={"assay": {"judge": {"relevance": {"passed": passed, "score": score}}}})


def graded(check=None, **thresholding):
    return suite(
        {"expected": {"type": "relevance", "min_score": 0.5} | (check or {})}, settings={"thresholding": thresholding}
    )


def test_a_baseline_catches_a_drop_past_max_drop(write):
    relative = graded(mode="relative", max_drop=0.05)
    assay.evaluate(relative, traces=judged(0.9), export_baseline="base.json")
    saved = json.loads(Path("base.json").read_text())
    assert saved["entries"] == [
        {"test_id": "t", "metric": "relevance", "score": 0.9, "meta": {"exercised": "exercised"}}
    ]

    def status(given, score):
        return assay.evaluate(given, traces=judged(score), baseline="base.json").results[0].status

    assert [status(relative, score) for score in (0.95, 0.85, 0.8)] == ["pass", "pass", "fail"]
    assert status(graded({"thresholding": {"max_drop": 0.2}}, mode="relative", max_drop=0.05), 0.8) == "pass"
    for unset in graded(), graded(mode="relative"), graded(mode="absolute"):
        assert [status(unset, score) for score in (0.86, 0.84)] == ["pass", "fail"]


def test_a_missing_baseline_entry_warns_but_never_softens_a_failure(write):
    write("base.json", '{"schema_version": 1, "suite": "s", "entries": []}')
    found = [
        assay.evaluate(graded(mode="relative"), traces=judged(score), baseline="base.json").results[0].status
        for score in (0.9, 0.1)
    ]
    assert found == ["warn", "fail"]


def test_min_floor_is_enforced():
    assert [assay.evaluate(graded(min_floor=0.8), traces=judged(score)).exit_code for score in (0.8, 0.7)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('{"schema_version": 2, "suite": "s", "entries": []}', "E_BASE_MISMATCH"),
        ('{"schema_version": 1, "suite": "other", "entries": []}', "E_BASE_MISMATCH"),
        (
            '{"schema_version": 1, "suite": "s", "entries": [{"test_id": "t", "metric": "m", "score": NaN}]}',
            "E_BASELINE_INVALID",
        ),
        ("[]", "E_BASELINE_INVALID"),
        ("{", "E_BASELINE_INVALID"),
    ],
)
def test_a_baseline_that_does_not_fit_is_refused(text, code, write):
    assert refusal(assay.evaluate, suite(), traces=GOOD, baseline=write("base.json", text))[0].code == code


def test_a_run_that_did_not_measure_everything_leaves_the_baseline_alone(write):
    write("base.json", "old")
    assert assay.evaluate(suite(), traces=episode(prompt="other"), export_baseline="base.json").exit_code == 2
    assert (
        refusal(assay.evaluate, suite(), traces=GOOD, tests=["t"], export_baseline="base.json")[0].code
        == "E_INVALID_ARGS"
    )
    assert Path("base.json").read_text() == "old"


def test_a_run_round_trips_through_pickle_and_run_json(write):
    given = suite({"min_pass_rate": 0.5, "tags": ["x"]}, {"id": "u", "input": "missing"})
    write("t.jsonl", [GOOD, BAD, episode([call("x", n=[1, None])], prompt="q")])
    run = assay.evaluate(
        given, traces="t.jsonl", policy={"deny": ["x"], "discovery": 1}, shard="1/1", reporters={"json": "run.json"}
    )
    for copy in pickle.loads(pickle.dumps(run)), assay.load_run("run.json"):
        assert (copy, copy.exit_code, copy.findings, copy.summary.duration) == (
            run,
            2,
            run.findings,
            run.summary.duration,
        )
    write("edited.json", Path("run.json").read_text().replace('"exit_code":2', '"exit_code":0'))
    assert refusal(assay.load_run, "edited.json")[0].code == "E_REPORT_INVALID"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_records_load_into_a_data_frame(library):
    run = assay.evaluate(suite(), traces=[BAD, episode("a", prompt="q")], policy={"deny": ["x"]})
    assert list(pytest.importorskip(library).DataFrame(run.to_records())["status"]) == ["fail", "pass"]


def test_compare_tells_new_fixed_and_changed_and_a_removed_test_is_not_fixed():
    def run(**responses):
        return assay.evaluate(
            suite(*({"id": n, "input": n} for n in responses)),
            traces=[episode(prompt=n, response=r) for n, r in responses.items()],
        )

    found = assay.compare(run(a="ok", b="no", c="no", d="ok", e="no"), run(a="no", b="ok", d="ok", e="no"))
    assert [[change.id for change in group] for group in found] == [["a"], ["b"], ["c"]]


def test_a_loaded_suite_and_policy_serve_many_threads():
    loaded, policy = (assay.load_suite(suite()), assay.load_policy([{"type": "max_calls", "tool": "a", "max": 3}]))
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(
            lambda n: len(assay.evaluate(loaded, policy=policy, traces=episode("a " * n)).findings), range(1, 100)
        )
    assert list(found) == [max(0, n - 3) for n in range(1, 100)]


def test_the_core_is_quiet_and_a_replay_imports_nothing_that_it_does_not_use(write):
    write("eval.yaml", json.dumps(suite()))
    write("t.jsonl", [GOOD])
    script = """
import sys
def watch(event, args):
    assert not event.startswith("socket.") and not (event == "open" and args[2] & 3), (event, args)
import assay
assert not {"attrs", "pluggy", "orjson", "yaml"} & set(sys.modules)
sys.dont_write_bytecode = True
sys.addaudithook(watch)
assert assay.evaluate("eval.yaml", traces="t.jsonl").passed
unused = {"sqlite3", "asyncio", "openai", "anthropic", "numpy", "lxml", "regex", "jsonschema_rs", "assay_core.live"}
assert not unused & set(sys.modules), unused & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, sorted(os.listdir())) == (0, "", "", ["eval.yaml", "t.jsonl"])


def test_episodes_stream():
    alive = peak = 0

    class Counted(str):
        def __del__(self):
            nonlocal alive
            alive -= 1

    def episodes():
        nonlocal alive, peak
        for n in range(500):
            alive, peak = alive + 1, max(peak, alive)
            yield assay.Episode(f"e{n}", "p" if n % 2 else "q", Counted("ok"), [assay.ToolCall("x", {})])

    assert assay.evaluate(suite(), traces=episodes(), policy={"deny": ["x"]}).summary.episodes == 500
    assert peak < 5


def outputs(schema, result):
    return {"type": "tool_output_valid", "schemas": {"a": schema}}, episode([call("a", result)])


def snapshots(*definitions):
    return {"type": "tool_description_integrity"}, episode(meta={"tool_definition_snapshots": list(definitions)})


@pytest.mark.parametrize(
    ("check", "trace", "status"),
    [
        (*outputs({"maxLength": 3}, "1234567"), "fail"),
        (*outputs({"pattern": "^ok"}, '{"error": 1}'), "fail"),
        (*outputs({"required": ["id"]}, '{"error": 1}'), "fail"),
        (*outputs({"type": "object", "required": ["id"]}, '{"id": 1}'), "pass"),
        (*outputs({"type": "string"}, "12"), "pass"),
        (
            *snapshots([{"name": "a", "input_schema": {"const": 1}}], [{"name": "a", "input_schema": {"const": True}}]),
            "fail",
        ),
        (
            *snapshots([{"name": "a", "description": "x", "server_id": "s"}], [{"name": "a", "description": "y"}]),
            "fail",
        ),
        (*snapshots([], []), "warn"),
        ({"type": "relevance"}, judged(3), "error"),
        ({"type": "must_not_contain", "must_not_contain": "x"}, episode(response='{"a": "b...[TRUNCATED]"}'), "error"),
        ({"type": "trace_must_not_call_tool", "tool": "x", "not": True}, episode("a", complete=False), "error"),
        ({"type": "no_secrets"}, episode(response="password: 'hunter22'"), "fail"),
        ({"type": "no_tool_errors"}, episode([call("a", "fine") | {"error": None}]), "pass"),
        ({"type": "max_tokens", "max": 9}, episode(), "error"),
        ({"type": "max_latency", "max_seconds": 9}, episode(), "error"),
    ],
)
def test_a_check_passes_only_on_what_it_measured(check, trace, status):
    assert statuses(assay.evaluate(suite({"expected": check}), traces=trace)) == {"t": status}


def test_a_retried_attempt_is_excused_only_by_a_later_one():
    retried = BAD | {"meta": {"assay": {"retried": True}}}
    assert [statuses(assay.evaluate(suite(), traces=order))["t"] for order in ([retried, GOOD], [GOOD, retried])] == [
        "flaky",
        "fail",
    ]


def test_a_large_run_is_written_whole(write):
    run = assay.evaluate(
        policy={"deny": ["x"]}, traces=[episode("a")] * 1200, reporters={"json": "run.json", "junit": "j.xml"}
    )
    assert (assay.load_run("run.json"), Path("j.xml").read_text().count("<testcase ")) == (run, 1200)


@pytest.mark.parametrize("count", [3, 64, 150])
def test_the_episodes_before_a_broken_line_are_all_reported_in_order(count, write):
    lines = [json.dumps({"id": f"e{n}", "tool_calls": [{"tool": "exec", "args": {}}]}) for n in range(count)]
    path = write("t.jsonl", "\n".join([*lines, '{"id": ']))
    with pytest.raises(assay.AssayError):
        assay.evaluate(policy={"deny": ["exec"]}, traces=path, reporters={"json": "run.json"})
    assert [result.id for result in assay.load_run("run.json").results] == [f"e{n}" for n in range(count)]
