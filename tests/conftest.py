"""Fixtures that every test may use."""

import json
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from assay.cli import main

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _quiet_environment(monkeypatch):
    for name in (
        "GITHUB_ACTIONS",
        "GITHUB_STEP_SUMMARY",
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "OPENAI_BASE_URL",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_AUTH_TOKEN",
        "NO_COLOR",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def repository():
    """The root of this repository."""
    return ROOT


@pytest.fixture
def shared():
    """The folder of public data beside the repository."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("the public corpus is not at ../shared")
    return folder


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Moves to an empty folder. `write(name, content)` takes text, bytes, or a list of JSONL records."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        elif isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n")
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def cli(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        return Finished(code, *capsys.readouterr())

    return cli
