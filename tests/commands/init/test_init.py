import json
import shlex
from pathlib import Path

import pytest

import assay

EXEC = {"tool_name": "exec", "args": {"command": "ls"}}


def snapshot():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def add_call(trace, call):
    first, *rest = Path(trace).read_text().splitlines()
    record = json.loads(first)
    record["tool_calls"].append(call)
    Path(trace).write_text("\n".join([json.dumps(record), *rest]))


@pytest.fixture(autouse=True)
def _empty_folder(write):
    pass


@pytest.mark.parametrize("pack", assay.PACKS)
def test_each_pack_passes_at_once_without_a_notice(pack):
    assay.init(pack=pack, ci="github")
    for suite in "eval.yaml", "ci-eval.yaml":
        run = assay.evaluate(suite, strict=True, deny_deprecations=True)
        assert (run.exit_code, run.findings, run.summary.unexercised_rules) == (0, (), ())


@pytest.mark.parametrize("pack", assay.PACKS)
@pytest.mark.parametrize(
    "command",
    [
        "run",
        "doctor",
        "validate --config eval.yaml",
        "explain --trace traces/hello.jsonl --policy policy.yaml",
        "coverage --trace-file traces/hello.jsonl --policy policy.yaml",
    ],
)
def test_each_pack_works_with_each_command(cli, pack, command):
    assert cli("init", "--pack", pack).code == 0
    done = cli(*command.split())
    assert done.code == 0, done.err
    assert "warning[" not in done.out + done.err


def test_two_commands_give_a_gate_that_an_exec_call_turns_red(cli):
    gate = "ci --config ci-eval.yaml --trace-file traces/ci.jsonl --junit junit.xml --sarif sarif.json"
    assert cli("init", "--ci", "github").code == 0
    assert cli(*gate.split()).code == 0
    for trace, command in ("traces/ci.jsonl", gate), ("traces/hello.jsonl", "run"):
        add_call(trace, EXEC)
        done = cli(*command.split())
        assert done.code == 1
        assert "`exec` is denied" in done.err


@pytest.mark.parametrize(
    ("test", "old", "new"),
    [
        ("ci_smoke_regex", "It is on Friday", "It is on Monday"),
        ("ci_smoke_schema", '{\\"answer', '{\\"reply'),
        ("ci_smoke_semantic", "[0.6, 0.8, 0.0]", "[0.0, 0.0, 1.0]"),
    ],
)
def test_each_sample_check_can_fail(test, old, new):
    assay.init(ci="gitlab")
    trace = Path("traces/ci.jsonl")
    trace.write_text(trace.read_text().replace(old, new))
    assert [r.id for r in assay.evaluate("ci-eval.yaml").results if r.status == "fail"] == [test]


def test_the_library_is_silent_and_writes_only_into_its_folder(capsys):
    report = assay.init("new/project", gitignore=True)
    assert capsys.readouterr() == ("", "")
    assert set(report.created) == {"policy.yaml", "eval.yaml", "traces/hello.jsonl", ".gitignore"}
    assert set(snapshot()) == {f"new/project/{name}" for name in report.created}
    assert assay.evaluate("new/project/eval.yaml").passed


@pytest.mark.parametrize("ci", ["github", "gitlab"])
def test_a_second_init_changes_nothing(cli, ci):
    cli("init", "--ci", ci, "--gitignore")
    before = snapshot()
    done = cli("init", "--ci", ci, "--gitignore")
    assert snapshot() == before
    assert set(done.out.splitlines()) == {*(f"Skipped {name} (exists)" for name in before), "Next: assay run"}


def test_a_link_to_nothing_is_not_written_through():
    Path("policy.yaml").symlink_to("elsewhere.yaml")
    report = assay.init()
    assert report.skipped == ("policy.yaml",)
    assert not Path("elsewhere.yaml").exists()
    assert "cannot read policy.yaml" in report.notes[0]


