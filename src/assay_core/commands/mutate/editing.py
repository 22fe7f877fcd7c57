"""Adding entries to a list in a suite or policy, as a patch that leaves the rest of the text alone."""

import re
from collections.abc import Sequence
from typing import Any

from assay_core.parsing.json import dumps
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.patches import line_patch
from assay_core.parsing.yaml_writer import inline
from assay_core.safety.masking import has_secret


def add_entries(parent: Map, key: str, entries: Sequence[Any], *, at_end: bool = False) -> str | None:
    """The patch that puts entries into the list `parent[key]`; None where the layout makes that unsafe."""
    document, existing = parent.document, parent.get(key)
    if document.text is None or parent.line is None or (key in parent and not isinstance(existing, Seq)):
        return None
    node: Map | Seq = parent if existing is None else existing
    # Through an anchor or a merge, the same text may stand for another test's list too.
    if node.line is None or (document.has_aliases and not parent.line <= node.line <= (parent.end_line or 0)):
        return None
    write = dumps if document.file.lower().endswith(".json") else inline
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
