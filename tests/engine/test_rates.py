import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import assay
from assay_core.engine import workers
from assay_core.engine.runfile import dump_run, encode_run, load_run

POLICY = {
    "version": "1.1",
    "name": "p",
    "sequences": [
        {"id": "look_first", "type": "before", "first": "look", "then": "pay"},
        {"id": "ask_first", "type": "before", "first": "ask", "then": "refund"},
    ],
}


def episode(name, *tools, **fields):
    return {"id": name, "tool_calls": [{"tool": tool, "args": {"n": 1}} for tool in tools], **fields}


def counts(run):
    return {(row.kind, row.name): (row.exercised, row.broken, row.unmeasured) for row in run.rates}


def test_a_rule_counts_the_episodes_that_exercise_it_and_those_that_break_it():
    traces = [episode("a", "look", "pay"), episode("b", "pay", "pay"), episode("c", "look")]
    run = assay.evaluate(policy=POLICY, traces=traces)
    assert counts(run) == {("rule", "look_first"): (2, 1, 0), ("rule", "ask_first"): (0, 0, 0)}
    broken, idle = run.rates
    assert (broken.rate, idle.rate, idle.interval) == (0.5, None, None)
    assert broken.interval == pytest.approx((0.0945, 0.9055), abs=1e-4)


def test_a_check_counts_each_trial_and_a_shared_episode_counts_once_for_a_rule():
    tests = [
        {"id": word, "input": "q", "expected": {"type": "must_contain", "must_contain": word}} for word in ("yes", "no")
    ]
    traces = [episode("a", "pay", prompt="q", response="yes"), episode("b", "look", "pay", prompt="q")]
    found = counts(assay.evaluate({"suite": "s", "tests": tests}, policy=POLICY, traces=traces))
    assert found["check", "must_contain"] == (2, 1, 2)
    assert found["rule", "look_first"] == (2, 1, 0)


@pytest.fixture
def many(tmp_path):
    path = tmp_path / "many.jsonl"
    records = [episode(f"e{n}", *["look"] * (n % 3), "pay", meta={"task_id": n % 2}) for n in range(90)]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_workers_shards_and_the_saved_file_keep_the_records_of_a_serial_run(many, tmp_path, monkeypatch):
    whole = assay.evaluate(policy=POLICY, traces=many)
    assert counts(whole)["rule", "look_first"] == (90, 30, 0)
    monkeypatch.setattr(workers, "SHARE_BYTES", 3000)
    with ThreadPoolExecutor(1) as pool:
        assert assay.evaluate(policy=POLICY, traces=many, executor=pool).results == whole.results
    merged = assay.merge([assay.evaluate(policy=POLICY, traces=many, shard=(n, 3)) for n in (1, 2, 3)])
    assert (merged.results, merged.rates) == (whole.results, whole.rates)
    (tmp_path / "run.json").write_bytes(b"".join(encode_run(whole)))
    assert load_run(tmp_path / "run.json").results == whole.results


def test_calls_are_kept_of_the_first_eight_clean_and_troubled_episodes_of_each_task(many):
    run = assay.evaluate(policy=POLICY, traces=many)
    assert sum(result.trials[0].behaviour is not None for result in run.results) == 2 * 2 * 8


def test_stored_calls_and_meta_are_masked_and_redacted():
    call = {"tool": "login", "args": {"password": "hunter2-horse", "note": "my secret question"}}
    meta = {"echo": "hunter2-horse", "deep": {"model": "m"}, "task_id": "hunter2-horse"}
    record = {"id": "a", "prompt": "my secret question", "tool_calls": [call], "meta": meta}
    run = assay.evaluate(policy=POLICY, traces=[record], redact_prompts=True)
    text = json.dumps(dump_run(run))
    assert "hunter2" not in text
    assert "secret question" not in text
    assert run.results[0].trials[0].meta["deep.model"] == "m"


def test_a_trial_with_an_unknown_outcome_is_a_damaged_file(many):
    stored = dump_run(assay.evaluate(policy=POLICY, traces=many))
    stored["results"][0]["assay"]["trials"][0]["outcome"] = -1
    with pytest.raises(assay.AssayError, match="damaged"):
        load_run(stored)


def test_records_of_findings_and_of_rules_have_the_episodes_meta():
    traces = [episode("a", "look"), episode("b", "pay", meta={"model": {"name": "m"}})]
    run = assay.evaluate(policy=POLICY, traces=traces)
    assert [row["meta.model.name"] for row in run.to_records()] == [None, "m"]
    (finding,) = run.to_records("findings")
    assert (finding["id"], finding["rule"], finding["step"], finding["meta.model.name"]) == ("b", "look_first", 0, "m")
    rows = [(r["id"], r["name"], r["exercised"], r["broken"], r["meta.model.name"]) for r in run.to_records("rules")]
    assert rows == [
        ("a", "look_first", False, False, None),
        ("a", "ask_first", False, False, None),
        ("b", "look_first", True, True, "m"),
        ("b", "ask_first", False, False, "m"),
    ]
