"""JSON Schema that never fetches anything."""

from functools import lru_cache
from time import thread_time
from typing import Any, ClassVar, NamedTuple

from assay_core.model import limits
from assay_core.model.episode import TRUNCATED
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.location import json_pointer
from assay_core.model.masking import presentable
from assay_core.parsing.budget import slow_seconds
from assay_core.parsing.json import JsonError, dumps, has_nan, parse_json
from assay_core.parsing.nodes import plain
from assay_core.parsing.spelling import nearest

_ASSERTIONS = frozenset({
    "$ref", "$dynamicRef", "$recursiveRef", "type", "enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "then",
    "else", "properties", "required", "patternProperties", "additionalProperties", "unevaluatedProperties",
    "propertyNames", "minProperties", "maxProperties", "dependencies", "dependentRequired", "dependentSchemas",
    "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "minContains", "maxContains",
    "minItems", "maxItems", "uniqueItems", "minLength", "maxLength", "pattern", "minimum", "maximum",
    "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
})  # fmt: skip
KEYWORDS = _ASSERTIONS | {
    "$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$comment", "$defs", "definitions", "title", "description",
    "default", "examples", "example", "format", "deprecated", "readOnly", "writeOnly", "contentEncoding",
    "contentMediaType", "contentSchema",
}  # fmt: skip
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_NESTED = (
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "additionalProperties",
    "contains",
)
_SHORTHANDS = {"max": "maximum", "min": "minimum", "regex": "pattern", "matches": "pattern"}
_OF_NUMBERS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_OF_TEXT_OR_LISTS = {
    "type",
    "enum",
    "const",
    "pattern",
    "minLength",
    "maxLength",
    "items",
    "minItems",
    "maxItems",
    "not",
}
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_OLD_DRAFTS = ("draft-04", "draft-06", "draft-07")


class SchemaError(NamedTuple):
    """One way in which a value breaks a schema. `pointer` is where, and `value` what is there."""

    pointer: str
    message: str
    keyword: str
    constraint: Any
    value: Any

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}" if self.pointer else self.message


@lru_cache(maxsize=4096)
def _compile(text: str) -> Any:
    import jsonschema_rs

    schema = parse_json(text)
    declared = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    try:
        if "$ref" in text:
            _check_fan_out(schema)
        # Messages would quote whole values, unmasked.
        return jsonschema_rs.validator_for(
            schema, offline=True, mask="the value", validate_formats=any(d in declared for d in _OLD_DRAFTS)
        )
    except Invalid:
        raise
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        where = "/".join(map(str, getattr(error, "instance_path", ())))
        reason = getattr(error, "message", str(error))
        raise Invalid(
            f"not a valid JSON Schema{' at ' + where if where else ''}: {reason}", code="E_SCHEMA_COMPILE"
        ) from None


def _check_spelling(schema: Any) -> None:
    """JSON Schema ignores a keyword that it does not know, so a mistyped one would check nothing."""
    if isinstance(schema, list):
        for entry in schema:
            _check_spelling(entry)
    elif isinstance(schema, dict):
        for word in sorted(schema.keys() - KEYWORDS):
            near = _SHORTHANDS.get(word) or nearest(word, sorted(_ASSERTIONS), 0.8)
            stray = isinstance(schema[word], dict) and not _ASSERTIONS.isdisjoint(schema[word])
            if (near or stray) and not word.startswith(("x-", "_")):
                message = f"`{word}` is not a JSON Schema keyword, so it checks nothing"
                fix = f"did you mean `{near}`?" if near else "put it under `properties`"
                raise Invalid(message, fix=fix, code="E_SCHEMA_COMPILE")
        _check_spelling([schema[key] for key in _NESTED if key in schema])
        _check_spelling([list(schema[key].values()) for key in _BY_NAME if isinstance(schema.get(key), dict)])


def _target(reference: Any, root: Any) -> Any:
    """What a local `$ref` points at; False, which refuses everything, if that is not plain to see."""
    if not (reference == "#" or str(reference).startswith("#/")):
        return False
    for part in reference.split("/")[1:]:
        root = root.get(part, False) if isinstance(root, dict) else False
    return root


def _constrains(schema: Any, root: Any, followed: set[str]) -> bool:
    if not isinstance(schema, dict):
        return schema is False
    for key in _ASSERTIONS & schema.keys():
        value = schema[key]
        if key == "$ref":
            if value not in followed:
                followed.add(value)
                if _constrains(_target(value, root), root, followed):
                    return True
        elif key in ("properties", "patternProperties", "allOf"):
            if any(_constrains(s, root, followed) for s in (value.values() if isinstance(value, dict) else value)):
                return True
        elif key in ("const", "enum", "not", "contains") or not (
            value in ({}, []) or (value is True and key != "uniqueItems")
        ):
            return True
    return False


