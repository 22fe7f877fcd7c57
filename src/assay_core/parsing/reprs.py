"""Data that a Python program recorded with `str()`, as many frameworks do with a tool's result."""

from typing import Any

from assay_core.parsing.json import as_text, parse_if_json

_LONGEST_REPR = 1_000_000


def from_repr(text: str) -> Any:
    """The JSON data that the text spells as a Python literal, else None."""
    import ast
    import warnings

    if len(text) > _LONGEST_REPR:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_if_json(as_text(ast.literal_eval(text.strip())))
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return None
