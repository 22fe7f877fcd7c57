"""Did you mean?"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable

from assay_core.safety.limits import SUGGESTION_CHARS

_NEIGHBOURS = 8


def nearest(word: str, choices: Collection[str], cutoff: float = 0.55) -> str | None:
    """The choice most like the word by normalised Levenshtein similarity, if any reaches the cutoff."""
    if not choices:
        return None
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    # OSA is Levenshtein with a swap of two neighbours counted as one slip. The margin is for rounding.
    best = extractOne(word, choices, scorer=OSA.normalized_similarity, score_cutoff=cutoff - 0.001)
    return None if best is None else best[0]


def did_you_mean(word: str, choices: Collection[str]) -> str:
    """Advice for a name that is not one of the choices."""
    if (near := nearest(word, list(choices))) is not None:
        return f"did you mean `{near}`?"
    shown = sorted(choices)
    return "use one of: " + ", ".join(shown[:40]) + (", …" if len(shown) > 40 else "")


class Suggester:
    """`nearest` for many texts among many, where comparing each with all would take too long.

    A text is first compared with the choices that start or end most like it. Unless one of those is a single slip
    away, it is compared with all, for as long as the run's allowance lasts.
    """

    def __init__(self, choices: Iterable[str]) -> None:
        self._choices, self._allowance = list(choices), SUGGESTION_CHARS
        keyed = [(_letters(choice), choice) for choice in self._choices]
        self._by_start, self._by_end = sorted(keyed), sorted([(key[::-1], choice) for key, choice in keyed])

    def nearest(self, text: str) -> str | None:
        key = _letters(text)
        shortlist = [*_around(self._by_start, key), *_around(self._by_end, key[::-1])]
        if len(text) > 4 and (close := nearest(text, shortlist, 1 - 1 / len(text))) is not None:
            return close
        if self._allowance <= 0:
            return nearest(text, shortlist)
        self._allowance -= len(self._choices) * max(64, len(text)) ** 2 // 64
        return nearest(text, self._choices)


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text.casefold())


def _around(ordered: list[tuple[str, str]], key: str) -> list[str]:
    middle = bisect_left(ordered, (key,))
    return [choice for _, choice in ordered[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]]


def squeezed(name: str) -> str:
    """A name without its case and separators."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def is_slip(written: str, meant: str) -> bool:
    """Whether two names differ only in case and separators, or by one slip of the fingers."""
    if squeezed(written) == squeezed(meant):
        return True
    from rapidfuzz.distance import OSA

    # `id` and `ip` are different names, and so are `line1` and `line2`.
    may_be_meant = max(len(written), len(meant)) <= 3 or re.sub(r"\d", "", written) == re.sub(r"\d", "", meant)
    return not may_be_meant and OSA.distance(written, meant, score_cutoff=1) == 1
