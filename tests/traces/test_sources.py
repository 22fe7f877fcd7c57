"""Finding files, turning them into records, and choosing a format for each record."""

import bz2
import gzip
import io
import json
import math
import subprocess
import sys

import pytest

import assay
from assay_core.safety import limits

RECORD = {"id": "e", "prompt": "p", "tool_calls": [{"tool": "a", "args": {}}]}
LINE = json.dumps(RECORD).encode()


@pytest.mark.parametrize(
    "content",
    [
        LINE,
        b"\xef\xbb\xbf" + LINE + b"\r\n",
        b"\n\n# note\n" + LINE + b"\n \n",
        b"\xef\xbb\xbf" + json.dumps([RECORD], indent=1).replace("\n", "\r\n").encode(),
    ],
)
def test_files_as_people_save_them(one, write, content):
    assert one(write("t.jsonl", content)) == one(RECORD)


def test_json_as_python_writes_it(one, write):
    args = {"nan": math.nan, "cut": "a\ud83d", "id": 2**127 + 1}
    read = one(write("t.jsonl", [{"tool": "a", "args": args}])).calls[0].args
    assert (math.isnan(read["nan"]), read["cut"], read["id"]) == (True, "a\ufffd", 2**127 + 1)


def test_folders_globs_and_gzip(read, write):
    write("runs/b/2.jsonl.gz", gzip.compress(LINE))
    write("runs/1.json", LINE)
    write("runs/notes.txt", "no trace")
    assert [episode.location.file for episode in read("runs")] == ["runs/1.json", "runs/b/2.jsonl.gz"]
    assert len(read("runs/**/*.gz")) == 1
    assert len(read(["runs", "runs/1.json"])) == 2


def test_standard_input(one, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LINE)))
    assert one("-").location.file == "<stdin>"


@pytest.mark.parametrize("path", ["none.jsonl", "*.none", "."])
def test_a_path_without_traces(refused, write, path):
    assert refused(path).code == "E_TRACE_NOT_FOUND"


@pytest.mark.parametrize("content", [b"", b"\n", b"[]", b"{}", b"null", b'{"type": "heartbeat"}', b'{"messages": []}'])
def test_a_file_without_an_episode(refused, write, content):
    assert refused(write("t.json", content)).code == "E_TRACE_INVALID"


@pytest.mark.parametrize("bad", [LINE[:20], b"oops", b'{"type": "new", "data": {"tool_calls": [{}]}}'])
def test_a_broken_line_is_named(refused, write, bad):
    finding = refused(write("t.jsonl", LINE + b"\n" + bad))
    assert (finding.location.file, finding.location.line) == ("t.jsonl", 2)
    assert finding.actual


def test_a_cut_off_gzip(refused, write):
    assert refused(write("t.jsonl.gz", gzip.compress(LINE)[:-9])).code == "E_TRACE_INVALID"


def test_limits(refused, write, monkeypatch):
    monkeypatch.setattr(limits, "GZIP_FREE_BYTES", 0)
    assert refused(write("t.jsonl.gz", gzip.compress(b" " * 5_000_000))).code == "E_LIMIT"
    assert "nested" in refused(write("deep.json", b"[" * 100_000)).message
    monkeypatch.setattr(limits, "JSON_RECORD_BYTES", 10)
    assert refused(write("t.jsonl", LINE)).code == "E_LIMIT"


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_record_of_an_unknown_type_counts_against_an_episode_beside_it(write, position):
    records = [RECORD, RECORD]
    records.insert(position, {"type": "deed", "what": "wipe"})
    run = assay.evaluate(policy={"deny": ["wipe"]}, traces=write("t.jsonl", records))
    (finding,) = [finding for finding in run.findings if finding.code == "E_CALLS_HIDDEN"]
    assert (run.exit_code, run.summary.episodes, finding.location.line) == (3, 2, position + 1)


