"""Writing episodes to a file that is safe to commit and replays alike."""

import os
from collections.abc import Collection

from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError
from assay_core.model.files import StrPath, display_path, write_output
from assay_core.model.location import Location
from assay_core.model.masking import with_stand_ins
from assay_core.parsing.json import JsonError, dumps, parse_json
from assay_core.traces.native import to_record


def recorded_line(episode: Episode) -> bytes:
    record = to_record(episode)
    # The stand-ins of a recording that is written again stay as they are.
    safe = record if episode.marks.get("stand_ins") else with_stand_ins(record)
    if safe is not record:
        meta = safe.setdefault("meta", {})
        meta["assay"] = (meta["assay"] if isinstance(meta.get("assay"), dict) else {}) | {"stand_ins": True}
    return dumps(safe, keep_nan=True).encode() + b"\n"


class Recording:
    """Collects a run's episodes, and replaces the file in one step at the end."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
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
        self._lines.setdefault(test_id, []).append(recorded_line(episode))
        if episode.marks.get("error"):
            self._failed.add(test_id)

    def write(self, keep: Collection[str] = ()) -> None:
        """Of the tests in `keep`, one that was not run or whose target failed keeps its earlier episodes."""
        kept = {
            test: lines
            for test, lines in self._earlier.items()
            if test in keep and (test not in self._lines or test in self._failed)
        }
        if self._lines:
            tests = sorted(kept.keys() | self._lines.keys())
            write_output(
                self._path, (line for test in tests for line in (*kept.get(test, ()), *self._lines.get(test, ())))
            )
