"""The action's shell steps, taken from action.yml and run with stand-ins for GitHub's files."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import wire_agent
import yaml
from scripted_model import ScriptedModel

import assay

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")


class Job(NamedTuple):
    code: int
    outputs: dict
    log: str
    summary: str

    def report(self, name):
        return Path(self.outputs["reports-dir"], name).read_text()

    @property
    def plan(self):
        return {name for name in ("findings", "upload", "comment") if self.outputs[name] == "true"}


@pytest.fixture
def action(repository):
    return yaml.safe_load((repository / "action.yml").read_text())


@pytest.fixture
def step(action, repository, write, tmp_path_factory):
    """Runs the step of this name. `context` has the values of its expressions."""

    def step(name, context):
        found = next(step for step in action["runs"]["steps"] if step.get("name") == name)
        context = {f"inputs.{key}": spec.get("default", "") for key, spec in action["inputs"].items()} | context
        temp = tmp_path_factory.mktemp("runner temp")
        files = {"GITHUB_OUTPUT": temp / "output", "GITHUB_STEP_SUMMARY": temp / "summary"}
        for file in files.values():
            file.touch()
        env = {key: context[expression.strip("${ }")] for key, expression in found["env"].items()} | files
        env |= {"GITHUB_ACTION_PATH": repository, "GITHUB_REPOSITORY": "shop/agent", "RUNNER_TEMP": temp}
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", found["run"]],
            cwd=context[found["working-directory"].strip("${ }")] if "working-directory" in found else ".",
            env=os.environ | env,
            capture_output=True,
            text=True,
            check=False,
        )
        output, summary = (file.read_text() for file in files.values())
        outputs = dict(line.split("=", 1) for line in output.splitlines())
        return Job(done.returncode, outputs, done.stdout + done.stderr, summary)

    return step


@pytest.fixture
def job(step):
    """Runs the gate and the verdict on a new project."""
    assay.init()

    def job(number="7", head="shop/agent", python=sys.executable, **inputs):
        context = {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()} | {
            "steps.install.outputs.python": python,
            "github.event.pull_request.number": number,
            "github.event.pull_request.head.repo.full_name": head,
        }
        gate = step("Run the gate", context)
        verdict = step("Give the verdict", {"steps.gate.outputs.exit-code": gate.outputs.get("exit-code", "")})
        assert gate.code == 0 or "reports-dir" not in gate.outputs, gate.log
        return gate._replace(code=verdict.code)

    return job


def misbehave():
    trace = Path("traces/hello.jsonl")
    trace.write_text(trace.read_text().replace("search_files", "exec"))


def test_a_green_run_uploads_and_only_updates_a_comment(job):
    before = set(Path().rglob("*"))
    done = job()
    assert (done.code, done.plan) == (0, {"upload", "comment"})
    assert "Assay passed" in done.summary
    assert "::error" not in done.log
    assert set(Path().rglob("*")) == before


def test_with_a_base_run_the_comment_leads_with_what_changed(job):
    Path("base run.json").write_text(job().report("run.json"))
    same = job(base_run="base run.json")
    assert (same.code, same.outputs["verdict"]) == (0, "held")
    misbehave()
    done = job(base_run="base run.json")
    comment = done.report("comment.md")
    assert (done.code, done.outputs["verdict"]) == (1, "undecided")
    assert comment.index("`undecided`") < comment.index("+ exec") < comment.index("Assay failed")
    assert "+ exec" in done.summary


def test_a_regression_fails_a_run_that_passes_by_itself(job, write):
    write("warn.yaml", b"sequences: [{id: none, type: max_calls, tool: pay, max: 0, severity: warning}]")
    for name in "look", "pay":
        write(f"{name}.jsonl", [{"prompt": "q", "tool_calls": [{"tool": name, "args": {}}]}] * 6)
    Path("eval.yaml").unlink()
    Path("base.json").write_text(job(policy="warn.yaml", trace_file="look.jsonl").report("run.json"))
    assert job(policy="warn.yaml", trace_file="pay.jsonl").code == 0
    done = job(policy="warn.yaml", trace_file="pay.jsonl", base_run="base.json")
    assert (done.code, done.outputs["verdict"], "findings" in done.plan) == (1, "regressed", True)


def test_a_base_run_that_cannot_be_read_is_wrong_input(job):
    done = job(base_run="-gone.json")
    assert (done.code, done.outputs["verdict"]) == (2, "")
    assert done.report("comment.md").startswith("## ⚠️ Assay could not compare")


def test_a_red_run_annotates_and_replaces_the_same_comment(job):
    green = job()
    misbehave()
    done = job()
    assert (done.code, done.plan) == (1, {"findings", "upload", "comment"})
    assert "::error file=traces/hello.jsonl,line=1," in done.log
    assert "E_TOOL_DENIED" in done.summary
    assert done.report("comment.md").startswith("<!-- assay-report -->\n## ❌")
    assert green.outputs["marker"] in done.report("comment.md")
    assert len(json.loads(done.report("sarif.json"))["runs"][0]["results"]) == 1


@pytest.mark.parametrize("head", ["stranger/agent", ""])
def test_a_fork_gets_the_verdict_and_summary_and_upload_but_no_comment(job, head, monkeypatch):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request")
    misbehave()
    done = job(head=head)
    assert (done.code, done.plan) == (1, {"findings", "upload"})
    assert "E_TOOL_DENIED" in done.summary
    # That event's upload would go to the base branch.
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    assert job(head=head).plan == {"findings"}


def test_every_line_of_the_input_policy_applies(job, write):
    policies = write("a.yaml", "deny: [search_files]"), write("b.yaml", "deny: [other]")
    assert job(policy="\n".join(policies)).code == 1


def test_a_push_has_no_comment(job):
    assert job(number="", head="").plan == {"upload"}


def test_upload_and_comment_can_be_switched_off(job):
    assert job(sarif="false", comment="false").plan == set()


def test_wrong_input_exits_2_and_closes_no_alert(job):
    done = job(config="missing.yaml")
    assert (done.code, done.plan) == (2, {"findings", "comment"})
    assert "E_MISSING_CONFIG" in done.report("comment.md")


def test_a_warning_is_a_finding_that_fails_only_when_strict(job, write):
    policy = write("warn.yaml", "sequences: [{type: require, tool: log_in, severity: warning}]")
    done = job(policy=policy)
    assert (done.code, done.plan) == (0, {"findings", "upload", "comment"})
    assert job(policy=policy, strict="true").code == 1
    assert job(policy=policy, strict="yes").code == 2


def test_a_run_that_wrote_no_report_is_never_green(job):
    for done in job(args="--help"), job(python="false"), job(python="./missing"):
        assert (done.code, done.plan) == (3, {"findings", "comment"})
        assert "did not run" in done.summary


def test_inputs_are_data_and_may_have_several_lines(job, write):
    odd = write("a b $(touch made).jsonl", [{"prompt": "Go", "response": "", "tool_calls": [{"tool": "exec"}]}])
    done = job(trace_file=f"traces/*.jsonl\n\n  {odd}\n", args="--report\nmarkdown=my report.md")
    assert done.code == 1
    assert "E_TOOL_DENIED" in Path("my report.md").read_text()
    assert not Path("made").exists()


def test_runs_in_other_folders_and_categories_keep_their_own_comments(job, write):
    assay.init("sub")
    write("sub/assay/__init__.py", "raise SystemExit(1)")
    runs = job(), job(working_directory="sub"), job(category="nightly")
    assert [done.code for done in runs] == [0, 0, 0]
    assert len({done.outputs["marker"] for done in runs}) == 3
    assert json.loads(runs[2].report("sarif.json"))["runs"][0]["automationDetails"] == {"id": "nightly/"}


def test_a_bundle_that_verifies_passes(job, write, shared):
    write("my evidence/a.tar.gz", (shared / "corpus/evidence/test-bundle.tar.gz").read_bytes())
    done = job(bundles="my evidence/*.tar.gz")
    assert done.code == 0
    assert "events verified" in done.log


@pytest.mark.parametrize("bundles", ["broken.tar.gz", "nothing/*.tar.gz"])
def test_a_broken_or_missing_bundle_fails_a_green_run(job, write, bundles):
    write("broken.tar.gz", "not an archive")
    done = job(bundles=bundles)
    assert (done.code, done.plan) == (2, {"findings", "upload", "comment"})
    assert done.report("comment.md").lstrip().startswith("## ❌ Evidence lint failed")
    assert "Evidence lint failed" in done.summary


def test_assay_is_installed_from_the_actions_own_checkout(step, write, repository):
    # Stands in for Python: as `venv` it copies itself, and as `pip` it says where and how it was run.
    script = '#!/bin/sh\nif [ "$2" = venv ]; then mkdir "$3/bin"; cp "$0" "$3/bin/python"\n'
    script += 'else echo "$PWD $*"; fi\n'
    python = Path(write("python", script)).resolve()
    python.chmod(0o755)
    context = {"steps.python.outputs.python-path": python}
    done = step("Install Assay", context | {"inputs.extras": "openai,local"})
    assert done.log.startswith(f"{repository} -m pip install ")
    assert [line.split()[-1] for line in done.log.splitlines()] == [".[openai,local]", "cel-expr-python"]
    assert Path(done.outputs["python"]).is_file()
    assert step("Install Assay", context | {"inputs.extras": "a] other"}).code == 2


def test_a_python_outside_the_hosted_tool_cache_finds_its_library_in_later_steps(step, write):
    # As setup-python's builds do in a container job, this one starts only if it is told where its library is.
    script = '#!/bin/sh\n[ -e "${LD_LIBRARY_PATH%%:*}/libpython3.14.so.1.0" ] || exit 127\n'
    script += 'if [ "$2" = venv ]; then mkdir "$3/bin"; cp "$0" "$3/bin/python"; else echo "$*"; fi\n'
    write("tool cache/lib/libpython3.14.so.1.0", "")
    python = Path(write("tool cache/bin/python", script)).resolve()
    python.chmod(0o755)
    done = step("Install Assay", {"steps.python.outputs.python-path": python})
    assert subprocess.check_output([done.outputs["python"], "-m", "assay"], text=True) == "-m assay\n"


def test_no_script_is_interpolated_and_no_refused_request_hides_the_verdict(action):
    steps = action["runs"]["steps"]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    assert [step.get("continue-on-error") for step in steps[1:] if "uses" in step] == [True] * 3
    assert (steps[-1]["name"], steps[-1].get("if")) == ("Give the verdict", None)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not on PATH")
def test_shellcheck_accepts_the_scripts(repository):
    command = ["shellcheck", "-x", *(repository / "action").glob("*.sh")]
    done = subprocess.run(command, cwd=repository, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_target_command_runs_against_its_cassettes_and_is_never_recorded(job, write, cli, monkeypatch):
    write("agent.yaml", "suite: s\ntests: [{id: t, input: Order 7, expected: {must_contain: shipped}}]\n")
    command = [sys.executable, wire_agent.__file__]
    inputs = {"config": "agent.yaml", "cassettes": "my tapes", "target_cmd": shlex.join([*command, "{}"])}
    with ScriptedModel() as model:
        for name, value in (model.variables() | {"OPENAI_API_KEY": "none"}).items():
            monkeypatch.setenv(name, value)
        assert job(**inputs, args="--update").code != 0
        assert not model.requests
        assay.evaluate("agent.yaml", target=[*command, "{}"], cassettes="my tapes", update=True)
    assert job(**inputs).code == 0
    stale = job(**inputs | {"target_cmd": shlex.join([*command, '{"about": "Lose an order."}'])})
    assert stale.code == 2
    assert "the description of the tool" in stale.report("comment.md")
