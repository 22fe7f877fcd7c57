import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from assay_core.live.store import Store, store_figures


def filled(path):
    with closing(Store(str(path))) as store:
        for number in range(300):
            store.put("judge", str(number), {"passed": False, "rationale": f"reason {number} " + "x" * 100})
    return path


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def test_values_outlive_the_process_by_kind_and_key(tmp_path):
    path = tmp_path / "new folder?" / "store.db"
    with closing(Store(str(path))) as store:
        assert not path.parent.exists()
        store.put("a", "k", 1)
        store.put("a", "k", [0.1, 2**70, "é"])
        store.put("b", "k", False)
    with closing(Store(str(path))) as store:
        assert [store.get(kind, "k") for kind in "abc"] == [[0.1, 2**70, "é"], False, None]
        assert store.notices == []
    assert store_figures(path)["entries"] == {"a": 1, "b": 1}


def test_memory_store_is_shared_by_threads_and_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Store(":memory:")) as store, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: store.put("n", str(number), number), range(500)))
        assert [store.get("n", str(number)) for number in range(500)] == list(range(500))
    assert contents(tmp_path) == {}


def test_processes_create_and_fill_one_store_at_once(tmp_path):
    script = (
        "import sys; from assay_core.live.store import Store\n"
        "store = Store(sys.argv[1]); print(flush=True); sys.stdin.read()\n"
        "for n in range(500): store.put(sys.argv[2], str(n), n)\n"
        "store.close(); print(store.notices)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "s.db", kind], **pipes) for kind in "abc"]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.close()
    for run in runs:
        with run:
            assert run.stdout.read() == "[]\n"
    assert store_figures(tmp_path / "s.db")["entries"] == dict.fromkeys("abc", 500)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("s.db", lambda data: data[:5000]),
        ("s.db", lambda data: data[:4096] + b"\xff" * (len(data) - 4096)),
        ("s.db", lambda data: data.replace(b'"passed":false', b'"passed":true ')),
        (".assay/s.db", lambda data: b"not a database at all"),
    ],
    ids=["cut short", "pages overwritten", "verdict changed", "header lost"],
)
def test_damaged_store_is_set_aside_and_rebuilt(tmp_path, name, damage):
    path = filled(tmp_path / name)
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    assert store_figures(path).keys() == {"size_bytes", "damage"}
    with closing(Store(str(path))) as store:
        assert store.get("judge", "7") is None
        store.put("judge", "7", "new")
        assert store.get("judge", "7") == "new"
    (notice,) = store.notices
    assert (notice.code, notice.kind) == ("W_STORE_REBUILT", "notice")
    (aside,) = path.parent.glob("s.db.damaged-*")
    assert aside.read_bytes() == damaged
    assert aside.name in notice.message


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("notes.db", lambda path: path.write_text("suite: mine\n" * 50)),
        ("one.db", lambda path: path.write_text("x")),
        (".assay/agent.jsonl", lambda path: path.write_text("{}\n")),
        (".assay/eval.db", lambda path: sql(path, "CREATE TABLE runs (id)")),
        ("newer.db", lambda path: sql(filled(path), "PRAGMA user_version = 2")),
    ],
)
def test_file_that_is_not_our_store_is_left_alone(tmp_path, name, make):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    make(path)
    before = contents(path.parent)
    with closing(Store(str(path))) as store:
        store.put("a", "k", 1)
        assert store.get("a", "k") is None
    (notice,) = store.notices
    assert "this run has no cache" in notice.message
    assert "damage" in store_figures(path)
    assert contents(path.parent) == before


@pytest.mark.parametrize("name", [".", "file/s.db"])
def test_run_goes_on_where_no_store_can_be_written(tmp_path, name):
    (tmp_path / "file").touch()
    store = Store(str(tmp_path / name))
    store.put("a", "k", 1)
    assert store.get("a", "k") is None
    assert [notice.code for notice in store.notices] == ["W_STORE_REBUILT"]


def test_figures_create_and_change_nothing(tmp_path):
    assert (store_figures(tmp_path / "a" / "s.db"), store_figures(":memory:")) == (None, None)
    path = filled(tmp_path / "s.db")
    before = contents(tmp_path)
    assert store_figures(path) == {"size_bytes": len(before["s.db"]), "version": 1, "entries": {"judge": 300}}
    assert contents(tmp_path) == before


def test_figures_see_what_a_running_store_has_written(tmp_path):
    with closing(Store(str(tmp_path / "s.db"))) as store:
        store.put("a", "k", 1)
        assert store_figures(tmp_path / "s.db")["entries"] == {"a": 1}


def test_store_of_version_1_still_opens(repository, tmp_path):
    path = shutil.copy(repository / "tests/samples/store-v1.db", tmp_path)
    with closing(Store(path)) as store:
        assert store.get("embedding", "hello") == [0.6, 0.8]
        assert store.get("judge", "polite") == {"passed": True, "rationale": "It says “please”."}
        assert store.notices == []
