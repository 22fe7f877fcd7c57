"""The tools that a model was offered, in any provider's spelling."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import ToolSpec
from assay_core.parsing.json import parse_if_json
from assay_core.traces.fields import first_of

_JSON_SCHEMA_KEYS = ("parametersJsonSchema", "parameters_json_schema", "input_schema", "inputSchema")


def server_name(namespace: str | None) -> str | None:
    """The server that a namespace stands for: Codex gives the server `fs` the namespace `mcp__fs__`."""
    if type(namespace) is str and namespace.startswith("mcp__"):
        return namespace.removeprefix("mcp__").removesuffix("__")
    return namespace


def tools_in(definitions: Any, server: str | None = None) -> Iterator[ToolSpec]:
    for entry in definitions if type(definitions) is list else ():
        if type(entry) is not dict:
            continue
        if entry.get("type") == "namespace":
            yield from tools_in(entry.get("tools"), entry.get("name"))
        elif declarations := first_of(entry, "functionDeclarations", "function_declarations"):
            yield from tools_in([_from_gemini(each) for each in declarations], server)
        else:
            spec = first_of(entry, "function", "custom", "toolSpec") or entry
            if type(spec) is dict and type(spec.get("name")) is str:
                yield ToolSpec(spec["name"], spec.get("description"), _schema(spec), server_name(server))


def _schema(spec: dict[str, Any]) -> Any:
    schema = parse_if_json(first_of(spec, "parameters", *_JSON_SCHEMA_KEYS))
    is_bedrocks = type(schema) is dict and schema.keys() == {"json"}
    return schema["json"] if is_bedrocks else schema


def _from_gemini(declaration: dict[str, Any]) -> dict[str, Any]:
    return declaration | {"parameters": _as_json_schema(declaration.get("parameters"))}


def _as_json_schema(schema: Any) -> Any:
    """Gemini's own schemas have their types in capitals, `nullable`, and bounds that may be text."""
    if type(schema) is not dict:
        return schema
    converted: dict[str, Any] = {}
    for key, value in schema.items():
        if value is None:
            continue
        first, *others = key.split("_")
        name = first + "".join(map(str.title, others))
        if name == "type" and isinstance(value, str):
            value = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif name == "properties":
            value = {field: _as_json_schema(inner) for field, inner in value.items()}
        elif name == "anyOf":
            value = [_as_json_schema(inner) for inner in value]
        elif name == "items":
            value = _as_json_schema(value)
        elif name.startswith(("min", "max")):
            value = parse_if_json(value)
        converted[name] = value
    return converted
