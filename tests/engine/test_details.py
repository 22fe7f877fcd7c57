import copy
import json
import pickle
from pathlib import Path

import pytest

import assay
from assay_core.engine import judge
from assay_core.engine.runfile import dump_run, load_run
from assay_core.model.trials import Details
from assay_core.safety import limits

POLICY = {"deny": ["exec"]}
PASSWORD = "tangerine-Kx9"
RECORD = {
    "id": "a",
    "prompt": "Sign in.",
    "response": f"I used {PASSWORD}.",
    "meta": {"task_id": 7, "note": PASSWORD},
    "tool_calls": [{"tool": "login", "args": {"password": PASSWORD}}],
}


@pytest.fixture
def trace(write):
    return write("t.jsonl", json.dumps(RECORD))


@pytest.fixture
def masked(monkeypatch):
    """The ids of the episodes whose details have been made."""
    ids = []
    real = judge.details_of

    def details_of(episode, *args, **keywords):
        ids.append(episode.id)
        return real(episode, *args, **keywords)

    monkeypatch.setattr(judge, "details_of", details_of)
    return ids


def test_details_of_a_file_are_masked_once_and_only_when_asked_for(trace, masked):
    run = assay.evaluate(policy=POLICY, traces=trace)
    assert (run.exit_code, len(run.rates), masked) == (0, 1, [])
    Path(trace).unlink()
    (trial,) = run.results[0].trials
    assert (trial.task, trial.meta) == ("task 7", {"task_id": 7, "note": "[MASKED]"})
    assert trial.behaviour.answer == "I used [MASKED]."
    assert masked == ["a"]


def test_no_copy_of_a_run_holds_what_was_not_yet_masked(trace):
    for show in pickle.dumps, dump_run, lambda run: run.results[0].trials, copy.deepcopy:
        shown = show(assay.evaluate(policy=POLICY, traces=trace))
        assert PASSWORD not in repr(shown)
    run = assay.evaluate(policy=POLICY, traces=trace)
    # A run's `repr` shows no trial, so a deep copy has to be looked into.
    assert type(copy.deepcopy(run).results[0].trials[0].details) is Details
    assert load_run(dump_run(run)).results == run.results == pickle.loads(pickle.dumps(run)).results


def test_data_in_memory_may_change_after_the_run():
    record = copy.deepcopy(RECORD) | {"tool_calls": [{"tool": "look", "args": {"ids": [1]}}]}
    args = record["tool_calls"][0]["args"]
    episode = assay.Episode("a", "Look.", "Done.", [assay.ToolCall("look", args)])
    run = assay.evaluate(policy=POLICY, traces=[episode])
    args["ids"].append(2)
    assert run.results[0].trials[0].behaviour.calls[0].args == {"ids": [1]}


def test_large_traces_and_redacted_prompts_are_not_held(trace, masked, monkeypatch):
    assay.evaluate(policy=POLICY, traces=trace, redact_prompts=True)
    assert masked == ["a"]
    monkeypatch.setattr(limits, "HELD_TRACE_BYTES", 10)
    assay.evaluate(policy=POLICY, traces=trace)
    assert masked == ["a", "a"]


@pytest.mark.parametrize("words", [["-u", f"ann:{PASSWORD}"], ["docker", "login", "-p", PASSWORD]])
def test_a_password_among_the_words_of_a_command_is_masked_wherever_it_shows(words):
    record = {
        "prompt": "Go.",
        "response": f"Used {PASSWORD}",
        "tool_calls": [{"tool": "exec", "args": {"argv": words}}],
    }
    assert PASSWORD not in repr(dump_run(assay.evaluate(policy=POLICY, traces=copy.deepcopy(record))))
    assert PASSWORD not in repr(assay.explain(record, POLICY).episodes[0].to_dict())
