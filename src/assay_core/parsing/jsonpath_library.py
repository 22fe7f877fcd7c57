"""jsonpath-rfc9535 with its equality corrected. Importing it is slow, so only a path that is compiled does."""

from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, NodeList, StandardResolverNative


class _Resolver(StandardResolverNative):
    def eq(self, left: object, right: object) -> bool:
        """Inside a list or an object, the library takes `false` for 0 and `true` for 1."""
        return super().eq(left, right) and _booleans(_value(left)) == _booleans(_value(right))


def _value(operand: object) -> Any:
    if isinstance(operand, NodeList):
        return operand[0][0] if operand else None
    return operand


def _booleans(value: Any) -> Any:
    """The value with each scalar replaced by whether it is a boolean."""
    if isinstance(value, dict):
        return {key: _booleans(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_booleans, value))
    return isinstance(value, bool)


ENVIRONMENT = JSONPathEnvironment()
ENVIRONMENT.resolver = _Resolver
