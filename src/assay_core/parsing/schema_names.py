"""What a JSON Schema says of the names and types in a value."""

from collections.abc import Iterator
from typing import Any

BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
NESTED = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalProperties", "contains"),
)
OF_NUMBERS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}


def subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    """The schema and each one inside it."""
    stack = [schema]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += reversed(node)
        elif isinstance(node, dict):
            yield node
            stack += [list(node[key].values()) for key in BY_NAME if isinstance(node.get(key), dict)]
            stack += [node[key] for key in NESTED if key in node]


def property_names(schema: Any) -> set[str]:
    """The properties that it describes, at any depth."""
    return {
        name for node in subschemas(schema) if isinstance(node.get("properties"), dict) for name in node["properties"]
    }


def unreported_names(schema: Any) -> set[str]:
    """The names that a value could spell another way without breaking the schema for that."""
    if not isinstance(schema, dict):
        return set()
    tested = [part for node in subschemas(schema) for key in ("not", "if") for part in subschemas(node.get(key))]
    names = property_names(schema).union(*[part.get("required", ()) for part in tested])
    if schema.get("additionalProperties") is False:
        names.difference_update(schema.get("properties", ()))
    return names.difference(schema.get("required", ()))
