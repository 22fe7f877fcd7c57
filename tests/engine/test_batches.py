"""Serial, pooled, clustered and sharded runs agree."""

import json
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest
from builders import episode, process, refusal, suite

import assay


@pytest.fixture
def project(write, monkeypatch):
    monkeypatch.setattr("assay_core.engine.workers.SHARE_BYTES", 700)
    tests = [{"id": f"t{n}", "input": f"p{n}", "min_pass_rate": 0.5} for n in range(5)]
    write("eval.yaml", json.dumps(suite(*tests, traces="traces", policy="policy.yaml")))
    write(
        "policy.yaml",
        "deny: [x]\nsequences: [{type: before, first: a, then: never}, {type: before, first: a, then: b}]",
    )
    records = [episode("a x" if n % 7 == 6 else "a b", f"p{n % 8}", "no" if n % 3 == 0 else "ok") for n in range(60)]
    events = [
        {"type": kind, "episode_id": f"v{n}", "timestamp": 1, "step_id": "s", **fields}
        for kind, fields in (
            ("episode_start", {"input": {"prompt": "p1"}}),
            ("tool_call", {"tool_name": "b"}),
            ("episode_end", {"final_output": "ok"}),
        )
        for n in range(6)
    ]
    write("traces/a.jsonl", records)
    write("traces/b.jsonl", [*records[:9], *events, *records[9:20]])
    write("traces/c.json", json.dumps(records[:12], indent=1))
    for n in range(4):
        write(f"traces/small{n}.jsonl", records[n : n + 1])
    return assay.evaluate("eval.yaml")


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_an_executor_gives_the_serial_run(pool, project):
    with pool(2) as executor:
        assert assay.evaluate("eval.yaml", executor=executor) == project
    assert (project.exit_code, project.summary.episodes, project.summary.unexercised_rules) == (
        1,
        102,
        ("before_a_then_never",),
    )


def test_a_dask_cluster_gives_the_serial_run(project):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert assay.evaluate("eval.yaml", executor=client.get_executor()) == project
        assert process("run", "--scheduler", cluster.scheduler_address, "--report", "json=run.json").returncode == 1
    assert assay.load_run("run.json").results == project.results


def test_workers_run_no_file_of_the_folder_under_test(project):
    for name in "signal", "multiprocessing", "orjson":
        Path(f"{name}.py").write_text("open('ran', 'w')")
    done = subprocess.run([Path(sys.executable).with_name("assay"), "run", "--jobs", "2"], capture_output=True)
    assert (done.returncode, Path("ran").exists()) == (1, False)


def test_jobs_gives_the_serial_run(project):
    assert process("run", "--jobs", "2", "--report", "json=run.json").returncode == 1
    assert assay.load_run("run.json").results == project.results


@pytest.mark.parametrize("tail", ['{"prompt": "cut', None])
def test_a_worker_reports_a_bad_file_as_a_serial_run_does(tail, project, write):
    write(
        "traces/a.jsonl",
        Path("traces/a.jsonl").read_text() + tail if tail else [{"type": "noise", "n": n} for n in range(99)],
    )
    with ThreadPoolExecutor(2) as executor:
        assert refusal(assay.evaluate, "eval.yaml", executor=executor) == refusal(assay.evaluate, "eval.yaml")


@attrs.frozen
class Dies:
    def check(self, episode):
        os._exit(9)


class DyingChecks:
    def assay_register_checks(self):
        return {"dies": Dies}


def test_a_killed_worker_never_gives_a_short_green_run(write):
    write("t.jsonl", [episode()])
    with ProcessPoolExecutor(1) as executor:
        run = assay.evaluate(
            suite({"expected": {"type": "dies"}}), traces="t.jsonl", executor=executor, plugins=[DyingChecks()]
        )
    assert (run.exit_code, run.reason_code, run.finished) == (3, "E_WORKER_LOST", False)


def shards(count):
    for n in range(1, count + 1):
        assay.evaluate("eval.yaml", shard=(n, count), reporters={"json": f"{n}.json"})
    return [f"{n}.json" for n in range(1, count + 1)]


@pytest.mark.parametrize("count", [1, 3, 40])
def test_merged_shards_are_the_serial_run(count, project):
    assert assay.merge(reversed(shards(count))) == project


def test_merge_exits_3_unless_every_shard_is_there_once_from_the_same_inputs(project, write, cli):
    one, two = shards(2)
    assert cli("merge", one, two, "--report", "agent=all.jsonl").code == assay.gate("all.jsonl").exit_code == 1
    assay.evaluate("eval.yaml", reporters={"json": "whole.json"})
    assay.evaluate("eval.yaml", shard="2/2", strict=True, reporters={"json": "strict.json"})
    write("policy.yaml", "deny: [x]")
    assay.evaluate("eval.yaml", shard="2/2", reporters={"json": "later.json"})
    for given in (
        [one],
        [one, one],
        [one, two, two],
        [one, "absent.json"],
        ["whole.json"],
        [one, "later.json"],
        [one, "strict.json"],
    ):
        assert cli("merge", *given, "--report", "junit=all.xml").code == 3
        assert "<error" in Path("all.xml").read_text()


@pytest.mark.parametrize("shard", ["0/2", "3/2", "half"])
def test_a_wrong_shard_is_refused(shard):
    assert refusal(assay.evaluate, suite(), traces=episode(), shard=shard)[0].code == "E_INVALID_ARGS"


def test_shards_of_different_trials_do_not_merge(write):
    write("eval.yaml", json.dumps(suite({}, {"id": "u"})))
    write("t.jsonl", [episode()] * 2)
    one, two, other = (
        assay.evaluate("eval.yaml", traces="t.jsonl", shard=shard, trials=trials)
        for shard, trials in (("1/2", 1), ("2/2", 1), ("2/2", 2))
    )
    assert [assay.merge(pair).exit_code for pair in ([one, two], [one, other])] == [0, 3]


class Pieces:
    """Records `{piece_of, name}`, each a call of the episode that it names."""

    spans_files = True

    def __init__(self):
        self.calls = {}

    def recognises(self, record):
        return "piece_of" in record

    def read(self, record, location):
        self.calls.setdefault(record["piece_of"], []).append(assay.ToolCall(record["name"], {}))
        return ()

    def finish(self):
        return [assay.Episode(name, "p", "ok", calls) for name, calls in self.calls.items()]


class PiecesPlugin:
    def assay_register_trace_formats(self):
        return {"pieces": Pieces}


@pytest.mark.parametrize("share_bytes", [100, 10_000])
def test_an_episode_that_spans_files_is_one_however_the_work_is_split(share_bytes, write, monkeypatch):
    monkeypatch.setattr("assay_core.engine.workers.SHARE_BYTES", share_bytes)
    write("traces/1.jsonl", [episode("a b")])
    write("traces/2.jsonl", [episode("a b"), episode("a b"), {"piece_of": "x", "name": "a"}])
    write("traces/3.json", json.dumps([{"piece_of": name, "name": "b"} for name in "xy"], indent=1))
    write("traces/4.jsonl", [episode("a b")])
    policy = {"sequences": [{"type": "before", "first": "a", "then": "b"}]}
    options = {"policy": policy, "traces": "traces", "plugins": [PiecesPlugin()]}
    serial = assay.evaluate(**options)
    assert (serial.summary.episodes, serial.summary.calls, len(serial.findings)) == (6, 11, 1)
    with ThreadPoolExecutor(2) as executor:
        assert assay.evaluate(**options, executor=executor) == serial
    assert assay.merge([assay.evaluate(**options, shard=(n, 2)) for n in (1, 2)]) == serial