def test_samples_stand_beside_files_of_the_same_name(write):
    for name in "traces/hello.jsonl", "traces/ci.jsonl", "schemas/ci_answer.schema.json":
        write(name, "mine")
    before = snapshot()
    assay.init(ci="github")
    assert before.items() <= snapshot().items()
    assert assay.evaluate("eval.yaml").passed
    assert assay.evaluate("ci-eval.yaml").passed


def test_a_kept_suite_gets_no_sample_and_is_told_what_it_lacks(write):
    write("eval.yaml", "suite: mine\ntests: [{id: a, input: b, expected: {must_contain: c}}]")
    report = assay.init()
    assert report.created == ("policy.yaml",)
    assert "Add the line `policy: policy.yaml`" in report.notes[0]
    assert "names no traces" in report.notes[1]
    assert assay.init(hello_trace=True).created == ("traces/hello.jsonl",)


def test_a_kept_policy_that_refuses_the_sample_is_reported(write):
    write("policy.yaml", "tools: {allow: [get_order]}")
    notes = "\n".join(assay.init(pack="hardened", ci="github").notes)
    assert "`list_directory` is not on the allow list" in notes
    assert "To get the pack `hardened`" in notes
    assert assay.evaluate("ci-eval.yaml").passed


def test_a_kept_gitignore_gets_a_list_of_the_missing_lines(write):
    write(".gitignore", ".assay/\n/.eval/\n/junit.xml\n/sarif.json\n")
    assert assay.init(gitignore=True).notes == ("Add these lines to .gitignore: /summary.json /run.json",)


@pytest.mark.parametrize("config", ["other.yaml", "my evals/1e3.yml", "-odd.yaml"])
def test_the_suggested_command_runs_as_printed(cli, config):
    command = cli("init", f"--config={config}").out.splitlines()[-1].removeprefix("Next: ")
    assert cli(*shlex.split(command)[1:]).code == 0
    add_call(Path(config).parent / "traces/hello.jsonl", EXEC)
    assert cli(*shlex.split(command)[1:]).code == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--pack strict", "default, hardened, dev"),
        ("--ci jenkins", "github, gitlab"),
        ("--config policy.yaml", "another name"),
        ("--ci --config ci-eval.yaml", "another name"),
        ("--config ../eval.yaml", "inside the project"),
        ("--config eval.json", ".yaml or .yml"),
        ("--from-trace missing.jsonl", "does not exist"),
        ("--from-trace -", "read again"),
        ("--from-trace a.jsonl --hello-trace", "only one"),
    ],
)
def test_wrong_flags_exit_2_and_write_nothing(cli, flags, said):
    done = cli("init", *flags.split())
    assert (done.code, snapshot()) == (2, {})
    assert said in done.err


def test_a_failed_write_leaves_nothing_behind(cli, write):
    write("traces", "a file")
    done = cli("init")
    assert (done.code, list(snapshot())) == (3, ["traces"])
    assert "cannot write traces/hello.jsonl" in done.err


@pytest.mark.parametrize("flag", ["--list-packs", "--list-presets"])
def test_listing_packs_writes_nothing(cli, flag):
    assert [line.split()[0] for line in cli("init", flag).out.splitlines()] == ["default", "hardened", "dev"]
    assert json.loads(cli("init", flag, "--format", "json").out) == assay.PACKS
    assert snapshot() == {}


def test_json_output_and_upstreams_newer_names(cli, write):
    write("package.json", "{}")
    report = json.loads(cli("init", "--preset", "hardened", "--hello-trace", "--format", "json").out)
    assert report == {
        "schema_version": 1,
        "created": ["policy.yaml", "traces/hello.jsonl", "eval.yaml"],
        "skipped": [],
        "detected": {"package.json": "node"},
        "notes": [],
        "command": "assay run",
    }
    assert (assay.load_suite("eval.yaml").name, assay.load_policy("policy.yaml").name) == ("hello_smoke", "hardened")
