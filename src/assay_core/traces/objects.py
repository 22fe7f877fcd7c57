"""The objects of SDKs and frameworks, as the JSON that they would be saved as."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from assay_core.parsing.json import as_text
from assay_core.traces.object_views import View, view_of

# What has one of these methods is an agent, a model or a client. Its fields hold keys, and none of them is a trace.
_ACTIONS = ("run", "run_async", "invoke", "kickoff", "as_tool", "call", "chat", "request", "generate_content_async")
_SCALARS = frozenset({str, int, float, bool, type(None)})


def is_record(value: Any) -> bool:
    """Whether this is one object, not a collection. Models and named tuples can be iterated, but are one."""
    if type(value) in (list, tuple):
        return False
    if type(value) is dict:
        return True
    if hasattr(value, "model_dump") or hasattr(value, "_asdict") or _view_of(value) is not None:
        return True
    return _has_fields(value) and not isinstance(value, Iterable)


def as_json_data(value: Any) -> Any:
    """The value as JSON data. The caller's data is left as it is.

    Only public fields are read. An object that is not data becomes its text, or `<ItsType>` if it has none.
    At the top such an object is returned as it is, so that it can be refused by its type.
    """
    data = _data(value, set())
    return value if type(data) is str else data


def _data(value: Any, above: set[int]) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    identity = id(value)
    if identity in above:
        return _placeholder(value)
    above.add(identity)
    data: Any
    if kind is dict:
        data = {}
        for key, item in value.items():
            if type(key) is not str:
                key = as_text(_data(key, above))
            data[key] = item if type(item) in _SCALARS else _data(item, above)
    elif kind is list:
        data = [_data(item, above) for item in value]
    else:
        data = _data(_opened(value), above)
    above.remove(identity)
    return data


def _opened(value: Any) -> Any:
    """The object as a dict, a list or a scalar. What is inside may still be objects."""
    if isinstance(value, Enum):
        return value.value
    if (view := _view_of(value)) is not None:
        return view(value)
    if isinstance(value, Mapping):
        return dict(value)
    if _has_fields(value):
        return _fields(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return _scalar(value)


def _view_of(value: Any) -> View | None:
    kind: type = type(value)
    return view_of(kind)


def _has_fields(value: Any) -> bool:
    if isinstance(value, type) or any(callable(getattr(type(value), name, None)) for name in _ACTIONS):
        return False
    return any(hasattr(value, mark) for mark in ("__dataclass_fields__", "_asdict", "model_dump"))


def _fields(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return _model_fields(value)
    if hasattr(value, "_asdict"):
        return value._asdict()
    from dataclasses import fields

    # `repr=False` is how a dataclass marks a secret or a connection.
    names = [field.name for field in fields(value) if field.repr and not field.name.startswith("_")]
    return {name: getattr(value, name, None) for name in names}


def _model_fields(model: Any) -> Any:
    """One level of a pydantic model: `model_dump` would go on into an agent that a field holds."""
    kind = type(model)
    hooks = getattr(kind, "__pydantic_decorators__", None)
    if hooks is None or hooks.model_serializers or hooks.field_serializers:
        return model.model_dump()
    if kind.__pydantic_root_model__:
        return model.root
    names = [name for name, field in kind.model_fields.items() if not field.exclude]
    names += kind.model_computed_fields
    return {name: getattr(model, name, None) for name in names} | (model.model_extra or {})


def _scalar(value: Any) -> Any:
    from base64 import b64encode
    from datetime import date, time
    from numbers import Number

    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    # NumPy's arrays and numbers.
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Number) and not isinstance(value, complex):
        return _number(value)
    # The default text of an object is its `repr`, which may show a key.
    has_text = any("__str__" in vars(base) for base in type(value).__mro__[:-1])
    if not has_text or hasattr(value, "model_dump"):
        return _placeholder(value)
    return str(value)


def _number(value: Any) -> int | float:
    """A decimal or the like as a number, so that a limit in a schema applies to it."""
    number = float(value)
    if number.is_integer() and value == int(value):
        return int(value)
    return number


def _placeholder(value: Any) -> str:
    return f"<{type(value).__name__}>"
