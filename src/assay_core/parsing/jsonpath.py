"""JSONPath, as RFC 9535 defines it."""

import re
from typing import Any, ClassVar

from assay_core.model.errors import Invalid, Unmeasured
from assay_core.parsing.structure import structure

_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# Group 1 is a string. The rest are the places where `@` stands alone.
_CURRENT = rf"({_STRING})|\b(count|value)\(\s*@\s*\)|(\blength\(\s*@|[<>=]\s*@)|@(?!\s*[.\[<>=]|\s*!=)"


def _without_bare_current(match: re.Match[str]) -> str:
    """jsonpath-rfc9535 1.x takes a bare `@` for its value, not its node, so `$[?@]` drops `false`, `0` and `""`."""
    if match[1] or match[3]:
        return match[0]
    return {"count": "1", "value": "@", None: "(1==1)"}[match[2]]


class JsonPath:
    config_schema: ClassVar[Any] = {"type": "string", "pattern": "^\\$"}

    def __init__(self, source: str) -> None:
        import jsonpath_rfc9535 as rfc9535

        self.source, self._error = source, rfc9535.JSONPathError
        fix = "write it like `$.order.id` or `$..card_id`"
        try:
            # As it was written first, for the errors.
            self._query = rfc9535.compile(source)
            if "@" in source:
                self._query = rfc9535.compile(re.sub(_CURRENT, _without_bare_current, source))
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
