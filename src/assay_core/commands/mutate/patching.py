"""The patch that applies a mutant: to its trace if that is Assay's own JSONL, else to a normalised copy."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from assay_core.commands.mutate.edit import Edit
from assay_core.commands.mutate.mutators import changes
from assay_core.live.recording import as_recorded
from assay_core.model.episode import Episode
from assay_core.parsing.json import dumps, parse_json
from assay_core.parsing.patches import line_patch
from assay_core.safety.files import StrPath, display_path, write_output
from assay_core.traces.native.records import NativeFormat, to_record

# A patch quotes each line that it changes twice, so a longer episode is patched in an indented copy.
_LONGEST_LINE = 2_000


class _Place(NamedTuple):
    """An episode stands on `length` of a file's `lines`, from the index `start`."""

    file: str
    lines: list[str]
    start: int
    length: int = 1


class TracePatcher:
    """Writes the copy at once, if there is a path for it and an episode that needs it."""

    def __init__(self, episodes: Sequence[Episode], copy: StrPath | None) -> None:
        self._places: dict[int, _Place] = {}
        self._with_stand_ins: dict[int, Episode] = {}
        read = lru_cache(maxsize=1)(_read_lines)
        elsewhere = []
        for episode in episodes:
            # A patch must not hold a credential, and the copy has stand-ins for them.
            recorded = as_recorded(episode)
            if recorded is not episode:
                self._with_stand_ins[id(episode)] = recorded
            elif place := _own_line(episode, read):
                self._places[id(episode)] = place
                continue
            elsewhere.append(episode)
        if elsewhere and copy is not None:
            self._write_copy(elsewhere, copy)

    def _write_copy(self, episodes: Sequence[Episode], copy: StrPath) -> None:
        recorded = [self._with_stand_ins.get(id(episode), episode) for episode in episodes]
        texts = [_line(episode) for episode in recorded]
        is_indented = max(map(len, texts)) > _LONGEST_LINE
        lines: list[str] = []
        for episode, text in zip(episodes, texts, strict=True):
            own = _indented(text) if is_indented else [text]
            self._places[id(episode)] = _Place(display_path(copy), lines, start=len(lines), length=len(own))
            lines += own
        lines.append("")
        write_output(copy, "\n".join(lines))

    def patch(self, episode: Episode, change: Edit, position: int) -> str | None:
        """`position` is that of the change among those of the episode with its `target`."""
        place = self._places.get(id(episode))
        if place is None:
            return None
        if recorded := self._with_stand_ins.get(id(episode)):
            # Swapped first and changed second: a credential that is cut, or loses its key, is no longer recognised.
            twins = (each for each in changes(recorded) if each.target == change.target)
            twin = next(islice(twins, position, None), None)
            if twin is None:
                return None
            episode = recorded
            change = twin
        text = _line(change.apply(episode))
        if place.length > 1:
            head, _, _ = line_patch(place.file, place.lines, place.start + 1, ()).partition("\n@@")
            return "\n".join([head, *_hunks(place, _indented(text)), ""])
        if place.lines[place.start].endswith("\r"):
            text += "\r"
        return line_patch(place.file, place.lines, place.start + 1, [text])


def _hunks(place: _Place, new: list[str]) -> Iterator[str]:
    old = place.lines[place.start : place.start + place.length]
    for kind, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield f"@@ -{_range(place, old_from, old_to)} +{_range(place, new_from, new_to)} @@"
            yield from ("-" + line for line in old[old_from:old_to])
            yield from ("+" + line for line in new[new_from:new_to])


def _range(place: _Place, start: int, stop: int) -> str:
    # For a side without lines, git wants the line before the place.
    first = place.start + start + (stop > start)
    return f"{first},{stop - start}"


def _line(episode: Episode) -> str:
    return dumps(to_record(episode), keep_nan=True)


def _indented(line: str) -> list[str]:
    return json.dumps(parse_json(line), indent=1, ensure_ascii=False).split("\n")


def _read_lines(file: str) -> list[str]:
    return Path(file).read_bytes().decode(errors="replace").split("\n")


def _own_line(episode: Episode, read: Callable[[str], list[str]]) -> _Place | None:
    """The episode's place, if that is one short line of Assay's own JSONL."""
    place = episode.location
    if not (place and place.line and place.line == place.end_line and not place.pointer and _can_patch(place.file)):
        return None
    lines = read(place.file)
    line = lines[place.line - 1]
    if len(line) > _LONGEST_LINE or not NativeFormat().recognises(parse_json(line)):
        return None
    return _Place(place.file, lines, place.line - 1)


def _can_patch(file: str) -> bool:
    """git patches only plain files below the working directory."""
    inside = not os.path.isabs(file) and not file.startswith("../")
    return inside and os.path.isfile(file) and not os.path.islink(file) and not file.lower().endswith(".gz")
