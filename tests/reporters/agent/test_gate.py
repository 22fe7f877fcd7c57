"""The gate on hand-written reports, without git."""

import json
from hashlib import sha256
from pathlib import Path

import pytest

import assay

RUN = {"kind": "run", "schemaVersion": "assay/1", "tool": "assay", "mode": "run", "strict": False}
MUTATION = RUN | {"mode": "mutation"}
STRYKER = {"kind": "run", "schemaVersion": "3", "tool": "stryker"}
TEXT = b"one\ntwo\n"
SCOPE = {"kind": "scope", "file": "a.txt", "sourceHash": sha256(TEXT).hexdigest()[:16]}


def item(kind, key="k", **more):
    location = {"start": {"line": 1, "column": 1}, "end": {"line": 2, "column": 2}}
    return {"kind": kind, "key": key, "file": "a.txt", "location": location, **more}


@pytest.fixture
def report(write):
    write("a.txt", TEXT)

    def report(*items, run=RUN, name="agent.jsonl", scope=None, **summary):
        counts = {"kind": "summary", "total": 5} | ({"exitCode": 0} if run.get("mode") == "run" else {})
        return write(name, [run, SCOPE | (scope or {}), *items, counts | summary])

    return report


def kinds(result):
    return [line["kind"] for line in result.lines[2:-1]]


@pytest.mark.parametrize(
    ("run", "kind", "code"),
    [
        (RUN, "failure", 1),
        (RUN, "violation", 1),
        (RUN, "warning", 0),
        (RUN, "flaky", 0),
        (RUN | {"strict": True}, "warning", 1),
        (RUN | {"strict": True}, "flaky", 1),
        (RUN | {"strict": True}, "notice", 0),
        (RUN, "unverified", 3),
        (RUN, "ignored", 0),
        (RUN, "somethingNewer", 0),
        *[
            (run, kind, code)
            for run in (MUTATION, STRYKER)
            for kind, code in [("survivor", 1), ("noCoverage", 1), ("unverified", 3), ("timeout", 0)]
        ],
        (STRYKER, "testWithoutKills", 0),
    ],
)
def test_each_kind_has_its_exit_code(report, capsys, run, kind, code):
    result = assay.gate(report(item(kind), run=run))
    assert (result.exit_code, result.passed) == (code, code == 0)
    assert capsys.readouterr() == ("", "")


def test_a_failed_measurement_outranks_a_finding(report):
    assert assay.gate(report(item("survivor"), item("unverified", "u"), run=STRYKER)).exit_code == 3


def test_the_verdict_has_no_truth_value(report):
    with pytest.raises(TypeError, match="passed"):
        bool(assay.gate(report()))


@pytest.mark.parametrize(
    ("run", "summary", "said"),
    [
        (RUN, {"exitCode": 2, "reasonCode": "E_CFG_PARSE"}, "exit 2 (E_CFG_PARSE)"),
        (RUN, {"exitCode": 3}, "exit 3"),
        (RUN, {"exitCode": 1}, "exit 1"),
        (RUN, {"exitCode": None}, "no exit code"),
        (RUN, {"total": 0}, "measured nothing"),
        (MUTATION, {"exitCode": 3}, "exit 3"),
        (STRYKER, {"total": 0}, "measured nothing"),
        (STRYKER, {"compileError": 5}, "measured nothing"),
        (STRYKER, {"pending": 2}, "2 pending"),
        (STRYKER, {"scope": {"pending": ["k"]}}, "1 pending"),
        (STRYKER, {"survived": 1}, "more undetected mutants than it lists"),
        (STRYKER, {"scoped": True}, "output of `gate --since`"),
        (RUN | {"filter": {"tests": ["a"]}}, {}, "filtered by tests"),
        (MUTATION | {"filter": {"mutants": ["k"]}}, {}, "filtered by mutants"),
        (RUN | {"shard": "1/2"}, {}, "assay merge"),
    ],
)
def test_a_report_that_proves_too_little_exits_3(report, run, summary, said):
    result = assay.gate(report(item("warning"), run=run, **summary))
    assert result.exit_code == 3
    assert said in result.warnings[0]


@pytest.mark.parametrize("tail", ["", '{"kind":"viol', '{"kind":"summary"}\n{"kind":"scope","file":"a"}\n'])
def test_an_unfinished_report_exits_3_and_prints_nothing(write, cli, tail):
    code, out, err = cli("gate", write("agent.jsonl", json.dumps(RUN) + "\n" + tail))
    assert (code, out) == (3, "")
    assert "did not finish" in err


