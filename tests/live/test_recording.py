"""Runs that record to one file at once, and runs that are told to stop."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier, main_thread

import pytest
from builders import episode, suite

import assay

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")
TESTS = [{"id": f"t{n}", "input": f"p{n}"} for n in range(4)]


def test_shards_that_record_at_once_keep_each_others_episodes_and_no_stale_pass(write):
    assay.evaluate(suite(*TESTS), target=lambda prompt: "ok", record="r.jsonl")
    all_started = Barrier(4, timeout=60)

    def worse(prompt):
        all_started.wait()
        return "bad"

    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: assay.evaluate(suite(*TESTS), target=worse, record="r.jsonl", shard=(n, 4)), range(1, 5))
        )
    assert [(e.id, e.response) for e in assay.read_traces("r.jsonl")] == [(test["id"], "bad") for test in TESTS]
    assert os.listdir() == ["r.jsonl"]


def test_a_whole_run_drops_removed_tests_but_not_what_another_run_wrote_meanwhile(write):
    assay.evaluate(suite({"id": "removed"}), target=lambda prompt: "ok", record="r.jsonl")

    def agent(prompt):
        assay.evaluate(
            suite({"id": "other"}, {"id": "u"}), target=lambda prompt: "ok", record="r.jsonl", tests=["other"]
        )
        return "ok"

    assay.evaluate(suite(), target=agent, record="r.jsonl")
    assert [e.id for e in assay.read_traces("r.jsonl")] == ["other", "t"]


def test_shards_of_a_replay_keep_each_others_verdicts(write):
    class Judge:
        name = "judge"

        def vote(self, request):
            return assay.Vote(True, "fine")

    given = suite(*[test | {"expected": {"type": "relevance"}} for test in TESTS])
    write("t.jsonl", [episode(prompt=test["input"]) for test in TESTS])
    for shard in "1/2", "2/2":
        assay.evaluate(given, traces="t.jsonl", judge=Judge(), record="r.jsonl", shard=shard)
    assert assay.evaluate(given, traces="r.jsonl").summary.counts["pass"] == 4


def started(*words):
    command = [sys.executable, "-m", "assay", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@posix
def test_sigterm_keeps_the_recording_and_marks_the_reports_unfinished(write):
    write("eval.yaml", json.dumps(suite(*TESTS[:2])))
    write(
        "agent.py",
        "import time\ndef run(p):\n    if p == 'p1':\n        print(flush=True)\n        time.sleep(60)\n    return 'ok'",
    )
    with started("ci", "--target=agent:run", "--record=r.jsonl", "--concurrency=1") as child:
        child.stdout.readline()
        child.send_signal(signal.SIGTERM)
        child.send_signal(signal.SIGTERM)
        errors = child.communicate(timeout=30)[1]
    assert (child.returncode, "Traceback" in errors) == (130, False)
    assert [e.id for e in assay.read_traces("r.jsonl")] == ["t0"]
    assert not assay.load_run("run.json").finished


@posix
@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_workers(sent, write):
    # Each of these patterns takes a worker its whole second.
    checks = [{"type": "regex_not_match", "pattern": rf"^(a|a|aa)+\1b{n}$"} for n in range(50)]
    write("eval.yaml", json.dumps(suite({"expected": checks}, traces="t.jsonl")))
    write("t.jsonl", [episode(response="a" * 60 + "!" + "".join(f"b{n}" for n in range(50)))])
    write("sitecustomize.py", "import os\nos.register_at_fork(after_in_child=lambda: os.write(1, b'\\n'))")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.getcwd())
        with started("ci", "--jobs=2") as child:
            child.stdout.readline()
            child.send_signal(sent)
            # The pipes close only when the workers, which share them, are gone too.
            errors = child.communicate(timeout=30)[1]
    assert (child.returncode, "Traceback" in errors) == (130, False)
    assert Path("run.json").exists()


@posix
def test_an_interrupt_during_the_last_write_does_not_leave_the_old_pass(write, monkeypatch):
    def interrupted(*args):
        signal.pthread_kill(main_thread().ident, signal.SIGINT)
        time.sleep(0.2)
        assay.write_output(*args)

    assay.evaluate(suite(), target=lambda prompt: "ok", record="r.jsonl")
    monkeypatch.setattr("assay_core.live.recording.write_output", interrupted)
    with pytest.raises(KeyboardInterrupt):
        assay.evaluate(suite(), target=lambda prompt: "bad", record="r.jsonl")
    assert [e.response for e in assay.read_traces("r.jsonl")] == ["bad"]


def test_a_filtered_replay_keeps_the_episodes_that_it_did_not_read(write):
    for test in TESTS[0], TESTS[1], TESTS[0]:
        write(f"{test['id']}.jsonl", [episode(prompt=test["input"])])
        assay.evaluate(suite(*TESTS), traces=f"{test['id']}.jsonl", tests=[test["id"]], record="r.jsonl")
    assert sorted(e.prompt for e in assay.read_traces("r.jsonl")) == ["p0", "p1"]


@posix
def test_sigterm_ends_the_process_though_the_target_left_a_thread_at_work(write):
    write("eval.yaml", json.dumps(suite()))
    write(
        "agent.py",
        "import asyncio, time\nasync def run(p):\n    await asyncio.to_thread(lambda: print(flush=True) or time.sleep(600))",
    )
    with started("run", "--target=agent:run") as child:
        child.stdout.readline()
        child.send_signal(signal.SIGTERM)
        try:
            assert child.wait(timeout=30) == 130
        finally:
            child.kill()
