"""`gate --since` in real git repositories."""

import gzip
import json
import os
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import assay

RUN = {"kind": "run", "schemaVersion": "assay/1", "tool": "assay", "mode": "run"}
STRYKER = {"kind": "run", "schemaVersion": "3", "tool": "stryker"}
LINES = "a: 1\nb: 1\nc: 1\nd: 1\ne: 1\nf: 1\n"


def git(*words):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], check=True)


def commit():
    git("add", "-A")
    git("commit", "-qm", "change", "--allow-empty")


@pytest.fixture(autouse=True)
def _repository(write, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git("init", "-qb", "main")
    write("t.yaml", LINES)
    commit()


def save(files, items, run=RUN):
    scopes = [
        {"kind": "scope", "file": file, "sourceHash": sha256(Path(file).read_bytes()).hexdigest()[:16]}
        for file in files
    ]
    lines = [run, *scopes, *items, {"kind": "summary", "exitCode": 0, "total": 1}]
    Path("agent.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return "agent.jsonl"


def counts(file="t.yaml", first=3, last=4, since="main"):
    """Whether a violation that rests on these lines fails the gate."""
    item = {"kind": "violation", "key": "k", "restsOn": [{"file": file, "startLine": first, "endLine": last}]}
    return {0: False, 1: True}[assay.gate(save([file], [item]), since=since).exit_code]


@pytest.mark.parametrize(
    ("old", "new", "span", "expected"),
    [
        pytest.param("", "", (3, 4), False, id="untouched"),
        pytest.param("c: 1", "c: 2", (3, 4), True, id="edit inside"),
        pytest.param("a: 1", "a: 2", (3, 4), False, id="edit elsewhere"),
        pytest.param("a: 1", "a: 2", (None, None), True, id="edit in a whole file"),
        pytest.param("b: 1", "b: 2", (3, 4), False, id="edit of the line above"),
        pytest.param("e: 1", "e: 2", (3, 4), False, id="edit of the line below"),
        pytest.param("e: 1", "- x: 1", (3, 4), True, id="line below replaced by another kind"),
        pytest.param("e: 1\nf: 1", "e: 2", (3, 4), True, id="two lines below became one"),
        pytest.param("c: 1\n", "c: 1\nx: 1\n", (3, 5), True, id="insertion inside"),
        pytest.param("b: 1\n", "b: 1\nx: 1\n", (4, 5), False, id="insertion above"),
        pytest.param("d: 1\n", "d: 1\nx: 1\n", (3, 4), False, id="insertion below"),
        pytest.param("d: 1\n", "", (3, 4), True, id="deletion inside"),
        pytest.param("b: 1\n", "", (2, 3), True, id="deletion at the top edge"),
        pytest.param("e: 1\n", "", (3, 4), True, id="deletion at the bottom edge"),
        pytest.param("a: 1\n", "", (1, 1), True, id="deletion of the first line"),
        pytest.param("a: 1\n", "", (2, 3), False, id="deletion one line away"),
        pytest.param("f: 1\n", "", (3, 4), False, id="deletion one line below"),
        pytest.param("\n", "\r\n", (3, 4), False, id="checked out with CRLF"),
        pytest.param("f: 1", "f: 1\rg: 1", (3, 4), True, id="lines that git numbers differently"),
    ],
)
def test_a_finding_counts_if_its_span_changed(old, new, span, expected):
    Path("t.yaml").write_bytes(LINES.replace(old, new).encode())
    assert counts("t.yaml", *span) is expected


def test_moving_a_rules_last_line_into_a_new_rule_changes_it(write):
    write("p.yaml", "- id: a\n  type: x\n  severity: warning\n- id: z\n")
    commit()
    write("p.yaml", "- id: a\n  type: x\n- id: b\n  type: y\n  severity: warning\n- id: z\n")
    assert counts("p.yaml", 1, 2)
    write("p.yaml", "- id: a\n  type: x\n  severity: warning\n# New.\n- id: b\n  type: y\n- id: z\n")
    assert not counts("p.yaml", 1, 3)


def test_a_neighbouring_episode_may_change_unless_it_takes_a_line_from_this_one(write):
    def trace(*calls):
        return write("t.jsonl", [{"episode_id": episode, "tool": tool} for episode, tool in calls])

    trace(("a", "search"), ("b", "login"), ("b", "pay"))
    commit()
    assert not counts(trace(("a", "browse"), ("b", "login"), ("b", "pay")), 2, 3)
    assert not counts(trace(("a", "search"), ("c", "x"), ("b", "login"), ("b", "pay")), 1, 1)
    assert counts(trace(("a", "search"), ("a", "login"), ("b", "pay")), 3, 3)


def test_the_comparison_is_with_the_merge_base(write):
    git("branch", "feature")
    write("t.yaml", LINES.replace("c: 1", "c: 2"))
    commit()
    git("switch", "-q", "feature")
    assert not counts()
    write("t.yaml", LINES.replace("c: 1", "c: 2"))
    commit()
    assert counts()


def test_any_one_changed_ground_keeps_a_finding(write):
    write("schema.json", "{}")
    commit()
    write("schema.json", "[]")
    item = {"kind": "failure", "key": "k", "restsOn": [{"file": "t.yaml"}, {"file": "schema.json"}]}
    result = assay.gate(save(["t.yaml", "schema.json"], [item]), since="main")
    assert result.exit_code == 1
    assert (result.lines[-1]["scoped"], result.lines[-1]["staleCount"]) == (True, 0)


@pytest.mark.parametrize(
    ("run", "kind", "grounds", "scoped", "code"),
    [
        (RUN, "failure", [{"file": "t.yaml"}], True, 0),
        (RUN, "failure", None, True, 1),
        (RUN, "failure", [], True, 1),
        (RUN, "failure", [{"file": "t.yaml"}], False, 1),
        (RUN | {"live": True}, "failure", [{"file": "t.yaml"}], True, 1),
        (RUN, "unverified", [{"file": "t.yaml"}], True, 3),
        (RUN | {"mode": "mutation"}, "unverified", [{"file": "t.yaml"}], True, 0),
        (RUN | {"mode": "mutation"}, "survivor", None, True, 1),
    ],
)
def test_some_findings_count_though_nothing_changed(run, kind, grounds, scoped, code):
    item = {"kind": kind, "key": "k", "file": "t.yaml", "location": {"start": {"line": 1}}, "restsOn": grounds}
    assert assay.gate(save(["t.yaml"] * scoped, [item], run), since="main").exit_code == code


def test_stryker_items_rest_on_their_own_lines(write):
    write("t.yaml", LINES.replace("b: 1", "changed").replace("f: 1\n", ""))
    items = [
        {"kind": "survivor", "key": str(n), "file": "t.yaml", "location": {"start": {"line": n}}} for n in range(1, 6)
    ]
    lines = assay.gate(save(["t.yaml"], items, STRYKER), since="main").lines
    assert [line["key"] for line in lines[2:-1]] == ["2", "5"]


def test_untracked_ignored_renamed_and_outside_files_are_changed(write, tmp_path_factory):
    write(".gitignore", "ignored.yaml")
    write("old.yaml", LINES)
    commit()
    git("mv", "old.yaml", "renamed.yaml")
    git("rm", "-q", "--cached", "t.yaml")
    outside = write(str(tmp_path_factory.mktemp("outside") / "t.yaml"), LINES)
    files = write("new.yaml", LINES), write("ignored.yaml", LINES), "renamed.yaml", "t.yaml", outside
    assert [counts(file) for file in files] == [True] * 5


def test_a_link_is_changed_if_its_target_or_direction_is(write):
    write("one/t.yaml", LINES)
    write("two/t.yaml", LINES)
    Path("folder").symlink_to("one")
    Path("link.yaml").symlink_to("folder/t.yaml")
    commit()
    assert not counts("link.yaml")
    write("one/t.yaml", LINES.replace("c: 1", "c: 2"))
    assert counts("link.yaml")
    Path("folder").unlink()
    Path("folder").symlink_to("two")
    assert counts("link.yaml")


def test_a_compressed_file_is_changed_as_a_whole(write):
    write("t.jsonl.gz", gzip.compress(LINES.encode()))
    commit()
    assert not counts("t.jsonl.gz")
    write("t.jsonl.gz", gzip.compress(LINES.encode() + b"g: 1\n"))
    assert counts("t.jsonl.gz")


@pytest.mark.parametrize("name", ["-p", "a b\tc", 'é"\\x', "line\nbreak", ":(top)*", "[t].yaml"])
def test_odd_file_names(write, name):
    write(name, LINES)
    commit()
    write(name, LINES.replace("c: 1", "c: 2"))
    assert (counts(name, 3, 4), counts(name, 5, 6)) == (True, False)


def test_lines_that_look_like_a_diff_are_only_content(write):
    write("t.yaml", "++ new/7\n@@ -1 +9 @@\ndiff --git old/7 new/7\n" + LINES.replace("e: 1", "e: 2"))
    assert (counts(first=8, last=8), counts(first=6, last=6)) == (True, False)


def test_the_users_git_settings_change_nothing(write, monkeypatch):
    settings = "[diff]\nexternal = true\nnoprefix = true\ninterHunkContext = 9\n[color]\nui = always\n"
    config = Path(write(".git/global", settings + '[diff "blind"]\ntextconv = true\n')).resolve()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_DIFF_OPTS", "--unified=9")
    write(".gitattributes", "* diff=blind")
    git("update-index", "--assume-unchanged", "t.yaml")
    write("t.yaml", LINES.replace("a: 1", "a: 2").replace("f: 1", "f: 2"))
    assert (counts(first=1, last=1), counts(first=3, last=4)) == (True, False)


def test_from_a_subfolder(write, monkeypatch, cli):
    write("sub/t.yaml", LINES)
    commit()
    write("sub/t.yaml", LINES.replace("c: 1", "c: 2"))
    monkeypatch.chdir("sub")
    assert (counts("t.yaml"), counts("../t.yaml")) == (True, False)
    path = save(["t.yaml"], [{"kind": "failure", "key": "k", "file": "t.yaml", "message": "no"}])
    assert cli("gate", path, "--format", "github").out == "::error file=sub/t.yaml,title=failure::no\n"


def test_a_sha256_repository(write, monkeypatch):
    git("init", "-qb", "main", "--object-format=sha256", "other")
    monkeypatch.chdir("other")
    write("t.yaml", LINES)
    commit()
    assert not counts()


@pytest.mark.parametrize("ref", ["missing", "--all", "-h", "", "^main", "main..HEAD", "main:t.yaml"])
def test_a_bad_ref_exits_2_even_without_findings(cli, ref):
    code, out, err = cli("gate", save([], []), f"--since={ref}")
    assert (code, out) == (2, "")
    assert "E_GIT" in err


def test_unrelated_history_says_how_to_fetch_it():
    git("switch", "-q", "--orphan", "alone")
    commit()
    with pytest.raises(assay.AssayError, match="fetch-depth"):
        assay.gate(save([], []), since="main")


def test_without_git_or_a_repository_exits_2(cli, monkeypatch, tmp_path_factory):
    monkeypatch.chdir(tmp_path_factory.mktemp("plain"))
    assert "needs a git work tree" in cli("gate", save([], []), "--since", "main").err
    monkeypatch.setenv("PATH", "")
    assert "install git" in cli("gate", save([], []), "--since", "main").err


def test_the_number_of_git_processes_does_not_grow_with_the_files(write, monkeypatch):
    files = [write(f"traces/{n}.yaml", LINES) for n in range(60)]
    commit()
    for n, file in enumerate(files):
        write(file, LINES.replace("c: 1" if n % 2 else "a: 1", "x: 2"))
    items = [{"kind": "failure", "key": f, "restsOn": [{"file": f, "startLine": 3}]} for f in files]
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda words, **options: started.append(words) or run(words, **options))
    assert [item["key"] for item in assay.gate(save(files, items), since="main").failing] == files[1::2]
    assert len(started) <= 6


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*LINES.splitlines(), "c: 2", "- x"]), min_size=2, max_size=8))
def test_a_dropped_span_is_word_for_word_in_the_merge_base(write, lines):
    write("t.yaml", "".join(f"{line}\n" for line in lines))
    spans = {str(n): {"file": "t.yaml", "startLine": n, "endLine": n + 1} for n in range(1, len(lines))}
    items = [{"kind": "failure", "key": key, "restsOn": [span]} for key, span in spans.items()]
    kept = {item["key"] for item in assay.gate(save(["t.yaml"], items), since="main").failing}
    unseen = {key for key in spans if "\n".join(lines[int(key) - 1 : int(key) + 1]) not in LINES}
    assert unseen <= kept
