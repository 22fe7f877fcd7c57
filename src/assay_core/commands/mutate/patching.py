"""The patch that applies a mutant: to its trace if that is Assay's own JSONL, else to a normalised copy."""

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from assay_core.commands.mutate.mutators import Edit, changes
from assay_core.live.recording import as_recorded
from assay_core.model.episode import Episode
from assay_core.parsing.json import dumps, parse_json
from assay_core.parsing.patches import line_patch
from assay_core.safety.files import StrPath, display_path, write_output
from assay_core.traces.native.records import NativeFormat, to_record


class TracePatcher:
    """Writes the copy at once, if there is a path for it and an episode that needs it."""

    def __init__(self, episodes: Sequence[Episode], copy: StrPath | None) -> None:
        self._places: dict[int, tuple[str, list[str], int]] = {}
        self._with_stand_ins: dict[int, Episode] = {}
        read = lru_cache(maxsize=1)(lambda file: Path(file).read_bytes().decode(errors="replace").split("\n"))
        copied: list[str] = []
        for episode in episodes:
            # A patch must not hold a credential, and the copy has stand-ins for them.
            recorded, place = as_recorded(episode), episode.location
            if recorded is not episode:
                self._with_stand_ins[id(episode)] = recorded
            own_line = place and place.line and place.line == place.end_line and not place.pointer
            if (
                recorded is episode
                and place
                and own_line
                and _can_patch(place.file)
                and NativeFormat().recognises(parse_json(read(place.file)[(place.line or 1) - 1]))
            ):
                self._places[id(episode)] = place.file, read(place.file), place.line or 1
            elif copy is not None:
                copied.append(_line(recorded))
                self._places[id(episode)] = display_path(copy), copied, len(copied)
        if copied and copy is not None:
            copied.append("")
            write_output(copy, "\n".join(copied))

    def patch(self, episode: Episode, change: Edit, position: int) -> str | None:
        """`position` is that of the change among all of the episode's."""
        if id(episode) not in self._places:
            return None
        file, lines, number = self._places[id(episode)]
        if recorded := self._with_stand_ins.get(id(episode)):
            # Swapped first and changed second: a credential that is cut, or loses its key, is no longer recognised.
            twin = next(islice(changes(recorded), position, None), None)
            if twin is None or twin.mutator != change.mutator:
                return None
            episode, change = recorded, twin
        return line_patch(file, lines, number, [_line(change.apply(episode)) + "\r" * lines[number - 1].endswith("\r")])


def _line(episode: Episode) -> str:
    return dumps(to_record(episode), keep_nan=True)


def _can_patch(file: str) -> bool:
    """git patches only plain files below the working directory."""
    inside = not os.path.isabs(file) and not file.startswith("../")
    return inside and os.path.isfile(file) and not os.path.islink(file) and not file.lower().endswith(".gz")
