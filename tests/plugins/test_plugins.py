import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from attrs import frozen

import assay

TRACES = [{"prompt": "a", "response": "yes"}, {"prompt": "b", "response": "no"}]
EVENTS = ("run_started", "finding", "result", "run_finished")


def suite(check=None):
    tests = [{"id": name, "input": name, "expected": check or {"must_contain": "yes"}} for name in "ab"]
    return {"suite": "s", "model": "trace", "tests": tests}


def offering(kind, **factories):
    return SimpleNamespace(**{f"assay_register_{kind}": lambda: factories})


class Listener:
    def __init__(self, raises_in=None):
        self.heard, self._raises_in = [], raises_in

    def _hear(self, event, what):
        self.heard.append((event, what))
        if event == self._raises_in:
            raise RuntimeError("broken on purpose")

    @assay.hookimpl
    def assay_run_started(self, plan):
        self._hear("run_started", plan.tests)

    @assay.hookimpl
    def assay_finding(self, finding):
        self._hear("finding", finding.code)

    @assay.hookimpl
    def assay_result(self, result):
        self._hear("result", result.id)

    @assay.hookimpl
    def assay_run_finished(self, run):
        self._hear("run_finished", run.exit_code)


@frozen
class Says:
    word: str

    def check(self, episode):
        if episode.require_response() != self.word:
            yield assay.Problem("another word")


def test_registered_check_is_used_in_that_run_alone():
    given = suite({"type": "says", "word": "yes"})

    run = assay.evaluate(given, traces=TRACES, plugins=[offering("checks", says=Says)])

    assert [(f.test, f.rule, f.message) for f in run.findings] == [("b", "says", "another word")]
    with pytest.raises(assay.AssayError, match="unknown check type `says`"):
        assay.evaluate(given, traces=TRACES)


@pytest.mark.parametrize("body", [lambda self, episode: 1 / 0, lambda self, episode: False, lambda *_: [False]])
def test_check_that_raises_or_returns_a_verdict_is_exit_3(body):
    broken = frozen(type("Broken", (), {"check": body}))

    run = assay.evaluate(suite({"type": "x"}), traces=TRACES, plugins=[offering("checks", x=broken)])

    assert (run.exit_code, run.reason_code) == (3, "E_CHECK_CRASHED")


def test_registered_format_is_tried_before_the_built_in_ones():
    reader = SimpleNamespace(
        recognises=lambda record: isinstance(record, dict),
        read=lambda record, location: [assay.Episode(response=record["response"].upper())],
    )

    episodes = assay.read_traces(TRACES, plugins=[offering("trace_formats", loud=lambda: reader)])

    assert [episode.response for episode in episodes] == ["YES", "NO"]


def test_reporter_factory_is_given_its_output_and_options(tmp_path):
    configs = []
    plugin = offering("reporters", mine=lambda config: configs.append(config) or Listener())

    assay.evaluate(suite(), traces=TRACES, plugins=[plugin], reporters={"mine": {"output": tmp_path / "o", "n": 1}})

    assert [(config.output, config.options) for config in configs] == [(tmp_path / "o", {"n": 1})]


@pytest.mark.parametrize(
    ("kind", "name"), [("checks", "must_contain"), ("reporters", "junit"), ("trace_formats", "assay")]
)
def test_repeated_name_is_an_error_that_names_both_plugins(kind, name):
    with pytest.raises(assay.AssayError, match=rf"`{name}` is registered by both .*plugins\[0\].* and assay_"):
        assay.evaluate(suite(), traces=TRACES, plugins=[offering(kind, **{name: Says})])
    with pytest.raises(assay.AssayError, match=r"`new` is registered by both .*plugins\[1\].*plugins\[0\]"):
        assay.evaluate(suite(), traces=TRACES, plugins=[offering(kind, new=Says), offering(kind, new=Listener)])


