"""Numbers that a trace holds as text. CEL compares them as text without a word, which is seldom what was meant."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from assay_core.model.errors import Unmeasured
from assay_core.parsing.cel import Expression
from assay_core.parsing.cel_text import Path

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


class Ordering:
    """Two sides with `<`, `<=`, `>` or `>=` between them. Each is a path, or digits that are written in quotes."""

    def __init__(self, left: Path | str, right: Path | str) -> None:
        self.sides = left, right
        paths = [side for side in self.sides if isinstance(side, Path)]
        plain = [path for path in paths if not path.is_call and len(path.fields) == len(path.parts) - 1]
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
            names = " and ".join(f"`{side.text()}`" if isinstance(side, Path) else f"'{side}'" for side in self.sides)
            raise Unmeasured(f"{names} are text, which is ordered by the alphabet", fix="put `double(..)` around each")


def orderings_in(expression: Expression) -> Iterator[Ordering]:
    source = expression.source
    sides: dict[int, tuple[Path | str, int]] = {
        path.start: (path, path.start + len(path.text())) for path in expression.paths
    }
    for quoted in re.finditer(rf"""(['"])({_NUMERAL.pattern})\1""", source):
        sides[quoted.start()] = quoted[2], quoted.end()
    operator = re.compile(r"\s*[<>]=?\s*")
    for left, end in sides.values():
        between = operator.match(source, end)
        if between and between.end() in sides:
            yield Ordering(left, sides[between.end()][0])
