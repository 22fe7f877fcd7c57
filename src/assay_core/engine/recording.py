"""Writing episodes to a file that is safe to commit and replays alike."""

import os
from collections.abc import Callable, Collection
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError
from assay_core.model.files import StrPath, display_path, write_output
from assay_core.model.location import Location
from assay_core.model.masking import may_hold_secret, with_stand_ins
from assay_core.parsing.json import JsonError, dumps, parse_json
from assay_core.traces.native import NativeFormat, to_record
from assay_core.traces.sources import MEMORY


def _safe_record(episode: Episode) -> tuple[dict[str, Any], bool]:
    """The episode's record, and whether a credential in it had to be swapped."""
    # Through JSON first: a live result may be any object, and its text may hold a credential.
    record = parse_json(text := dumps(to_record(episode), keep_nan=True))
    # The stand-ins of a recording that is written again stay as they are.
    safe = record if episode.marks.get("stand_ins") or not may_hold_secret(text) else with_stand_ins(record)
    if safe is not record:
        meta = safe.setdefault("meta", {})
        meta["assay"] = (meta["assay"] if isinstance(meta.get("assay"), dict) else {}) | {"stand_ins": True}
    return safe, safe is not record


def _line(record: dict[str, Any]) -> bytes:
    return dumps(record, keep_nan=True).encode() + b"\n"


def _replayed(record: dict[str, Any]) -> Episode:
    return next(NativeFormat().read(parse_json(_line(record)), Location(MEMORY)))


def recorded_line(episode: Episode) -> bytes:
    return _line(_safe_record(episode)[0])


class Recording:
    """Collects a run's episodes, and replaces the file in one step at the end.

    `verdict` sums up what the run finds in an episode, so that a stand-in which changes it is noticed.
    """

    def __init__(self, path: StrPath, verdict: Callable[[Episode], object]) -> None:
        if os.fspath(path).lower().endswith(".gz"):
            raise AssayError.of("E_INVALID_ARGS", "a recording is plain JSONL", fix="name it NAME.jsonl")
        self._path, self._verdict = path, verdict
        self._lines: dict[str, list[bytes]] = {}
        self._failed: set[str] = set()
        self._earlier = self._read_earlier() if os.path.isfile(path) else {}

    def _read_earlier(self) -> dict[str, list[bytes]]:
        earlier: dict[str, list[bytes]] = {}
        try:
            with open(self._path, "rb") as file:
                for line in filter(bytes.strip, file):
                    record = parse_json(line)
                    if record["type"] != "assay.trace":
                        raise KeyError("type")
                    meta = record.get("meta") or {}
                    if not (meta.get("assay") or {}).get("error"):
                        earlier.setdefault(str(meta.get("test_id", "")), []).append(line.rstrip() + b"\n")
        except (OSError, JsonError, KeyError, TypeError, AttributeError):
            message = f"{self._path} exists and is not a recording, so recording to it would destroy it"
            place, fix = Location(display_path(self._path)), "record to another path, or remove the file"
            raise AssayError.of("E_INVALID_ARGS", message, place, fix=fix) from None
        return earlier

    def add(self, episode: Episode, test_id: str = "") -> None:
        record, swapped = _safe_record(episode)
        if swapped and self._verdict(_replayed(record)) != self._verdict(episode):
            record["complete"], record["meta"]["assay"]["altered"] = False, True
        self._lines.setdefault(test_id, []).append(_line(record))
        if episode.marks.get("error"):
            self._failed.add(test_id)

    def write(self, expected: Collection[str] = ()) -> None:
        """Unless every `expected` test was recorded, whatever has not been replaced is kept."""
        whole = not self._failed and all(test in self._lines for test in expected)
        kept = (
            {}
            if whole
            else {t: lines for t, lines in self._earlier.items() if t not in self._lines or t in self._failed}
        )
        if self._lines:
            tests = sorted(kept.keys() | self._lines.keys())
            write_output(
                self._path, (line for test in tests for line in (*kept.get(test, ()), *self._lines.get(test, ())))
            )
