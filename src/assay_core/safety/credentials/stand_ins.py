"""What replaces a credential in a recording, and what can still be known of the text that it replaced.

A stand-in has its credential's shape: each letter or digit is another of the same class. So a check may read it
as if it were real, unless the answer could differ between two texts of that shape. Then it could not measure.
"""

import re
import string
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from hashlib import shake_256
from itertools import count, islice
from typing import Any, Self

from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import content_key
from assay_core.safety.escapes import respelled, unescaped
from assay_core.safety.text_index import Spellings, replace_spans

# Each class of characters under a rare one that stands for any of them, and is a letter or a digit as they are.
# Hex letters are a class, so that a pattern which matched the credential matches its stand-in.
CLASSES = {
    "\u07c0": string.digits,
    "\ua641": "abcdef",
    "\ua640": "ABCDEF",
    "\ua643": string.ascii_lowercase[6:],
    "\ua642": string.ascii_uppercase[6:],
    "\ua645": "àéîõüçñÀÉÖßжЖλאあ中",
}
ANY_OTHER_LETTER = "\ua645"
_SYMBOL_OF = {ord(char): symbol for symbol, members in CLASSES.items() for char in members if char.isascii()}
_OTHER_LETTER = rf"[^\W\d_a-zA-Z{''.join(CLASSES)}]"
# A stand-in is rarely taken or unfit, so a credential is nearly always behind one of its first few.
_LIKELY_ATTEMPTS = 4


def shape(text: str) -> str:
    letters_known = text if text.isascii() else re.sub(_OTHER_LETTER, ANY_OTHER_LETTER, text)
    return letters_known.translate(_SYMBOL_OF)


def _label_size(secret: str) -> int:
    """A label such as `KEY-` or `prod_` gives nothing away and is what rules look for, so it stays."""
    label = re.match(r"[A-Za-z]{2,6}[-_]", secret) if len(secret) > 15 else None
    return label.end() if label else 0


def stand_ins_for(secret: str) -> Iterator[str]:
    """Texts of the credential's shape, always the same ones. The first is its stand-in, unless that is taken."""
    kept, symbols = _label_size(secret), shape(secret)
    for attempt in count():
        noise = shake_256(secret.encode(errors="replace") + b"\0" * attempt).digest(len(secret))
        chars = list(secret)
        for index in range(kept, len(secret)):
            if symbols[index] in CLASSES and secret[index - 1 : index] != "\\":
                members = CLASSES[symbols[index]]
                chars[index] = members[noise[index] % len(members)]
        yield "".join(chars)


@lru_cache(maxsize=4096)
def _likely_stand_ins(secret: str) -> tuple[str, ...]:
    likely = tuple(islice(stand_ins_for(secret), _LIKELY_ATTEMPTS))
    # A recording that does not list its stand-ins has kept the letters outside ASCII.
    return *likely, "".join([new if old.isascii() else old for old, new in zip(secret, likely[0], strict=True)])


def _blur(stand_in: str) -> str:
    kept = _label_size(stand_in)
    return stand_in[:kept] + shape(stand_in[kept:])


def _as_it_is(text: str) -> str:
    return text


