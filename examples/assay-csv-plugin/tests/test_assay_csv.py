import csv
import io

import pytest
from assay_csv import CsvColumns, CsvReporter
from assay_csv.reporter import cell

import assay
from assay.testing import run_check, run_reporter, sample_runs

RUNS = sample_runs()
TICKET = {"ticket": 7, "question": "Hi", "answer": "Bye", "actions": [{"name": "rm", "input": {"n": 1}}]}


@pytest.mark.parametrize("name", RUNS)
def test_report_has_a_row_per_result_and_the_exit_code(name):
    run = RUNS[name]

    rows = list(csv.DictReader(io.StringIO(run_reporter(CsvReporter, run).decode())))

    assert [row["status"] for row in rows] == [*(r.status for r in run.results), f"exit {run.exit_code}"]
    assert all(text.isprintable() and not text.startswith("=") for row in rows for text in row.values())


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" ＝1", "' ＝1"),
        ("\t=1", "\\t=1"),
        ("a;=1", "a;'=1"),
        ("a=1", "a=1"),
    ],
)
def test_cell_cannot_become_a_formula(text, written):
    assert cell(text) == written


@pytest.mark.parametrize(
    ("episode", "status"),
    [
        ('id,total\n7,"1,5"\n', "pass"),
        ("id\n7", "fail"),
        ("id,total\n7", "fail"),
        ('id,total\n7,"1', "fail"),
        ("", "fail"),
        (assay.Episode(), "error"),
    ],
)
def test_check_reads_the_header_and_every_row(episode, status):
    assert run_check(CsvColumns, {"columns": ["id", "total"]}, episode).status == status


def test_ticket_is_recognised_through_the_entry_point():
    (episode,) = assay.read_traces(TICKET)
    assert (episode.id, episode.prompt, episode.response) == ("7", "Hi", "Bye")
    assert episode.calls == [assay.ToolCall("rm", {"n": 1})]


@pytest.mark.parametrize("change", [{"actions": None}, {"actions": [{}]}, {"answer": 1}])
def test_broken_ticket_is_an_error(change):
    with pytest.raises(assay.AssayError, match="broken ticket record"):
        list(assay.read_traces(TICKET | change))


def test_the_rule_adds_up_the_rows_of_the_calls_that_were_made():
    guard = assay.Guard([{"type": "max_csv_rows", "tool": "export", "argument": "data", "max": 3}])

    sent = ["a\nb", "c\nd", "e", None]

    assert [bool(guard.check("export", {"data": data})) for data in sent] == [True, False, True, False]
