"""Arguments and results, laid out to be read."""

import re
from typing import Any

import orjson

from assay_reporters.escaping import clip

_OPENS_JSON = re.compile(r'\s*(?:\[\s*)*[\[{]\s*"')
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"?|\s*(?P<mark>\{\}|\[\]|[{}\[\],:])\s*')
_DEEPEST = 12


def laid_out(value: Any) -> str:
    if not isinstance(value, str):
        return orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2).decode()
    return _indented(value) if _OPENS_JSON.match(value) else value


def _indented(text: str) -> str:
    """By its punctuation alone: JSON that was masked or clipped no longer parses."""
    depth = 0

    def new_line() -> str:
        return "\n" + "  " * min(depth, _DEEPEST)

    def spaced(token: re.Match[str]) -> str:
        nonlocal depth
        match mark := token["mark"]:
            case "{" | "[":
                depth += 1
                return f"{mark}{new_line()}"
            case "}" | "]":
                depth -= 1
                return f"{new_line()}{mark}"
            case ",":
                return f",{new_line()}"
            case ":":
                return ": "
            case _:
                return mark or token[0]

    return _TOKEN.sub(spaced, text)


def cut(text: str, most: int) -> str:
    extra = len(text) - most
    return text if extra <= 0 else f"{clip(text, most + 1)} ({extra:,} more characters)"
