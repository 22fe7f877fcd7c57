import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml
from builders import apply, episode, suite

import assay

TYPOS = "\ufeff# keep me\r\nsuite: s\r\ntests:\r\n  - {id: t, inptu: p, expected: {type: must_contian, must_contains: [ok]}}  # and me"
REPAIRED = (
    TYPOS.replace("inptu", "input").replace("must_contian", "must_contain").replace("must_contains", "must_contain")
)


def codes(report):
    return [finding.code for finding in report.diagnostics]


def test_doctor_keeps_going_and_never_raises(write):
    write("eval.yaml", "suite: s\ntets: []\n")
    write("p.yaml", "denny: [x]\n")
    write("a.jsonl", "{cut\n")
    write("b.jsonl", "")
    report = assay.doctor("eval.yaml", policy="p.yaml", traces=["a.jsonl", "b.jsonl"])
    assert (report.exit_code, codes(report)) == (
        2,
        ["E_CFG_PARSE", "E_POLICY_PARSE", "E_TRACE_INVALID", "E_TRACE_INVALID"],
    )
    assert all(finding.location.line and finding.fix for finding in report.diagnostics)
    assert codes(assay.doctor("absent.yaml", traces=5)) == ["E_MISSING_CONFIG", "E_INVALID_ARGS"]


def test_doctor_says_what_a_run_would_and_what_is_idle(write):
    similar = {"type": "semantic_similarity_to", "text": "x"}
    tests = [
        {"id": "dims", "expected": similar},
        {"id": "lacks", "input": "q", "expected": similar},
        {"id": "loose", "expected": {"type": "regex_match", "pattern": ".*"}},
        {"id": "miss", "input": "where is it"},
    ]
    vectors = {"assay": {"embeddings": {"response": [1], "reference": [1, 0]}}}
    options = {
        "traces": write("t.jsonl", [episode("a", meta=vectors), episode(prompt="q"), episode(prompt="where is it?")]),
        "policy": [{"type": "before", "first": "a", "then": "zzz"}],
    }
    report, run = assay.doctor(suite(*tests), **options), assay.evaluate(suite(*tests), **options)
    assert codes(report) == [
        "E_EMB_DIMS",
        "E_REPLAY_STRICT_MISSING",
        "E_TRACE_MISS",
        "W_CFG_VACUOUS_EXPECTED",
        "W_NOT_EXERCISED",
        "W_UNCOVERED_EPISODE",
    ]
    assert (report.exit_code, report.diagnostics[:3]) == (
        run.exit_code,
        tuple(f for f in run.findings if f.severity == "error"),
    )
    figures = report.to_dict()
    assert (figures["config"]["test_count"], figures["trace"]["entries"], figures["trace"]["formats"]) == (
        4,
        3,
        ["assay"],
    )
    assert (figures["trace"]["coverage"]["has_embeddings"], figures["trace"]["coverage"]["has_judge_relevance"]) == (
        True,
        False,
    )


def test_a_failing_test_is_not_a_fault_of_the_set_up(write):
    assay.evaluate(suite(), traces=episode(), export_baseline="b.json", incremental=True)
    report = assay.doctor(suite(), traces=episode(response="no"), baseline="b.json")
    assert (report.passed, "would exit 1" in report.notes[0]) == (True, True)
    assert (report.baseline["entry_count"], report.caches["entries"]) == (1, {"pass": 1})
    assert codes(assay.doctor(suite(suite="other"), traces=episode(), baseline="b.json")) == ["E_BASE_MISMATCH"]


def test_upstreams_package_beside_us_is_noticed(write, monkeypatch):
    write("site/assay_it-6.17.0.dist-info/METADATA", "Name: assay-it\nVersion: 6.17.0\n")
    monkeypatch.syspath_prepend("site")
    assert codes(assay.doctor(suite(), traces=episode())) == ["E_NAME_CLASH"]


def test_fix_changes_only_the_mistyped_words_and_only_when_told_to(write, cli):
    write("eval.yaml", TYPOS.encode())
    for words in ["--fix", "--dry-run"], ["--fix"]:
        done = cli("doctor", *words)
        assert (done.code, "+  - {id: t, input: p" in done.out, Path("eval.yaml").read_bytes()) == (
            2,
            True,
            TYPOS.encode(),
        )
    assert (cli("doctor", "--yes").code, cli("doctor", "--fix", "--yes").code) == (2, 0)
    assert Path("eval.yaml").read_bytes() == REPAIRED.encode()


