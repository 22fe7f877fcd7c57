"""JSON Schemas for editors, made from the classes that the loaders read."""

import inspect
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import attrs

from assay_core.parsing.scalars import Count, Share, Text
from assay_core.parsing.schema import Schema
from assay_core.parsing.structure import config_fields
from assay_core.plugins.registry import get_registry
from assay_core.policy.sections import UNENFORCED, UNENFORCED_UNDER_TOOLS, PolicyFile, ToolsSection
from assay_core.safety.diagnostics import AssayError
from assay_core.suite.binding import INLINE_CHECKS, LEGACY_KEYS
from assay_core.suite.mutation import MutationSection
from assay_core.suite.sections import Settings, SuiteFile, TestInput, TestSection, TurnSection

_SCALARS: dict[Any, Any] = {
    str: {"type": "string"},
    Text: {"type": ["string", "number", "boolean"]},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    Share: {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
    Count: {"type": "integer", "minimum": 0},
    float: {"type": "number"},
    types.NoneType: {"type": "null"},
    Schema: {"type": ["object", "boolean", "string"]},
}
_HOLDERS: dict[str, Any] = {"patternProperties": {"^(x-|_|definitions$)": {}}}


def config_schema(
    kind: Literal["suite", "policy"], *, plugins: Sequence[object] = (), autoload: bool = True
) -> dict[str, Any]:
    """The JSON Schema of suite files, or of policy files, with what plugins add."""
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"Assay {kind}"}
    extensions = get_registry(plugins, autoload=autoload).extensions
    if kind == "policy":
        return head | _policy() | {"definitions": {"rule": _tagged(extensions.rules)}}
    if kind != "suite":
        raise AssayError.of("E_INVALID_ARGS", f"there is no schema of `{kind}`", fix="ask for `suite` or `policy`")
    checks = extensions.checks
    shared = {"not": {"type": "boolean"}}
    legacy = {"type": "object", "propertyNames": {"enum": [*LEGACY_KEYS, "not"]}, "minProperties": 1}
    included = {"type": "object", "required": ["type"], "properties": {"type": {"enum": ["$ref", "sequence"]}}}
    one, assertion = _ref("check"), _ref("assertion")
    lists = {"expected": {"anyOf": [one, _list(one)]}, "assertions": _list(assertion)}
    test = _object(
        TestSection,
        input={"anyOf": [{"type": "string"}, _object(TestInput)]},
        turns=_list(_object(TurnSection, **lists)),
        **lists,
    )
    suite = _object(
        SuiteFile,
        tests=_list(test) | {"minItems": 1},
        settings=_object(Settings),
        defaults={"type": "object", "properties": lists, "additionalProperties": False},
        policy={"anyOf": [{"type": "string"}, _policy()]},
        mutation=_object(MutationSection),
    )
    definitions = {
        "check": {"anyOf": [_tagged(checks, shared), legacy, included]},
        "assertion": _tagged({**checks, **INLINE_CHECKS}, shared),
        "rule": _tagged(extensions.rules),
    }
    return head | suite | _HOLDERS | {"definitions": definitions}


def _policy() -> dict[str, Any]:
    tools = _object(ToolsSection, **dict.fromkeys(UNENFORCED_UNDER_TOOLS, True))
    whole = (
        _object(PolicyFile, tools=tools, sequences=_list(_ref("rule")), **dict.fromkeys(UNENFORCED, True)) | _HOLDERS
    )
    by_tool = {
        "type": "object",
        "additionalProperties": {"type": "object"},
        "propertyNames": {"not": {"enum": list(whole["properties"])}},
    }
    return {"anyOf": [whole, by_tool, _list(_ref("rule")), _list({"type": "string"})]}


def _ref(name: str) -> dict[str, Any]:
    return {"$ref": f"#/definitions/{name}"}


def _list(item: Any) -> dict[str, Any]:
    return {"type": "array", "items": item}


def _tagged(classes: Mapping[str, Any], shared: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """One of these classes, chosen by `type`. With `if`, an editor reports the errors of that class alone."""
    cases = [
        {"if": {"properties": {"type": {"const": name}}}, "then": _object(cls, type={"const": name}, **(shared or {}))}
        for name, cls in classes.items()
    ]
    return {"type": "object", "required": ["type"], "properties": {"type": {"enum": list(classes)}}, "allOf": cases}


def _object(cls: Any, **overrides: Any) -> dict[str, Any]:
    fields = config_fields(cls)
    properties = {key: _of(field.type) for key, field in fields.items()} | overrides
    spellings: dict[str, list[str]] = {}
    for key, field in fields.items():
        if field.default is attrs.NOTHING:
            spellings.setdefault(field.name, []).append(key)
        elif key not in overrides and "anyOf" not in properties[key] and properties[key]:
            properties[key] = {"anyOf": [properties[key], {"type": "null"}]}
    schema: dict[str, Any] = {"type": "object", "properties": properties, "additionalProperties": False}
    if required := [keys[0] for keys in spellings.values() if len(keys) == 1]:
        schema["required"] = required
    if either := [{"anyOf": [{"required": [key]} for key in keys]} for keys in spellings.values() if len(keys) > 1]:
        schema["allOf"] = either
    return schema | ({"description": inspect.cleandoc(cls.__doc__)} if cls.__doc__ else {})


def _of(kind: Any) -> Any:
    origin, args = get_origin(kind) or kind, get_args(kind)
    if kind in _SCALARS:
        return _SCALARS[kind]
    if hasattr(kind, "from_config"):
        return getattr(kind, "config_schema", {})
    if origin is Literal:
        return {"enum": list(args)}
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [_of(option) for option in args]}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _of(args[1]) if args else {}}
    if origin in (tuple, list, set, frozenset, Sequence):
        items = _list(_of(args[0]) if args else {})
        single = bool(args) and (args[0] in (str, Text) or get_origin(args[0]) is Literal)
        return {"anyOf": [items, items["items"], {"type": "null"}]} if single else items
    return _object(kind) if isinstance(kind, type) and attrs.has(kind) else {}
