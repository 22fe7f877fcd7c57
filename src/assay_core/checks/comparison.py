"""Comparing a JSON value with the one that a suite expects. `true` is not 1, and 1 is 1.0."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.model.episode import TRUNCATED
from assay_core.model.errors import Invalid
from assay_core.model.location import json_pointer
from assay_core.parsing.json import dumps, has_nan
from assay_core.safety.credentials.values import name_of
from assay_core.safety.masking import MASK

Path = tuple[str | int, ...]

# Stands for the side that has no such key.
ABSENT = ...


class Difference(NamedTuple):
    """`certain` is false where the actual value was cut, and may have been equal."""

    path: Path
    expected: Any
    actual: Any
    certain: bool = True

    @property
    def pointer(self) -> str:
        return json_pointer(self.path)

    def sides(self) -> str:
        name = self.path[-1] if self.path else ""
        return f"expected {show(self.expected, name)}, found {show(self.actual, name)}"


def is_cut(value: Any) -> bool:
    return isinstance(value, str) and value.endswith(TRUNCATED)


def require_comparable(value: Any, key: str) -> None:
    """Refuse an expected value that nothing can be known to equal."""
    if TRUNCATED in dumps(value):
        raise Invalid(f"`{key}` holds a value that was cut", key=key, fix="write the whole value")
    if has_nan(value):
        raise Invalid(f"`{key}` holds NaN or Infinity", key=key, fix="write a finite number")


def differences(expected: Any, actual: Any, subset: bool = False, path: Path = ()) -> Iterator[Difference]:
    """Where the values differ. With `subset`, objects at any depth may have more keys than expected."""
    if is_cut(actual):
        other = isinstance(expected, str) and not expected.startswith(actual.removesuffix(TRUNCATED))
        yield Difference(path, expected, actual, other)
    elif isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, ABSENT), subset, (*path, key))
        if not subset:
            yield from (Difference((*path, key), ABSENT, actual[key]) for key in actual if key not in expected)
    elif isinstance(expected, list) and isinstance(actual, list | tuple) and len(expected) == len(actual):
        for n, value in enumerate(expected):
            yield from differences(value, actual[n], subset, (*path, n))
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield Difference(path, expected, actual)


def hashable(value: Any) -> Any:
    """A form of the value that is equal for equal JSON."""
    if isinstance(value, str | None):
        return value
    if isinstance(value, dict):
        return frozenset([(key, hashable(item)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return (list, *map(hashable, value))
    if isinstance(value, bool):
        return bool, value
    return value if isinstance(value, int | float) else (object, id(value))


def concealed(value: Any, name: str | int = "") -> Any:
    """The value without what only its key marks as a secret: in a message, the key is no longer beside it."""
    if isinstance(value, dict):
        return {key: concealed(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [concealed(item) for item in value]
    return MASK if isinstance(value, str) and name_of(str(name)) else value


def show(value: Any, name: str | int = "") -> str:
    """The whole value, for a message."""
    return "nothing" if value is ABSENT else dumps(concealed(value, name), keep_nan=True)
