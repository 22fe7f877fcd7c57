"""The two example agents, run as their READMEs say."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import assay

AGENTS = {"python-agent": "agent.py", "node-agent": "agent.mjs"}


@pytest.fixture
def example(name, repository, tmp_path, monkeypatch):
    """Moves to a copy of the example. Gives its README."""
    source = repository / "examples" / name
    if name == "python-agent":
        pytest.importorskip("openai")
    elif not (shutil.which("node") and (source / "node_modules").is_dir()):
        pytest.skip("needs node, and `npm ci` in examples/node-agent")
    monkeypatch.chdir(shutil.copytree(source, tmp_path / name, ignore=shutil.ignore_patterns("node_modules")))
    os.symlink(source / "node_modules", "node_modules")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    return Path("README.md").read_text()


def run(readme, which):
    """The README's first command replays, and its second records."""
    words = shlex.split(re.findall(r"(?m)^.*assay run --.*$", readme)[which])
    if which == 0:
        return assay.evaluate("eval.yaml", target=shlex.split(words[3]), cassettes=words[5])
    subprocess.run([*words, "--report", "json=run.json"], capture_output=True, check=False)
    return assay.load_run("run.json")


def edit(readme, name, number):
    old, new = re.findall(r"```diff\n-(.*)\n\+(.*)\n```", readme)[number]
    agent = Path(AGENTS[name])
    assert agent.read_text().count(old) == 1
    agent.write_text(agent.read_text().replace(old, new))


@pytest.mark.frameworks
@pytest.mark.parametrize("name", AGENTS)
def test_the_committed_cassettes_are_the_scripted_models_and_survive_the_refactoring(example, name):
    committed = {path: path.read_bytes() for path in Path("cassettes").iterdir()}
    shutil.rmtree("cassettes")
    assert run(example, 1).passed
    assert {path: path.read_bytes() for path in Path("cassettes").iterdir()} == committed
    edit(example, name, 2)
    assert run(example, 0).findings == ()


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "number", "difference", "broken"),
    [
        ("python-agent", 0, "the system prompt differs from the recording at line 2, in 2 tests", {"small_refunds", "trace_must_call_tool"}),
        ("python-agent", 1, "the result of the tool `get_order` differs", {"trace_must_call_tool"}),
        ("node-agent", 0, "the system prompt differs from the recording at line 2, in 2 tests", {"keys_stay_inside"}),
        ("node-agent", 1, "the result of the tool `read_file` differs", {"keys_stay_inside"}),
    ],
)  # fmt: skip
def test_a_bad_edit_is_stale_and_then_red(example, name, number, difference, broken):
    edit(example, name, number)
    stale = run(example, 0)
    assert stale.exit_code == 2
    assert difference in stale.reason.message
    recorded = run(example, 1)
    assert (recorded.exit_code, {finding.rule for finding in recorded.findings}) == (1, broken)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
@pytest.mark.parametrize("example", ["python-agent", "node-agent"])
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(repository, tmp_path, example):
    # actionlint reads a local action only inside a repository.
    (tmp_path / ".git").mkdir()
    shutil.copy(repository / "action.yml", tmp_path)
    shutil.copytree(repository / "examples" / example / ".github", tmp_path / ".github")
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
