"""The ways in which a policy file constrains a tool's arguments, each read as a JSON Schema."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.model.errors import Invalid
from assay_core.model.location import Location
from assay_core.parsing.errors import Errors, unknown, wrong_type
from assay_core.parsing.nodes import Map, Seq, plain
from assay_core.parsing.schema import KEYWORDS, Schema


def tool_schemas(node: Map, errors: Errors) -> Iterator[tuple[str, Schema]]:
    """A map from tool to schema. Its entry `$defs` is shared by all of them."""
    for tool in node:
        if tool != "$defs" and (schema := errors.attempt(node, tool, _with_defs, node[tool], node.get("$defs"))):
            yield tool, schema


def _with_defs(value: Any, shared: Any) -> Schema:
    schema = plain(value)
    if isinstance(schema, dict) and shared is not None:
        own = schema.get("$defs", {})
        if not isinstance(shared, dict) or not isinstance(own, dict):
            raise Invalid("`$defs` must be a mapping of schemas")
        if clash := sorted(own.keys() & shared.keys()):
            raise Invalid(f"`{clash[0]}` is in both the shared `$defs` and this schema's", fix="rename one of the two")
        schema["$defs"] = own | plain(shared)
    return Schema(schema)


def per_argument_schema(value: Any) -> Schema:
    """An entry of `arg_constraints`: a schema for each argument, or one for the whole object."""
    given = plain(value)
    if not isinstance(given, dict):
        raise wrong_type("a mapping from argument to schema", value)
    inner = given.get("properties")
    # An argument may itself be called `type` or `pattern`, but then its value is a schema.
    whole = given.keys() <= KEYWORDS and (
        any(not isinstance(item, dict) for item in given.values())
        or (isinstance(inner, dict) and all(isinstance(item, dict) for item in inner.values()))
    )
    return Schema(given if whole else {"type": "object", "properties": given})


class Constraint(NamedTuple):
    tool: str
    schema: Schema
    place: Location


def constraints(node: Any, errors: Errors) -> list[Constraint]:
    """Version 1 `constraints`, as a list or a map."""
    entries: list[tuple[str | int, tuple[str, Any] | None]]
    if isinstance(node, Map):
        entries = [(tool, (tool, params)) for tool, params in node.items()]
    elif isinstance(node, Seq):
        entries = [(n, errors.attempt(node, n, _listed, entry)) for n, entry in enumerate(node)]
    else:
        raise wrong_type("a list or a mapping", node)
    found = []
    for key, entry in entries:
        if entry and (schema := errors.attempt(node, key, _matching, entry[1])):
            found.append(Constraint(entry[0], schema, node.at(key)))
    return found


def _listed(entry: Any) -> tuple[str, Any]:
    if not isinstance(entry, Map):
        raise wrong_type("`{tool: NAME, params: {ARG: {matches: REGEX}}}`", entry)
    for key in entry.keys() - {"tool", "params"}:
        raise entry.error(unknown("key", key, ("tool", "params"), " in a constraint", taken=entry), key)
    if not isinstance(entry.get("tool"), str):
        raise Invalid("the constraint names no tool", fix="add `tool: NAME`")
    return entry["tool"], entry.get("params")


def _matching(params: Any) -> Schema:
    if not isinstance(params, Map) or not params:
        raise Invalid("the constraint has no arguments", fix="add `ARG: {matches: REGEX}`")
    properties = {}
    for name, given in params.items():
        if isinstance(given, Map):
            for key in given.keys() - {"matches"}:
                raise given.error(unknown("key", key, ("matches",), " in a constraint", taken=given), key)
            given = given.get("matches")
        if not isinstance(given, str):
            raise params.error(wrong_type("a regex", given), name)
        properties[name] = {"type": "string", "pattern": given, "minLength": 1}
    return Schema({"type": "object", "required": list(params), "properties": properties})
