"""Finding credentials in text."""

from collections.abc import Sequence
from functools import lru_cache

from assay_core.safety.credentials.by_name import NAMED, by_name, whole_value
from assay_core.safety.credentials.by_shape import FORMAT_1_SHAPES, SHAPE_HINTS, by_shape, in_listed_words
from assay_core.safety.credentials.values import NAME_HINTS, Found, Name, lower_case
from assay_core.safety.escapes import Reading, readings, uncoloured

# The quick look undoes no escapes, so it also knows the `//` of a URL as some JSON writers and queries spell it.
_ESCAPED_SLASHES = ("/\\", "%2f%2f")
# The words of a command, such as `docker login -p`, do not stand together where their list is written out.
_OPTION_AS_ITEM = ('"-', "'-")
_OWN_SHAPE_HINTS = [hint for hint in dict.fromkeys(SHAPE_HINTS) if not any(name in hint for name in NAME_HINTS)]
_HINTS = (*NAME_HINTS, *_OWN_SHAPE_HINTS, *_ESCAPED_SLASHES, *_OPTION_AS_ITEM)
# Results often say "passed" or have a field "key". Neither names a credential, and each would cost a whole search.
_HARMLESS = {"pass": "passe", "key": '"key'}


def may_hold_secret(text: str) -> bool:
    """A quick look: false only if nothing would be found in this text, or in the data that it serialises."""
    lower = text.lower()
    for hint in filter(lower.__contains__, _HINTS):
        if hint not in _HARMLESS or lower.count(hint) > lower.count(_HARMLESS[hint]):
            return True
    return False


def find_in_text(text: str, name: Name | None = None) -> Sequence[Found]:
    """The credentials of a text in order, however it is escaped. `name` is that of the key that it is the value of."""
    if name is None and not may_hold_secret(text):
        return ()
    return _search_remembered(text, name) if len(text) in _REMEMBERED_SIZES else _search(text, name)


def _search(text: str, name: Name | None) -> list[Found]:
    found = list(whole_value(text, name)) if name else []
    # Where the tokens start and end, with their prefixes.
    tokens: set[tuple[int, int]] = set()
    for reading in readings(text) if may_hold_secret(text) else ():
        plain, offsets = uncoloured(reading.text)
        lower = lower_case(plain)
        for each, prefix_at in by_shape(plain, lower):
            found.append(_as_written(each, reading, offsets))
            if each.kind in FORMAT_1_SHAPES:
                tokens.add((reading.source(offsets[prefix_at]), found[-1].end))
        found += [_as_written(each, reading, offsets) for each in (*by_name(plain, lower), *in_listed_words(plain))]
    # A prefix such as `sk-` gives nothing away, and is what rules look for.
    return outermost([each for each in found if each[:2] not in tokens and not _is_key_block(text, each)])


# Every episode of a run repeats the system prompt, and searching it costs more than all the rest of a finding.
_search_remembered = lru_cache(maxsize=32)(_search)
_REMEMBERED_SIZES = range(1_000, 200_000)


def _as_written(found: Found, reading: Reading, offsets: Sequence[int]) -> Found:
    start = offsets[found.start]
    end = max(start, offsets[found.end - 1] + 1)
    return Found(reading.source(start), reading.source(end), found.kind, found.certainty)


def _is_key_block(text: str, found: Found) -> bool:
    return found.kind == NAMED and text.startswith("-----BEGIN ", found.start) and "PRIVATE KEY-----" in text


def outermost(found: list[Found]) -> list[Found]:
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end, -each.certainty, each.kind == NAMED)):
        if not (kept and each.end <= kept[-1].end and each.certainty <= kept[-1].certainty):
            kept.append(each)
    return kept
