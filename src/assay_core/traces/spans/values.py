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
    if type(value) is str and "{" not in value:
        return {}
    parsed = parse_if_json(value)
    return parsed if type(parsed) is dict else {}


def is_object_repr(text: str) -> bool:
    return _OBJECT_REPR.match(text) is not None


def listed(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    if type(whole := parse_if_json(attributes.get(prefix))) is list:
        return in_order([entry for entry in whole if type(entry) is dict])
    # One search of all the keys is quicker than a look at each, and most lists are not there.
    if prefix not in "".join(attributes):
        return []
    return in_order(_nested(attributes, prefix + "."))


def in_order(entries: Any) -> list[dict[str, Any]]:
    """The entries of a list inside such a list."""
    entries = parse_if_json(entries)
    if type(entries) is list:
        return [_nested(entry, "") for entry in entries]
    return [entries[key] for key in sorted(filter(str.isdigit, entries or ()), key=int)]


def _nested(flat: dict[str, Any], prefix: str) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        if key.startswith(prefix):
            *parents, leaf = key[len(prefix) :].split(".")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            node[leaf] = value
    return tree
