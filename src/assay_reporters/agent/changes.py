"""Which lines of which files differ from the merge base."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from assay_core.api import AssayError, parse_json
from assay_reporters.agent.git import MergeBase, git
from assay_reporters.agent.reading import on_disk

_HEADER = re.compile(rb"(?m)^(?:diff --git old/(\d+) |@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)")
# YAML and JavaScript end a line at these too, and git does not.
_OTHER_LINE_ENDS = tuple(end.encode() for end in "\x85\u2028\u2029")
_EPISODE_ID = re.compile(
    rb'(?i)"[\w.]{0,40}(?:episode|trace|session|thread|conversation|request|run|task|trial)[\w.]{0,40}"\s*:[^,}]*'
)
_YAML_HEAD = re.compile(rb"""\s*(?:- +)*(?:#|$|[\w$"'.-]+:)?""")


class _Hunk(NamedTuple):
    """Counts of lines, and the index of the first on each side."""

    old_at: int
    removed: int
    new_at: int
    added: int


class Changes:
    """The changes to some files since the merge base with `ref`. Any other file counts as changed.

    With `of_records`, a span is a test, rule or episode, whose own first or last line may have been replaced
    by a line of its neighbour. A span of source code is only a range of text.
    """

    def __init__(self, ref: str, files: Iterable[str], *, of_records: bool) -> None:
        base = MergeBase(ref)
        # Ordered inclusive ranges, in which line n is 2n and the gap after it is 2n + 1.
        self._edits: dict[str, list[tuple[int, int]]] = {}
        differing: dict[str, str] = {}
        for file in files:
            if (blob := base.blob(on_disk(file))) and (content := _read(file)) is not None:
                if base.blob_id(content) == blob:
                    self._edits[file] = []
                else:
                    differing[file] = blob
        texts: dict[str, tuple[bytes, bytes]] = {}
        for file, old in zip(differing, base.contents(list(differing.values())), strict=True):
            if old is not None and (new := _read(file)) is not None and b"\0" not in old and b"\0" not in new:
                # git may have converted the line endings on checkout.
                old, new = old.replace(b"\r\n", b"\n"), new.replace(b"\r\n", b"\n")
                if old == new:
                    self._edits[file] = []
                elif _numbered_as_by_git(file, new):
                    texts[file] = old, new
        pairs = list(texts.values())
        for file, (old, new), hunks in zip(texts, pairs, _diff(pairs), strict=True):
            if hunks:
                self._edits[file] = list(_ranges(hunks, old, new, of_records))

    def touch(self, file: str, first: int | None = None, last: int | None = None) -> bool:
        """Whether these lines changed, or lines were deleted at their edge. No lines is the whole file."""
        edits = self._edits.get(file)
        if edits is None:
            return True
        if first is None:
            return bool(edits)
        first, last = sorted((first, last or first))
        index = bisect_left(edits, 2 * first - 1, key=lambda edit: edit[1])
        return index < len(edits) and edits[index][0] <= 2 * last + 1


def _read(file: str) -> bytes | None:
    try:
        return Path(on_disk(file)).read_bytes()
    except OSError:
        return None


def _numbered_as_by_git(file: str, text: bytes) -> bool:
    if b"\r" in text:
        return False
    return file.endswith((".jsonl", ".ndjson")) or not any(end in text for end in _OTHER_LINE_ENDS)


def _diff(pairs: list[tuple[bytes, bytes]]) -> list[list[_Hunk]]:
    """The hunks of each pair, from one git process that sees none of the user's names or settings."""
    if not pairs:
        return []
    try:
        with TemporaryDirectory(prefix="assay-gate-") as folder:
            for side, name in enumerate(("old", "new")):
                os.mkdir(os.path.join(folder, name))
                for number, pair in enumerate(pairs):
                    Path(folder, name, str(number)).write_bytes(pair[side])
            env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
            env |= {"HOME": folder, "XDG_CONFIG_HOME": folder, "GIT_DIR": os.path.join(folder, "none")}
            env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
            words = ["diff", "--no-index", "--no-renames", "--no-prefix", "--text", "--unified=0", "old", "new"]
            output = git(*words, cwd=folder, env=env, accept=(0, 1), failure="git cannot compare the files")
    except OSError as error:
        message = f"`--since` cannot write its temporary files: {error.strerror}"
        raise AssayError.of("E_WRITE_FAILED", message, fix="set TMPDIR to a folder with free space") from None
    hunks: list[list[_Hunk]] = [[] for _ in pairs]
    for match in _HEADER.finditer(output):
        if match[1]:
            current = hunks[int(match[1])]
        else:
            old_at, removed, new_at, added = (int(number or 1) for number in match.groups()[1:])
            # For a side without lines, git names the line before the place.
            current.append(_Hunk(old_at - bool(removed), removed, new_at - bool(added), added))
    return hunks


def _ranges(hunks: list[_Hunk], old: bytes, new: bytes, of_records: bool) -> Iterator[tuple[int, int]]:
    old_lines, new_lines = old.split(b"\n"), new.split(b"\n")
    for old_at, removed, new_at, added in hunks:
        cut_before = cut_after = not added
        if of_records and removed and added:
            before, after = old_lines[old_at : old_at + removed], new_lines[new_at : new_at + added]
            cut_before = removed > added or _owner(before[0]) != _owner(after[0])
            cut_after = removed > added or _owner(before[-1]) != _owner(after[-1])
        elif of_records and added:
            cut_before = _splits_a_record(new_lines, new_at, added)
        yield 2 * (new_at + 1) - cut_before, 2 * (new_at + added) + cut_after


def _splits_a_record(lines: list[bytes], at: int, added: int) -> bool:
    """Whether the line after an insertion may have passed from the record above to an inserted one.

    Moving a rule's last line into a new rule below it is, to a diff, only an insertion.
    """
    said = (index for index in range(at, len(lines)) if lines[index].strip()[:1] not in (b"", b"#"))
    first = next(said, len(lines))
    following = next((index for index in said if index >= at + added), None)
    if first >= at + added or following is None:
        return False
    if lines[first].startswith(b"{"):
        return _owner(lines[first])[0] != _owner(lines[following])[0]
    return _depth(lines[first]) < _depth(lines[following])


def _depth(line: bytes) -> tuple[int, bool]:
    # A YAML list may be indented as far as its key, and still lies below it.
    return len(line) - len(line.lstrip()), line.lstrip().startswith(b"-")


def _owner(line: bytes) -> tuple[object, list[bytes]]:
    """What ties a line to its record: a JSON line's fields and ids, a YAML line's indent and key.

    If an edit keeps this, the line still belongs where it did, and nothing was cut from the record beside it.
    """
    if line.startswith(b"{"):
        try:
            record = parse_json(line)
        except ValueError:
            return line, []
        return (record.keys(), record.get("type"), record.get("role")), _EPISODE_ID.findall(line)
    return match[0] if (match := _YAML_HEAD.match(line)) else line, []
