"""Bounds on what a regex matches in a text of which some characters are known only by their class."""

import re
from functools import lru_cache
from typing import Any

from assay_core.safety.credentials.stand_ins import ANY_OTHER_LETTER, CLASSES

_TOKEN = (
    r"(?s)(?P<unknown>\\[\dgkGKRX]|[*+?}]\+|\(\?[a-z]*x|\(\*)"
    r"|(?P<flags>\(\?[a-z-]+\))"
    r"|(?P<open>\((?:\?(?:<?[=!]|P?<\w+>|[a-z-]*:|\|)|(?!\?)))"
    r"|(?P<syntax>\\[bBAZmM]|\{\d*,?\d*\}(?!\+)|[*+?|^$)])"
    r"|(?P<atom>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\\(?:[pPN]\{[^}]*\}|[pP].|x..|u.{4}|U.{8}|.)|[^(])"
    r"|."
)


@lru_cache(maxsize=512)
def bounds(compiled: Any) -> tuple[Any, Any] | None:
    """Two patterns for blurred text: one matches wherever this may, and one only where it must.

    None if that cannot be worked out, as with a backreference.
    """
    import regex

    may, must = _bound(compiled, may=True), _bound(compiled, may=False)
    if may is None or must is None:
        return None
    try:
        return regex.compile(may, compiled.flags), regex.compile(must, compiled.flags)
    except regex.error:
        return None


def _bound(compiled: Any, *, may: bool) -> str | None:
    import regex

    cases = {compiled.flags}
    if re.search(r"(?s).\(\?[a-z-]*i|\(\?[a-z-]*i[a-z-]*:", compiled.pattern):
        cases = {compiled.flags | regex.I, compiled.flags & ~regex.I}
    parts = []
    # Inside a negative lookaround, matching more makes the whole match less.
    widens = [may]
    for token in re.finditer(_TOKEN, compiled.pattern):
        text, kind = token[0], token.lastgroup
        if kind in ("unknown", None):
            return None
        if kind == "open":
            widens.append(widens[-1] != text.endswith("!"))
        elif text == ")":
            widens.pop()
        parts.append(_atom(text, frozenset(cases), widens[-1]) if kind == "atom" else text)
    return "".join(parts)


@lru_cache(maxsize=4096)
def _atom(atom: str, cases: frozenset[int], widens: bool) -> str:
    """One character of a pattern, made to match the symbol of each class of which it matches any, or all."""
    import regex

    patterns = [regex.compile(atom, flags) for flags in cases]
    enough = any if widens else all
    symbols = "".join(
        symbol
        for symbol, members in CLASSES.items()
        if enough(pattern.match(char) for pattern in patterns for char in members)
    )
    if not atom.isascii() or re.search(r"\\[uUxpPN]", atom):
        # That class is too large to try, and this atom may single out any of it.
        symbols = symbols.replace(ANY_OTHER_LETTER, "") + ANY_OTHER_LETTER * widens
    if all(bool(pattern.match(symbol)) == (symbol in symbols) for pattern in patterns for symbol in CLASSES):
        return atom
    known = f"(?![{''.join(CLASSES)}]){atom}"
    return f"(?:(?-i:[{symbols}])|{known})" if symbols else f"(?:{known})"
