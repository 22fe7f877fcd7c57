"""A failing machine gives a clear error or a whole report, never a stale green one."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from builders import episode, process, suite

import assay

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.fixture(autouse=True)
def project(write):
    write("eval.yaml", json.dumps(suite(traces="t.jsonl")))
    write("t.jsonl", [episode("a")])


@pytest.mark.parametrize(
    "words",
    [
        ["--junit", "eval.yaml"],
        ["--sarif", "./t.jsonl"],
        ["--export-baseline", "t.jsonl"],
        ["--record", "t.jsonl"],
        ["--junit", "link.xml"],
    ],
)
def test_an_output_that_is_an_input_is_refused(words, cli):
    os.link("t.jsonl", "link.xml")
    before = Path("eval.yaml").read_text(), Path("t.jsonl").read_text()
    done = cli("ci", *words)
    assert (done.code, "is an input" in done.err) == (2, True)
    assert (Path("eval.yaml").read_text(), Path("t.jsonl").read_text()) == before


def test_an_input_that_a_broken_suite_names_is_not_overwritten(write, cli):
    write("eval.yaml", json.dumps(suite(traces="t.jsonl", policy=write("p.yaml", "deny: [x]"), sute="typo")))
    assert cli("run", "--junit", "t.jsonl", "--sarif", "p.yaml").code == 2
    assert (len(list(assay.read_traces("t.jsonl"))), Path("p.yaml").read_text()) == (1, "deny: [x]")


def test_two_reports_cannot_share_a_path(cli):
    assert cli("run", "--junit", "x", "--sarif", "x").code == 2


def test_an_unwritable_report_exits_3_and_the_others_say_so(cli):
    done = cli("ci", "--junit", "eval.yaml/junit.xml")
    assert (done.code, "`junit`" in done.err, json.loads(Path("summary.json").read_text())["exit_code"]) == (3, True, 3)


@posix
def test_a_full_disk_leaves_no_half_report_and_keeps_the_baseline(write):
    import resource

    write("base.json", "the old baseline")
    write("junit.xml", "an old green report")
    done = process(
        "run",
        "--junit",
        "junit.xml",
        "--export-baseline",
        "base.json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, "cannot write" in done.stderr, "Traceback" in done.stderr) == (3, True, False)
    assert (sorted(os.listdir()), Path("base.json").read_text()) == (
        ["base.json", "eval.yaml", "t.jsonl"],
        "the old baseline",
    )


@posix
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_is_not_green_and_shows_no_traceback(stream):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    done = subprocess.run([sys.executable, "-m", "assay", "run", "--report", "json=-"], text=True, **streams)
    os.close(writer)
    assert (done.returncode, "Traceback" in (done.stderr or "")) == (3, False)


@posix
def test_a_killed_run_leaves_no_earlier_verdict(write, cli):
    assert cli("ci").code == 0
    write("agent.py", "import os, signal\ndef ask(prompt):\n    os.kill(os.getpid(), signal.SIGKILL)\n")
    assert process("ci", "--target", "agent:ask").returncode == -signal.SIGKILL
    assert not [
        name
        for name in ("junit.xml", "sarif.json", "run.json", "summary.json", ".assay/agent.jsonl")
        if Path(name).exists()
    ]
    assert cli("gate", ".assay/agent.jsonl").code == 3


def test_two_runs_at_once_leave_whole_reports():
    children = [
        subprocess.Popen([sys.executable, "-m", "assay", "ci", "--incremental"], stderr=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert [child.wait() for child in children] == [0] * 4
    assert (assay.load_run("run.json").passed, assay.gate(".assay/agent.jsonl").passed) == (True, True)


@posix
@pytest.mark.parametrize("folder", ["a b", "café ü", "back\\slash", "[x]*", os.fsdecode(b"caf\xe9")])
def test_odd_paths_work(folder, write):
    try:
        write(f"{folder}/eval.yaml", json.dumps(suite(traces="t.jsonl")))
    except OSError:
        pytest.skip("this file system refuses the name")
    write(f"{folder}/t.jsonl", [episode(response="no")])
    done = process("ci", "--config", f"{folder}/eval.yaml", errors="replace")
    assert done.returncode == (3 if "\udce9" in folder else 1)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["frobnicate"],
        ["run", "--strcit"],
        ["run", "--baseline", "a", "--export-baseline", "b"],
        ["run", "--jobs", "0"],
        ["run", "--target-cmd", "'"],
    ],
)
def test_wrong_flags_exit_2(words, cli):
    done = cli(*words)
    assert (done.code, "error" in done.err) == (2, True)


def test_version_1_exit_codes_make_a_missing_trace_3(cli):
    assert [cli("run", "--trace-file", "absent", "--exit-codes", codes).code for codes in ("v1", "v2")] == [3, 2]


def test_ingest_reads_back_equal_and_never_overwrites_its_input(cli, write):
    write("chat.json", json.dumps([{"role": "user", "content": "p"}, {"role": "assistant", "content": "ok"}]))
    assert cli("trace", "ingest", "--input", "chat.json", "--input", "t.jsonl", "--output", "out.jsonl").code == 0
    assert list(assay.read_traces("out.jsonl")) == list(assay.read_traces(["chat.json", "t.jsonl"]))
    assert cli("trace", "ingest", "--input", "t.jsonl", "--output", "t.jsonl").code == 2
