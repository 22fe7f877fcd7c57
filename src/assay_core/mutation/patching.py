"""The patch that applies a mutant: to its trace if that is Assay's own JSONL, else to a normalised copy."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from assay_core.engine.recording import recorded_line
from assay_core.model.episode import Episode
from assay_core.model.files import StrPath, display_path, write_output
from assay_core.model.masking import with_stand_ins
from assay_core.parsing.json import dumps, has_nan, parse_json
from assay_core.parsing.patches import line_patch
from assay_core.traces.native import NativeFormat, to_record


class TracePatcher:
    """Writes the copy at once, if there is a path for it and an episode that needs it."""

    def __init__(self, episodes: Sequence[Episode], copy: StrPath | None) -> None:
        self._places: dict[int, tuple[str, list[str], int, Callable[[Episode], str]]] = {}
        read = lru_cache(maxsize=1)(lambda file: Path(file).read_bytes().decode(errors="replace").split("\n"))
        copied: list[str] = []
        for episode in episodes:
            record, place = to_record(episode), episode.location
            # A patch must not hold a credential, and the copy has stand-ins for them.
            clean = with_stand_ins(record) is record
            write = _line if clean and not has_nan(record, dumps(record)) else _recorded_line
            own_line = place and place.line and place.line == place.end_line and not place.pointer
            if (
                clean
                and place
                and own_line
                and _can_patch(place.file)
                and NativeFormat().recognises(parse_json(read(place.file)[(place.line or 1) - 1]))
            ):
                self._places[id(episode)] = place.file, read(place.file), place.line or 1, write
            elif copy is not None:
                copied.append(write(episode))
                self._places[id(episode)] = display_path(copy), copied, len(copied), write
        if copied and copy is not None:
            copied.append("")
            write_output(copy, "\n".join(copied))

    def patch(self, episode: Episode, mutant: Episode) -> str | None:
        if id(episode) not in self._places:
            return None
        file, lines, number, write = self._places[id(episode)]
        return line_patch(file, lines, number, [write(mutant) + "\r" * lines[number - 1].endswith("\r")])


def _line(episode: Episode) -> str:
    return dumps(to_record(episode))


def _recorded_line(episode: Episode) -> str:
    return recorded_line(episode).decode().rstrip("\n")


def _can_patch(file: str) -> bool:
    """git patches only plain files below the working directory."""
    inside = not os.path.isabs(file) and not file.startswith("../")
    return inside and os.path.isfile(file) and not os.path.islink(file) and not file.lower().endswith(".gz")
