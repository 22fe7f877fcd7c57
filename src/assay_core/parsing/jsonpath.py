"""JSONPath, as RFC 9535 defines it."""

import re
from typing import Any, ClassVar

from assay_core.model.errors import Invalid, Unmeasured
from assay_core.parsing.structure import structure

_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""


class JsonPath:
    config_schema: ClassVar[Any] = {"type": "string", "pattern": "^\\$"}

    def __init__(self, source: str) -> None:
        import jsonpath_rfc9535 as rfc9535

        self.source, self._error = source, rfc9535.JSONPathError
        fix = "write it like `$.order.id` or `$..card_id`"
        try:
            self._query = rfc9535.compile(source)
        except (rfc9535.JSONPathError, RecursionError) as error:
            raise Invalid(f"not a valid JSONPath: {error}", fix=fix) from None
        if re.search(r"\b(?:match|search)\(", re.sub(_STRING, "", source)):
            raise Invalid("JSONPath's `match()` and `search()` have no time limit, so they are not available", fix=fix)

    @classmethod
    def from_config(cls, value: Any) -> "JsonPath":
        return cls(structure(value, str))

    def values(self, document: Any) -> list[Any]:
        """Every value that the path selects."""
        try:
            return [node.value for node in self._query.finditer(document)]
        except self._error as error:
            raise Unmeasured(f"`{self.source}` cannot be applied: {error}") from None
