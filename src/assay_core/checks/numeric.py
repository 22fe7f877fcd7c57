"""A number in the answer. Arithmetic is decimal, so that 0.4 is within 0.1 of 0.3."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal, InvalidOperation
from typing import Any, Literal

from assay_core.checks.comparison import concealed, is_cut, show
from assay_core.checks.protocol import check_class
from assay_core.checks.structured import last_name, select
from assay_core.model.episode import Episode
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.jsonpath import JsonPath
from assay_core.safety.credentials import stand_ins

_DASHES = "−‐‑‒–—﹣－"
_GROUPERS = "\u00a0\u2007\u2009\u202f'’_"
# Takes in all of `1.2.3`, `3,5`, `1/2` or a date, so that no part of one is mistaken for the number.
_TOKEN = re.compile(
    rf"""(?<!\w) (?<!\d\.) (?: [-+{_DASHES}] (?:[A-Z]{{1,2}}\$|[A-Z]{{3}}[ ])? )? [$€£¥₹]?
    (?: 0[xX][0-9A-Fa-f]+ | \d{{4}}-\d\d-\d\d | [0-9]{{1,3}} (?:[ {_GROUPERS}][0-9]{{3}}(?![0-9]))+
      | [0-9]+ | (?<!\.)\.[0-9]+ )
    (?:[.,/:^⁄·٫][0-9]+)* (?:[eE][-+−]?[0-9]+)? (?:[¼-¾⅐-⅞⁰¹²³⁴-⁹]+|k\b)?""",
    re.VERBOSE,
)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
# Digits that an ordinary space parts may be one number or two, so they stay unreadable.
_PLAIN = str.maketrans(_DASHES, "-" * len(_DASHES), "$€£¥₹" + _GROUPERS)
_EXACT = Context(prec=2000)


def _decimal(token: str) -> Decimal | None:
    token = re.sub(r"[A-Z]+[$ ]", "", token).translate(_PLAIN)
    try:
        return Decimal(token.replace(",", "") if _THOUSANDS.fullmatch(token) else token, _EXACT)
    except InvalidOperation:
        return None


@check_class
class Number:
    """A number of the response is `equals`, give or take the larger of the two tolerances."""

    equals: int | float
    tolerance: float = 0.0
    relative_tolerance: float = 0.0
    take: Literal["whole", "first", "last"] = "whole"
    path: JsonPath | None = None

    def __attrs_post_init__(self) -> None:
        if self.tolerance < 0 or self.relative_tolerance < 0:
            raise Invalid("a tolerance cannot be negative", fix="write 0 or more")
        if self.path is not None and self.take != "whole":
            raise Invalid("`take` is for plain text and `path` for JSON", key="take", fix="keep one")

    def check(self, episode: Episode) -> Iterator[Problem]:
        response = episode.require_response()
        if self.path is None:
            yield from self._in_text(response)
        elif isinstance(values := select(self.path, response), Problem):
            yield values
        else:
            for value in values:
                yield from self._in_json(value, self.path)

    def _in_text(self, response: str) -> Iterator[Problem]:
        if self.take == "whole":
            tokens = [response.strip()] if _TOKEN.fullmatch(response.strip()) else []
        else:
            tokens = _TOKEN.findall(response)
        token = tokens[0 if self.take == "first" else -1] if tokens else ""
        if (known := stand_ins.current()) and known.may_hide(response, token):
            known.doubt("the number", f"{self.take} {self.equals} {self.tolerance} {self.relative_tolerance}")
        number = _decimal(token) if token else None
        if number is not None:
            yield from self._compare(number, "the number", response)
        else:
            what = "response is not a number" if self.take == "whole" else "response has no readable number"
            yield Problem(what, expected=self.equals, actual=response)

    def _in_json(self, value: Any, path: JsonPath) -> Iterator[Problem]:
        if type(value) in (int, float):
            yield from self._compare(Decimal(str(value)), f"`{path.source}`", value)
        elif is_cut(value):
            yield Unmeasured(f"the value at `{path.source}` was cut", fix="record it whole").problem()
        else:
            name = last_name(path)
            message = f"`{path.source}` is {show(value, name)}, not a number"
            yield Problem(message, expected=self.equals, actual=concealed(value, name), value=value)

    def _compare(self, number: Decimal, what: str, actual: Any) -> Iterator[Problem]:
        wanted = Decimal(str(self.equals))
        relative = _EXACT.multiply(wanted.copy_abs(), Decimal(str(self.relative_tolerance)))
        margin = max(Decimal(str(self.tolerance)), relative)
        if not _EXACT.subtract(wanted, margin) <= number <= _EXACT.add(wanted, margin):
            bound = f"within {float(margin):g} of {wanted}" if margin else str(wanted)
            yield Problem(f"{what} is {number}, not {bound}", expected=bound, actual=actual, value=str(number))
