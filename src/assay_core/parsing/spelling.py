"""Did you mean?"""

from collections.abc import Collection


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
