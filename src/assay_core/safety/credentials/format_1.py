"""What a stored recording takes for a credential without saying so. Changing this would make its digests stale."""

import re
from collections.abc import Iterator
from typing import Any

from assay_core.safety.credentials.by_shape import FORMAT_1_SHAPES
from assay_core.safety.credentials.in_text import may_hold_secret
from assay_core.safety.text_index import Stretch

_NAME = r"(?:api[_-]?key|secret(?:[_-]?access)?(?:[_-]?key)?|passw(?:or)?d|(?:access|auth|api|refresh)[_-]?token)"
_PATTERNS = (
    *[pattern for _, pattern in FORMAT_1_SHAPES.values()],
    r"://[^\s/:@\"']{0,100}:([^\s/@\"']{3,200})@",
    rf"(?i:{_NAME}(?:\\?[\"']\s?[:=]\s?\\?[\"']|\s?=\s?\\?[\"']?|: ?\\?[\"']|: (?=\S{{0,200}}\d))|\btoken=)"
    r"([^\s\"'\\&,;\[{$<][^\s\"'\\&,;]{5,})",
)


def _spans(text: str) -> Iterator[Stretch]:
    if len(text) < 10 or not may_hold_secret(text):
        return
    matches = sorted(match.span(1) for pattern in _PATTERNS for match in re.finditer(pattern, text))
    # Of those that end together, the narrowest.
    starts = {end: start for start, end in matches}
    yield from sorted((start, end) for end, start in starts.items())


def digested(text: str) -> str:
    """The text as it goes into a digest."""
    parts, done = list[str](), 0
    for start, end in _spans(text):
        if end > done:
            parts += text[done:start], "[MASKED]"
            done = end
    return "".join(parts) + text[done:]


def unlisted_stand_ins(value: Any, key: str = "") -> Iterator[str]:
    """The stand-ins of a recording that does not list them. They have kept the shapes that they were found by."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from unlisted_stand_ins(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from unlisted_stand_ins(item)
    elif isinstance(value, str):
        yield from (value[start:end] for start, end in _spans(value))
        if re.search(rf"(?i){_NAME}\Z", key):
            yield value
