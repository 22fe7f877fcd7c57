"""The objects of SDKs and frameworks, as the JSON that they would be saved as."""

from collections.abc import Mapping
from typing import Any


def as_json_data(value: Any) -> Any:
    """The value with SDK objects turned into their JSON. The caller's data is left as it is."""
    kind = type(value)
    if kind is str or kind is int or value is None:
        return value
    if kind is dict or isinstance(value, Mapping):
        return {key: item if type(item) is str else as_json_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json_data(item) for item in value]
    return as_json_data(value.model_dump()) if hasattr(value, "model_dump") else value
