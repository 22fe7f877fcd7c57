"""Credentials and prompts kept out of everything that Assay shows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import orjson

from assay_core.safety.credentials.in_data import (
    NO_LABEL,
    Label,
    as_searched,
    find_in_leaf,
    labelled_items,
    labelled_values,
    secrets_in,
)
from assay_core.safety.credentials.in_text import find_in_text, may_hold_secret
from assay_core.safety.credentials.values import Certainty
from assay_core.safety.limits import SHOWN_CHARS, SHOWN_DEPTH, SHOWN_ITEMS
from assay_core.safety.text_index import Spellings, Stretch, replace_spans

MASK = "[MASKED]"
REDACTED = "[REDACTED]"
_SHORT = 200


class Hidden:
    """What no output may show beside the credentials that a text gives away by itself.

    `texts` are redacted and `secrets` are masked, with those of `others`, which are not indexed again.
    """

    def __init__(self, texts: Iterable[str] = (), *others: Hidden, secrets: Iterable[str] = ()) -> None:
        self._texts = Spellings()
        self._secrets = Spellings()
        self._others = [other for other in others if other]
        # A check may quote the same long answer in thousands of findings.
        self._concealed: dict[tuple[str, Label, Certainty], str] = {}
        self.add(texts, secrets)

    def __bool__(self) -> bool:
        return not self.is_empty

    @property
    def redacts(self) -> bool:
        return bool(self._texts) or any(other.redacts for other in self._others)

    def add(self, texts: Iterable[str], secrets: Iterable[str]) -> None:
        self._texts.add(texts)
        self._secrets.add(secrets)
        self.is_empty = not (self._texts or self._secrets or self._others)
        self._concealed.clear()

    def shows_in(self, text: str) -> bool:
        return next(self._marks(text), None) is not None

    def _marks(self, text: str) -> Iterator[tuple[Stretch, str]]:
        yield from ((span, REDACTED) for span in self._texts.spans_in(text))
        yield from ((span, MASK) for span in self._secrets.spans_in(text))
        for other in self._others:
            yield from other._marks(text)

    def conceal(self, text: str, label: Label = NO_LABEL, least: Certainty = Certainty.POSSIBLE) -> str:
        """The text without anything hidden, and without its own credentials of at least this certainty."""
        is_long = len(text) >= 1000
        if is_long and (known := self._concealed.get((text, label, least))) is not None:
            return known
        # All are found before any is taken out: one may lie inside another, or overlap it.
        marks = [((f.start, f.end), MASK) for f in find_in_leaf(text, label) if f.certainty >= least]
        if self:
            marks += self._marks(text)
        concealed = text
        if marks:
            redacted = {start for (start, _), mark in marks if mark == REDACTED}
            spans = [span for span, _ in marks]
            concealed = replace_spans(text, spans, lambda start, _: REDACTED if start in redacted else MASK)
        if is_long:
            if len(self._concealed) > 2:
                self._concealed.clear()
            self._concealed[text, label, least] = concealed
        return concealed


NOTHING = Hidden()


def mask(text: str) -> str:
    """The text with everything that may be a credential replaced by `[MASKED]`."""
    return NOTHING.conceal(text)


def mask_words(words: Sequence[str]) -> list[str]:
    """The words of a command, where a flag says what the next word is."""
    hidden = Hidden(secrets=secrets_in(list(words)))
    return [hidden.conceal(word, label) for word, label in labelled_items(words, NO_LABEL)]


def has_secret(text: str) -> bool:
    return any(found.certainty >= Certainty.LIKELY for found in find_in_text(text))


def presentable(value: Any, hidden: Hidden = NOTHING, label: Label = NO_LABEL, depth: int = 0) -> Any:
    """The value as small, plain JSON that is safe to show. It is masked first and clipped second."""
    if value is None or value is True or value is False:
        return value
    if label is NO_LABEL and hidden.is_empty and (plain := _as_it_is(value, depth)) is not None:
        return plain
    if isinstance(value, str):
        return _clipped(hidden.conceal(value, label))
    if isinstance(value, (int, float)):
        return _number(value, hidden, label)
    if depth >= SHOWN_DEPTH:
        return "…"
    if type(value) is dict or isinstance(value, Mapping):
        members = islice(labelled_values(value, label), SHOWN_ITEMS)
        shown = {presentable(str(k), hidden): presentable(item, hidden, inner, depth + 1) for k, item, inner in members}
        return shown | ({"…": f"{len(value) - SHOWN_ITEMS} more"} if len(value) > SHOWN_ITEMS else {})
    if isinstance(value, list | tuple):
        items = islice(labelled_items(value, label), SHOWN_ITEMS)
        rest = [f"… {len(value) - SHOWN_ITEMS} more"] if len(value) > SHOWN_ITEMS else []
        return [presentable(item, hidden, inner, depth + 1) for item, inner in items] + rest
    return presentable(str(value), hidden, label)


def _as_it_is(value: Any, depth: int) -> Any:
    """The value, or a copy of it, if one look shows that it has nothing to mask, clip or convert. Most have not."""
    if type(value) is str:
        return value if len(value) < _SHORT and _is_plain_text(value) else None
    if type(value) not in (dict, list) or len(value) > SHOWN_ITEMS:
        return None
    try:
        text = orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return None
    if len(text) > SHOWN_CHARS or text.count(",") >= SHOWN_ITEMS:
        return None
    if depth + text.count("[") + text.count("{") > SHOWN_DEPTH or may_hold_secret(text):
        return None
    copy = orjson.loads(text)
    return copy if copy == value else None


# Names, keys and the wording of a rule come up in finding after finding.
@lru_cache(maxsize=4096)
def _is_plain_text(text: str) -> bool:
    return text.isascii() and not may_hold_secret(text)


def _clipped(text: str) -> str:
    if len(text) > SHOWN_CHARS:
        text = f"{text[:SHOWN_CHARS]}… ({len(text) - SHOWN_CHARS} more characters)"
    return str(text) if text.isascii() else text.encode(errors="replace").decode()


def _number(value: float, hidden: Hidden, label: Label) -> float | str:
    if as_searched(value, label) or (hidden and type(value) is int and hidden.shows_in(str(value)) and value >= 1000):
        return MASK
    # JSON writers refuse or lose NaN, the infinities and integers past 64 bits.
    if not -(2**63) <= value < 2**64:
        return str(value)
    return float(value) if isinstance(value, float) else int(value)


def is_short_json(rows: list[Any]) -> bool:
    """Whether `presentable` would find nothing to clip or convert in any of these."""
    try:
        size = len(orjson.dumps(rows))
    except orjson.JSONEncodeError:
        return False
    return size <= SHOWN_CHARS or max(map(len, map(orjson.dumps, rows))) <= SHOWN_CHARS