def test_a_stream_that_ends_in_an_unknown_record_is_refused(refused):
    assert "no known trace format" in refused(iter([RECORD, {"type": "deed"}])).message


def test_a_record_of_metadata_trips_nothing(write):
    path = write("t.jsonl", [{"type": "metadata", "host": "ci"}, RECORD, {"type": "heartbeat"}])
    run = assay.evaluate(policy={"deny": ["wipe"]}, traces=path)
    assert (run.exit_code, list(run.findings)) == (0, [])


@pytest.mark.parametrize("name", ["a.jsonl.1", "a.jsonl.2.gz", "a.jsonl.2026-01-31_10-00", "a.json-20260131.gz"])
def test_a_folder_reads_rotated_logs(read, write, name):
    write(f"runs/{name}", gzip.compress(LINE) if name.endswith(".gz") else LINE)
    assert [episode.location.file for episode in read("runs")] == [f"runs/{name}"]


def test_a_folder_names_the_files_that_it_skips(write):
    for name in "a.jsonl", "b.log", "deep/c.jsonl.bak", ".gitkeep":
        write(f"runs/{name}", LINE)
    run = assay.evaluate(policy={"deny": ["wipe"]}, traces="runs")
    (notice,) = run.diagnostics
    assert notice.message.endswith(": runs/b.log, runs/deep/c.jsonl.bak")
    assert run.exit_code == 0


def test_a_log_that_is_packed_in_another_way_is_refused_not_skipped(refused, write):
    write("runs/a.jsonl", LINE)
    write("runs/a.jsonl.1.bz2", bz2.compress(LINE))
    assert "bzip2" in refused("runs").message


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"PK\3\4\24\0\0\0", "a zip"),
        (gzip.compress(LINE), "gzip"),
        (b"# saved\nmessages:\n- role: user\n", "YAML"),
        (b"tool,args\npay,7\n", "CSV"),
        (b"data: " + LINE, "server-sent events"),
        (b"<!doctype html>", "HTML"),
    ],
)
def test_a_file_that_is_not_json_is_refused_by_what_it_is(refused, write, content, what):
    finding = refused(write("t.json", content))
    assert what in finding.message
    assert finding.fix


def test_an_unknown_record_is_refused_with_the_closest_format(refused):
    fix = refused({"method": "run", "params": {}}).fix
    assert "`mcp`" in fix
    assert "assay_register_trace_formats" in fix


def test_an_unknown_object_is_refused_by_its_type(refused):
    class Transcript:
        pass

    assert "an object of the type `Transcript`" in refused(Transcript()).message


@pytest.mark.parametrize("name", ["assay", "calls", "mcp", "codex", "anthropic", "otel-genai"])
def test_a_named_format_that_does_not_fit_is_an_error(refused, name):
    chat = {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "wipe"}}]}]}
    assert f"not in the format `{name}`" in refused(chat, trace_format=name).message


def test_own_records_import_no_other_format(write):
    code = "import assay, sys; list(assay.read_traces('t.jsonl')); print(*sys.modules)"
    write("t.jsonl", [RECORD])
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "assay_core.traces.native.records" in loaded
    assert "assay_core.traces.builder" not in loaded


def test_indented_documents_that_follow_each_other(read, write):
    document = json.dumps(RECORD, indent=4)
    size = len(document.splitlines())
    episodes = read(write("t.txt", f"{document}\n{document}\n\n{document}\n".replace("\n", "\r\n").encode()))
    assert [episode.location.line for episode in episodes] == [1, size + 1, 2 * size + 2]


@pytest.mark.parametrize("rest", ['{"id": ', "oops", "}"])
def test_what_is_broken_after_a_document_is_named(refused, write, rest):
    document = json.dumps(RECORD, indent=4)
    finding = refused(write("t.json", f"{document}\n{rest}"))
    assert "not valid JSON" in finding.message
    assert finding.location.line == len(document.splitlines()) + 1
