"""Stryker reports as agent lines. Expected keys and layouts come from the format's specification."""

import json
import subprocess
from collections import Counter
from hashlib import sha1
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import assay
from assay_reporters.agent.sourcetext import Range, SourceText

UNUSUAL = '\ufeffn += 1;\r\n  n += 1;\r\nf("😀", n > 0);'


def mutant(at=(1, 1, 1, 2), status="Survived", name="A", replacement="x", **more):
    location = {"start": {"line": at[0], "column": at[1]}, "end": {"line": at[2], "column": at[3]}}
    return {"mutatorName": name, "replacement": replacement, "status": status, "location": location, **more}


@pytest.fixture
def convert(write):
    def convert(*mutants, file="a.js", source="abc\n", **more):
        report = {"schemaVersion": "1.0", "files": {file: {"source": source, "mutants": mutants}}, **more}
        return assay.convert(write("mutation.json", json.dumps(report)))

    return convert


@pytest.mark.parametrize(
    ("file", "source", "at", "name", "replacement", "key"),
    [
        ("src/sum.ts", "const s = a + a + a;\n", (1, 13, 1, 14), "ArithmeticOperator", "-", "93f2288d0ea2"),
        ("src/sum.ts", "const s = a + a + a;\n", (1, 17, 1, 18), "ArithmeticOperator", "-", "886b670f93c5"),
        ("src/m.ts", "f(\n  a,\n  b);\n", (1, 1, 3, 5), "BlockStatement", "{}", "411109d4f87a"),
        ("a.js", UNUSUAL, (1, 2, 1, 8), "A", "n -= 1", "0910ba5096d2"),
        ("a.js", UNUSUAL, (2, 3, 2, 9), "A", "n -= 1", "1c1c368682d9"),
        ("a.js", UNUSUAL, (3, 9, 3, 14), "A", "true", "4f924943bc1b"),
    ],
)
def test_keys_match_the_specification(convert, file, source, at, name, replacement, key):
    _, scope, item, _ = convert(mutant(at, name=name, replacement=replacement), file=file, source=source)
    assert (item["key"], scope["keys"]) == (key, [key])


@given(st.lists(st.sampled_from("ab "), min_size=1, max_size=12), st.integers(1, 12), st.integers(0, 3))
def test_key_counts_earlier_copies_of_its_window(lines, first, more):
    padded = [line.strip() for line in lines] + [""] * 20
    window = padded[first - 1 : first + more]
    earlier = sum(padded[at : at + len(window)] == window for at in range(first - 1))
    text = SourceText("f", "\n".join(line.strip() for line in lines), first + more)
    expected = sha1("\0".join(["f", "\n".join(window), "0", "0", "M", "", str(earlier)]).encode()).hexdigest()
    assert text.key(Range(first, 1, first + more, 1), "M", "") == expected[:12]


def test_columns_count_utf16_units(convert):
    _, scope, item, _ = convert(mutant((3, 9, 3, 14), replacement="true"), source=UNUSUAL)
    assert (scope["sourceHash"], item["original"]) == ("58b31e3bef271c96", "n > 0")
    ending = "\\ No newline at end of file\n"
    assert item["patch"] == (
        f'--- a/a.js\n+++ b/a.js\n@@ -3,1 +3,1 @@\n-f("😀", n > 0);\n{ending}+f("😀", true);\n{ending}'
    )
    assert item["rerunExact"] == 'npx stryker run --force --mutate "a.js:3:8-3:13"'


def test_only_javascripts_line_ends_end_a_line(convert):
    assert convert(mutant((3, 1, 3, 2)), source="a\x0c\x85b\u2028c\rd")[2]["original"] == "d"


def test_without_a_replacement_the_patch_is_its_header(convert):
    item = convert(mutant(replacement=None))[2]
    assert item["patch"] == "--- a/a.js\n+++ b/a.js\n"
    assert "replacement" not in item


def test_items_are_grouped_and_their_fields_ordered(convert):
    statuses = "RuntimeError", "Ignored", "NoCoverage", "Timeout", "Survived", "Killed", "Pending", "Skipped"
    untested = mutant(coveredBy=["1"], testsCompleted=0)
    run, scope, *items, summary = convert(untested, *(mutant(status=s, name=s, static=False) for s in statuses))
    assert run == {"kind": "run", "schemaVersion": "3", "tool": "stryker", "disableBail": False}
    kinds = ["survivor", "unverified", "timeout", "noCoverage", "ignored", "invalid"]
    assert [item["kind"] for item in items] == kinds
    assert " ".join(items[0]) == (
        "kind key file location mutatorName replacement original static tests rerun rerunExact sourceHash patch"
    )
    assert (len(scope["keys"]), len(scope["pending"])) == (9, 1)
    assert json.dumps(summary, separators=(",", ":")) == (
        '{"kind":"summary","total":8,"killed":1,"timeout":1,"survived":2,"noCoverage":1,"compileError":0,'
        '"runtimeError":1,"ignored":1,"pending":1,"unverified":1,"mutationScore":40,'
        '"mutationScoreBasedOnCoveredCode":50}'
    )


@pytest.mark.parametrize(("status", "score"), [("Ignored", None), ("NoCoverage", 0), ("Killed", 100)])
def test_scores_at_the_edges(convert, status, score):
    summary = convert(mutant(status=status))[-1]
    assert (summary["mutationScore"], summary["mutationScoreBasedOnCoveredCode"]) == (score, score)


