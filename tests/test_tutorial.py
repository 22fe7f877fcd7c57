"""The tutorial's commands run in order, in one shell, and print what the page shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from builders import git
from pages import ROOT, blocks, is_shown, steps

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs bash")

TUTORIAL = ROOT / "docs" / "tutorial.md"
STEPS = [step for language, text in blocks(TUTORIAL, "sh|console") for step in steps(language, text)]
IDENTITY = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs the tutorial from a clone, checks each step, and moves to the project that it made."""
    clone = tmp_path / "assay"
    clone.mkdir()
    for name in ("examples", "src", "pyproject.toml", "README.md", "LICENSE"):
        (clone / name).symlink_to(ROOT / name)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def follow(steps):
        script = ""
        for number, step in enumerate(steps):
            log = shlex.quote(str(tmp_path / f"{number}.log"))
            if step.exit_code == 0:
                script += f"{{ {step.commands}\n}} > {log} 2>&1\n"
            else:
                script += f"code=0; {step.commands} > {log} 2>&1 || code=$?; test $code = {step.exit_code}\n"
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=clone, env=os.environ | IDENTITY)
        printed = [path.read_text() for number in range(len(steps)) if (path := tmp_path / f"{number}.log").exists()]
        assert (done.returncode, len(printed)) == (0, len(steps)), printed[-1]
        for step, output in zip(steps, printed, strict=True):
            assert is_shown(step.shown, output), f"{step.commands}\n{output}"
        monkeypatch.chdir(tmp_path / "refunds")

    return follow


def test_the_tutorial_runs_on_the_packages_that_are_installed(follow):
    pytest.importorskip("openai")
    installing = re.compile(r"(?m)^(python3 -m venv|pip) .*$")
    follow([step._replace(commands=installing.sub(":", step.commands)) for step in STEPS])
    assert git("status", "--porcelain").stdout == b""
    assert b"+Refund up to 250 yourself." in git("diff", "main").stdout


@pytest.mark.frameworks
def test_the_tutorial_runs_as_written_and_commits_the_wheel_that_its_workflow_installs(follow, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    follow(STEPS)
    workflow = yaml.safe_load(Path(".github/workflows/assay.yml").read_text())
    assert git("ls-files", "*.whl").stdout.decode().split() == [workflow["env"]["ASSAY_SOURCE"]]


def test_the_loop_in_the_readme_is_taken_from_the_tutorial():
    lines = [line for _, text in blocks(ROOT / "README.md", "text") for line in text.splitlines()]
    tutorial = TUTORIAL.read_text(encoding="utf-8")
    assert lines
    assert [line for line in lines if line not in tutorial] == []
