import io
import json
import os
import sys

import pytest
from jsonschema import Draft4Validator

KEY = "sk-" + "a1B2" * 6


def test_verify_reads_a_file_or_standard_input_and_unpacks_nothing(cli, write, bundles, monkeypatch):
    done = cli("evidence", "verify", write("b.tar.gz", bundles.build()))
    assert (done.code, done.out, os.listdir()) == (0, "", ["b.tar.gz"])
    assert done.err.startswith("Bundle verified (b.tar.gz): OK\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(bundles.build())))
    assert cli("evidence", "verify").err.startswith("Bundle verified (stdin): OK\n")


@pytest.mark.parametrize("words", [["verify"], ["lint", "--fail-on", "none", "--format", "json"]])
def test_changed_bundle_exits_2_and_names_the_line(cli, write, bundles, words):
    write("b.tar.gz", bundles.build(edit=lambda lines: lines.replace(b'"n": 1', b'"n": 5')))
    done = cli("evidence", *words, "b.tar.gz")
    assert (done.code, done.out) == (2, "")
    assert "error[E_EVIDENCE_INVALID]: IntegrityEventHash" in done.err
    assert "b.tar.gz/events.ndjson:2" in done.err


def test_missing_bundle_exits_2_and_names_the_path(cli, tmp_path):
    done = cli("evidence", "verify", tmp_path / "absent.tar.gz")
    assert done.code == 2
    assert "absent.tar.gz" in done.err


def test_lint_text_goes_to_standard_error(cli, write, bundles):
    done = cli("evidence", "lint", write("b.tar.gz", bundles.of({"subject": KEY})), "--max-results", 1)
    assert (done.code, done.out) == (1, "")
    assert "ASSAY-W003" in done.err
    assert "errors: 1, warnings: 1, notes: 0 (1 not listed" in done.err
    assert KEY not in done.err


def test_lint_json_holds_no_command_for_a_ci_runner(cli, write, bundles):
    write("b.tar.gz", bundles.of({"subject": KEY, "type": "###[error]"}))
    done = cli("evidence", "lint", "b.tar.gz", "--format", "json")
    assert json.loads(done.out)["findings"][0]["location"]["event_type"] == "###[error]"
    assert "##[" not in done.out


@pytest.mark.parametrize("leaks", [0, 2])
def test_lint_sarif_is_valid(cli, write, bundles, shared, leaks):
    write("b.tar.gz", bundles.of({}, *[{"subject": KEY}] * leaks))
    log = json.loads(cli("evidence", "lint", "b.tar.gz", "--format", "sarif", "--max-results", 3).out)
    Draft4Validator(json.loads((shared / "schemas/sarif-2.1.0.json").read_bytes())).validate(log)
    (run,) = log["runs"]
    assert run["tool"]["driver"]["name"] == "assay-evidence-lint"
    assert run["automationDetails"]["id"] == "assay-evidence/lint/run/"
    assert len(run["results"]) == min(2 * leaks, 3)


def test_lint_sarif_marks_security_rules_and_what_it_left_out(cli, write, bundles):
    write("b.tar.gz", bundles.of({}, {"subject": KEY}))
    done = cli("evidence", "lint", "b.tar.gz", "--format", "sarif", "--max-results", 1)
    (run,) = json.loads(done.out)["runs"]
    (result,), (rule,) = run["results"], run["tool"]["driver"]["rules"]
    place = result["locations"][0]["physicalLocation"]
    assert (done.code, result["ruleId"], result["level"]) == (1, "ASSAY-W003", "error")
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("b.tar.gz/events.ndjson", 2)
    assert rule["properties"]["security-severity"] == "6.5"
    assert run["properties"]["assay"] == {"truncated": True, "omitted_count": 1}


def test_pack_is_refused_and_not_ignored(cli, write, bundles):
    done = cli("evidence", "lint", write("b.tar.gz", bundles.build()), "--pack", "cicd-starter")
    assert done.code == 3
    assert "cicd-starter" in done.err
