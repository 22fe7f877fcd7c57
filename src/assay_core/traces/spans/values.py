"""Structured values out of attributes, which hold them as JSON text, as Python's repr or under numbered keys."""

import re
from typing import Any

from assay_core.parsing.json import parse_if_json

REDACTED = "__REDACTED__"
_MARKS = (REDACTED, "<redacted>", "[REDACTED]", "<not specified>")
_OBJECT_REPR = re.compile(r"[A-Z]\w*\(\w+=|<[\w.]+ object at 0x")

INPUTS = (*("input.value", "traceloop.entity.input", "langfuse.observation.input", "mlflow.spanInputs"), "ai.prompt")
OUTPUTS = ("output.value", "traceloop.entity.output", "langfuse.observation.output", "mlflow.spanOutputs")


def recorded(attributes: dict[str, Any], *keys: str) -> Any:
    """The first of these attributes that holds content, and not a mark that stands for it."""
    for key in keys:
        value = attributes.get(key)
        if value is not None and value not in _MARKS:
            return value
    return None


def object_in(value: Any) -> dict[str, Any]:
    """The object that the value is or spells in JSON, else an empty one."""
    if type(value) is str and "{" in value:
        value = parse_if_json(value)
    return value if type(value) is dict else {}


def field_in(value: Any, key: str) -> Any:
    """A field of such an object. Text that does not name the field is not parsed: it may be a run's whole state."""
    if value is None or (type(value) is str and f'"{key}"' not in value):
        return None
    return object_in(value).get(key)


def is_object_repr(text: str) -> bool:
    return _OBJECT_REPR.match(text) is not None


def listed(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    if (whole := whole_list(attributes, prefix)) is not None:
        return whole
    return in_order(nested(under(attributes, prefix), prefix + "."))


def whole_list(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]] | None:
    """That list, if it was left in one piece."""
    if prefix in attributes and type(whole := parse_if_json(attributes[prefix])) is list:
        return in_order([entry for entry in whole if type(entry) is dict])
    return None


def under(attributes: dict[str, Any], prefix: str) -> dict[str, Any]:
    """The attributes whose names go on from the prefix."""
    prefix += "."
    return {key: value for key, value in attributes.items() if key.startswith(prefix)}


def in_order(entries: Any) -> list[dict[str, Any]]:
    """The entries of a list inside such a list."""
    if not entries:
        return []
    entries = parse_if_json(entries)
    if type(entries) is list:
        return [nested(entry) for entry in entries]
    return [entries[key] for key in sorted(filter(str.isdigit, entries or ()), key=int)]


def nested(flat: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Values with dotted names as objects inside each other, without the prefix that the names share."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, leaf = key.removeprefix(prefix).split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return tree