def test_an_empty_report_and_a_lone_partial_file_exit_3(write):
    assert assay.gate(write("empty.jsonl", "")).exit_code == 3
    write(".assay/agent.partial.jsonl", [RUN])
    assert assay.gate().exit_code == 3


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("nonsense\n", "agent.jsonl:1"),
        ([STRYKER | {"schemaVersion": "2"}], '`schemaVersion` is "2"'),
        ([{"kind": "summary"}], "first line"),
        ([RUN, [1]], "agent.jsonl:2"),
        ([RUN, {"kind": "failure"}], "`key` is missing"),
        ([RUN, {"kind": "summary"}, RUN], "second `run`"),
        ([RUN | {"strict": "true"}], "`strict` must be true or false"),
    ],
)
def test_anything_but_a_report_exits_2(write, cli, content, said):
    code, out, err = cli("gate", write("agent.jsonl", content))
    assert (code, out) == (2, "")
    assert "E_REPORT_INVALID" in err
    assert said in err


def test_default_file_is_the_mutation_report_unless_only_the_run_report_exists(report):
    with pytest.raises(assay.AssayError, match=r"reports/mutation/agent\.jsonl"):
        assay.gate()
    report(name=".assay/agent.jsonl")
    assert assay.gate().passed
    report(item("survivor"), run=MUTATION, name="reports/mutation/agent.jsonl")
    assert assay.gate().exit_code == 1
    assert ".assay/agent.jsonl" in assay.gate().warnings[0]


@pytest.mark.parametrize("run", [RUN, MUTATION, STRYKER])
@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("other")])
def test_a_changed_or_missing_input_is_stale_even_without_items(report, run, spoil):
    path = report(run=run)
    spoil(Path("a.txt"))
    result = assay.gate(path)
    assert (result.exit_code, kinds(result), result.lines[-1]["staleCount"]) == (3, ["stale"], 1)


def test_a_file_without_a_hash_is_stale_but_a_stream_is_only_mentioned(report):
    assert kinds(assay.gate(report(item("failure"), scope={"sourceHash": None}))) == ["stale"]
    assert assay.gate(report(item("timeout", file="unlisted.js"), run=STRYKER)).exit_code == 3
    piped = assay.gate(report(scope={"file": "<stdin>", "sourceHash": None}))
    assert piped.passed
    assert "<stdin> was not a file" in piped.warnings[0]


def test_backslashed_paths_are_found(report, write):
    write("src/a.cs", TEXT)
    assert assay.gate(report(run=STRYKER, scope={"file": "src\\a.cs"})).passed


def test_a_static_timeout_warns(report):
    result = assay.gate(report(item("timeout", static=True), run=STRYKER))
    assert result.passed
    assert "static mutant k" in result.warnings[0]


@pytest.mark.parametrize(
    ("run", "before", "now", "code"),
    [
        (STRYKER, "survivor", "survivor", 0),
        (STRYKER, "noCoverage", "noCoverage", 0),
        (STRYKER, "ignored", "survivor", 1),
        (STRYKER, "timeout", "survivor", 1),
        (STRYKER, "unverified", "survivor", 1),
        (STRYKER, "unverified", "unverified", 3),
        (RUN, "violation", "violation", 0),
        (RUN, "warning", "violation", 1),
        (RUN, "flaky", "failure", 1),
        (RUN, "unverified", "unverified", 3),
        (RUN | {"strict": True}, "failure", "flaky", 0),
    ],
)
def test_a_baseline_excuses_only_what_was_as_bad_before(report, run, before, now, code):
    baseline = report(item(before), run=run, name="base.jsonl")
    assert assay.gate(report(item(now), run=run), baseline=baseline).exit_code == code


def test_mutants_gone_from_the_baseline_are_told_apart(report):
    keys = ["old", "killed", "slow", "pending", "ignored", "uncovered", "unverified"]
    baseline = report(*(item("survivor", key) for key in [*keys, "elsewhere"]), run=STRYKER, name="base.jsonl")
    now = [item("survivor", "old"), item("survivor", "fresh"), item("timeout", "slow")]
    now += [item("ignored", "ignored"), item("noCoverage", "uncovered"), item("unverified", "unverified")]
    path = report(*now, run=STRYKER, scope={"keys": [*keys, "fresh"], "pending": ["pending"]})
    *lines, summary = assay.gate(path, baseline=baseline).lines[2:]
    assert [(line["kind"], line["key"], line.get("new")) for line in lines] == [
        ("survivor", "old", False),
        ("survivor", "fresh", True),
        ("unverified", "unverified", None),
        ("timeout", "slow", None),
        ("noCoverage", "uncovered", False),
        ("fixedSurvivor", "killed", None),
        ("fixedSurvivor", "slow", None),
        ("outOfScope", "ignored", None),
        ("outOfScope", "elsewhere", None),
    ]
    assert (summary["newSurvivors"], summary["fixedSurvivors"], summary["outOfScope"]) == (1, 2, 2)