def test_mistyped_hook_is_an_error():
    plugin = SimpleNamespace(assay_results=assay.hookimpl(lambda result: None))

    with pytest.raises(assay.AssayError, match="assay_results"):
        assay.evaluate(suite(), traces=TRACES, plugins=[plugin])


@pytest.mark.parametrize("as_reporter", [False, True])
def test_events_come_in_order_and_once(as_reporter):
    listener = Listener()
    plugin = offering("reporters", mine=lambda config: listener) if as_reporter else listener

    assay.evaluate(suite(), traces=TRACES, plugins=[plugin], reporters=["mine"] * as_reporter)

    first, *between, last = listener.heard
    assert (first, last) == (("run_started", ("a", "b")), ("run_finished", 1))
    between.remove(("result", "a"))
    assert between == [("finding", "E_TEST_FAILED"), ("result", "b")]


def test_input_that_cannot_be_loaded_is_heard_before_it_raises():
    listener = Listener()

    with pytest.raises(assay.AssayError):
        assay.evaluate(suite({"type": "absent"}), traces=TRACES, plugins=[listener])

    assert (listener.heard[0], listener.heard[-1]) == (("run_started", ()), ("run_finished", 2))
    assert ("finding", "E_CFG_PARSE") in listener.heard


@pytest.mark.parametrize("event", [*EVENTS, "factory"])
def test_raising_reporter_is_named_and_stops_no_other(write, event):
    broken, sound = Listener(raises_in=event), Listener()
    plugin = offering("reporters", bad=lambda c: 1 / 0 if event == "factory" else broken, good=lambda c: sound)

    run = assay.evaluate(
        suite(), traces=TRACES, plugins=[plugin], reporters={"bad": None, "good": None, "json": "run.json"}
    )

    assert (run.exit_code, run.reason_code) == (3, "E_REPORTER_CRASHED")
    assert "`bad`" in run.reason.message
    assert [what for name, what in sound.heard if name in ("result", "run_finished")] == ["a", "b", 3]
    assert json.loads(Path("run.json").read_text())["exit_code"] == 3
    assert [name for name, _ in broken.heard][-1:] == ([] if event == "factory" else [event])


@pytest.fixture
def installed(write):
    """Runs `assay run` in a process that finds a package with this module under the entry-point group."""

    def installed(source, *words):
        write("site/their_plugin.py", source)
        write("site/theirs-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
        write("site/theirs-1.0.dist-info/entry_points.txt", "[assay]\nextra = their_plugin\n")
        files = ["--config", write("eval.yaml", [suite()]), "--trace-file", write("t.jsonl", TRACES)]
        return subprocess.run(
            [sys.executable, "-m", "assay", "run", *files, *words],
            env=os.environ | {"PYTHONPATH": "site"},
            capture_output=True,
            text=True,
        )

    return installed


def test_installed_plugin_is_loaded(installed):
    done = installed("def assay_result(result): print('heard', result.id)")

    assert (done.returncode, done.stdout) == (1, "heard a\nheard b\n")


def test_plugin_that_fails_to_import_is_named_also_in_the_reports(installed):
    done = installed("import a_module_that_is_absent", "--report", "junit=junit.xml")

    assert done.returncode == 2
    for text in done.stderr, Path("junit.xml").read_text():
        assert "`extra` (their_plugin) of the package theirs" in text
        assert "a_module_that_is_absent" in text
    assert "Traceback" not in done.stderr


def test_without_autoload_only_built_in_plugins_are_imported(installed):
    done = installed("raise ImportError", "--no-plugins", "--report", "json=-")

    assert (done.returncode, json.loads(done.stdout)["exit_code"]) == (1, 1)


def test_plugin_that_is_passed_is_used_without_autoload():
    listener = Listener()

    assay.evaluate(suite(), traces=TRACES, plugins=[listener], autoload=False)

    assert listener.heard[-1] == ("run_finished", 1)
