"""Past a limit, input is refused. The limits on YAML depth and regex time are tested in parsing/."""

import gzip
import json
import re
from pathlib import Path

import pytest
from builders import episode, refusal, suite

import assay
from assay_core.safety import limits


def schema_check(schema):
    return suite({"expected": {"type": "json_schema", "json_schema": schema}})


@pytest.mark.parametrize(("limit", "most"), [("CONFIG_BYTES", 100), ("CONFIG_NODES", 50)])
def test_a_suite_that_is_too_large(limit, most, write, monkeypatch):
    monkeypatch.setattr(limits, limit, most)
    assert refusal(assay.load_suite, write("eval.yaml", "a: [" + "1, " * 99 + "]"))[0].code == "E_LIMIT"


@pytest.mark.parametrize("line", ["a: 1\n", "k{}: 1\n"])
def test_errors_are_listed_up_to_a_limit(line, write):
    assert 500 <= len(refusal(assay.load_suite, write("eval.yaml", "".join(map(line.format, range(5000)))))) < 510


def test_refs_that_multiply_are_refused_and_a_cycle_is_not():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    assert refusal(assay.load_suite, schema_check({"$ref": "#/$defs/d0", "$defs": doubling}))[0].code == "E_LIMIT"
    tree = schema_check({"type": "array", "items": {"$ref": "#"}, "allOf": [{"$ref": "#"}]})
    assert [assay.evaluate(tree, traces=episode(response=text)).exit_code for text in ("[[]]", "[[1]]")] == [0, 1]


def test_a_schema_pattern_that_runs_out_of_steps_is_not_measured():
    run = assay.evaluate(
        schema_check({"not": {"pattern": r"^(a|a|aa)+\1$"}}), traces=episode(response=f'"{"a" * 50}!"')
    )
    assert run.reason_code == "E_REGEX_TIMEOUT"


def test_a_gzip_bomb(write):
    write("t.jsonl.gz", gzip.compress(b"#\n" * (40 * limits.MIB)))
    assert refusal(assay.evaluate, suite(), traces="t.jsonl.gz")[0].code == "E_LIMIT"


def test_a_value_too_deep_to_record(write):
    # As text, the arguments are within the limit. Inside a record they are past it.
    function = {"name": "a", "arguments": '{"a": ' + "[" * 1022 + "]" * 1022 + "}"}
    write("t.jsonl", [{"messages": [{"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}]}])
    assert refusal(assay.ingest, "t.jsonl", output="out.jsonl")[0].code == "E_LIMIT"


def test_a_deep_value_within_the_limit_is_recorded_whole(write):
    deep = "[" * 1000 + "]" * 1000
    write("t.jsonl", '{"prompt": "p", "tool_calls": [{"tool": "a", "args": {"a": ' + deep + "}}]}")
    assay.ingest("t.jsonl", output="out.jsonl")
    assert deep in Path("out.jsonl").read_text()
    assert [len(each.calls) for each in assay.read_traces("out.jsonl")] == [1]


@pytest.mark.parametrize("text", ['{"x-a": [' + "{}," * 60 + "1]}", "[" * 101 + "]" * 101], ids=["values", "depth"])
def test_a_json_suite_has_the_limits_of_a_yaml_one(text, write, monkeypatch):
    monkeypatch.setattr(limits, "CONFIG_NODES", 50 if "x-a" in text else 1000)
    assert refusal(assay.load_suite, write("eval.json", text))[0].code == "E_LIMIT"


def test_brackets_and_commas_in_the_text_of_a_json_suite_count_for_nothing(write, monkeypatch):
    monkeypatch.setattr(limits, "CONFIG_NODES", 50)
    assert assay.load_suite(write("eval.json", json.dumps(suite({"input": '"[{,' * 200})))).tests


SAVED = ["gate big", "convert big", "merge big", "run --baseline big", "coverage --baseline big", "run --record big"]


@pytest.mark.parametrize("line", SAVED)
@pytest.mark.parametrize(("limit", "words"), [("JSON_RECORD_BYTES", "MiB"), ("SAVED_NODES", "objects")])
def test_a_saved_file_past_a_limit_is_refused(line, limit, words, cli, write, monkeypatch):
    write("eval.yaml", json.dumps(suite(traces="t.jsonl", policy={"deny": ["b"]})))
    write("t.jsonl", [episode("a")])
    write("big", "[" + "{}," * 2000 + "{}]")
    monkeypatch.setattr(limits, limit, 1000)
    done = cli(*line.split())
    assert done.code == (3 if line.startswith("merge") else 2)
    assert re.search(f"big is past the limit of .* {words}", done.err)


def test_a_file_that_only_starts_and_ends_as_a_run_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_NODES", 100)
    monkeypatch.setattr(limits, "SAVED_LINES", 100)
    write("big", '{"schema":"assay.run/1","exit_code":0,"results":[' + "{}," * 1000 + '{"a":{}}]}\n')
    assert refusal(assay.load_run, "big")[0].code == "E_LIMIT"


def test_a_report_of_too_many_lines_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_LINES", 10)
    assert refusal(assay.gate, write("big", b"\n" * 11))[0].code == "E_LIMIT"


def test_what_assay_wrote_of_a_large_run_still_opens(write, monkeypatch):
    write("t.jsonl", [episode("a")] * 50)
    assay.evaluate(policy={"deny": ["a"]}, traces="t.jsonl", reporters={"json": "run.json", "agent": "agent.jsonl"})
    monkeypatch.setattr(limits, "JSON_RECORD_BYTES", 2000)
    assert (len(assay.load_run("run.json").results), len(assay.gate("agent.jsonl").failing)) == (50, 50)
