"""A report never takes the place of a file that is not one."""

import json
from pathlib import Path

import pytest
from builders import episode, suite

import assay

DEFAULTS = ["junit.xml", "sarif.json", "summary.json", "run.json", ".assay/agent.jsonl"]


@pytest.fixture(autouse=True)
def _project(write):
    write("eval.yaml", json.dumps(suite(traces="t.jsonl")))
    write("t.jsonl", [episode("a")])
    write("p.yaml", "deny: [b]")


@pytest.mark.parametrize(
    ("path", "content"),
    [
        *[(path, '{"mine": true}') for path in DEFAULTS],
        ("junit.xml", '<testsuites><testsuite name="pytest" timestamp="2026-01-01T00:00:00"/></testsuites>'),
        ("junit.xml", '<?xml version="1.0"?>\n<testsuites>\n\t<testcase name="adds" classname="test"/>\n</testsuites>'),
        ("sarif.json", '{"runs": [{"tool": {"driver": {"name": "ruff"}}}]}'),
    ],
)
def test_another_file_at_a_default_path_is_kept_and_the_other_reports_say_so(path, content, cli, write):
    assert cli("ci").code == 0
    write(path, content)
    done = cli("ci")
    assert (done.code, Path(path).read_text()) == (2, content)
    assert f"{path} exists and is not" in done.err
    assert path == "run.json" or assay.load_run("run.json").exit_code == 2


def test_our_reports_and_upstreams_are_replaced_and_so_is_any_file_that_a_flag_names(cli, write):
    write("junit.xml", '<?xml version="1.0" encoding="UTF-8"?>\n<testsuite name="s"><testcase name="t"/></testsuite>')
    write("run.json", '{\n  "exit_code": 1,\n  "reason_code": "E_TEST_FAILED",\n  "resolution": {}\n}')
    write("summary.json", "")
    write("sarif.json", "mine")
    assert cli("ci", "--sarif", "sarif.json").code == 0
    assert [cli("ci", "--config", "absent.yaml").code, cli("ci", "--format", "json").code, cli("ci").code] == [2, 0, 0]


@pytest.mark.parametrize(
    "words",
    [
        ["ci", "--trace-file=run.json", "--trace-file=typo.json"],
        ["run", "--report=json=run.json", "--trace-file=typo.json", "--trace-file=*.json"],
        ["run", "--report=json=run.json", "--config=broken.yaml"],
        ["mutate", "--output=run.json", "--trace-file=typo.json", "--trace-file=run.json"],
        ["mutate", "--output=run.json", "--config=broken.yaml"],
        ["doctor", "--output=run.json", "--config=broken.yaml"],
        ["validate", "--output=run.json", "--trace-file=typo.json", "--trace-file=run.json"],
    ],
)
def test_an_input_is_kept_when_loading_stops_before_it_is_named(words, cli, write):
    write("broken.yaml", "traces: .\ntests: [")
    before = Path(write("run.json", [episode("a")])).read_text()
    assert cli(*words).code == 2
    assert Path("run.json").read_text() == before


def test_a_report_that_a_flag_names_does_not_outlive_a_broken_suite(cli, write):
    words = ["run", *[f"--report={name}=out/{name}.json" for name in ("json", "summary", "agent", "sarif")]]
    assert cli(*words).code == 0
    before = {path: path.read_text() for path in Path("out").glob("*.json")}
    write("eval.yaml", "tests: [")
    assert cli(*words).code == 2
    assert [path for path, text in before.items() if path.read_text() == text] == []


def test_mutate_keeps_another_file_at_its_default_path(cli, write):
    write("reports/mutation/agent.jsonl", "mine")
    assert (cli("mutate").code, Path("reports/mutation/agent.jsonl").read_text()) == (2, "mine")


def test_each_policy_has_a_sarif_category_of_its_own(write):
    def category(**options):
        assay.evaluate(traces="t.jsonl", reporters={"sarif": "s.sarif"}, **options)
        return json.loads(Path("s.sarif").read_text())["runs"][0]["automationDetails"]["id"]

    a, b = (write(f"{folder}/p.yaml", "name: same\ndeny: [b]") for folder in "ab")
    assert [category(policy=a), category(policy=[b, a])] == ["assay/a/p.yaml/", "assay/a/p.yaml+b/p.yaml/"]
    assert category(policy={"deny": ["b"]}) != category(policy={"allow": ["a"]})
    assert category(suite="eval.yaml", policy=a) == "assay/s/"
