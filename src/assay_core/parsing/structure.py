"""From located nodes to attrs classes, strictly: nothing is coerced and every error is collected.

A class's fields are its keys; `metadata={"aliases": (...)}` adds spellings, and a field with
`metadata={"place": True}` is given the mapping's location; one marked `internal` has no key.
A class with `from_config` reads itself.
Any other type, such as a plugin's enum, is read by cattrs.
"""

import types
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal, dataclass_transform, get_args, get_origin

import attrs

from assay_core.model.errors import Invalid
from assay_core.model.finding import Finding
from assay_core.parsing.errors import Errors, unknown, wrong_type
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.scalars import SCALARS, Hook, Text
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.limits import CONFIG_ERRORS


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(attrs.field,))
def config_class[T](cls: type[T]) -> type[T]:
    """A frozen class that is never compared or printed: each generated method costs start-up time."""
    return attrs.frozen(cls, kw_only=True, eq=False, repr=False, slots=False, match_args=False)


def structure[T](value: Any, kind: type[T]) -> T:
    """The value as this type. Raises `Invalid` about the value itself, or `AssayError` about its parts."""
    return typing.cast(T, _hook_for(typing.cast(Any, kind))(value))


@cache
def _hook_for(kind: Any) -> Hook:
    if (strict := _strict_hook(kind)) is not None:
        return strict
    hook = _converter().get_structure_hook(kind)

    def read(value: Any) -> Any:
        try:
            return hook(value, kind)
        except AttributeError, ExceptionGroup:
            raise wrong_type(f"a value of the type {kind}", value) from None

    return read


def _strict_hook(kind: Any) -> Hook | None:
    if hasattr(kind, "from_config"):
        return typing.cast(Hook, kind.from_config)
    origin = get_origin(kind) or kind
    if origin in _BY_ORIGIN:
        return _BY_ORIGIN[origin](kind)
    return SCALARS.get(kind) or (class_reader(kind) if attrs.has(kind) else None)


@cache
def _converter() -> Any:
    """cattrs, with the strict hooks for whatever it finds inside a type: its own would coerce."""
    from cattrs import BaseConverter

    converter = BaseConverter()
    for scalar in str, bool, int, float:
        converter.register_structure_hook(scalar, lambda value, _, read=SCALARS[scalar]: read(value))
    converter.register_structure_hook_func(
        lambda kind: _strict_hook(kind) is not None, lambda value, kind: structure(value, kind)
    )
    return converter


def member(node: Map | Seq, key: Any, kind: Any) -> Any:
    """One value of a mapping or list as this type."""
    return structure(_as_written(node, key) if _keeps_text(kind) else node[key], kind)


@cache
def _keeps_text(kind: Any) -> bool:
    return kind is Text or (_is_union(kind) and Text in get_args(kind))


def _as_written(node: Map | Seq, key: Any) -> Any:
    value = node[key]
    if not isinstance(value, bool | int | float):
        return value
    if node.texts and key in node.texts:
        return node.texts[key]
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_union(kind: Any) -> bool:
    return get_origin(kind) in (types.UnionType, typing.Union)


def _union(kind: Any) -> Hook:
    *others, last = [_hook_for(option) for option in get_args(kind) if option is not types.NoneType]
    nullable = types.NoneType in get_args(kind)

    def hook(value: Any) -> Any:
        if value is None and nullable:
            return None
        for read in others:
            try:
                return read(value)
            except Invalid:
                continue
        return last(value)

    return hook


def _literal(kind: Any) -> Hook:
    choices = get_args(kind)

    def hook(value: Any) -> Any:
        if any(value == choice and type(value) is type(choice) for choice in choices):
            return value
        if isinstance(value, str) and all(isinstance(choice, str) for choice in choices):
            raise unknown("value", value, choices)
        raise wrong_type(" or ".join(map(str, choices)), value)

    return hook


def _sequence(kind: Any) -> Hook:
    item = next(iter(get_args(kind)), Any)
    make = kind if get_origin(kind) is None else tuple if get_origin(kind) is Sequence else get_origin(kind)
    texts = item is str or item is Text

    def hook(value: Any) -> Any:
        # One string is a list of one, never a list of letters.
        if isinstance(value, str) and (texts or get_origin(item) is Literal):
            return make([structure(value, item)])
        if not isinstance(value, Seq):
            raise wrong_type("a list", value, "put it in quotes" if texts and isinstance(value, int | float) else None)
        if texts and set(map(type, value)) <= {str}:
            return make(value)
        errors = Errors()
        items = [errors.attempt(value, n, member, value, n, item) for n in range(len(value))]
        errors.raise_any()
        return make(items)

    return hook


def _mapping(kind: Any) -> Hook:
    item = get_args(kind)[1] if get_args(kind) else Any

    def hook(value: Any) -> dict[str, Any]:
        if not isinstance(value, Map):
            raise wrong_type("a mapping", value)
        errors = Errors()
        items = {key: errors.attempt(value, key, member, value, key, item) for key in value}
        errors.raise_any()
        return items

    return hook


_BY_ORIGIN: dict[Any, Callable[[Any], Hook]] = {
    Literal: _literal,
    **dict.fromkeys((types.UnionType, typing.Union), _union),
    **dict.fromkeys((dict, Mapping), _mapping),
    **dict.fromkeys((tuple, list, set, frozenset, Sequence), _sequence),
}


