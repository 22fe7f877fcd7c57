"""The built-in reporters, through the command line."""

import io
import json
import shlex
from pathlib import Path

import jsonschema
import pytest
from builders import call, episode, says, suite
from junitparser import JUnitXml
from lxml import etree

import assay

ALL = ["console", "junit", "sarif", "markdown", "agent", "json", "summary", "github", "html"]
HOSTILE = "\x1b[2J\x00\ufffe @team ![x](http://h/i) <img src=x> `` ]]> {0}\n::error::forged\n ##[group]x"
SECRET = "ghp_" + "a1" * 18


def every_report(cli, *words):
    done = cli("run", *words, *(f"--report={name}={name}.out" for name in ALL))
    return done.code, {name: Path(f"{name}.out").read_text(encoding="utf-8") for name in ALL}


@pytest.fixture
def project(write):
    write(
        "eval.yaml",
        """
        suite: shop
        traces: t 1.jsonl
        policy: policy.yaml
        tests:
          - {id: passes, input: a, expected: {must_contain: ok}}
          - id: "-fails"
            input: b
            expected:
              must_contain: [refund]
          - {id: flaky, input: c, min_pass_rate: 0.5, expected: {must_contain: ok}}
          - {id: warns, input: a, expected: {type: tool_collision_detect}}
    """,
    )
    write("policy.yaml", "deny: [exec]\n")
    traces = [
        episode("get", "a"),
        episode(prompt="b", response=HOSTILE),
        episode(prompt="c"),
        episode(prompt="c", response="no"),
    ]
    write("t 1.jsonl", [*traces, episode([call("exec", cmd=HOSTILE)], "d", id="it's"), episode("exec", "d")])


@pytest.mark.parametrize("command", ["run", "ci"])
@pytest.mark.parametrize("name", ALL)
def test_one_failing_test_exits_1_with_every_reporter(command, name, write, cli):
    write("eval.yaml", json.dumps(suite()))
    done = cli(command, "--trace-file", write("t.jsonl", [episode(response="no")]), "--report", f"{name}=-")
    assert (done.code, bool(done.out)) == (1, True)


def test_run_writes_only_what_is_asked_and_ci_its_five_reports(project, cli):
    before = set(Path().rglob("*"))
    cli("run")
    assert set(Path().rglob("*")) == before
    cli("ci", "--junit", "out/j.xml")
    written = {path.as_posix() for path in set(Path().rglob("*")) - before if path.is_file()}
    assert written == {
        "out/j.xml",
        "sarif.json",
        "summary.json",
        "run.json",
        ".assay/agent.jsonl",
        ".assay/agent.partial.jsonl",
    }


