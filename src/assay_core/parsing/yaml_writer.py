"""Values as YAML that every version reads alike."""

import re
from typing import Any

from assay_core.parsing.json import dumps

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_KEYWORDS = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_WIDTH = 110


def inline(value: Any) -> str:
    """The value on one line. Text is quoted unless it is plainly a word, so `1e3` stays text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return dumps(value)
    if _PLAIN.fullmatch(value) and value.lower() not in _KEYWORDS:
        return value
    return '"' + "".join(map(_escaped, value)) + '"'


def _escaped(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    return f"\\u{ord(char):04x}" if ord(char) < 0x10000 else f"\\U{ord(char):08x}"


def block(value: dict[str, Any] | list[Any], indent: str = "") -> str:
    """A line for each entry; an entry that is too wide for one is opened in turn."""
    lines = []
    in_map = isinstance(value, dict)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        lead = f"{indent}{inline(key)}:" if in_map else f"{indent}-"
        line = f"{lead} {inline(item)}\n"
        if len(line) > _WIDTH and item and isinstance(item, dict | list):
            opened = block(item, indent + "  ")
            line = f"{lead}\n{opened}" if in_map else f"{lead} {opened.lstrip()}"
        lines.append(line)
    return "".join(lines)
