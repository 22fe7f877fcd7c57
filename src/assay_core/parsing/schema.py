"""JSON Schema that never fetches anything."""

from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from assay_core.model.episode import TRUNCATED
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.masking import presentable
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
        # Messages would quote whole values, unmasked.
        return jsonschema_rs.validator_for(
            schema, offline=True, mask="the value", validate_formats=any(d in declared for d in _OLD_DRAFTS)
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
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
            if not word.startswith("x-") and (near := nearest(word, sorted(_ASSERTIONS), 0.8)):
                message = f"`{word}` is not a JSON Schema keyword, so it checks nothing"
                raise Invalid(message, fix=f"did you mean `{near}`?", code="E_SCHEMA_COMPILE")
        _check_spelling([schema[key] for key in _NESTED if key in schema])
        _check_spelling([list(schema[key].values()) for key in _BY_NAME if isinstance(schema.get(key), dict)])


def _constrains(schema: Any, root: Any, followed: frozenset[str] = frozenset()) -> bool:
    if not isinstance(schema, dict):
        return schema is False
    for key in _ASSERTIONS & schema.keys():
        value = schema[key]
        if key == "$ref" and (value == "#" or str(value).startswith("#/")):
            target = root
            for part in value.split("/")[1:]:
                target = target.get(part, False) if isinstance(target, dict) else False
            if value not in followed and _constrains(target, root, followed | {value}):
                return True
        elif key in ("properties", "patternProperties", "allOf"):
            if any(_constrains(s, root, followed) for s in (value.values() if isinstance(value, dict) else value)):
                return True
        elif key in ("const", "enum", "not", "contains") or not (
            value in ({}, []) or (value is True and key != "uniqueItems")
        ):
            return True
    return False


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
        self.constrains = _constrains(schema, schema)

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
        try:
            if self._validator.is_valid(value):
                return []
            return [_describe(error) for error in self._validator.iter_errors(value)]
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
    pointer = "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)
    kind, value, message = error.kind.name, error.instance, error.message
    if "backtrack" in kind.lower():
        raise Unmeasured("a `pattern` in the schema ran out of steps", code="E_REGEX_TIMEOUT")
    constraint = None if kind.endswith("Of") else next(iter(error.kind.as_dict().values()), None)
    if not isinstance(value, dict | list):
        # Masked under its own key, which may be all that marks it as a secret.
        name = str(path[-1]) if path else ""
        value_shown = next(iter(presentable({name: value}).values()))
        if len(shown := dumps(value_shown)) <= 200:
            message = message.replace("the value", shown, 1)
    return SchemaError(pointer, message, kind, constraint, value)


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
