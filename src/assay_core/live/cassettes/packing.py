"""Laying JSON out for review: long texts by line, and prompts and tools once a file.

`{"$lines": [..]}` is one text, `{"$use": NAME}` a shared value, and `{"$is": ..}` an object that only looks like these.
"""

from typing import Any

import orjson

from assay_core.parsing.json import dumps
from assay_core.parsing.stored import Malformed

SYSTEM_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
SYSTEM_ROLES = ("system", "developer")

_MARKERS = ({"$lines"}, {"$use"}, {"$is"})


class Packer:
    """Shared values are named in order, not by hash, so that editing one changes no line that uses it."""

    def __init__(self) -> None:
        self.shared: dict[str, Any] = {}
        self._names: dict[str, str] = {}

    def pack(self, value: Any, *, may_share: bool = True) -> Any:
        if isinstance(value, str):
            lines = value.splitlines(keepends=True)
            return {"$lines": lines} if len(lines) > 1 else value
        if isinstance(value, list) and not _is_vector(value):
            return [self.pack(item, may_share=may_share) for item in value]
        if not isinstance(value, dict):
            # A vector stays on one line, and an integer of any size is written.
            return orjson.Fragment(dumps(value))
        packed = {}
        for key, item in value.items():
            kind = _shared_kind(value, key) if may_share and item else None
            packed[key] = self._share(kind, item) if kind else self.pack(item, may_share=may_share)
        return {"$is": packed} if packed.keys() in _MARKERS else packed

    def _share(self, kind: str, value: Any) -> dict[str, str]:
        text = dumps(value)
        if text not in self._names:
            number = 1 + sum(name.startswith(kind) for name in self.shared)
            self._names[text] = f"{kind}-{number}"
            self.shared[self._names[text]] = self.pack(value, may_share=False)
        return {"$use": self._names[text]}


def unpack(value: Any, shared: dict[str, Any]) -> Any:
    """Raises `Malformed`."""
    if isinstance(value, list):
        return [unpack(item, shared) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() in _MARKERS:
        match value:
            case {"$lines": list(lines)} if all(isinstance(line, str) for line in lines):
                return "".join(lines)
            case {"$use": str(name)} if name in shared:
                return shared[name]
            case {"$is": dict(inner)}:
                value = inner
            case _:
                raise Malformed(f"{dumps(value)[:80]} stands for nothing")
    return {key: unpack(item, shared) for key, item in value.items()}


def _is_vector(items: list[Any]) -> bool:
    return all(type(item) in (int, float) for item in items)


def _shared_kind(holder: dict[str, Any], key: str) -> str | None:
    if key in SYSTEM_FIELDS or (key == "content" and holder.get("role") in SYSTEM_ROLES):
        return "system"
    return "tools" if key == "tools" else None
