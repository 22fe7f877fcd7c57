"""Numbers that a trace holds as text. CEL compares them as text without a word, which is seldom what was meant."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from assay_core.model.errors import Unmeasured
from assay_core.parsing.cel import Expression
from assay_core.parsing.cel_text import Path

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


class Ordering:
    """Two paths with `<`, `<=`, `>` or `>=` between them."""

    def __init__(self, left: Path, right: Path) -> None:
        self.sides = left, right
        plain = [side for side in self.sides if not side.is_call and len(side.fields) == len(side.parts) - 1]
        self._keys = [plain[0].root, *plain[0].fields] if plain else None

    def may_be_of_text(self, variables: Mapping[str, Any]) -> bool:
        """A quick look at one side, which saves evaluating each."""
        if self._keys is None:
            return True
        value: Any = variables
        for key in self._keys:
            value = value.get(key) if isinstance(value, dict) else None
        return isinstance(value, str)

    def require_order_of_numbers(self, left: Any, right: Any) -> None:
        if not all(isinstance(side, str) and _NUMERAL.fullmatch(side) for side in (left, right)):
            return
        from decimal import Decimal

        if Decimal(left).compare(Decimal(right)) != (left > right) - (left < right):
            names = " and ".join(f"`{side.text()}`" for side in self.sides)
            raise Unmeasured(f"{names} are text, which is ordered by the alphabet", fix="put `double(..)` around each")


def orderings_in(expression: Expression) -> Iterator[Ordering]:
    starts = {path.start: path for path in expression.paths}
    operator = re.compile(r"\s*[<>]=?\s*")
    for left in expression.paths:
        between = operator.match(expression.source, left.start + len(left.text()))
        if between and between.end() in starts:
            yield Ordering(left, starts[between.end()])