def test_the_console_puts_failures_first_with_place_values_and_next_step(project, cli):
    shown = cli("run").err
    wanted = [
        "Running 4 tests",
        "Running test 4/4",
        "error[E_TEST_FAILED]",
        "--> eval.yaml:9:7",
        'expected: "refund"',
        "fix: ",
        "rerun: assay run",
        "warning[",
        "Slowest: ",
        "Summary: 1 passed, 3 failed, 0 skipped, 1 flaky, 0 unstable, 1 warn, 0 error",
        "FAILED",
    ]
    for text in wanted:
        assert text in shown
        shown = shown.partition(text)[2]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_and_colour_unless_no_color_is_set(no_color, project, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assay.evaluate("eval.yaml", reporters=["console"])
    assert f"\r[{'#' * 30}] 4/4" in terminal.getvalue()
    assert ("\x1b[" in terminal.getvalue()) is (not no_color)


def test_junit_has_counts_places_and_bodies(project, cli):
    cli("ci")
    root = etree.parse("junit.xml").getroot()
    assert (root.tag, root.get("tests"), root.get("failures"), root.get("errors"), root[0].get("name")) == (
        "testsuites",
        "6",
        "3",
        "0",
        "shop",
    )
    assert float(root.get("time")) >= 0
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert [cases["-fails"].get(key) for key in ("classname", "file", "line")] == ["shop", "eval.yaml", "9"]
    assert "response lacks 'refund'" in cases["-fails"].find("failure").text
    assert [cases[name].findtext("system-out").split(":")[0] for name in ("flaky", "warns")] == ["FLAKY", "WARNING"]
    assert sum(not case.is_passed for part in JUnitXml.fromfile("junit.xml") for case in part) == 3
    cli("ci", "--strict")
    assert etree.parse("junit.xml").getroot().get("failures") == "5"


def test_junit_and_sarif_are_valid(project, cli, shared):
    cli("ci", "--report-option", "junit.dialect=xsd")
    etree.XMLSchema(etree.parse(shared / "schemas" / "junit-10.xsd")).assertValid(etree.parse("junit.xml"))
    schema = json.loads((shared / "schemas" / "sarif-2.1.0.json").read_text())
    assert list(jsonschema.Draft4Validator(schema).iter_errors(json.loads(Path("sarif.json").read_text()))) == []


def test_sarif_keeps_to_githubs_rules(project, cli, monkeypatch):
    Path(".git").mkdir()
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    cli("ci", "--config", "../eval.yaml")
    (run,) = json.loads(Path("sarif.json").read_text())["runs"]
    results, rules = run["results"], run["tool"]["driver"]["rules"]
    assert [result["level"] for result in results] == ["error"] * 3 + ["warning"] * 2
    assert {r["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for r in results} == {
        "eval.yaml",
        "t%201.jsonl",
    }
    assert len({r["partialFingerprints"]["primaryLocationLineHash"] for r in results}) == 5
    assert all(rules[r["ruleIndex"]]["id"] == r["ruleId"] and rules[r["ruleIndex"]]["help"]["text"] for r in results)
    assert all(r["relatedLocations"] and "](1)" in r["message"]["text"] for r in results)
    assert "{{0}}" in "".join(r["message"]["text"] for r in results)


def test_sarif_points_at_the_rule_when_the_traces_are_in_memory(write):
    write("p.yaml", "name: p\nsequences:\n  - {type: require, tool: login}\n")
    assay.evaluate(policy="p.yaml", traces=episode("a"), reporters={"sarif": "s.json"})
    place = json.loads(Path("s.json").read_text())["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("p.yaml", 3)


def test_many_findings_are_capped_worst_first_and_the_rest_is_counted(write):
    for n in range(30):
        write(f"runs/{n}.jsonl", [episode("w " * 100 + "x " * 900)])
    policy = {"deny": ["x"], "sequences": [{"type": "blocklist", "pattern": "w", "severity": "warning"}]}
    assay.evaluate(policy=policy, traces="runs", reporters={"sarif": "s.json", "markdown": "c.md", "github": "g.txt"})
    (run,) = json.loads(Path("s.json").read_text())["runs"]
    assert (len(run["results"]), {r["level"] for r in run["results"]}, run["properties"]["assay"]["omitted_count"]) == (
        25_000,
        {"error"},
        5_000,
    )
    comment = Path("c.md").read_text(encoding="utf-8")
    assert (len(comment) < 65_536, "more findings are not shown" in comment) == (True, True)
    assert Path("g.txt").read_text().count("::error ") == 10


def test_trace_text_stays_text(project, cli, monkeypatch):
    from markdown_it import MarkdownIt

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    _, reports = every_report(cli)
    assert not [name for name, text in reports.items() if "\x1b" in text or "\x00" in text]
    assert not [line for line in reports["console"].splitlines() if line.lstrip().startswith("::") or "##[" in line]
    assert [line.split()[0] for line in reports["github"].splitlines()] == ["::error"] * 3 + ["::warning"] * 2
    assert reports["markdown"].startswith("<!-- assay-report -->\n## ❌ Assay failed")
    assert Path("step.md").read_text(encoding="utf-8") == reports["markdown"]
    page = etree.HTML(MarkdownIt().render(reports["markdown"]))
    assert page.xpath("//img | //a | //text()[not(parent::code)][contains(., '@')]") == []
    assert page.xpath("//code[contains(., '@team')]")


def test_each_rerun_exact_gives_that_finding_again(project, cli):
    cli("ci")
    lines = [json.loads(line) for line in Path(".assay/agent.jsonl").read_text().splitlines()]
    assert [line["kind"] for line in lines] == [
        "run",
        *["scope"] * 3,
        "failure",
        "violation",
        "violation",
        "warning",
        "flaky",
        "summary",
    ]
    for item in lines[4:-1]:
        again = [
            json.loads(line)
            for line in cli(*shlex.split(item["rerunExact"])[1:], "--report", "agent=-").out.splitlines()
        ]
        assert [line["key"] for line in again if "key" in line] == [item["key"]]


def test_the_partial_file_has_each_finding_as_it_arrives(write):
    seen = []

    def traces():
        yield episode("x")
        seen.extend(json.loads(line)["kind"] for line in Path("a.partial.jsonl").read_text().splitlines())
        seen.append(Path("a.jsonl").exists())
        yield episode("a")

    assay.evaluate(policy={"deny": ["x"]}, traces=traces(), reporters={"agent": write("a.jsonl", "an old report")})
    assert seen == ["run", "violation", False]


def test_summary_and_run_json_have_upstreams_keys(project, cli):
    cli("ci")
    summary, run = (json.loads(Path(name).read_text()) for name in ("summary.json", "run.json"))
    assert (summary["exit_code"], summary["reason_code"], summary["results"]) == (
        1,
        "E_TEST_FAILED",
        {"passed": 2, "failed": 3, "total": 6},
    )
    assert len(summary["performance"]["slowest_tests"]) == 5
    assert cli(*shlex.split(summary["next_step"])[1:]).code == run["resolution"]["exit_code"] == 1
    assert run["results"][0]["details"] == {"metrics": {"must_contain": {"score": 0, "passed": False}}, "prompt": "b"}


@pytest.mark.parametrize(
    "words",
    [
        ["--config", "absent.yaml"],
        ["--trace-file", "absent.jsonl"],
        ["--trace-file", "cut.jsonl"],
        ["--report", "junt=x"],
    ],
)
def test_wrong_input_replaces_an_earlier_green_in_every_report(words, write, cli):
    write("eval.yaml", json.dumps(suite(traces=write("t.jsonl", [episode()]))))
    write("cut.jsonl", json.dumps(episode()) + '\n{"prompt": "p", "resp')
    assert every_report(cli)[0] == 0
    code, reports = every_report(cli, *words)
    assert code == json.loads(reports["summary"])["exit_code"] == assay.load_run("json.out").exit_code == 2
    assert ("<error" in reports["junit"], "fix: " in reports["console"], "could not run" in reports["markdown"]) == (
        True,
        True,
        True,
    )
    assert json.loads(reports["sarif"])["runs"][0]["results"][0]["level"] == "error"
    assert not assay.gate("agent.out").passed


def test_credentials_are_masked_in_every_report(write, cli):
    tests = [{"input": f"use {SECRET}", "expected": says("absent")}, {"id": "u", "input": f"use {SECRET}!"}]
    write(
        "eval.yaml",
        json.dumps(
            suite(*tests, policy={"pay": {"properties": {"password": {"maxLength": 1}, "note": {"maxLength": 1}}}})
        ),
    )
    write(
        "t.jsonl",
        [
            episode(
                [call("pay", SECRET, password="hunter2", note="x" * 1990 + " " + SECRET)],
                f"use {SECRET}",
                f"it is\n{SECRET}",
            )
        ],
    )
    _, reports = every_report(cli, "--trace-file", "t.jsonl")
    assert not [name for name, text in reports.items() if "a1a1" in text or "hunter2" in text]
    assert "ghp_[MASKED]" in reports["console"]


@pytest.mark.parametrize("typo", ["", ", tagz: [x]"])
def test_redacted_prompts_are_in_no_report(typo, write, cli):
    write(
        "eval.yaml",
        f"""
        suite: s
        policy: {{deny: [x]}}
        tests:
          - {{id: a, input: {{prompt: "zebra \\"one\\"", context: [zebra facts]}}, expected: {{must_contain: ok}}{typo}}}
          - {{id: b, input: zebra two, expected: {{must_contain: ok}}}}
    """,
    )
    write(
        "t.jsonl",
        [
            episode([call("x", q='zebra "one"')], 'zebra "one"', 'You said zebra "one"; zebra facts'),
            episode("x", "zebra two!"),
        ],
    )
    code, reports = every_report(cli, "--trace-file", "t.jsonl", "--redact-prompts")
    assert (code, [name for name, text in reports.items() if "zebra" in text]) == (2, [])
    assert "zebra" in every_report(cli, "--trace-file", "t.jsonl")[1]["console"]
