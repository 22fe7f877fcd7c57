"""Reading saved reports as JSON, and writing lines back."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from assay_core.api import AssayError, Location, parse_json

Line = dict[str, Any]
StrPath = str | os.PathLike[str]


def invalid(message: str, place: Location, fix: str | None = None) -> AssayError:
    return AssayError.of("E_REPORT_INVALID", message, place, fix=fix)


@contextmanager
def reading(path: StrPath, fix: str) -> Iterator[None]:
    """Says why the file cannot be read, if it cannot."""
    try:
        yield
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise invalid(f"cannot read {os.fspath(path)}: {reason}", Location(os.fspath(path)), fix) from None


def parse(data: bytes, file: str, first_line: int = 1, fix: str | None = None) -> Any:
    try:
        return parse_json(data)
    except ValueError as error:
        place = Location(file, first_line + getattr(error, "line", 1) - 1, getattr(error, "column", None))
        raise invalid(f"the report is not valid JSON: {error}", place, fix) from None


def known(**fields: Any) -> Line:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}


def encode(lines: Iterable[object], *, for_log: bool = False) -> Iterator[bytes]:
    """Compact JSON lines. `for_log` spells the same values so that no CI runner finds a command in them."""
    for line in lines:
        try:
            data = orjson.dumps(line)
        except orjson.JSONEncodeError:
            data = _encode_unusual(line)
        if for_log and b"##" in data:
            for marker in b"[", b"vso[", b"teamcity[":
                data = data.replace(b"##" + marker, b"#\\u0023" + marker)
        yield data + b"\n"


def _encode_unusual(line: object) -> bytes:
    """For what orjson reads but will not write: integers past 64 bits, and deep nesting."""
    try:
        return json.dumps(line, separators=(",", ":")).encode()
    except RecursionError:
        raise AssayError.of("E_REPORT_INVALID", "a line of the report is nested too deeply") from None
