"""Did you mean?"""

import re
from collections.abc import Collection, Iterable

from assay_core.model.limits import SUGGESTION_CHARS

_SHORTLIST = 32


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
    """`nearest` for many texts among many. Each is first compared with those that share its rarest words."""

    def __init__(self, choices: Iterable[str]) -> None:
        self._choices, self._allowance = list(choices), SUGGESTION_CHARS
        self._holding: dict[str, list[str]] = {}
        for choice in self._choices:
            for word in _words(choice):
                self._holding.setdefault(word, []).append(choice)

    def nearest(self, text: str) -> str | None:
        shortlist: list[str] = []
        for holders in sorted([self._holding.get(word, []) for word in _words(text)], key=len):
            if len(shortlist) + len(holders) <= _SHORTLIST:
                shortlist += holders
        if len(self._choices) > _SHORTLIST and (close := nearest(text, shortlist, 0.8)) is not None:
            return close
        if self._allowance <= 0:
            return nearest(text, shortlist)
        self._allowance -= len(self._choices) * max(64, len(text)) ** 2 // 64
        return nearest(text, self._choices)


def _words(text: str) -> Iterable[str]:
    return dict.fromkeys(re.findall(r"\w+", text.casefold()))
