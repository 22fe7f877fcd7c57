import gc

import pytest

import assay
from assay_core.engine.judge import EpisodeJudge

POLICY = {"deny": ["exec"]}
USUAL = (1234, 10, 10)


def record():
    return {"prompt": "Go.", "response": "Done.", "tool_calls": [{"tool": "look", "args": {}}]}


@pytest.fixture
def thresholds(monkeypatch):
    """The collector's first threshold at each episode that is judged."""
    seen = []
    examine = EpisodeJudge.examine

    def watched(*args):
        seen.append(gc.get_threshold()[0])
        return examine(*args)

    monkeypatch.setattr(EpisodeJudge, "examine", watched)
    before = gc.get_threshold()
    gc.set_threshold(*USUAL)
    yield seen
    gc.set_threshold(*before)


def test_the_threshold_is_raised_for_a_replay_and_put_back(thresholds):
    before = gc.get_threshold()
    assay.evaluate(policy=POLICY, traces=record(), autoload=False)
    assay.explain(record(), POLICY, autoload=False)
    assert len(thresholds) == 2
    assert min(thresholds) > 100 * USUAL[0]
    with pytest.raises(assay.AssayError):
        assay.evaluate(policy=POLICY, traces="absent.jsonl", autoload=False)
    assert gc.get_threshold() == before


def test_the_users_code_runs_under_the_users_threshold(thresholds):
    class Listener:
        def assay_result(self, result):
            pass

    suite = {"suite": "s", "tests": [{"id": "a", "input": "Go.", "expected": {"type": "equals", "equals": "Done."}}]}
    assay.evaluate(policy=POLICY, traces=record(), plugins=[Listener()])
    assay.evaluate(policy=POLICY, traces=iter([record()]))
    assay.evaluate(suite, target=lambda prompt: "Done.")
    assert thresholds == [USUAL[0]] * 3


def test_a_collector_that_is_off_stays_off(thresholds):
    gc.set_threshold(0)
    assay.evaluate(policy=POLICY, traces=record(), autoload=False)
    assert thresholds == [0]
