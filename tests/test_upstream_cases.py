"""Upstream's own suites give upstream's outcomes."""

import json

import pytest


@pytest.mark.parametrize("number", range(22))
def test_case_gives_the_stated_exit_code_and_statuses(number, shared, cli, monkeypatch):
    folder = shared / "corpus" / "upstream"
    case = json.loads((folder / "cases.json").read_text())[number]
    monkeypatch.chdir(folder / case["dir"])
    trace = ["--trace-file", case["trace"]] if case["trace"] else []

    done = cli("run", "--config", case["config"], *trace, *case["args"], "--report", "json=-")

    statuses = {result["test_id"]: result["status"] for result in json.loads(done.out)["results"]}
    assert (done.code, statuses) == (case["exit"], case["statuses"])
