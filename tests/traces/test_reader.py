"""Which format a record goes to, and what becomes of one that none takes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import assay

RUN = {"prompt": "Go", "response": "Done", "tool_calls": [{"tool": "get", "args": {}}]}


@pytest.mark.parametrize("between", [[], [{"type": "footer"}]])
def test_an_unknown_record_alone_in_the_last_share_counts_against_the_last_episode(between, write, monkeypatch):
    monkeypatch.setattr("assay_core.engine.workers.SHARE_BYTES", 10)
    options = {"policy": {"deny": ["delete"]}, "traces": write("runs.jsonl", [RUN, RUN, *between, {"type": "zq"}])}
    serial = assay.evaluate(**options)
    assert (serial.exit_code, serial.summary.episodes) == (3, 2)
    with ThreadPoolExecutor(2) as executor:
        assert assay.evaluate(**options, executor=executor) == serial


def test_an_object_in_a_list_is_refused_by_its_own_type(read):
    class Report:
        pass

    with pytest.raises(assay.AssayError, match="an object of the type `Report`"):
        read([[Report()]])


def test_a_line_of_another_format_among_calls_is_not_taken_for_one(read, write):
    call = {"tool": "get", "args": {}}
    episodes = read(write("mixed.jsonl", [call, call, RUN, call]))
    assert [(episode.prompt, len(episode.calls)) for episode in episodes] == [("Go", 1), (None, 3)]
