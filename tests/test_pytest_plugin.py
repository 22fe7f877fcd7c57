import json
import shutil
import subprocess
import sys

import pytest
import wire_agent
from scripted_model import ScriptedModel

import assay
from assay.pytest_plugin import AssayWarning

SUITE = """
suite: shop
model: trace
tests:
  - {id: greets, input: Hi, tags: [smoke], expected: {must_contain: Hello}}
  - {id: refunds, input: Refund, expected: {must_contain: Refunded}}
"""
GREETING = {"id": "g", "prompt": "Hi", "response": "Hello"}
REFUSAL = {"id": "r", "prompt": "Refund", "response": "No"}
STRAY = {"id": "stray\x1b\n", "prompt": "Other", "response": "Done", "tool_calls": ["rm"]}
FLAGS = ("--assay", "eval.yaml", "--assay-traces", "traces.jsonl")


@pytest.fixture
def project(pytester):
    def project(*traces, suite=SUITE):
        pytester.makefile(".yaml", eval=suite, policy="deny: [rm]")
        pytester.makefile(".jsonl", traces="\n".join(map(json.dumps, traces or (GREETING, REFUSAL))))
        return pytester

    return project


def run(pytester, *words):
    # pytester unloads the modules that an in-process run imported, which extension modules do not survive.
    return pytester.runpytest_subprocess("-p", "no:hypothesispytest", "-p", "no:anyio", *words)


def test_each_test_is_an_item_with_assays_failure_text(project):
    done = run(project(), *FLAGS, "-v")

    done.assert_outcomes(passed=1, failed=1)
    done.stdout.fnmatch_lines(
        [
            "eval.yaml::greets PASSED*",
            "eval.yaml::refunds FAILED*",
            "error[[]E_TEST_FAILED]: response lacks 'Refunded'",
            "  --> eval.yaml:5*",
            "  rerun: assay run *--test refunds*",
        ]
    )
    assert done.ret == 1


@pytest.mark.parametrize("selection", [("-k", "greets"), ("-k", "smoke"), ("--deselect", "eval.yaml::refunds")])
def test_items_are_selected_like_any_other(project, selection):
    done = run(project(), *FLAGS, *selection)

    done.assert_outcomes(passed=1, deselected=1)
    assert done.ret == 0


def test_items_run_beside_python_tests_and_again_with_last_failed(project):
    pytester = project()
    pytester.makepyfile(test_other="def test_other(): pass")

    run(pytester, *FLAGS, "test_other.py").assert_outcomes(passed=2, failed=1)
    run(pytester, *FLAGS, "--lf", "-m", "assay").assert_outcomes(failed=1)


def test_uncovered_episode_is_an_item_under_a_policy_and_under_xdist(project):
    done = run(project(GREETING, REFUSAL, STRAY), *FLAGS, "--assay-policy", "policy.yaml", "-n", "2")

    done.assert_outcomes(passed=1, failed=2)
    done.stdout.fnmatch_lines(["*E_TOOL_DENIED*", r"FAILED eval.yaml::stray\x1b\n*"])


def test_policy_needs_no_suite(project):
    done = run(project(GREETING, STRAY), "--assay-policy", "policy.yaml", "--assay-traces", "traces.jsonl")

    done.assert_outcomes(passed=1, failed=1)


@pytest.mark.parametrize(
    ("suite", "words", "code"),
    [
        (SUITE.replace("must_contain", "must_contains"), (), "E_CFG_PARSE"),
        (SUITE, ("--assay-traces", "absent.jsonl"), "E_TRACE_NOT_FOUND"),
        (SUITE, ("--assay-policy", "policy.yaml"), "E_NO_CALLS"),
        (SUITE, ("--assay-policy", "policy.yaml", "--continue-on-collection-errors"), "E_NO_CALLS"),
        (SUITE, ("--assay-policy", "policy.yaml", "-n", "1"), "E_NO_CALLS"),
    ],
    ids=["suite", "traces", "no calls", "continuing", "xdist"],
)
def test_error_of_the_whole_run_cannot_be_deselected(project, suite, words, code):
    pytester = project(suite=suite)
    pytester.makepyfile(test_other="def test_other(): pass")

    done = run(pytester, *FLAGS, *words, "-k", "other")

    assert done.ret in (1, 2)
    assert code in done.stdout.str()


def test_collection_never_calls_a_model(project):
    done = run(project(suite=SUITE.replace("model: trace", "model: openai:any")), "--assay", "eval.yaml")

    assert done.ret == 2
    assert "E_TRACE_NOT_FOUND" in done.stdout.str()


