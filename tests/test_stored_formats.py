"""What an earlier release stored opens whole. The store's sample is opened in live/."""

import shutil

import pytest
from builders import statuses

import assay


@pytest.fixture(autouse=True)
def samples(write, repository):
    shutil.copytree(repository / "tests" / "samples", ".", dirs_exist_ok=True)


def test_a_recording_replays_with_its_embeddings_and_verdicts():
    run = assay.evaluate("eval.yaml", traces="recording-v1.jsonl", replay_strict=True)
    assert statuses(run) == {"greets": "pass", "refunds": "fail"}
    # The cosine of (3, 4) and (1, 0).
    assert run.results[0].scores == {"semantic_similarity_to": pytest.approx(0.6), "rubric": 1}


def test_a_baseline_is_compared_with():
    drifted = {
        "embeddings": {"response": [1, 1.6], "reference": [1, 0]},
        "judge": {"rubric": {"passed": True, "score": 1}},
    }
    trace = {"prompt": "Hi", "response": "Yo", "meta": {"assay": drifted}}
    run = assay.evaluate("eval.yaml", traces=trace, baseline="baseline-v1.json", tests=["greets"], allow_no_calls=True)
    assert [finding.code for finding in run.results[0].findings] == ["E_REGRESSION"]


def test_a_saved_run_loads_and_its_keys_are_still_the_keys():
    saved, today = assay.load_run("run-v1.json"), assay.evaluate("eval.yaml", traces="recording-v1.jsonl")
    assert (saved.exit_code, statuses(saved), saved.findings[1].actual) == (1, statuses(today), {"/amount": 600})
    assert [finding.key for finding in saved.findings] == [finding.key for finding in today.findings]


def test_an_agent_report_gates_and_serves_as_a_baseline():
    assert len(assay.gate("agent-v1.jsonl").failing) == 2
    assay.evaluate("eval.yaml", traces="recording-v1.jsonl", reporters={"agent": "today.jsonl"})
    assert assay.gate("today.jsonl", baseline="agent-v1.jsonl").passed


def test_a_recording_that_does_not_list_its_stand_ins_replays_with_its_verdicts_and_keys():
    run = assay.evaluate("eval-stand-ins.yaml", traces="recording-v1-stand-ins.jsonl", replay_strict=True)
    # As version 0.1.0 gave them.
    assert [(f.rule, f.key) for f in run.findings] == [("no_secrets", "fbd730977f63"), ("no_secrets", "c2ac2379c0d6")]
