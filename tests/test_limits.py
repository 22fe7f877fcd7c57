"""Past a limit, input is refused. The limits on YAML depth and regex time are tested in parsing/."""

import gzip

import pytest
from builders import episode, refusal, suite

import assay
from assay_core.model import limits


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
    write("t.jsonl", '{"prompt": "p", "tool_calls": [{"tool": "a", "args": {"a": ' + "[" * 1000 + "]" * 1000 + "}}]}")
    assert refusal(assay.ingest, "t.jsonl", output="out.jsonl")[0].code == "E_LIMIT"
