"""The two example agents, run as their READMEs say."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import assay

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not on PATH")


@pytest.mark.parametrize(
    ("example", "command", "broken"),
    [
        ("python-agent", [sys.executable, "agent.py"], {"small_refunds", "trace_must_call_tool"}),
        pytest.param("node-agent", ["node", "agent.mjs"], {"keys_stay_inside"}, marks=needs_node),
    ],
)
def test_the_documented_change_turns_a_green_gate_red(repository, tmp_path, monkeypatch, cli, example, command, broken):
    monkeypatch.chdir(shutil.copytree(repository / "examples" / example, tmp_path / example))
    subprocess.run(command, check=True)
    assert cli("run", "--strict").code == 0
    assert assay.evaluate("eval.yaml").findings == ()

    old, new = re.search(r"```diff\n-(.*)\n\+(.*)\n```", Path("README.md").read_text()).groups()
    agent = Path(command[1])
    agent.write_text(agent.read_text().replace(old, new))
    subprocess.run(command, check=True)
    assert cli("run").code == 1
    assert {finding.rule for finding in assay.evaluate("eval.yaml").findings} == broken


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
@pytest.mark.parametrize("example", ["python-agent", "node-agent"])
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(repository, tmp_path, example):
    # actionlint reads a local action only inside a repository.
    (tmp_path / ".git").mkdir()
    shutil.copy(repository / "action.yml", tmp_path)
    shutil.copytree(repository / "examples" / example / ".github", tmp_path / ".github")
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