def test_the_findings_patches_make_the_same_repairs(write):
    write("my eval.yaml", TYPOS.encode())
    while patches := [f.fix_patch for f in assay.validate("my eval.yaml").diagnostics if f.fix_patch]:
        apply(patches[0])
    assert Path("my eval.yaml").read_bytes() == REPAIRED.encode()


@pytest.mark.parametrize(
    "test", ["on_error: alow", "assertions: [{type: not_contain, must_contain: x}]", "tagz: [sk-aaaabbbbccccdddd1111]"]
)
def test_no_patch_loosens_guesses_or_holds_a_credential(test, write):
    write("eval.yaml", f"suite: s\ntests:\n  - {{id: t, input: p, expected: {{must_contain: a}}, {test}}}\n")
    report = assay.validate("eval.yaml")
    assert (report.exit_code, report.patch) == (2, "")


def test_validate_is_static_and_has_three_formats(write, cli):
    write("eval.yaml", json.dumps(suite(traces="absent.jsonl")))
    assert (cli("validate").code, cli("doctor").code) == (0, 2)
    write("eval.yaml", TYPOS.encode())
    assert json.loads(cli("validate", "--format", "json").out)["diagnostics"][0]["code"] == "E_CFG_PARSE"
    assert (
        json.loads(cli("validate", "eval.yaml", "--format", "sarif").out)["runs"][0]["results"][0]["ruleId"]
        == "E_CFG_PARSE"
    )
    assert (
        cli("doctor", "--format", "json", "--out", "d.json").code,
        json.loads(Path("d.json").read_text())["ok"],
    ) == (2, False)
    assert (cli("doctor", "--out", "eval.yaml").code, Path("eval.yaml").read_bytes()) == (2, TYPOS.encode())


def validator(cli, kind):
    schema = json.loads(cli("schema", kind).out)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schemas_accept_our_examples_and_refuse_typos(cli, repository):
    suites, policies = validator(cli, "suite"), validator(cli, "policy")
    for path in repository.glob("examples/*/*.yaml"):
        (policies if "policy" in path.name else suites).validate(yaml.safe_load(path.read_text(encoding="utf-8")))
    assert suites.is_valid(suite())
    assert not suites.is_valid(suite({"expected": {"type": "must_contain", "must_contains": ["x"]}}))
    assert not policies.is_valid({"sequences": [{"type": "before", "first": "a"}]})
    assert not policies.is_valid({"denny": ["a"]})


def test_the_schemas_accept_upstreams_files(cli, shared):
    suites, policies = validator(cli, "suite"), validator(cli, "policy")
    folder = shared / "corpus" / "upstream"
    working = {
        folder / case["dir"] / case["config"]
        for case in json.loads((folder / "cases.json").read_text())
        if case["statuses"]
    }
    assert [path.name for path in working if not suites.is_valid(yaml.safe_load(path.read_bytes()))] == []
    assert [
        path.name for path in folder.rglob("*policy.yaml") if not policies.is_valid(yaml.safe_load(path.read_bytes()))
    ] == []


def test_a_plugins_check_is_in_the_schema():
    import attrs

    plugin = type(
        "Plugin",
        (),
        {"assay_register_checks": lambda self: {"mine": attrs.make_class("Mine", {"most": attrs.field(type=int)})}},
    )()
    suites = jsonschema.Draft7Validator(assay.config_schema("suite", plugins=[plugin]))
    assert [suites.is_valid(suite({"expected": {"type": "mine", "most": most}})) for most in (1, "x")] == [True, False]


@pytest.mark.parametrize(("flag", "text"), [("--config", TYPOS), ("--policy", "denny: [x]\n")])
def test_the_suggested_repair_command_repairs_that_file(flag, text, write, cli):
    command = re.search("run `(assay doctor.*?)`", cli("validate", flag, write("my file.yaml", text.encode())).out)[1]
    cli(*shlex.split(command)[1:], "--yes")
    assert cli("validate", flag, "my file.yaml").code == 0
