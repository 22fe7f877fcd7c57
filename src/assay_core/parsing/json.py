"""JSON as programs really write it, and the way from a pointer to a line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from assay_core.safety.limits import JSON_DEPTH

# Marks what can precede a number as a space and every digit as 0, so that a plain search finds long integers.
_NUMBERS = bytes(48 if b in b"0123456789" else 32 if b in b":,[ \t\r\n" else b if b == 45 else 120 for b in range(256))


class JsonError(ValueError):
    """Text that is not JSON. `line` and `column` count from 1 within that text."""

    def __init__(self, reason: str, line: int = 1, column: int | None = None) -> None:
        super().__init__(reason)
        self.line, self.column = line, column


def parse_json(data: bytes | str) -> Any:
    """Parse JSON, also with a BOM, NaN, half a surrogate pair (read as U+FFFD) or integers past 64 bits."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    # orjson would round such an integer to a float, and two different ids would become equal.
    if not _has_long_integer(raw):
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass
    import json

    try:
        return _whole_characters(json.loads(raw.decode("utf-8-sig", "surrogatepass")))
    except json.JSONDecodeError as error:
        raise JsonError(error.msg.removesuffix(" at").lower(), error.lineno, error.colno) from None
    except UnicodeDecodeError as error:
        raise JsonError("the text is not UTF-8", raw.count(b"\n", 0, error.start) + 1) from None
    except RecursionError:
        raise JsonError(f"it is nested too deeply (the limit is {JSON_DEPTH} levels)") from None
    except ValueError:
        raise JsonError("it holds an integer with thousands of digits") from None


def _has_long_integer(raw: bytes) -> bool:
    marks = raw.translate(_NUMBERS)
    if b"0" * 19 not in marks:
        return False
    marks = b" " + marks
    return b" " + b"0" * 20 in marks or b" -" + b"0" * 19 in marks


def _whole_characters(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {_whole_characters(key): _whole_characters(item) for key, item in value.items()}
    return [_whole_characters(item) for item in value] if isinstance(value, list) else value


def dumps(value: Any, *, sort_keys: bool = False, keep_nan: bool = False) -> str:
    """Compact JSON for any value that `parse_json` returns. Anything else is written as its text.

    NaN and the infinities become null unless `keep_nan` asks for Python's spelling of them.
    """
    try:
        text = orjson.dumps(value, default=str, option=orjson.OPT_SORT_KEYS if sort_keys else 0).decode()
        if not (keep_nan and "null" in text and has_nan(value, text)):
            return text
    except orjson.JSONEncodeError:
        pass
    import json

    text = json.dumps(value, default=str, sort_keys=sort_keys, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()


def has_nan(value: Any, text: str | None = None) -> bool:
    """Whether NaN or an infinity is anywhere in the value. With its `dumps`, the usual answer is quick."""
    with suppress(orjson.JSONDecodeError, RecursionError):
        if text is not None and orjson.loads(text) == value:
            return False
    return any(isinstance(leaf, float) and leaf - leaf != 0 for leaf in leaves(value))


def as_text(value: Any) -> str:
    """A string as it is, anything else as compact JSON."""
    return value if isinstance(value, str) else dumps(value)


def parse_if_json(value: Any) -> Any:
    """What a string says in JSON, if it is JSON; otherwise the value itself."""
    if not isinstance(value, str):
        return value
    try:
        return parse_json(value)
    except JsonError:
        return value


def leaves(value: Any, *, keys: bool = False) -> Iterator[Any]:
    """Every scalar inside a JSON value, in order; with `keys`, the keys of its objects too."""
    stack = [value]
    while stack:
        item = stack.pop()
        if type(item) is str:
            yield item
        elif isinstance(item, dict):
            stack += reversed(item.values())
            if keys:
                yield from item
        elif isinstance(item, list | tuple):
            stack += reversed(item)
        else:
            yield item


def members(text: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    """Key or index, its offset and its value's offset, for each member of the container at `start`."""
    import json

    skip = re.compile(r"[\s,:]*").match
    decode = json.JSONDecoder().raw_decode

    def after(offset: int) -> int:
        return match.end() if (match := skip(text, offset)) else offset

    start = after(start)
    at, index = after(start + 1), 0
    while text[start] in "[{" and text[at] not in "]}":
        key, value_at = index, at
        if text[start] == "{":
            key, end = decode(text, at)
            value_at = after(end)
        yield key, at, value_at
        at, index = after(decode(text, value_at)[1]), index + 1


class LineIndex:
    """Finds the lines of pointers in one valid JSON document. Each container is scanned once."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, dict[str, tuple[int, int]]] = {}

    def line(self, pointer: str) -> int:
        """The line of the value, or of its nearest ancestor that exists."""
        offset, line = 0, 1
        for part in pointer.split("/")[1:]:
            if offset not in self._members:
                found, previous, current = self._members.setdefault(offset, {}), offset, line
                for key, _, at in members(self._text, offset):
                    previous, current = at, current + self._text.count("\n", previous, at)
                    found[str(key)] = at, current
            member = self._members[offset].get(part.replace("~1", "/").replace("~0", "~"))
            if member is None:
                break
            offset, line = member
        return line
