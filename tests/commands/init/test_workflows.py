import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import wire_agent
import yaml
from scripted_model import ScriptedModel

import assay
from assay_core.commands.init.workflows import source_of

GITHUB = ".github/workflows/assay.yml"
needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")


@pytest.fixture(autouse=True)
def _local_copy_in_an_empty_folder(write, monkeypatch):
    monkeypatch.setattr("assay_core.commands.init.project.installed_source", lambda: None)


def load(name):
    return yaml.safe_load(Path(name).read_text())


def script(name):
    return next(step["run"] for step in load(GITHUB)["jobs"]["assay"]["steps"] if step.get("name") == name)


def bash(text, **env):
    env = os.environ | env | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    return subprocess.run(["bash", "-ec", text], env=env, capture_output=True, text=True, check=False)


def misbehave():
    trace = Path("traces/hello.jsonl")
    trace.write_text(trace.read_text().replace("search_files", "Bash"))


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
@pytest.mark.parametrize("project", ["package.json", "pyproject.toml", "requirements.txt"])
@pytest.mark.parametrize("command", [None, "./agent --fast"])
def test_actionlint_accepts_the_workflow(write, project, command):
    write(project, "")
    assay.init(ci="github", target_cmd=command)
    done = subprocess.run(["actionlint", GITHUB], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
    assert ("npm ci" in Path(GITHUB).read_text()) == (project == "package.json")


@needs_bash
def test_the_github_job_gates_both_suites():
    assay.init(ci="github")
    assert load(GITHUB)["jobs"]["assay"]["strategy"]["matrix"] == {"suite": ["eval.yaml", "ci-eval.yaml"]}
    misbehave()
    assert bash(script("Run the gate"), SUITE="ci-eval.yaml", GITHUB_OUTPUT="green").returncode == 0
    assert bash(script("Run the gate"), SUITE="eval.yaml", GITHUB_OUTPUT="red").returncode == 1
    assert Path("green").read_text() == "exit-code=0\n"
    assert Path("red").read_text() == "exit-code=1\nfindings=true\n"
    assert Path(".assay/reports/comment.md").read_text().endswith("<!-- assay-suite: eval.yaml -->\n")


@needs_bash
def test_the_gitlab_job_gates_and_writes_its_report():
    assay.init(ci="gitlab")
    job = load(".gitlab-ci.yml")["assay"]
    assert bash(job["script"][0], **job["variables"]).returncode == 2
    assert bash(job["script"][1], SUITE="eval.yaml").returncode == 0
    misbehave()
    assert bash(job["script"][1], SUITE="eval.yaml").returncode == 1
    assert "Bash" in Path(job["artifacts"]["reports"]["junit"]).read_text()


@needs_bash
def test_without_a_source_the_job_stops_and_names_the_line():
    assert "Fill in the line `ASSAY_SOURCE`" in assay.init(ci="github").notes[0]
    done = bash(script("Install Assay"), **load(GITHUB)["env"])
    assert done.returncode == 2
    assert "Fill in ASSAY_SOURCE" in done.stdout


def test_a_recorded_source_is_filled_in(monkeypatch):
    source = "git+https://example.com/assay.git@abc#subdirectory=py"
    monkeypatch.setattr("assay_core.commands.init.project.installed_source", lambda: source)
    assert assay.init(ci="github").notes == ()
    assert load(GITHUB)["env"] == {"ASSAY_SOURCE": source}


VCS = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("recorded", "source"),
    [
        ({"url": "https://me:secret@example.com/a.git", **VCS}, "git+https://example.com/a.git@abc"),
        ({"url": "ssh://git@example.com/a.git", **VCS}, "git+ssh://git@example.com/a.git@abc"),
        (
            {"url": "https://example.com/a.zip", "archive_info": {"hashes": {"sha256": "f"}}, "subdirectory": "p"},
            "https://example.com/a.zip#sha256=f&subdirectory=p",
        ),
        ({"url": "https://example.com/a.whl?signature=1", "archive_info": {}}, None),
        ({"url": "https://example.com/${{x}}.git", **VCS}, None),
        ({"url": "file:///src/assay", "dir_info": {}}, None),
        ([], None),
    ],
)
def test_the_source_is_pinned_and_holds_no_login(recorded, source):
    assert source_of(recorded) == source


def test_an_existing_gitlab_pipeline_gets_a_file_to_include(write):
    write(".gitlab-ci.yml", "build: {script: [make]}")
    report = assay.init(ci="gitlab")
    assert report.notes[0] == "Add `- local: .gitlab/assay.yml` under `include:` in .gitlab-ci.yml."
    assert list(load(".gitlab/assay.yml")) == ["assay"]


def test_a_kept_workflow_that_gates_only_the_sample_is_reported(write):
    write(GITHUB, "run: assay ci --config ci-eval.yaml")
    assert "does not name eval.yaml" in assay.init(ci="github").notes[0]


def test_a_workflow_below_the_repository_root_is_reported():
    Path(".git").mkdir()
    assert "only at the repository's root" in assay.init("agent", ci="github").notes[-1]


def test_the_github_job_runs_in_a_merge_queue_and_uploads_for_forks():
    assay.init(ci="github")
    # YAML 1.1 reads the key `on` as true.
    assert set(load(GITHUB)[True]) == {"pull_request", "merge_group", "push"}
    conditions = {step.get("name"): step.get("if") for step in load(GITHUB)["jobs"]["assay"]["steps"]}
    assert ["SAME_REPOSITORY" in conditions[name] for name in ("Upload SARIF", "Find the comment")] == [False, True]


@needs_bash
@pytest.mark.parametrize("ci", ["github", "gitlab"])
def test_a_job_with_a_target_command_runs_the_agent_against_its_cassettes(write, cli, monkeypatch, ci):
    write("eval.yaml", "suite: s\ntests: [{id: t, input: Order 7, expected: {must_contain: shipped}}]\n")
    shutil.copy(wire_agent.__file__, "my agent.py")
    command = """python 'my agent.py' '{"system": "Be kind."}'"""
    report = json.loads(
        cli("init", "--ci", ci, "--target-cmd", command, "--cassettes", "tapes", "--format", "json").out
    )
    assert "ci-eval.yaml" not in report["created"]
    with ScriptedModel() as model:
        assert bash(report["command"], OPENAI_API_KEY="none", **model.variables()).returncode == 0
    gate = script("Run the gate") if ci == "github" else load(".gitlab-ci.yml")["assay"]["script"][-1]
    assert bash(gate, SUITE="eval.yaml", GITHUB_OUTPUT="out").returncode == 0
    write("my agent.py", "def broken(:\n")
    assert bash(gate, SUITE="eval.yaml", GITHUB_OUTPUT="out").returncode == 3


@pytest.mark.parametrize("command", ["", "run $HOME", "run\nrm", "run 'open", "run --password hunter2x9Qz"])
def test_a_target_command_that_a_workflow_cannot_hold_writes_nothing(command):
    with pytest.raises(assay.AssayError, match="target command"):
        assay.init(ci="github", target_cmd=command)
    assert os.listdir() == []
