"""JSONPath, as RFC 9535 defines it."""

from typing import Any, ClassVar

from assay_core.model.errors import Invalid, Unmeasured
from assay_core.parsing.structure import structure


class JsonPath:
    config_schema: ClassVar[Any] = {"type": "string", "pattern": "^\\$"}

    def __init__(self, source: str) -> None:
        import jsonpath_rfc9535 as rfc9535

        self.source, self._error = source, rfc9535.JSONPathError
        environment = rfc9535.JSONPathEnvironment()
        # These two run a regex with no time limit.
        for name in "match", "search":
            environment.function_extensions.pop(name, None)
        try:
            self._query = environment.compile(source)
        except (rfc9535.JSONPathError, RecursionError) as error:
            fix = "write it like `$.order.id` or `$..card_id`; `match()` and `search()` are not available"
            raise Invalid(f"not a valid JSONPath: {error}", fix=fix) from None

    @classmethod
    def from_config(cls, value: Any) -> "JsonPath":
        return cls(structure(value, str))

    def values(self, document: Any) -> list[Any]:
        """Every value that the path selects."""
        try:
            return [node.value for node in self._query.finditer(document)]
        except self._error as error:
            raise Unmeasured(f"`{self.source}` cannot be applied: {error}") from None
