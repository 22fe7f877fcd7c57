"""JSONPath, as RFC 9535 defines it."""

import re
from functools import cached_property
from typing import Any, ClassVar

from assay_core.model.errors import Invalid, Unmeasured
from assay_core.parsing.structure import structure
from assay_core.safety.credentials import stand_ins

_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""


def _has_root_in_inner_filter(syntax: str) -> bool:
    """There jsonpath-rfc9535 takes `$` for the outer filter's `@`."""
    is_filter = [False]
    for char in syntax:
        if char == "[":
            is_filter.append(False)
        elif char == "]":
            is_filter.pop()
        elif char == "?":
            is_filter[-1] = True
        elif char == "$" and sum(is_filter) > 1:
            return True
    return False


class JsonPath:
    config_schema: ClassVar[Any] = {"type": "string", "pattern": "^\\$"}

    def __init__(self, source: str) -> None:
        import jsonpath_rfc9535 as rfc9535

        from assay_core.parsing.jsonpath_library import ENVIRONMENT

        self.source, self._error = source, rfc9535.JSONPathError
        fix = "write it like `$.order.id` or `$..card_id`"
        try:
            self._query = ENVIRONMENT.compile(source)
        except (rfc9535.JSONPathError, RecursionError) as error:
            raise Invalid(f"not a valid JSONPath: {error}", fix=fix) from None
        syntax = re.sub(_STRING, "", source)
        if re.search(r"\b(?:match|search)\(", syntax):
            raise Invalid("JSONPath's `match()` and `search()` have no time limit, so they are not available", fix=fix)
        if _has_root_in_inner_filter(syntax):
            raise Invalid("`$` is not available in a filter inside a filter", fix="compare with a literal value there")

    @classmethod
    def from_config(cls, value: Any) -> JsonPath:
        return cls(structure(value, str))

    @cached_property
    def names(self) -> list[str]:
        """The keys that the path spells out, in order."""
        pairs = re.findall(rf"\.([^\W\d]\w*)|\[\s*({_STRING})\s*\]|{_STRING}", self.source)
        return [dotted or quoted[1:-1] for dotted, quoted in pairs if dotted or quoted]

    def values(self, document: Any) -> list[Any]:
        """Every value that the path selects."""
        if "?" in self.source and (known := stand_ins.current()):
            compares_text = re.search(r"[<>]=?\s*['\"]|['\"]\s*[<>]", self.source)
            if compares_text or known.swapped(self.source) != self.source:
                known.doubt("a JSONPath's filter", self.source)
        try:
            return [node.value for node in self._query.finditer(document)]
        except self._error as error:
            raise Unmeasured(f"`{self.source}` cannot be applied: {error}") from None
