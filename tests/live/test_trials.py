"""Live targets, judges, embedders, recording and the store."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from builders import call, episode, refusal, says, statuses, suite
from model_server import Answer, ModelServer

import assay


def replies(*answers):
    rest = iter(answers)
    return lambda prompt: next(rest)


async def answers_later(prompt):
    await asyncio.sleep(0)
    return "ok"


@pytest.mark.parametrize(
    "target",
    [
        lambda prompt: "ok",
        answers_later,
        lambda prompt: assay.Episode(response="ok"),
        lambda prompt: [{"role": "user", "content": f"wrapped {prompt}"}, {"role": "assistant", "content": "ok"}],
        lambda prompt, context, test_id: "ok" if (prompt, context, test_id) == ("p", (), "t") else "no",
        [
            sys.executable,
            "-c",
            "import json, sys; print(json.dumps({'response': json.load(sys.stdin)['prompt'] + ' ok'}))",
        ],
        [sys.executable, "-c", "print('ok')"],
    ],
)
def test_a_target_may_answer_in_many_ways(target):
    assert statuses(assay.evaluate(suite(), target=target)) == {"t": "pass"}


@pytest.mark.parametrize(
    "target",
    [
        lambda prompt: 1 / 0,
        lambda prompt: sys.exit(0),
        lambda prompt: None,
        lambda prompt: {"what": 1},
        lambda prompt: [episode(), episode()],
        [sys.executable, "-c", "print('ok'); raise SystemExit(1)"],
        [sys.executable, "-c", 'print("log line"); print(\'{"response": "ok"}\')'],
    ],
)
def test_a_target_that_fails_is_not_measured(target):
    run = assay.evaluate(suite(), target=target)
    assert (run.exit_code, run.reason_code) == (3, "E_TARGET_FAILED")


def test_a_hung_target_times_out_and_a_coroutine_is_cancelled():
    release, cancelled = threading.Event(), threading.Event()

    async def hangs(prompt):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    for target in hangs, lambda prompt: release.wait():
        assert assay.evaluate(suite({"timeout_seconds": 0.2}), target=target).reason_code == "E_TIMEOUT"
    release.set()
    assert cancelled.wait(10)


def test_concurrency_is_reached_and_bounded():
    together, running, most = threading.Barrier(3), set(), []

    def target(prompt):
        running.add(prompt)
        most.append(len(running))
        together.wait(10)
        running.remove(prompt)
        return "ok"

    run = assay.evaluate(suite(*({"id": str(n), "input": str(n)} for n in range(9))), target=target, concurrency=3)
    assert (run.passed, max(most)) == (True, 3)


def test_evaluate_works_inside_a_loop_and_evaluate_async_uses_that_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def target(prompt):
            return "ok" if asyncio.get_running_loop() is loop else "no"

        return assay.evaluate(suite(), target=answers_later), await assay.evaluate_async(suite(), target=target)

    assert [run.passed for run in asyncio.run(main())] == [True, True]


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        (["no", "ok"], "flaky"),
        ([None, "ok"], "flaky"),
        (["no", "no"], "fail"),
        (["ok"], "pass"),
        ([episode("x", response="no"), episode("a")], "fail"),
    ],
)
def test_retries_give_flaky_never_excuse_a_violation_and_replay_alike(answers, status, write):
    options = {"policy": {"deny": ["x"]}, "allow_no_calls": True}
    whole = [episode(response=answer) if isinstance(answer, str) else answer for answer in answers]
    live = assay.evaluate(suite(), target=replies(*whole), rerun_failures=1, record="r.jsonl", **options)
    replayed = assay.evaluate(suite(), traces="r.jsonl", **options)
    assert statuses(live) == statuses(replayed) == {"t": status}
    assert [f.key for f in live.findings] == [f.key for f in replayed.findings]
    assert live.results[0].attempts == len(answers)


def test_failing_and_then_warning_is_unstable():
    given = suite({"expected": [says(), {"type": "tool_collision_detect"}]})
    assert statuses(assay.evaluate(given, target=replies("no", "ok"), rerun_failures=1)) == {"t": "unstable"}


def test_trials_are_recorded_in_order(write):
    run = assay.evaluate(
        suite({"trials": 4, "min_pass_rate": 0.75}),
        target=replies("ok", "no", "ok", "ok"),
        concurrency=1,
        record="r.jsonl",
    )
    assert (run.results[0].status, run.results[0].trials_passed) == ("flaky", 3)
    assert [e.id for e in assay.read_traces("r.jsonl")] == ["t#1", "t#2", "t#3", "t#4"]


def test_a_recording_holds_stand_ins_and_replays_alike(write):
    secret = "sk-" + "a1B2" * 8
    made = [call("read", f"key {secret}"), call("post", "", body=secret)]
    given = suite({"input": f"use {secret}", "expected": {"type": "must_not_contain", "must_not_contain": [secret]}})
    policy = [{"type": "never_flows", "from": "read", "to": "post", "pattern": r"sk-\w{32}"}]
    live = assay.evaluate(
        given, policy=policy, target=lambda prompt: episode(made, response=f"it is {secret}"), record="r.jsonl"
    )
    replayed = assay.evaluate(given, policy=policy, traces="r.jsonl")
    assert secret not in Path("r.jsonl").read_text()
    assert [f.code for f in live.findings] == [f.code for f in replayed.findings] == ["E_TEST_FAILED", "E_DATA_FLOW"]


def test_recording_again_loses_nothing_and_hides_nothing(write):
    given = suite({}, {"id": "u", "input": "q"})
    assay.evaluate(given, target=lambda prompt: "ok 1", record="r.jsonl")
    assay.evaluate(given, target=lambda prompt: "ok 2", record="r.jsonl", tests=["u"])
    assay.evaluate(given, target=lambda prompt: 1 / 0, record="r.jsonl", tests=["t"])
    assert [e.response for e in assay.read_traces("r.jsonl")] == ["ok 1", None, "ok 2"]
    assert assay.evaluate(given, traces="r.jsonl").reason_code == "E_TARGET_FAILED"
    assert "destroy" in refusal(assay.evaluate, given, target=str, record=write("notes.txt", "mine"))[0].message


class Panel:
    name = "panel"

    def __init__(self, *votes):
        self.votes, self.asked = votes, []

    def vote(self, request):
        self.asked.append(request)
        vote = self.votes[(len(self.asked) - 1) % len(self.votes)]
        return assay.Vote(vote, "because") if isinstance(vote, bool | None) else vote()


class Letters:
    name = "letters"

    def __init__(self):
        self.batches = []

    def embed(self, texts):
        self.batches.append(list(texts))
        return [[text.count("o"), text.count("k")] for text in texts]


def rubric(text="Be kind"):
    return {"type": "rubric", "rubric": text}


def similar(text="ok ok"):
    return {"type": "semantic_similarity_to", "text": text, "min_score": 0.9}


@pytest.mark.parametrize(
    ("votes", "exit_code", "code"),
    [
        ([True], 0, ""), ([False], 1, "E_TEST_FAILED"), ([True, True, False], 1, "E_TEST_FAILED"), ([None], 1, "E_JUDGE_UNCERTAIN"),
        ([True, False, None], 1, "E_JUDGE_UNCERTAIN"), ([True, lambda: 1 / 0], 3, "E_JUDGE_UNAVAILABLE"), ([lambda: "yes"], 3, "E_JUDGE_UNAVAILABLE"),
    ],
)  # fmt: skip
def test_a_judge_decides_by_its_samples_and_the_recording_says_the_same(votes, exit_code, code, write):
    given = suite({"expected": rubric()})
    live = assay.evaluate(given, traces=episode(), judge=Panel(*votes), record="r.jsonl")
    for run in live, assay.evaluate(given, traces="r.jsonl"):
        assert (run.exit_code, run.reason_code) == (exit_code, code)
    assert ("because" in live.results[0].message) is (exit_code == 1)


def test_a_changed_reference_rubric_context_or_answer_is_detected(write):
    def given(*checks, context="c"):
        return suite({"input": {"prompt": "p", "context": [context]}, "expected": list(checks)})

    checks = [similar(), similar("ko"), rubric(), rubric("Be brief"), {"type": "faithfulness"}]
    assert assay.evaluate(
        given(*checks), target=lambda prompt: "ok", judge=Panel(True), embedder=Letters(), record="r.jsonl"
    ).passed
    assert assay.evaluate(given(*checks), traces="r.jsonl", replay_strict=True).passed
    for changed in (given(similar("oko")), given(rubric("Be rude")), given({"type": "faithfulness"}, context="d")):
        assert assay.evaluate(changed, traces="r.jsonl").reason_code == "E_RECORDING_STALE"
    write("edited.jsonl", Path("r.jsonl").read_text().replace('"response":"ok"', '"response":"go away"'))
    assert {f.code for f in assay.evaluate(given(*checks), traces="edited.jsonl").findings} == {"E_RECORDING_STALE"}


def test_replay_strict_forbids_every_live_call():
    panel = Panel(True)
    run = assay.evaluate(suite({"expected": rubric()}), traces=episode(), judge=panel, replay_strict=True)
    assert (run.reason_code, panel.asked) == ("E_REPLAY_STRICT_MISSING", [])
    assert refusal(assay.evaluate, suite(), target=str, replay_strict=True)[0].code == "E_INVALID_ARGS"


def test_costly_calls_are_batched_and_cached_and_the_callers_episodes_are_untouched(write):
    given, mine = (
        suite({"expected": [similar(), rubric()]}),
        [assay.Episode("a", "p", "ok"), assay.Episode("b", "p", "ko")],
    )
    panel, letters = Panel(True), Letters()
    rates = [
        assay.evaluate(
            given, traces=mine, judge=panel, embedder=letters, db="s.db", refresh_cache=refresh
        ).summary.cache_hit_rate
        for refresh in (False, False, True)
    ]
    assert (rates, len(panel.asked), letters.batches, mine[0].meta) == ([0, 1, 0], 12, [["ok", "ok ok", "ko"]] * 2, {})


def test_incremental_skips_only_what_is_unchanged_and_passed(write):
    write("s.json", "{}")
    checks = [
        says(),
        {"type": "tool_blocklist", "blocked": ["x"]},
        {"type": "args_valid", "policy": write("p.yaml", "deny: [y]")},
    ]

    def status(trace, given=None, **options):
        return (
            assay.evaluate(given or suite({"expected": checks}), traces=trace, incremental=True, **options)
            .results[0]
            .status
        )

    assert [status(episode("a")), status(episode("a")), status(episode("x")), status(episode("x"))] == [
        "pass",
        "skipped",
        "fail",
        "fail",
    ]
    assert status(episode("a"), refresh_cache=True) == "pass"
    assert status(episode("a"), policy={"deny": ["a"]}) == "fail"
    assert status([episode("a"), episode("b")]) == "pass"
    assert status(episode("a"), suite({"expected": says("no")})) == "fail"
    write("p.yaml", "deny: [a]")
    assert status(episode("a")) == "fail"
    assert [status(None, suite(), target=lambda prompt: "ok") for _ in range(2)] == ["pass", "pass"]


def test_the_console_says_why_a_test_was_skipped(write, cli):
    words = (
        "run",
        "--config",
        write("eval.yaml", json.dumps(suite())),
        "--trace-file",
        write("t.jsonl", [episode()]),
        "--incremental",
    )
    cli(*words)
    shown = cli(*words).err
    assert all(text in shown for text in ("passed before", "fingerprint", "--refresh-cache", "100% hit rate"))


def test_a_suites_model_is_called_at_the_base_url_that_the_caller_gives(write):
    pytest.importorskip("openai")
    with ModelServer(Answer("ok")) as server:
        run = assay.evaluate(
            suite(model="openai:m"), provider_options={"base_url": server.url("openai")}, record="r.jsonl"
        )
    assert run.passed
    assert assay.evaluate(suite(model="openai:m"), traces="r.jsonl").passed


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_what_was_recorded_and_marks_the_reports_unfinished(write):
    write("eval.yaml", json.dumps(suite({}, {"id": "u", "input": "hang"})))
    write(
        "agent.py",
        """
        import time
        def ask(prompt):
            if prompt == "hang":
                print("hanging", flush=True)
                time.sleep(600)
            return "ok"
    """,
    )
    command = [
        sys.executable,
        "-m",
        "assay",
        "ci",
        "--target",
        "agent:ask",
        "--record",
        "r.jsonl",
        "--concurrency",
        "1",
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert child.stdout.readline() == "hanging\n"
        child.send_signal(signal.SIGINT)
        errors = child.communicate(timeout=30)[1]
    assert (child.returncode, "Traceback" in errors) == (130, False)
    assert [e.id for e in assay.read_traces("r.jsonl")] == ["t"]
    assert (assay.load_run("run.json").finished, assay.gate(".assay/agent.jsonl").exit_code) == (False, 3)
    assert "<error" in Path("junit.xml").read_text()


@pytest.mark.parametrize(
    ("check", "replayed"),
    [
        ({"type": "regex_not_match", "pattern": "KEY-[0-9A-F]{16}"}, 1),
        ({"type": "regex_not_match", "pattern": "0123456789"}, 3),
        ({"type": "must_not_contain", "must_not_contain": "ABCD"}, 3),
    ],
)
def test_a_stand_in_never_turns_a_red_run_green(check, replayed, write):
    given = suite({"expected": check})
    assert assay.evaluate(given, target=lambda prompt: "api_key=KEY-0123456789ABCDEF", record="r.jsonl").exit_code == 1
    assert ("0123456789" in Path("r.jsonl").read_text(), assay.evaluate(given, traces="r.jsonl").exit_code) == (
        False,
        replayed,
    )


@pytest.mark.parametrize("wrap", [RuntimeError, str.encode])
def test_a_credential_inside_any_object_is_kept_out_of_the_recording(wrap, write):
    result = wrap("bad key sk-" + "a1B2" * 8)
    assay.evaluate(
        suite(),
        target=lambda prompt: assay.Episode(response="ok", calls=[assay.ToolCall("a", {}, result)]),
        record="r.jsonl",
    )
    assert "a1B2" not in Path("r.jsonl").read_text()


def test_a_failed_run_keeps_whatever_the_file_held(write):
    write("r.jsonl", [episode(type="assay.trace", id="golden")])
    assay.evaluate(suite(), target=lambda prompt: 1 / 0, record="r.jsonl")
    assert [e.id for e in assay.read_traces("r.jsonl")] == ["golden", "t"]


def test_a_check_on_calls_is_not_measured_if_the_target_returned_only_text():
    given = suite({"expected": {"type": "tool_blocklist", "blocked": ["exec"]}})
    assert [statuses(assay.evaluate(given, target=replies(reply)))["t"] for reply in ("done", episode())] == [
        "error",
        "pass",
    ]


def test_a_target_that_changes_directory_does_not_move_the_outputs(write):
    write("sandbox/keep", "")
    assay.evaluate(
        suite(), target=lambda prompt: os.chdir("sandbox") or "ok", record="r.jsonl", reporters={"json": "run.json"}
    )
    assert sorted(os.listdir()) == ["r.jsonl", "run.json", "sandbox"]


def test_a_judge_that_exits_is_not_measured_and_one_without_a_name_is_refused():
    given = suite({"expected": rubric()})
    assert assay.evaluate(given, traces=episode(), judge=Panel(lambda: sys.exit(0))).exit_code == 3
    assert refusal(assay.evaluate, given, traces=episode(), judge=object())[0].code == "E_PROVIDER_SETUP"


def test_a_target_may_be_annotated_with_names_that_only_a_type_checker_knows():
    def agent(prompt: Unimported, test_id: Unimported):  # noqa: F821
        return f"asked by {test_id}"

    assert assay.evaluate(suite({"id": "one", "expected": says("asked by one")}), target=agent).exit_code == 0
