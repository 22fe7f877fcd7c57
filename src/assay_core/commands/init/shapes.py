"""A JSON Schema that all of a tool's recorded arguments satisfy. It holds names, never a value."""

import re
from typing import Any

from assay_core.commands.init.policies import PARENT_SEGMENT
from assay_core.commands.init.text import is_writable

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_DEEPEST = 4
_MOST_KEYS = 50
_LEAST_MAXIMUM = 10
_PARENT = re.compile(PARENT_SEGMENT)
_IDENTIFIERS = frozenset({"id", "ids", "uuid", "number", "no", "key", "sku", "ref"})
# Numbers that name something, so that their size says nothing.
_LABELS = _IDENTIFIERS | {"code", "pin", "zip", "phone", "port", "seed", "time", "timestamp", "ts", "at"}
_PATHS = frozenset({"path", "paths", "filepath", "file", "files", "filename", "dir", "directory", "folder"})


def _last_word(name: str) -> str:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return str(words[-1]).lower() if words else ""


def is_identifier(name: str) -> bool:
    return _last_word(name) in _IDENTIFIERS | _PATHS


class Shape:
    """What has been seen at one place in the arguments."""

    def __init__(self, name: str = "", depth: int = 0) -> None:
        self._word, self._name, self._depth = _last_word(name), name, depth
        self._types: set[str] = set()
        self._seen = self._objects = 0
        self._lowest = self._highest = 0.0
        self._has_parent = self._keys_left_out = False
        self._keys: dict[str, Shape] = {}
        self._items: Shape | None = None

    def add(self, value: Any) -> None:
        kind = _TYPES.get(type(value), "null")
        self._types.add(kind)
        self._seen += 1
        if kind == "number":
            self._lowest, self._highest = min(self._lowest, value), max(self._highest, value)
        elif kind == "string" and self._word in _PATHS:
            self._has_parent = self._has_parent or bool(_PARENT.search(value))
        elif kind == "array" and self._depth < _DEEPEST:
            for item in value:
                self._items = self._items or Shape(self._name, self._depth + 1)
                self._items.add(item)
        elif kind == "object" and self._depth < _DEEPEST:
            self._objects += 1
            for key, item in value.items():
                if key not in self._keys:
                    if len(self._keys) == _MOST_KEYS or not is_writable(key):
                        self._keys_left_out = True
                        continue
                    self._keys[key] = Shape(key, self._depth + 1)
                self._keys[key].add(item)

    def schema(self) -> dict[str, Any]:
        types = sorted(self._types)
        schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types}
        if "number" in types and self._word not in _LABELS:
            if self._lowest == 0:
                schema["minimum"] = 0
            if 0 < self._highest < 1e9:
                schema["maximum"] = _round_up(max(2 * self._highest, _LEAST_MAXIMUM))
        if "string" in types and self._word in _PATHS and not self._has_parent:
            schema["not"] = {"type": "string", "pattern": PARENT_SEGMENT}
        if self._items:
            schema["items"] = self._items.schema()
        required = [key for key, shape in self._keys.items() if shape._seen == self._objects]
        if required:
            schema["required"] = required
        # Further down, keys that come and go may be data, such as a map from user to role.
        if named := list(self._keys) if self._depth == 0 else required:
            schema["properties"] = {key: self._keys[key].schema() for key in named}
        if self._depth == 0 and self._objects and not self._keys_left_out:
            schema["additionalProperties"] = False
        return schema


def _round_up(number: float) -> int:
    bounds = (int(digit + "0" * zeros) for zeros in range(11) for digit in "125")
    return next(bound for bound in bounds if bound >= number)