def test_what_was_not_measured_never_passes_in_silence(project):
    pytester = project(
        GREETING,
        suite="""
        suite: s
        model: trace
        tests:
          - {id: missed, input: Absent, expected: {must_contain: a}}
          - {id: unmeasured, input: Hi, expected: {type: max_tokens, max: 5}}
          - {id: allowed, input: Hi, on_error: allow, expected: {type: max_tokens, max: 5}}
          - {id: idle, input: Hi, expected: {type: no_tool_errors}}
        """,
    )

    run(pytester, *FLAGS).assert_outcomes(failed=2, skipped=1, passed=1, warnings=1)
    run(pytester, *FLAGS, "--assay-strict").assert_outcomes(failed=3, skipped=1)


@pytest.mark.parametrize("words", [("--assay-traces=traces.jsonl",), ("--assay=",)])
def test_option_that_would_be_ignored_is_a_usage_error(project, words):
    assert run(project(), *words).ret == pytest.ExitCode.USAGE_ERROR


def test_run_that_does_not_use_assay_does_not_import_it(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_modules():
            loaded = {name for name in sys.modules if name.startswith("assay")}
            assert loaded == {"assay", "assay.pytest_plugin", "assay_core", "assay_core.api"}
        """
    )

    run(pytester).assert_outcomes(passed=1)


def test_library_does_not_import_pytest():
    code = "import assay.testing, sys; print('pytest' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_fixture_returns_the_run_of_a_passing_message_list(assay_check):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]

    assert assay_check(messages, {"must_contain": "Hello"}).summary.counts["pass"] == 1


@pytest.mark.parametrize(
    ("traces", "options", "words"),
    [
        ([GREETING, REFUSAL], {"expected": {"must_contain": "Hello"}}, "episode r"),
        ([GREETING, REFUSAL | {"id": "g"}], {"expected": {"must_contain": "Hello"}}, "lacks 'Hello'"),
        (GREETING, {"expected": [{"type": "max_tokens", "max": 5}]}, "E_UNMEASURED"),
        (GREETING, {"expected": {"type": "no_tool_errors"}, "strict": True}, "W_NOT_EXERCISED"),
        (STRAY, {"policy": {"deny": ["rm"]}}, "E_TOOL_DENIED"),
        (GREETING, {"policy": {"deny": ["rm"]}}, "E_NO_CALLS"),
    ],
)
def test_fixture_fails_the_test_with_assays_text(assay_check, traces, options, words):
    with pytest.raises(AssertionError, match=words):
        assay_check(traces, **options)


@pytest.mark.parametrize(("traces", "expected"), [(GREETING, None), (GREETING, []), ([], {"must_contain": "a"})])
def test_fixture_refuses_to_check_nothing(assay_check, traces, expected):
    with pytest.raises(assay.AssayError):
        assay_check(traces, expected)


def test_fixture_passes_a_warning_on(assay_check):
    with pytest.warns(AssayWarning, match="no tool call"):
        assay_check(GREETING, {"type": "no_tool_errors"})


def test_a_target_records_replays_and_goes_stale(project, monkeypatch):
    pytester = project(suite="suite: s\ntests: [{id: order, input: Order 7, expected: {must_contain: shipped}}]\n")
    shutil.copy(wire_agent.__file__, pytester.path)
    pytester.makepyfile(
        bot="from wire_agent import agent\nrun = agent()",
        test_bot="def test_bot(assay_check):\n    assay_check(suite='eval.yaml', target='bot:run', cassettes='own')",
    )
    flags = ("--assay=eval.yaml", "--assay-target=bot:run", "--assay-cassettes=tapes")
    with ScriptedModel() as model:
        for name, value in (model.variables() | {"OPENAI_API_KEY": "none"}).items():
            monkeypatch.setenv(name, value)
        run(pytester, *flags, "--assay-update").assert_outcomes(passed=2)
        run(pytester, *flags).assert_outcomes(passed=2)
        pytester.makepyfile(bot="from wire_agent import agent\nrun = agent(result='lost at sea')")
        done = run(pytester, *flags)
    assert (done.ret, len(model.requests)) == (pytest.ExitCode.INTERRUPTED, 4)
    done.stdout.fnmatch_lines(["*the result of the tool `get_order` differs*", "*lost at sea*"])


@pytest.mark.parametrize(
    "words", [["--assay-target=bot:run"], ["--assay-cassettes=t", "--assay-update", "--collect-only"]]
)
def test_collecting_alone_cannot_be_made_to_call_a_model(project, words):
    assert run(project(), "--assay=eval.yaml", *words).ret == pytest.ExitCode.USAGE_ERROR