@cache
def config_fields(cls: Any) -> dict[str, attrs.Attribute[Any]]:
    """The fields of a class by the key that sets each, other spellings included."""
    fields = attrs.fields(cls)
    if any(isinstance(field.type, str) for field in fields):
        fields = attrs.fields(attrs.resolve_types(cls))
    return {
        key: field
        for field in fields
        if field.init and not field.metadata.get("place") and not field.metadata.get("internal")
        for key in (field.alias.rstrip("_"), *field.metadata.get("aliases", ()))
    }


def missing_keys(cls: Any, node: Map) -> list[str]:
    return [key for key, field in config_fields(cls).items() if field.default is attrs.NOTHING and key not in node]


def registered_class(node: Map, what: str, classes: Mapping[str, Any], name: str, base: type = object) -> Any:
    """The class that a plugin registered under the name. Raises `AssayError` if a mapping cannot be read as one."""
    try:
        cls = classes[name]
        if not issubclass(cls, base):
            raise TypeError(f"it does not derive from `assay.{base.__name__}`")
        class_reader(cls)
    except Exception as error:
        message = f"the {what} `{name}` is not an attrs class that can be loaded: {error!r}"
        raise node.error(Invalid(message, code="E_PLUGIN"), "type") from error
    return cls


def class_reader[T](cls: type[T]) -> Callable[..., T]:
    """A function from a mapping to the class: `read(node, where="", skip=())`.

    `where` ends its messages, and the keys in `skip` are left to the caller.
    """
    return _class_reader(cls).read  # type: ignore[arg-type]


@attrs.define(eq=False, repr=False)
class _Key:
    """How one key sets its field. Unless it `takes_null`, null leaves the default."""

    argument: str
    hook: Hook
    keeps_text: bool
    takes_null: bool


class _ClassReader:
    def __init__(self, cls: Any) -> None:
        fields: dict[str, Any] = config_fields(cls)
        self._cls = cls
        self._keys = {
            key: _Key(
                argument=field.alias,
                hook=_hook_for(field.type or Any),
                keeps_text=_keeps_text(field.type),
                takes_null=field.default is attrs.NOTHING or field.type is Any,
            )
            for key, field in fields.items()
        }
        self._required = {field.alias for field in fields.values() if field.default is attrs.NOTHING}
        self._place = next((field.alias for field in attrs.fields(cls) if field.metadata.get("place")), None)
        # Most values of a large suite are text for a field of text, which needs no hook.
        self._text_keys = {
            key: field.alias
            for key, field in fields.items()
            if field.type in (str, Text, str | None) and not field.metadata.get("aliases")
        }

    def read(self, node: Any, where: str = "", skip: Collection[str] = ()) -> Any:
        if not isinstance(node, Map):
            raise wrong_type("a mapping", node)
        given: dict[str, Any] = {}
        findings: list[Finding] = []
        for key, value in node.items():
            if type(value) is str and key in self._text_keys:
                given[self._text_keys[key]] = value
            elif key in self._keys:
                findings += self._set(node, key, given, where)
            elif key not in skip and len(findings) < CONFIG_ERRORS:
                findings.append(node.finding(self._unknown(node, key, given, where, skip), key))
        if not self._required <= given.keys():
            findings += self._missing(node, given, where)
        if findings:
            raise AssayError(findings)
        if self._place is not None:
            given[self._place] = node.at()
        try:
            return self._cls(**given)
        except (ValueError, TypeError) as refused:
            invalid = refused if isinstance(refused, Invalid) else Invalid(str((refused.args or [refused])[0]))
            invalid.args = (f"{invalid}{where}",)
            raise node.error(invalid) from refused

    def _set(self, node: Map, key: str, given: dict[str, Any], where: str) -> Sequence[Finding]:
        reading = self._keys[key]
        argument = reading.argument
        value = _as_written(node, key) if reading.keeps_text else node[key]
        try:
            if argument in given:
                raise Invalid(f"`{key}` is another spelling of a key that is already set", fix="keep one")
            if value is not None or reading.takes_null:
                # A key with a wrong value is not missing as well.
                given[argument] = None
                given[argument] = reading.hook(value)
        except (ValueError, TypeError) as raised:
            # cattrs reads a plugin's enums and paths, and raises its own errors.
            error = raised if isinstance(raised, Invalid) else Invalid(str(raised))
            error.args = (f"`{key}`{where}: {error}",)
            return [node.finding(error, key)]
        except AssayError as nested:
            return nested.findings
        return ()

    def _unknown(self, node: Map, key: str, given: dict[str, Any], where: str, skip: Collection[str]) -> Invalid:
        homes = getattr(self._cls, "misplaced_keys", {})
        if key in homes:
            return Invalid(f"`{key}` does not belong here{where}", fix=homes[key])
        error = unknown("key", key, [*self._keys, *skip], where, taken=node)
        if error.suggestion and error.suggestion[1] in self._keys:
            given.setdefault(self._keys[error.suggestion[1]].argument, None)
        return error

    def _missing(self, node: Map, given: dict[str, Any], where: str) -> Iterator[Finding]:
        for argument in sorted(self._required - given.keys()):
            key = argument.rstrip("_")
            yield node.finding(Invalid(f"`{key}` is missing{where}", fix=f"add `{key}:`"))


_class_reader = cache(_ClassReader)


class Raw:
    """The type of a field that keeps its nodes, for a reader that needs their places."""

    @staticmethod
    def from_config(value: Any) -> Any:
        return value
