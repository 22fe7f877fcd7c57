"""`mutate` and `run` are one judge: each mutant, applied and run, has the verdict that `mutate` gave it."""

import pytest
from builders import episode, suite

import assay
from assay_core.commands.mutate.mutators import changes

EXIT_CODES = {"killed": {1}, "survivor": {0}, "noCoverage": {0}, "unverified": {2, 3}}


def disagreements(checks, episodes, **options):
    report = assay.mutate(checks, traces=episodes, **options)
    edits = [(n, edit) for n, original in enumerate(episodes) for edit in changes(original)]
    assert len(edits) == len(report.mutants) > 0
    found = []
    for mutant, (n, edit) in zip(report.mutants, edits, strict=True):
        run = assay.evaluate(checks, traces=[*episodes[:n], edit.apply(episodes[n]), *episodes[n + 1 :]], **options)
        if run.exit_code not in EXIT_CODES[mutant.status]:
            found.append((mutant.mutator, mutant.status, run.exit_code))
    return found


def test_they_agree_on_the_recorded_example(repository, monkeypatch):
    monkeypatch.chdir(repository / "examples" / "airline")
    loaded = assay.load_suite("eval.yaml")
    assert disagreements(loaded, list(assay.read_traces(list(loaded.traces)))) == []


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "checks",
    [
        suite({"expected": {"type": "edit_distance", "reference": "ok then", "max": 99}}, settings={"thresholding": {"min_floor": 0.9}}),
        suite({"expected": {"type": "sequence_valid", "rules": [{"type": "max_calls", "tool": "a", "max": 9, "same": "id"}]}, "on_error": "allow"}),
        suite({"quarantine": "flaky"}),
    ],
    ids=["floor", "on_error", "quarantine"],
)  # fmt: skip
def test_they_agree_on_what_settings_excuse_or_add(checks, strict):
    trace = episode([{"tool": "a", "args": {"id": 1}}], response="ok then")
    assert disagreements(checks, list(assay.read_traces(trace)), strict=strict) == []


@pytest.mark.parametrize("max_rate", [0.25, 0.4, 0.5])
def test_they_agree_on_a_rule_that_some_episodes_may_break(max_rate):
    policy = [{"id": "once", "type": "max_calls", "tool": "a", "max": 1, "max_rate": max_rate}]
    episodes = list(assay.read_traces([episode(made) for made in ("a a", "a", "a", "a", "b")]))
    assert disagreements(None, episodes, policy=policy) == []
    assert assay.mutate(policy=policy, traces=episodes).without_kills == ()