class StandIns:
    """The stand-ins of one episode. While it is entered, `current()` gives it to whatever reads a text.

    `settled` are the questions whose answers were the same with the real values when the episode was recorded.
    With None, all are taken to be, and `asked` collects them.
    """

    def __init__(self, episode: Episode, texts: Collection[str], settled: Collection[str] | None) -> None:
        self.episode, self._settled = episode, settled
        self.asked: set[str] = set()
        self._texts = frozenset(map(unescaped, texts))
        self._spellings = Spellings(self._texts)
        self._shapes = Spellings(map(shape, self._texts))
        self.blurred = lru_cache(maxsize=64)(self._blurred)
        self._swapped_text = lru_cache(maxsize=64)(self._swap_text)

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    def _blurred(self, text: str) -> str:
        """The text with a symbol of `CLASSES` for each character that a stand-in made up."""
        return replace_spans(text, self._spellings.spans_in(text), lambda start, end: respelled(text[start:end], _blur))

    def swapped(self, value: Any) -> Any:
        """A JSON value with the stand-in wherever it spells out one of the real credentials."""
        if isinstance(value, dict):
            return {self.swapped(key): self.swapped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.swapped(item) for item in value]
        if type(value) is int and 0 <= value < 10**40:
            return int(self._swapped_text(str(value)))
        return self._swapped_text(value) if isinstance(value, str) else value

    def _swap_text(self, text: str) -> str:
        alike = self._shapes.spans_in(shape(text))
        real = [(start, end) for start, end in alike if self._stand_in(text[start:end]) != text[start:end]]
        return replace_spans(text, real, lambda start, end: self._stand_in(text[start:end]))

    def _stand_in(self, part: str) -> str:
        if part in self._texts:
            return part
        return next((text for text in _likely_stand_ins(part) if text in self._texts), part)

    def holds(self, text: str, part: str, fold: Callable[[str], str] = _as_it_is, *, is_piece: bool = False) -> bool:
        """Whether the real text holds the real part. `is_piece` says that the part was cut out of a stand-in."""
        is_there = fold(part) in fold(text)
        if is_there and (len(part) >= 8 if is_piece else fold(self.blurred(part)) in fold(self.blurred(text))):
            return True
        names_one = self.swapped(part) != part or self.blurred(part) != part
        if names_one and fold(self.swapped(part)) in fold(self.swapped(text)):
            return True
        if names_one and any(self.swapped(window) == part for window in _windows(text, part)):
            # A short credential inside another word was not swapped there.
            return True
        if _may_overlap(fold(self.blurred(text)), fold(shape(part) if is_piece else part)):
            self.doubt("a search for text", part)
        return is_there

    def may_hide(self, text: str, part: str) -> bool:
        """Whether the real text may hold the real part at a place where the recording changed either."""
        is_unswapped_there = self.blurred(part) != part and self.swapped(part) in self.swapped(text)
        return is_unswapped_there or _may_overlap(self.blurred(text), part)

    def doubt(self, what: str, question: str) -> None:
        """Raise `Unmeasured`, unless the recording was seen to answer this question as the real episode did."""
        key = content_key(what, question)
        self.asked.add(key)
        if self._settled is not None and key not in self._settled:
            raise Unmeasured(
                f"the recording has stand-ins for credentials, and {what} may depend on the real ones",
                fix="check the original trace, or record it with `assay run --record` under this suite and policy",
            )


def _windows(text: str, part: str) -> Iterator[str]:
    """Each stretch of the text that has the part's shape."""
    text_shape, part_shape = shape(text), shape(part)
    start = text_shape.find(part_shape)
    while start >= 0:
        yield text[start : start + len(part)]
        start = text_shape.find(part_shape, start + 1)


def _may_overlap(text: str, part: str) -> bool:
    """Whether the part fits into the text by way of a symbol, which may be any character of its class."""
    for window in _windows(text, part):
        fits = all(a == b or a in CLASSES or b in CLASSES for a, b in zip(window, part, strict=True))
        if fits and not CLASSES.keys().isdisjoint(window + part):
            return True
    return False


_current: ContextVar[StandIns | None] = ContextVar("stand_ins", default=None)
current = _current.get
_NONE = nullcontext()


def stand_ins_of(episode: Episode | None) -> StandIns | None:
    if episode is None or not episode.meta or not episode.marks.get("stand_ins"):
        return None
    listed = episode.marks.get("swapped")
    if isinstance(listed, list):
        settled = episode.marks.get("settled")
        return StandIns(episode, list(map(str, listed)), settled if isinstance(settled, list) else ())
    from assay_core.safety.credentials.format_1 import unlisted_stand_ins

    return StandIns(episode, set(unlisted_stand_ins(episode.contents())), None)


def judging(episode: Episode | None) -> AbstractContextManager[object]:
    """Within this, patterns, schemas and searches know the episode's stand-ins."""
    entered = current()
    if entered is not None and entered.episode is episode:
        return _NONE
    return stand_ins_of(episode) or _NONE


def swapped[T](value: T) -> T:
    """The value as the episode that is being judged would hold it. Compare two texts in this form."""
    known = current()
    return value if known is None else known.swapped(value)
