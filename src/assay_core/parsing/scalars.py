"""The types of a single value in a suite or a policy, each with its reader. Nothing is coerced."""

from collections.abc import Callable
from typing import Any, NewType

from assay_core.model.errors import Invalid
from assay_core.parsing.errors import wrong_type
from assay_core.parsing.nodes import Filled, plain

Hook = Callable[[Any], Any]

# Any scalar, kept as it was written: the id `1.10` stays "1.10".
Text = NewType("Text", str)
Count = NewType("Count", int)
Share = NewType("Share", float)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    raise wrong_type("text", value, "put it in quotes" if isinstance(value, int | float) else None)


def _scalar(value: Any) -> Any:
    return value.scalar if isinstance(value, Filled) else value


def _boolean(value: Any) -> bool:
    value = _scalar(value)
    if isinstance(value, bool):
        return value
    raise wrong_type("true or false", value, "write `true` or `false`, without quotes")


def _integer(value: Any) -> int:
    value = _scalar(value)
    if type(value) is not int:
        raise wrong_type("a whole number", value, "write a whole number, without quotes")
    return value


def _count(value: Any) -> int:
    if (count := _integer(value)) < 0:
        raise Invalid("the number cannot be negative", fix="write 0 or more")
    return count


def _number(value: Any) -> float:
    value = _scalar(value)
    if type(value) not in (int, float) or not -1e308 < value < 1e308:
        raise wrong_type("a finite number", value, "write a number such as 0.8, without quotes")
    return float(value)


def _share(value: Any) -> float:
    if not 0 <= (share := _number(value)) < 1:
        raise Invalid("the share must be at least 0 and less than 1", fix="write 0.05 for 5%")
    return share


SCALARS: dict[Any, Hook] = {
    str: _text,
    Text: _text,
    bool: _boolean,
    int: _integer,
    Count: _count,
    float: _number,
    Share: _share,
    Any: plain,
    object: plain,
}
