"""The SQLite file that keeps costly results between runs. Losing it never changes a verdict."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock
from typing import Any
from zlib import crc32

from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.json import dumps, parse_json
from assay_core.safety.diagnostics import diagnostic
from assay_core.safety.files import StrPath, display_path

VERSION = 1

_MARK = b"ASSY"
_MARK_OFFSET = 68
_APPLICATION_ID = int.from_bytes(_MARK)
_WAIT_SECONDS = 10.0
# SQLITE_ERROR is what a missing table or column gives.
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE entries (kind TEXT, key TEXT, value BLOB, checksum INTEGER, PRIMARY KEY (kind, key))",
)


class _Unusable(Exception):
    """The file is sound, but this version of Assay may not write to it."""


class _Damaged(Exception):
    """An entry is not what was written. SQLite itself does not notice changed bytes inside a value."""


_FAULTS = (sqlite3.Error, OSError, _Unusable, _Damaged)


class Store:
    """JSON values by kind and key, for any number of threads and processes.

    No fault of the file raises: it is added to `notices`, and the store is rebuilt or keeps nothing.
    """

    def __init__(self, path: StrPath) -> None:
        self.notices: list[Finding] = []
        self._shown = display_path(path)
        self._file = None if os.fspath(path) == ":memory:" else Path(os.path.realpath(path))
        self._lock = Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._rebuilt = self._given_up = False

    def get(self, kind: str, key: str) -> Any | None:
        value = self._execute("SELECT value, checksum FROM entries WHERE kind = ? AND key = ?", kind, key)
        return None if value is None else parse_json(value)

    def put(self, kind: str, key: str, value: Any) -> None:
        data = dumps(value).encode()
        statement = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)"
        self._execute(statement, kind, key, data, _checksum(kind, key, data))

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _execute(self, statement: str, kind: str, key: str, *values: bytes | int) -> bytes | None:
        with self._lock:
            while not self._given_up:
                try:
                    rows = self._connect().execute(statement, (kind, key, *values)).fetchall()
                    return _verified(kind, key, *rows[0]) if rows else None
                except _FAULTS as error:
                    self._recover(error)
        return None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self._file:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                _require_regular(self._file)
            self._connection = sqlite3.connect(
                self._file or ":memory:", timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._inode = _inode(self._file) if self._file else None
            _prepare(self._connection)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(sqlite3.Error):
                self._connection.close()
            self._connection = None

    def _recover(self, error: Exception) -> None:
        self._disconnect()
        damaged = isinstance(error, _Damaged) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE
        try:
            if damaged and self._file and not self._rebuilt:
                self._rebuilt = True
                # Another run may have met the same damage and replaced the file already.
                if _inode(self._file) != self._inode:
                    return
                if _is_ours(self._file):
                    aside = _set_aside(self._file)
                    self._notice(f"was damaged ({error}), so it was moved to {aside.name} and rebuilt")
                    return
        except OSError as failure:
            error = failure
        self._given_up = True
        self._notice(
            f"cannot be used ({_reason(error)}), so it is left as it is and this run has no cache",
            "give `--db` a new path in a folder that can be written",
        )

    def _notice(self, what: str, fix: str | None = None) -> None:
        message, place = f"the store {self._shown} {what}", Location(self._shown)
        self.notices.append(diagnostic("W_STORE_REBUILT", message, place, fix=fix, severity="warning"))


def store_figures(path: StrPath) -> dict[str, Any] | None:
    """`size_bytes`, `version` and `entries` by kind; or `size_bytes` and `damage`. None if there is no store.

    Nothing is created or changed.
    """
    file = Path(os.path.realpath(path))
    if os.fspath(path) == ":memory:" or not os.path.exists(file):
        return None
    size = file.stat().st_size
    # Even a read-only connection would create the log files where they are absent.
    in_use = all(os.path.exists(f"{file}{suffix}") for suffix in ("-wal", "-shm"))
    try:
        _require_regular(file)
        uri = f"{file.as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"
        with closing(sqlite3.connect(uri, timeout=_WAIT_SECONDS, uri=True)) as connection:
            entries = {} if _is_blank(connection) else _count_entries(connection)
    except _FAULTS as error:
        return {"size_bytes": size, "damage": _reason(error)}
    return {"size_bytes": size, "version": VERSION, "entries": entries}


def _count_entries(connection: sqlite3.Connection) -> dict[str, int]:
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _Damaged(" ".join(verdict.split()))
    counts: dict[str, int] = {}
    for row in connection.execute("SELECT kind, key, value, checksum FROM entries"):
        _verified(*row)
        counts[row[0]] = counts.get(row[0], 0) + 1
    return dict(sorted(counts.items()))


def _is_blank(connection: sqlite3.Connection) -> bool:
    """True for an empty database and false for a store of this version. Anything else raises."""
    owner, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (owner or version or tables):
        return True
    if owner != _APPLICATION_ID:
        raise _Unusable("it is another program's database")
    if version != VERSION:
        raise _Unusable(f"it is of version {version}, and this Assay reads version {VERSION}")
    return False


def _prepare(connection: sqlite3.Connection) -> None:
    # The mark is written before the switch to WAL, so that it is always in the file's own header.
    if _is_blank(connection):
        connection.execute("BEGIN IMMEDIATE")
        for statement in _SCHEMA if _is_blank(connection) else ():
            connection.execute(statement)
        connection.execute("COMMIT")
    connection.execute("PRAGMA synchronous = NORMAL")
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # SQLite does not wait for the lock that this switch needs.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _checksum(kind: str, key: str, data: bytes) -> int:
    return crc32(data, crc32(f"{kind}\0{key}".encode()))


def _verified(kind: str, key: str, value: Any, checksum: Any) -> bytes:
    if not isinstance(value, bytes) or checksum != _checksum(kind, key, value):
        raise _Damaged("an entry does not match its checksum")
    return value


def _require_regular(file: Path) -> None:
    if file.exists() and not file.is_file():
        raise _Unusable("it is not a regular file")
    # SQLite takes a file of one byte for an empty database, and would write over it.
    if file.exists() and file.stat().st_size == 1:
        raise _Unusable("file is not a database")


def _inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return None


def _is_ours(file: Path) -> bool:
    # Once the header is gone, only its place tells a store from a file that was named by mistake.
    if file.parent.name == ".assay" and file.suffix in (".db", ".sqlite", ".sqlite3"):
        return True
    with open(file, "rb") as stream:
        return stream.read(_MARK_OFFSET + len(_MARK))[_MARK_OFFSET:] == _MARK


def _set_aside(file: Path) -> Path:
    aside = file.with_name(f"{file.name}.damaged-{os.urandom(4).hex()}")
    # The logs go first: left behind, they would be replayed into the new file.
    for suffix in "-wal", "-shm", "-journal", "":
        with suppress(FileNotFoundError):
            os.rename(f"{file}{suffix}", f"{aside}{suffix}")
    return aside


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
