"""Reading what was stored, such as a report or a baseline, into typed values. Nothing is coerced."""

from collections.abc import Callable
from functools import cache
from typing import Any, get_origin

from assay_core.model.trials import Details, LaterDetails

_KINDS: dict[Any, str] = {str: "a string", int: "an integer", bool: "true or false"}


class Malformed(ValueError):
    """A stored value has the wrong shape. `path` leads to it."""

    def __init__(self, message: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.path = path


def read_as[T](data: Any, kind: type[T]) -> T:
    """Parsed JSON as this attrs class or `TypedDict`, whose unknown keys are no fault. Raises `Malformed`."""
    from cattrs import BaseValidationError

    try:
        return _converter().structure(data, kind)  # type: ignore[no-any-return]
    except (BaseValidationError, TypeError, ValueError) as error:
        raise _first_fault(error, ()) from None


def _first_fault(error: BaseException, path: tuple[str | int, ...]) -> Malformed:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
        for note in getattr(error, "__notes__", ()):
            path += (note.name if hasattr(note, "name") else note.index,)
    name = next((f"`{part}`" for part in reversed(path) if isinstance(part, str)), "it")
    if isinstance(error, KeyError):
        return Malformed(f"{name} is missing", path[:-1])
    return Malformed(f"{name} {error}" if isinstance(error, Malformed) else f"{name} is wrong: {error}", path)


def _exactly(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise Malformed(f"must be {_KINDS[kind]}")
    return value


def _number(value: Any, _: type) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e150:
        raise Malformed("must be a finite number")
    return float(value)


@cache
def _converter() -> Any:
    from cattrs import Converter
    from cattrs.cols import namedtuple_dict_structure_factory

    converter: Any = Converter()
    for kind in _KINDS:
        converter.register_structure_hook(kind, _exactly)
    converter.register_structure_hook(float, _number)
    converter.register_structure_hook_factory(_is_named_tuple, namedtuple_dict_structure_factory)
    converter.register_structure_hook_factory(_is_list, _list_hook)
    converter.register_structure_hook(Details | LaterDetails, lambda value, _: converter.structure(value, Details))
    return converter


def _is_list(kind: Any) -> bool:
    origin: Any = get_origin(kind)
    return origin is list


def _is_named_tuple(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


def _list_hook(kind: Any, converter: Any) -> Callable[[Any, Any], Any]:
    """cattrs would take text for a list of its letters."""
    from cattrs.cols import list_structure_factory

    read = list_structure_factory(kind, converter)

    def hook(value: Any, _: Any) -> Any:
        if type(value) is not list:
            raise Malformed("must be a list")
        return read(value, kind)

    return hook
