"""JSON Schema that never fetches anything."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

from assay_core.model.episode import TRUNCATED
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.location import json_pointer
from assay_core.parsing.budget import give_up, require_time_for
from assay_core.parsing.json import JsonError, dumps, has_nan, leaves, parse_json
from assay_core.parsing.nodes import plain
from assay_core.parsing.regex import require_no_control_character
from assay_core.parsing.schema_names import OF_NUMBERS, subschemas
from assay_core.parsing.schema_patterns import Mismatch, PatternKeyword, faults, linear_options, linear_validator
from assay_core.parsing.spelling import nearest
from assay_core.safety import limits
from assay_core.safety.credentials import stand_ins
from assay_core.safety.credentials.in_data import Label
from assay_core.safety.credentials.values import name_of
from assay_core.safety.masking import presentable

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
_SHORTHANDS = {"max": "maximum", "min": "minimum", "regex": "pattern", "matches": "pattern"}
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
def _compile(text: str, own_patterns: bool = False) -> tuple[Any, bool]:
    """A validator, and whether `PatternKeyword` searches its patterns. Without that, it never backtracks."""
    import jsonschema_rs

    schema = parse_json(text)
    declared = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    own_patterns = own_patterns or ('"pattern' in text and not all(map(linear_validator, _patterns_in(schema))))
    patterns: Any = {"keywords": {"pattern": PatternKeyword}} if own_patterns else {"pattern_options": linear_options()}
    try:
        if "$ref" in text:
            _check_fan_out(schema)
        # Messages would quote whole values, unmasked.
        validator = jsonschema_rs.validator_for(
            schema, offline=True, mask="the value", validate_formats=any(d in declared for d in _OLD_DRAFTS), **patterns
        )
        return validator, own_patterns
    except Invalid:
        raise
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        where = "/".join(map(str, getattr(error, "instance_path", ())))
        reason = getattr(error, "message", str(error))
        raise Invalid(
            f"not a valid JSON Schema{' at ' + where if where else ''}: {reason}", code="E_SCHEMA_COMPILE"
        ) from None


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    stack = [value]
    while stack:
        node = stack.pop()
        if isinstance(node, dict):
            yield node
        if isinstance(node, dict | list):
            stack += node.values() if isinstance(node, dict) else node


def _patterns_in(schema: Any, *, of_keys_only: bool = False) -> Iterator[str]:
    for node in _objects_in(schema):
        if isinstance(node.get("patternProperties"), dict):
            yield from node["patternProperties"]
        if isinstance(node.get("pattern"), str) and not of_keys_only:
            yield node["pattern"]


def _check_spelling(schema: Any) -> None:
    """JSON Schema ignores a keyword that it does not know, so a mistyped one would check nothing."""
    for node in subschemas(schema):
        for word in sorted(node.keys() - KEYWORDS):
            near = _SHORTHANDS.get(word) or nearest(word, sorted(_ASSERTIONS), 0.8)
            stray = isinstance(node[word], dict) and not _ASSERTIONS.isdisjoint(node[word])
            if (near or stray) and not word.startswith(("x-", "_")):
                message = f"`{word}` is not a JSON Schema keyword, so it checks nothing"
                fix = f"did you mean `{near}`?" if near else "put it under `properties`"
                raise Invalid(message, fix=fix, code="E_SCHEMA_COMPILE")
        if isinstance(node.get("pattern"), str):
            require_no_control_character(node["pattern"])


def _untyped_bounds(schema: Any) -> list[dict[str, Any]]:
    """The parts that bound a number without saying what else the value may be."""
    return [node for node in subschemas(schema) if "type" not in node and not OF_NUMBERS.isdisjoint(node)]


def _with_typed_bounds(text: str) -> str:
    """JSON Schema lets "9000" pass `maximum: 500`. Here a bound without a type is of a number, or of null."""
    schema = parse_json(text)
    typed_by_parent = [
        part
        for node in subschemas(schema)
        if "type" in node
        for key in ("allOf", "anyOf", "oneOf")
        for part in node.get(key, ())
    ]
    # Under `not` and `if`, a stricter part makes a looser whole.
    turned = [part for node in subschemas(schema) for key in ("not", "if") for part in subschemas(node.get(key))]
    exempt = set(map(id, [*typed_by_parent, *turned]))
    for node in _untyped_bounds(schema):
        if id(node) not in exempt and node.keys().isdisjoint(_OF_TEXT_OR_LISTS - {"not"} | {"properties", "$ref"}):
            node["type"] = ["number", "null"]
    return dumps(schema)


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

    if any(size(node) > limits.SCHEMA_FAN_OUT for node in _objects_in(root)):
        raise Invalid(f"the schema's `$ref`s expand to more than {limits.SCHEMA_FAN_OUT:,} schemas", code="E_LIMIT")


class Schema:
    """A compiled schema: 2020-12 unless its `$schema` says otherwise. `constrains` is false if all is valid."""

    config_schema: ClassVar[Any] = {"type": ["object", "boolean"]}

    def __init__(self, schema: Any, *, authored: bool = True) -> None:
        if not isinstance(schema, dict | bool):
            raise Invalid("a JSON Schema must be a mapping", fix="write it like `{type: object, required: [id]}`")
        self.schema = schema
        self._text = dumps(schema)
        self._validator, self._own_patterns = _compile(self._text)
        if authored:
            _check_spelling(schema)
            if _untyped_bounds(schema):
                self._text = _with_typed_bounds(self._text)
                self._validator, _ = _compile(self._text)
        self.constrains = _constrains(schema, schema, set())
        asserted = _ASSERTIONS & schema.keys() if isinstance(schema, dict) else frozenset()
        self.reads_only_numbers = bool(asserted) and asserted <= OF_NUMBERS
        self.reads_properties = "type" not in asserted and not asserted <= OF_NUMBERS | _OF_TEXT_OR_LISTS

    @classmethod
    def from_config(cls, value: Any) -> Schema:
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
            known = stand_ins.current()
            if known and known.blurred(text) != text:
                self._require_decided(value, known)
                return self._errors_with_own_patterns(value)
            if self._own_patterns:
                return self._errors_with_own_patterns(value)
            return [] if self._validator.is_valid(value) else list(map(_describe, self._validator.iter_errors(value)))
        except (ValueError, TypeError) as error:
            raise Unmeasured(f"the value cannot be validated: {error}", fix="record plain JSON") from None

    def _require_decided(self, value: Any, known: stand_ins.StandIns) -> None:
        """Raise `Unmeasured` if the schema names a real credential, or compares a stand-in with a number."""
        numbers = dumps([leaf for leaf in leaves(value) if type(leaf) is int])
        bounds_one = known.blurred(numbers) != numbers and any(f'"{key}"' in self._text for key in OF_NUMBERS)
        if bounds_one or known.swapped(self.schema) != self.schema:
            known.doubt("a schema", self._text)

    @cached_property
    def _backtracks_on_keys(self) -> bool:
        return not all(map(linear_validator, _patterns_in(self.schema, of_keys_only=True)))

    def _errors_with_own_patterns(self, value: Any) -> list[SchemaError]:
        validator, _ = _compile(self._text, own_patterns=True)
        what = "a pattern of the schema's `patternProperties`"
        if self._backtracks_on_keys:
            # The validator searches these itself, and counts only its steps back.
            require_time_for(self._text, what)
            if any(len(key) > limits.SCHEMA_KEY_CHARS for node in _objects_in(value) for key in node):
                message = f"{what} is not searched in a key of more than {limits.SCHEMA_KEY_CHARS:,} characters"
                raise Unmeasured(message, code="E_REGEX_TIMEOUT")
        noted: list[BaseException] = []
        faults.set(noted)
        errors = [] if validator.is_valid(value) else list(validator.iter_errors(value))
        if noted:
            raise noted[0]
        if any("backtrack" in e.kind.name.lower() or e.message.startswith("Error executing regex") for e in errors):
            raise give_up(self._text, what)
        return list(map(_describe, errors))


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
    if isinstance(error.__cause__, Mismatch):
        constraint = error.__cause__.source
    if not isinstance(value, dict | list):
        # Masked under its own key, which may be all that marks it as a secret.
        label = Label(name_of(str(path[-1])) if path else None)
        if len(shown := dumps(presentable(value, label=label))) <= 200:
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