def _check_fan_out(root: Any) -> None:
    """A few lines of `$ref` can make the validator apply a billion schemas to one value."""
    sizes: dict[int, int] = {}

    def size(schema: Any) -> int:
        if isinstance(schema, list):
            return sum(map(size, schema))
        if isinstance(schema, dict) and id(schema) not in sizes:
            sizes[id(schema)] = 1
            applied = [schema.get(key) for key in _IN_PLACE] + [_target(schema.get("$ref"), root)]
            sizes[id(schema)] = 1 + size(applied)
        return sizes.get(id(schema), 0)

    stack = [root]
    while stack:
        if isinstance(node := stack.pop(), dict | list):
            stack += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and size(node) > limits.SCHEMA_FAN_OUT:
                raise Invalid(
                    f"the schema's `$ref`s expand to more than {limits.SCHEMA_FAN_OUT:,} schemas", code="E_LIMIT"
                )


class Schema:
    """A compiled schema: 2020-12 unless its `$schema` says otherwise. `constrains` is false if all is valid."""

    config_schema: ClassVar[Any] = {"type": ["object", "boolean"]}

    def __init__(self, schema: Any, *, authored: bool = True) -> None:
        if not isinstance(schema, dict | bool):
            raise Invalid("a JSON Schema must be a mapping", fix="write it like `{type: object, required: [id]}`")
        self.schema = schema
        self._validator = _compile(dumps(schema))
        if authored:
            _check_spelling(schema)
        self.constrains = _constrains(schema, schema, set())
        asserted = _ASSERTIONS & schema.keys() if isinstance(schema, dict) else frozenset()
        self.reads_only_numbers = bool(asserted) and asserted <= _OF_NUMBERS
        self.reads_properties = "type" not in asserted and not asserted <= _OF_NUMBERS | _OF_TEXT_OR_LISTS
        self._backtracks = False

    @classmethod
    def from_config(cls, value: Any) -> "Schema":
        if isinstance(value, str):
            return _from_text(value)
        return cls(plain(value))

    def errors(self, value: Any) -> list[SchemaError]:
        """How the value breaks the schema. Raises `Unmeasured` if it is cut or is not JSON."""
        text = dumps(value)
        if TRUNCATED in text:
            raise Unmeasured("the value was cut when it was recorded", fix="record it whole")
        # The validator reads NaN and the infinities as null, which no `maximum` would stop.
        if ("null" in text or "NaN" in text or "Infinity" in text) and has_nan(value, text):
            raise Unmeasured(
                "the value holds NaN or Infinity, which JSON Schema cannot judge", fix="send finite numbers"
            )
        spent = slow_seconds.get() or [0.0] if self._backtracks else [0.0]
        if spent[0] >= limits.REGEX_SLOW_SECONDS_PER_RUN:
            raise Unmeasured("the schema was not applied: slow patterns used up the run's time", code="E_REGEX_TIMEOUT")
        try:
            if self._validator.is_valid(value):
                return []
            started, errors = thread_time(), list(self._validator.iter_errors(value))
            if any(
                "backtrack" in error.kind.name.lower() or error.message.startswith("Error executing regex")
                for error in errors
            ):
                self._backtracks, spent[0] = True, spent[0] + 2 * (thread_time() - started)
                raise Unmeasured("a `pattern` in the schema ran out of steps", code="E_REGEX_TIMEOUT")
            return list(map(_describe, errors))
        except (ValueError, TypeError) as error:
            raise Unmeasured(f"the value cannot be validated: {error}", fix="record plain JSON") from None


@lru_cache(maxsize=4096)
def _from_text(text: str) -> Schema:
    try:
        return Schema(parse_json(text))
    except JsonError as error:
        raise Invalid(f"the schema is not valid JSON: {error}", code="E_SCHEMA_COMPILE") from None


def _describe(error: Any) -> SchemaError:
    path = error.instance_path
    kind, value, message = error.kind.name, error.instance, error.message
    constraint = None if kind.endswith("Of") else next(iter(error.kind.as_dict().values()), None)
    if not isinstance(value, dict | list):
        # Masked under its own key, which may be all that marks it as a secret.
        name = str(path[-1]) if path else ""
        value_shown = next(iter(presentable({name: value}).values()))
        if len(shown := dumps(value_shown)) <= 200:
            message = message.replace("the value", shown, 1)
    return SchemaError(json_pointer(path), message, kind, constraint, value)


def summarise(errors: list[SchemaError]) -> dict[str, Any]:
    """The `expected`, `actual` and `value` of a `Problem` about these errors."""
    return {
        "expected": {f"{e.pointer or '/'} {e.keyword}": e.constraint for e in errors},
        "actual": {e.pointer or "/": e.value for e in errors},
        # A missing property's offending value is its name, not whatever else the object held.
        "value": sorted(
            dumps([e.pointer, e.keyword, e.constraint if isinstance(e.value, dict) else e.value]) for e in errors
        ),
    }


def list_errors(errors: list[SchemaError]) -> str:
    return "; ".join(map(str, errors[:5])) + (f"; and {len(errors) - 5} more" if len(errors) > 5 else "")
