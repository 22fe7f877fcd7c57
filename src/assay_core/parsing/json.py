"""JSON as programs really write it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from assay_core.safety.limits import JSON_DEPTH

# Marks what can precede a number as a space and every digit as 0, so that a plain search finds long integers.
_NUMBERS = bytes(48 if b in b"0123456789" else 32 if b in b"-:,[ \t\r\n" else 120 for b in range(256))
_LONG_NUMBER = b" " + b"0" * 19
_JSON_STARTS = (*'{["-0123456789 \t\r\n\ufeff', "true", "false", "null", "NaN", "Infinity")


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
    if _LONG_NUMBER not in marks:
        return marks.startswith(b"0" * 20)
    # A time in nanoseconds has 19 digits, and fits in 64 bits. So many digits with a minus may not.
    return _LONG_NUMBER + b"0" in marks or re.search(rb"-\d{19}", raw) is not None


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
    # Failing to parse prose costs ten times as much as this look at its start.
    if not isinstance(value, str) or not value.startswith(_JSON_STARTS):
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
