"""`convert` as a command and a function: what it reads, and where it writes."""

import json
from pathlib import Path

import pytest

import assay

PLACE = {"start": {"line": 1, "column": 1}, "end": {"line": 1, "column": 2}}
MUTANT = {"id": "0", "mutatorName": "A", "replacement": "b", "status": "Survived", "location": PLACE}


@pytest.fixture
def source(write):
    report = {"schemaVersion": "1.0", "files": {"a.js": {"source": "a\n", "mutants": [MUTANT]}}}
    return write("reports/mutation/mutation.json", json.dumps(report))


def test_the_library_returns_lines_and_writes_nothing(source, capsys):
    assert [line["kind"] for line in assay.convert()] == ["run", "scope", "survivor", "summary"]
    assert capsys.readouterr() == ("", "")
    assert [path.as_posix() for path in Path().rglob("*.*")] == [source]


def test_the_command_prints_compact_lines_and_exits_0_despite_a_survivor(source, cli):
    compact = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in assay.convert())
    assert cli("convert") == (0, compact, "")
    for flag in "--output=out/a.jsonl", "--report=agent=out/b.jsonl":
        assert cli("convert", source, flag) == (0, "", "")
    assert Path("out/a.jsonl").read_text() == Path("out/b.jsonl").read_text() == compact


def test_a_converted_report_is_gated_against_the_sources_on_disk(source, cli, write):
    cli("convert", "--output", "reports/mutation/agent.jsonl")
    assert cli("gate").code == 3
    write("a.js", "a\n")
    assert cli("gate").code == 1


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["missing.json"], 2, "cannot read missing.json"),
        (["reports"], 2, "cannot read reports"),
        (["--output", "reports/mutation/mutation.json"], 2, "is an input"),
        (["--output", "reports/mutation/mutation.json/below"], 3, "cannot write"),
        (["--report", "junit=junit.xml"], 2, "cannot be converted to `junit`"),
        (["--report", "agent"], 2, "is not NAME=PATH"),
        (["--report", "agent=a", "--report", "agent=b"], 2, "repeats a reporter"),
    ],
)
def test_mistakes_are_named_and_leave_the_source_alone(source, cli, words, code, said):
    before = Path(source).read_bytes()
    finished = cli("convert", *words)
    assert (finished.code, finished.out) == (code, "")
    assert said in finished.err
    assert Path(source).read_bytes() == before


def test_broken_json_is_located(write, cli):
    assert "m.json:2:12" in cli("convert", write("m.json", '{\n  "files": }')).err