def test_strings_sort_by_utf16_unit(convert):
    lines = convert(mutant(replacement="\uff5e"), mutant(replacement="😀"))
    assert [line["replacement"] for line in lines[2:4]] == ["😀", "\uff5e"]


def test_covering_tests_are_capped_and_idle_tests_listed(convert):
    files = {f"/p/t{n:02}.js": {"tests": [{"id": f"f{n}", "name": "only"}]} for n in range(11)}
    place = {"start": {"line": 7, "column": 1}}
    files["/p/z\\many.js"] = {"tests": [{"id": name, "name": name, "location": place} for name in "dcba"]}
    ids = [test["id"] for entry in files.values() for test in entry["tests"]]
    survivor = mutant(coveredBy=[*ids, "a", "unknown"])
    killed = mutant(status="Killed", coveredBy=["a"], killedBy=[id_ for id_ in ids if id_ != "a"])
    _, _, item, idle, _ = convert(survivor, killed, testFiles=files, projectRoot="/p")
    tests = item["tests"]
    assert (tests["total"], tests["truncated"], len(tests["files"])) == (15, True, 10)
    assert tests["files"][:2] == [
        {"file": "z/many.js", "count": 4, "names": ["a", "b", "c"]},
        {"file": "t00.js", "count": 1, "names": ["only"]},
    ]
    assert idle == {"kind": "testWithoutKills", "name": "a", "file": "z/many.js", "line": 7, "coveredMutants": 2}


def test_reasons_lose_what_differs_between_runs(convert):
    crashed = mutant(status="RuntimeError", statusReason="at file:///p/tmp/sandbox-a1B/src/a.js?vitest=1712:3")
    item = convert(crashed, projectRoot="/p", config={"tempDirName": "tmp"})[2]
    assert (item["status"], item["statusReason"]) == ("RuntimeError", "at src/a.js:3")


def test_run_line_takes_well_typed_settings_and_the_installed_version(convert, write):
    write("node_modules/@stryker-mutator/core/package.json", '{"version": "9.1.0"}')
    run = convert(config={"disableBail": "yes", "concurrency": 4, "mutate": [1], "incremental": True})[0]
    assert list(run.items())[3:] == [
        ("strykerVersion", "9.1.0"),
        ("disableBail", False),
        ("concurrency", 4),
        ("incremental", True),
    ]


def test_a_shell_reads_the_file_name_in_rerun_as_written(convert):
    rerun = convert(mutant(), file="routes/$id.tsx")[2]["rerun"]
    assert rerun == r'npx stryker run --incremental --mutate "routes/\$id.tsx"'


@pytest.mark.parametrize("at", [(0, 0, 0, 0), (2, 1, 1, 1), (1, 2, 9, 9)])
def test_odd_positions_are_kept_as_reported(convert, at):
    assert convert(mutant(at))[2]["location"] == mutant(at)["location"]


@pytest.mark.parametrize(
    ("broken", "message"),
    [({"status": None}, "`status` must be a string"), (mutant((1, 1, 10**9, 1)), "far past the end")],
)
def test_a_broken_mutant_is_named_by_its_pointer(convert, broken, message):
    with pytest.raises(assay.AssayError, match=message) as caught:
        convert(mutant(), mutant() | broken)
    assert str(caught.value.findings[0].location).startswith("mutation.json#/files/a.js/mutants/1")


@pytest.mark.parametrize(("version", "accepted"), [("1", True), ("2.0.0", True), ("3", False), ("10", False)])
def test_versions_that_the_report_schema_allows_are_read(write, cli, version, accepted):
    report = write("m.json", json.dumps({"schemaVersion": version, "files": {}}))
    assert cli("convert", report).code == (0 if accepted else 2)


@pytest.mark.parametrize(
    ("name", "key", "kinds", "total"),
    [
        ("js-svelte", "4c85562f8469", {"survivor": 3, "timeout": 3, "noCoverage": 6}, 25),
        ("js-svelte", "257e3e661742", {"scope": 2}, 25),
        ("scala", "6692eb0b0659", {"survivor": 69, "scope": 32}, 231),
        ("csharp-legacy", "dcebff66fbdb", {"survivor": 11, "timeout": 1, "invalid": 0}, 15),
    ],
)
def test_public_reports_convert(shared, name, key, kinds, total):
    lines = assay.convert(shared / f"corpus/mutation/{name}.mutation.json")
    found = Counter(line["kind"] for line in lines)
    assert {kind: found[kind] for kind in kinds} == kinds
    assert any(key in line.get("keys", ()) for line in lines)
    assert lines[-1]["total"] == total


@pytest.mark.parametrize("name", ["js-svelte", "scala"])
def test_git_applies_every_patch_of_a_public_report(shared, write, name):
    path = shared / f"corpus/mutation/{name}.mutation.json"
    files = json.loads(path.read_bytes())["files"]
    items = [line for line in assay.convert(path) if "patch" in line]
    assert items
    for item in items:
        source, start = files[item["file"]]["source"], item["location"]["start"]
        # git takes no absolute path, and the format keeps the report's own.
        write("target", source.encode())
        patch = "--- a/target\n+++ b/target\n" + item["patch"].split("\n", 2)[2]
        subprocess.run(["git", "apply", "--unidiff-zero"], input=patch.encode(), check=True, capture_output=True)
        at = sum(len(line) + 1 for line in source.split("\n")[: start["line"] - 1]) + start["column"] - 1
        expected = source[:at] + item["replacement"] + source[at + len(item["original"]) :]
        assert Path("target").read_bytes().decode() == expected
