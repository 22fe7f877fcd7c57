from pathlib import Path

import attrs
import pytest
from scripted_model import KEY_VARIABLES, ScriptedModel

import assay

KEY = "k3y0fTh3Auth0r9x7Qz"


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    """Every base URL points at it, and the tests run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    with ScriptedModel() as model:
        for name, value in (model.variables() | dict.fromkeys(KEY_VARIABLES, KEY)).items():
            monkeypatch.setenv(name, value)
        yield model


class Project:
    """A suite whose tests all expect an order to be looked up and found shipped."""

    key = KEY

    def __init__(self):
        self.expected = [
            {"type": "must_contain", "must_contain": "shipped"},
            {"type": "sequence_valid", "sequence": ["get_order"]},
        ]
        self.tests = {"order": "Where is order 7?"}
        self.episodes = []

    def replay(self, target, **options):
        expected = [*self.expected, {"type": "spy"}]
        tests = [{"id": name, "input": prompt, "expected": expected} for name, prompt in self.tests.items()]
        suite = {"suite": "orders", "model": "trace", "tests": tests}
        self.episodes.clear()
        return assay.evaluate(suite, target=target, cassettes="tapes", plugins=[self], **options)

    def record(self, target, **options):
        return self.replay(target, update=True, **options)

    def text(self, name="order"):
        return Path("tapes", f"{name}.json").read_text(encoding="utf-8")

    @assay.hookimpl
    def assay_register_checks(self):
        episodes = self.episodes

        @attrs.frozen
        class Spy:
            def check(self, episode):
                episodes.append(episode)
                return ()

        return {"spy": Spy}


@pytest.fixture
def project():
    return Project()
