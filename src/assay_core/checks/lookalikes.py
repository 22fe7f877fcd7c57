"""Texts that read the same: folding them together, and saying how two differ where the eye cannot tell."""

import unicodedata

_PLAIN = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ＇´", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
)
_LONGEST_WANTED = 1_000
_LONGEST_SEARCHED = 100_000
_MOST_NAMED = 3


def composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """In NFC, with plain quotes and spaces for typographic ones."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN)


def folded_caseless(text: str) -> str:
    return text.lower() if text.isascii() else folded(unicodedata.normalize("NFD", text).casefold())


def code_points(wanted: str, found: str, *, anywhere: bool = False) -> str:
    """The end of a message, if `found` (or with `anywhere`, a part of it) only looks like `wanted`; else nothing."""
    if (wanted.isascii() and found.isascii()) or len(wanted) > _LONGEST_WANTED or len(found) > _LONGEST_SEARCHED:
        return ""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.fuzz import partial_ratio_alignment

    if anywhere and len(found) > len(wanted) and (window := partial_ratio_alignment(wanted, found)):
        found = found[max(window.dest_start - _MOST_NAMED, 0) : window.dest_end + _MOST_NAMED]
    edits = [edit for edit in Levenshtein.opcodes(wanted, found) if edit.tag != "equal"]
    if anywhere:
        edits = [edit for edit in edits if edit.tag != "insert" or 0 < edit.src_start < len(wanted)]
    pairs = [(wanted[edit.src_start : edit.src_end], found[edit.dest_start : edit.dest_end]) for edit in edits]
    changed = sum(len(ours) for ours, _ in pairs)
    if not pairs or changed * 2 > len(wanted) + 1 or not all(_may_look_alike(*pair) for pair in pairs):
        return ""
    named = [f"{_named(theirs)} for {_named(ours)}" for ours, theirs in dict.fromkeys(pairs)]
    return "; a text that looks the same has " + ", ".join(named[:_MOST_NAMED])


def _may_look_alike(ours: str, theirs: str) -> bool:
    if unicodedata.normalize("NFKC", ours) == unicodedata.normalize("NFKC", theirs):
        return True
    if ours.isascii() and theirs.isascii():
        return False
    shown = [[char for char in text if unicodedata.category(char) not in ("Cf", "Mn")] for text in (ours, theirs)]
    if len(shown[0]) != len(shown[1]):
        return False
    # A letter may pass for a Latin one, and a mark or a space for another.
    return all(
        a.isalnum() == b.isalnum() and (a.isascii() or b.isascii() or not a.isalnum())
        for a, b in zip(*shown, strict=True)
    )


def _named(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text[: _MOST_NAMED * 2]) or "nothing"
