"""Adding entries to a list in a suite or policy, as a patch that leaves the rest of the text alone."""

import re
from collections.abc import Sequence
from typing import Any

from assay_core.model.masking import has_secret
from assay_core.parsing.json import dumps
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.patches import line_patch

_BARE = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|[yn])$)[A-Za-z_][\w-]*", re.ASCII)


def _flow(value: Any) -> str:
    """A value in YAML's flow style."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and _BARE.fullmatch(value):
        return value
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in dumps(value))


def add_entries(parent: Map, key: str, entries: Sequence[Any], *, at_end: bool = False) -> str | None:
    """The patch that puts entries into the list `parent[key]`; None where the layout makes that unsafe."""
    document, existing = parent.document, parent.get(key)
    if document.text is None or parent.line is None or (key in parent and not isinstance(existing, Seq)):
        return None
    node: Map | Seq = parent if existing is None else existing
    # Through an anchor or a merge, the same text may stand for another test's list too.
    if node.line is None or (document.has_aliases and not parent.line <= node.line <= (parent.end_line or 0)):
        return None
    write = dumps if document.file.lower().endswith(".json") else _flow
    texts, lines = [write(entry) for entry in entries], document.lines
    number, column = node.line, node.column - 1 + (node.line == 1 and lines[0].startswith("\ufeff"))
    line, opener = lines[number - 1], lines[number - 1][column : column + 1]
    end = "\r" if line.endswith("\r") else ""
    if opener in ("[", "{"):
        added = ", ".join(texts) if opener == "[" else f"{write(key)}: [{', '.join(texts)}]"
        new = [line[: column + 1] + added + ", " * bool(node) + line[column + 1 :]]
    elif opener in ("&", "!"):
        return None
    elif isinstance(node, Seq):
        new = [*(f"{' ' * column}- {text}{end}" for text in texts), line]
    else:
        indent = " " * (node.column - 1)
        block = [f"{indent}{key}:{end}", *(f"{indent}  - {text}{end}" for text in texts)]
        # Just above a key is the one place that cannot be inside a block of text.
        own = [
            n
            for n, at in node.places.values()
            if at == len(indent) and not lines[n][:at].strip() and node.line <= n + 1 <= (node.end_line or 0)
        ]
        if (
            at_end
            and not indent
            and lines[-1] == ""
            and not re.search(r"(?m)^(\.\.\.|---)", "\n".join(lines[node.line :]))
        ):
            number, new = len(lines) - 1, [lines[-2], *block]
        elif own and not lines[max(own)].startswith("\ufeff"):
            number, new = max(own) + 1, [*block, lines[max(own)]]
        else:
            return None
    patch = line_patch(document.file, lines, number, new)
    return None if has_secret(patch) else patch
