"""Text as it reads once its escapes are undone: those of JSON, Python's `repr`, URLs, HTML and terminals."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from urllib.parse import quote, unquote

# JSON in a result, in a message, in a report.
_MOST_LAYERS = 4
_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|\\(?:u[0-9a-fA-F]{4}|U000[0-9a-f]{5}|x[0-9a-f]{2}|[\"'\\/bfnrt])"
    r"|%(?:0[9aAdD]|2[0-9a-fA-F]|3[a-fA-F]|40|5[b-fB-F]|60|7[b-eB-E])"
    r"|(?i:%(?:[cd][0-9a-f]|e[0-9a-f]%[89ab][0-9a-f]|f[0-4](?:%[89ab][0-9a-f]){2})%[89ab][0-9a-f])"
    r"|&(?:amp|lt|gt|quot|apos|#[0-9]{1,6}|#x[0-9a-fA-F]{1,5});"
)
_COLOUR = r"\x1b\[[0-9;]{0,40}[mK]"
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


def _character(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[0] == "%":
        return unquote(escape)[0]
    if escape[0] == "&":
        return _ENTITIES.get(escape) or chr(int(escape.strip("&#x;"), 16 if "x" in escape else 10))
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    if len(escape) == 12:
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be")
    return chr(int(escape.lstrip("\\uUx"), 16))


class Reading:
    """A text with one more layer of escapes undone than the reading that it was made of."""

    def __init__(self, text: str, made_of: Reading | None = None) -> None:
        self.text, self._made_of = text, made_of

    def source(self, offset: int) -> int:
        """Where this offset lies in the text as it was written."""
        if self._made_of is None:
            return offset
        ends, shifts = self._shifts
        return self._made_of.source(offset + shifts[bisect_right(ends, offset) - 1])

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """The offset after each undone escape, and how much shorter the text has become by there."""
        assert self._made_of is not None
        ends, shifts = [0], [0]
        for match in re.finditer(_ESCAPE, self._made_of.text):
            shifts.append(shifts[-1] + len(match[0]) - 1)
            ends.append(match.end() - shifts[-1])
        return ends, shifts


def readings(text: str) -> Iterator[Reading]:
    """The text as written, then with each layer of escapes undone."""
    reading = Reading(text)
    yield reading
    for _ in range(_MOST_LAYERS if "\\" in text or "%" in text or "&" in text else 0):
        undone, count = re.subn(_ESCAPE, _character, reading.text)
        if not count:
            return
        reading = Reading(undone, reading)
        yield reading


def readings_of_words(text: str) -> Iterator[Reading]:
    """Its readings, and those that it has as a URL's query, where `+` is a space."""
    yield from readings(text)
    if "+" in text:
        yield from readings(text.replace("+", " "))


def uncoloured(text: str) -> tuple[str, Sequence[int]]:
    """The text without a terminal's colour codes, and the offset that each character, and the end, had with them."""
    if "\x1b" not in text:
        return text, range(len(text) + 1)
    offsets: list[int] = []
    done = 0
    for code in re.finditer(_COLOUR, text):
        offsets += range(done, code.start())
        done = code.end()
    offsets += range(done, len(text) + 1)
    return re.sub(_COLOUR, "", text), offsets


def unescaped(text: str) -> str:
    """What all spellings of a text have in common."""
    *_, last = readings(text)
    return last.text


def respelled(text: str, change: Callable[[str], str]) -> str:
    """The text with its unescaped characters changed one for one, and escaped as they were."""
    *_, reading = readings(text)
    changed = change(reading.text)
    if reading.text == text:
        return changed
    parts = []
    for offset, (old, new) in enumerate(zip(reading.text, changed, strict=True)):
        written = text[reading.source(offset) : reading.source(offset + 1)]
        backslashes = written[: len(written) - len(written.lstrip("\\"))]
        if new == old:
            parts.append(written)
        elif backslashes:
            parts.append(f"{backslashes}u{ord(new):04x}")
        else:
            parts.append(quote(new) if written[0] == "%" else new)
    return "".join(parts)
