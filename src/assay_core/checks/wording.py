"""More checks on the text of the answer. They are apart from `text`, which nearly every run imports."""

from collections.abc import Callable, Iterator
from typing import Literal

from assay_core.checks.lookalikes import code_points, composed
from assay_core.checks.protocol import check_class
from assay_core.checks.text import Scope, contains, fold_for, subject, texts_in
from assay_core.model.episode import Episode
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.finding import Problem, Score
from assay_core.parsing.scalars import Count
from assay_core.safety.credentials import stand_ins


def _normal(text: str, ignore_case: bool, trim: bool) -> str:
    text = stand_ins.swapped(text.strip() if trim else text)
    return composed(text.casefold() if ignore_case else text)


def _require_decided(response: str, text: str, fold: Callable[[str], str]) -> None:
    """Raise `Unmeasured` if a part of the text may be hidden in a stand-in."""
    if stand_ins.current():
        contains(response, text, fold)


def _unless_any_fits(problems: Callable[[str], Iterator[Problem]], episode: Episode, scope: Scope) -> list[Problem]:
    """Nothing if any message passes; else what is wrong with the last."""
    found = [list(problems(said)) for said in texts_in(episode, scope)]
    return found[-1] if all(found) else []


def _require_choices(choices: tuple[str, ...], key: str) -> None:
    if not choices:
        raise Ineffective(f"`{key}` has no text to look for", key=key)
    if not all(choices):
        raise Ineffective("every response holds the empty string", key=key, fix="remove it")


@check_class
class Equals:
    """The response is this text, in any Unicode form. `trim` ignores white space at both ends."""

    equals: str
    ignore_case: bool = False
    trim: bool = False
    in_: Scope = "response"

    def check(self, episode: Episode) -> Iterator[Problem]:
        yield from _unless_any_fits(self._problems, episode, self.in_)

    def _problems(self, response: str) -> Iterator[Problem]:
        found = _normal(response, self.ignore_case, self.trim)
        wanted = _normal(self.equals, self.ignore_case, self.trim)
        if found != wanted:
            if self.ignore_case:
                _require_decided(response, self.equals, str.casefold)
            message = f"response is not the expected text{code_points(wanted, found)}"
            yield Problem(message, expected=self.equals, actual=response)


@check_class
class ContainsAny:
    """The response includes at least one of these strings."""

    contains_any: tuple[str, ...]
    ignore_case: bool = False
    exact: bool = False
    in_: Scope = "response"

    def __attrs_post_init__(self) -> None:
        _require_choices(self.contains_any, "contains_any")

    def check(self, episode: Episode) -> Iterator[Problem]:
        response = "\n".join(texts_in(episode, self.in_))
        fold = fold_for(self.ignore_case, self.exact)
        if not any(contains(response, text, fold) for text in self.contains_any):
            message = f"{subject(self.in_)} has none of " + ", ".join(map(repr, self.contains_any))
            message += max(code_points(fold(text), fold(response), anywhere=True) for text in self.contains_any)
            yield Problem(message, expected=self.contains_any, actual=response)


@check_class
class StartsWith:
    """The response starts with one of these strings. `trim` ignores white space before it."""

    starts_with: tuple[str, ...]
    ignore_case: bool = False
    exact: bool = False
    trim: bool = False
    in_: Scope = "response"

    def __attrs_post_init__(self) -> None:
        _require_choices(self.starts_with, "starts_with")

    def check(self, episode: Episode) -> Iterator[Problem]:
        yield from _unless_any_fits(self._problems, episode, self.in_)

    def _problems(self, response: str) -> Iterator[Problem]:
        fold = fold_for(self.ignore_case, self.exact)
        text = fold(stand_ins.swapped(response.lstrip() if self.trim else response))
        starts = [fold(stand_ins.swapped(start)) for start in self.starts_with]
        for start in self.starts_with:
            _require_decided(response, start, fold)
        if not text.startswith(tuple(starts)):
            message = "response does not start with " + " or ".join(map(repr, self.starts_with))
            message += max(code_points(start, text[: len(start) + 1], anywhere=True) for start in starts)
            yield Problem(message, expected=self.starts_with, actual=response)


@check_class
class Length:
    """The response has from `min` to `max` characters, words or lines."""

    min: Count = Count(0)
    max: Count | None = None
    unit: Literal["characters", "words", "lines"] = "characters"
    in_: Scope = "response"

    def __attrs_post_init__(self) -> None:
        if not self.min and (self.max is None or self.max >= 2**32 - 1):
            raise Ineffective("any length is allowed", fix="set `max`, or a `min` above 0")
        if self.max is not None and self.min > self.max:
            raise Invalid("`min` is above `max`", key="min", fix="swap them")

    def check(self, episode: Episode) -> Iterator[Problem]:
        for said in texts_in(episode, self.in_):
            yield from self._problems(said)

    def _problems(self, response: str) -> Iterator[Problem]:
        if self.unit == "characters":
            size = len(response)
        else:
            size = len(response.split() if self.unit == "words" else response.splitlines())
        if size < self.min or (self.max is not None and size > self.max):
            bound = f"at least {self.min}" if size < self.min else f"at most {self.max}"
            message = f"response has {size} {self.unit}; it must have {bound}"
            yield Problem(message, expected=f"{bound} {self.unit}", actual=response, value=size)


@check_class
class EditDistance:
    """The response is within `max` Levenshtein edits of `reference`, or has `min_score` similarity to it."""

    reference: str
    max: Count | None = None
    min_score: float | None = None
    ignore_case: bool = False
    trim: bool = False

    def __attrs_post_init__(self) -> None:
        if self.min_score is not None and self.min_score > 1:
            raise Invalid("`min_score` is above 1", key="min_score", fix="write a bar such as 0.8")
        if (self.max is None or self.max >= 2**32 - 1) and (self.min_score or 0) <= 0:
            raise Ineffective("any distance is allowed", fix="set `max`, or a `min_score` above 0")

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        from rapidfuzz.distance import Levenshtein

        response = episode.require_response()
        text = _normal(response, self.ignore_case, self.trim)
        reference = _normal(self.reference, self.ignore_case, self.trim)
        edits = Levenshtein.distance(text, reference)
        if edits and (known := stand_ins.current()) and known.blurred(response) != response:
            known.doubt("an edit distance", f"{self.reference} {self.max} {self.min_score}")
        score = 1 - edits / max(len(reference), len(text), 1)
        yield Score(score)
        if self.max is not None and edits > self.max:
            message = f"response is {edits} edits from the reference; the limit is {self.max}"
        elif self.min_score is not None and score < self.min_score * (1 - 1e-9):
            message = f"similarity {score:.3f} ({edits} edits) is below {self.min_score}"
        else:
            return
        yield Problem(message, expected=self.reference, actual=response, value=edits)
