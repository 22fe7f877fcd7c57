"""Whatever a saved report holds, its reader gives a result or an `AssayError`."""

import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import assay
from assay_reporters.agent import views
from assay_reporters.agent.jsonl import encode

PLACE = {"start": {"line": 1, "column": 1}, "end": {"line": 1, "column": 2}}
ITEM = {"key": "k", "file": "a", "location": PLACE, "restsOn": [{"file": "a", "startLine": 1}], "test": "t"}
ITEM |= {"rule": "r", "episode": "e", "message": "m", "patch": "p", "actual": 1, "mutatorName": "M"}
RUN = {"kind": "run", "schemaVersion": "assay/1", "mode": "run", "filter": {"tests": []}, "shard": "1/1"}
AGENT = [
    {"kind": "scope", "file": "-", "keys": ["k"], "pending": [], "tests": ["t"], "sourceHash": None},
    {"kind": "failure", **ITEM},
    {"kind": "survivor", **ITEM},
    {"kind": "summary", "exitCode": 1, "total": 1, "survived": 1, "reasonCode": "E"},
]
MUTANT = {"mutatorName": "M", "replacement": "", "status": "Survived", "location": PLACE, "coveredBy": ["1"]}
STRYKER = {
    "schemaVersion": "1",
    "projectRoot": "/p",
    "config": {"tempDirName": "t", "mutate": ["a"], "concurrency": 1},
    "testFiles": {"t": {"tests": [{"id": "1", "name": "n", "location": PLACE}]}},
    "files": {"a": {"source": "😀b\n", "mutants": [MUTANT, MUTANT | {"status": "Ignored", "statusReason": ""}]}},
}
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 2, 10**30, 1.5, float("nan"), "", "\0", "\ud800", "a" * 5000, "3"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["file", "line"]), inner),
    max_leaves=3,
)
many = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@st.composite
def damaged(draw, original):
    document = json.loads(json.dumps(original))
    for _ in range(draw(st.integers(1, 2))):
        places = list(slots(document))
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        parent[key] = copy.deepcopy(draw(VALUES))
    return document


def outcome(action):
    try:
        return action()
    except assay.AssayError as error:
        return error.findings[0].code


@many
@given(lines=damaged([RUN, *AGENT]) | damaged([{"kind": "run", "schemaVersion": "3"}, *AGENT]))
def test_damaged_agent_reports(write, lines):
    def judge():
        result = assay.gate(write("agent.jsonl", lines), baseline=write("base.jsonl", lines[:2] + lines[3:]))
        list(views.text(result)), list(views.annotations(result)), list(encode(result.lines))
        return result.exit_code

    assert outcome(judge) in (0, 1, 3, "E_REPORT_INVALID")


@many
@given(report=damaged(STRYKER))
def test_damaged_stryker_reports(write, report):
    path = write("mutation.json", json.dumps(report))
    assert outcome(lambda: assay.convert(path, output="out")[-1]["kind"]) in ("summary", "E_REPORT_INVALID")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.binary())
def test_arbitrary_bytes(write, data):
    assert outcome(lambda: assay.gate(write("file", data)).exit_code) in (3, "E_REPORT_INVALID")
    assert outcome(lambda: assay.convert("file")) == "E_REPORT_INVALID"


@pytest.mark.parametrize("depth", [300, 1020, 100_000])
def test_deep_nesting_is_no_crash(write, cli, depth):
    item = '{"kind":"failure","key":"k","actual":' + "[" * depth + "]" * depth + "}"
    path = write("agent.jsonl", "\n".join([json.dumps(RUN), item, json.dumps(AGENT[-1])]))
    assert cli("gate", path).code in (1, 2)