@pytest.mark.parametrize(
    ("old", "verdict"),
    [
        (item("failure", test="kept", rule="must_contain", episode="re-recorded"), "fixed"),
        (item("failure", test="deleted"), "outOfScope"),
        (item("failure", test="unmeasured"), "outOfScope"),
        (item("violation", rule="login", episode="e1"), "fixed"),
        (item("violation", rule="login", episode="deleted"), "outOfScope"),
        (item("violation", rule="deleted", episode="e1", test="kept"), "outOfScope"),
    ],
)
def test_a_finding_is_fixed_only_if_it_was_checked_again(report, old, verdict):
    baseline = report(old, name="base.jsonl", scope={"rules": ["login", "deleted"]})
    scope = {"tests": ["kept", "unmeasured"], "rules": ["login"], "episodes": ["e1"]}
    path = report(item("unverified", "u", test="unmeasured"), scope=scope)
    assert kinds(assay.gate(path, baseline=baseline)) == ["unverified", verdict]


def test_a_baseline_does_not_excuse_a_run_that_could_not_measure(report):
    baseline = report(item("failure"), name="base.jsonl", exitCode=1)
    assert assay.gate(report(item("failure"), exitCode=1), baseline=baseline).passed
    assert assay.gate(report(item("failure"), exitCode=3), baseline=baseline).exit_code == 3


def test_a_baseline_of_another_sort_missing_or_unfinished_is_refused(report, write, cli):
    path = report(run=MUTATION)
    for run in RUN, STRYKER:
        assert cli("gate", path, "--baseline", report(run=run, name="base.jsonl")).code == 2
    assert cli("gate", path, "--baseline", "missing.jsonl").code == 2
    assert cli("gate", path, "--baseline", write("base.jsonl", [MUTATION])).code == 3


def test_a_report_that_is_its_own_baseline_gets_a_warning(report):
    path = report(item("failure"))
    assert "the report itself" in assay.gate(path, baseline=path).warnings[0]


def test_jsonl_output_holds_the_librarys_lines_and_no_runner_command(report, cli):
    path = report(item("ignored"), item("failure", message="##[error]x", actual=10**30))
    code, out, _ = cli("gate", path)
    assert code == 1
    assert [json.loads(line) for line in out.splitlines()] == assay.gate(path).lines
    assert "##[" not in out


def test_annotations_are_errors_only_for_what_fails(report, cli):
    change = {"mutatorName": "A, B: c", "original": "5%\nx", "replacement": "y"}
    baseline = report(item("survivor", "old"), run=STRYKER, name="base.jsonl")
    path = report(item("survivor", "old", **change), item("survivor", **change), run=STRYKER)
    rest = "file=a.txt,line=1,endLine=2,title=A%2C B%3A c survived::5%25%0Ax -> y"
    assert cli("gate", path, "--baseline", baseline, "--format", "github").out.splitlines() == [
        f"::error {rest}",
        f"::notice {rest}",
    ]
    Path("a.txt").unlink()
    assert cli("gate", path, "--format", "github").out.startswith("::warning file=a.txt,title=stale::")


def test_text_shows_each_item_with_its_patch_and_commands(report, cli):
    survivor = item("survivor", mutatorName="A", patch="-a\n+b\n", rerun="again", rerunExact="exactly")
    out = cli("gate", report(survivor, run=STRYKER, mutationScore=None), "--format", "text").out
    assert out == "a.txt:1 A k\n-a\n+b\nagain\nexactly\n\nsummary: total=5 mutationScore=null\n"


def test_text_shows_a_findings_message_without_terminal_escapes(report, cli):
    failure = item("failure", rule="must_contain", message="lacks \x1b[2J\n::stop", expected=["hi"])
    out = cli("gate", report(failure), "--format", "text").out
    assert out.startswith('a.txt:1 must_contain k\nfailure: lacks \\x1b[2J\\n::stop\nexpected: ["hi"]\n')
