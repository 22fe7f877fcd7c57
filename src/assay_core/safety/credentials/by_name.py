"""Credentials that are known by the name, flag or header before them."""

import re
from collections.abc import Iterator
from functools import cache

from assay_core.model.episode import TRUNCATED
from assay_core.safety.credentials.by_shape import SAME_COMMAND
from assay_core.safety.credentials.values import (
    NAME,
    NAME_HINTS,
    Certainty,
    Found,
    Name,
    Written,
    certainty,
    is_wordy,
    looks_random,
    name_at,
)
from assay_core.safety.escapes import unescaped

NAMED = "named secret"

# What stands between a name and its value. The group that matches says how the value is written.
_SEPARATORS = (
    r"""[\s,]{1,80}["']?value["']?[ \t]*[:=][ \t]*(?P<entry>)""",
    r"(?P<assigns>=)(?![=>\s])",
    r"[ \t]*(?::[ \t]*&?\w+[ \t]+)?(?P<code>=>|:=|={1,3})[ \t]*",
    r"(?P<block>:)[ \t]*[|>][-+]?[ \t]*\r?\n\s*",
    r""":[ \t]*\r?\n\s*(?![\s"']|[\w-]+:)""",
    r"""[ \t]*(?P<colon>:)(?!:)(?:\*\*(?= ))?(?:\s*(?=["'])|[ \t]*)""",
    r"(?P<tag>>)",
    r"""(?P<argument>\(|,[ \t]*)(?=["'])""",
    r"(?: for \S{1,40}(?: \S{1,40})??)? (?:is|was|has been)(?: now| (?:(?:re)?set|changed) to)?:?[ \t]+",
    r"[ \t]+(?:\\\r?\n\s*|(?:to|\|)[ \t]+)?",
)
_SEPARATOR = r"""["'`]?\]?(?:\*\*)?""" + f"(?:{'|'.join(_SEPARATORS)})"
_SCHEME = r"(?:[A-Za-z][A-Za-z0-9-]{1,20} +(?=\S))?"
# A text that was cut has no closing quote.
_QUOTED = r"""\[?[bfr]?(?:"((?:[^"\\\n]|\\.)*+)|'((?:[^'\\\n]|\\.)*+)|`([^`\n]*+))"""
# It ends at white space, at a closing quote or an escape, and where the next `name=` of a query or a list begins.
_CHARACTER = r"""(?:[^\s"'`\\]|\\(?![nrt"'\\])|(?<=\w)['`](?=\w))"""
_BARE = rf"{_CHARACTER}{{1,6}}+(?:(?![&;,][A-Za-z_][\w. -]{{0,40}}=|</[a-z]){_CHARACTER})*+"
_BRACKETED = r"""[\[{(<][^\s"']{0,64}(?![^\s"'])"""
_COOKIES = r"""[^\s="']{1,100}=[^\r\n"'\\]*"""
_CURL_COOKIES = rf"""curl{SAME_COMMAND}-b\s*(?:'([^'\n]+)|"([^"\n]+)|([^\s"']+))"""

_compiled = cache(re.compile)


def whole_value(text: str, name: Name) -> Iterator[Found]:
    start = _after_scheme(text, 0) if name is Name.HEADER else 0
    # The mark of a cut must outlive a stand-in.
    end = len(text.removesuffix(TRUNCATED))
    value = unescaped(text[start:end])
    yield Found(start, end, NAMED, certainty(value, Name.KEY if start else name, Written.LITERAL))


def _after_scheme(text: str, start: int) -> int:
    scheme = _compiled(_SCHEME).match(text, start)
    is_known = scheme and re.fullmatch(r"(?i)(?:bearer|basic|token|digest|api-?key|key|oauth|bot|ssws) +", scheme[0])
    following = scheme and _compiled(_BARE).match(text, scheme.end())
    return scheme.end() if scheme and following and (is_known or not is_wordy(following[0])) else start


def by_name(text: str, lower: str) -> Iterator[Found]:
    if "curl" in lower and "-b" in text:
        for option in _compiled(_CURL_COOKIES).finditer(text):
            yield from _cookie_values(text, *option.span(option.lastindex or 0))
    if not any(hint in lower for hint in NAME_HINTS):
        return
    read_to = 0
    for match in _compiled(NAME + _SEPARATOR).finditer(lower):
        if match.start() < read_to or _has_no_value(text, match) or (name := name_at(match, text)) is None:
            continue
        if match["HEADER"] == "cookie" and (cookies := _compiled(_COOKIES).match(text, match.end())):
            read_to = cookies.end()
            yield from _cookie_values(text, *cookies.span())
        elif quoted := _compiled(_QUOTED).match(text, match.end()):
            yield from _quoted_value(text, match, name, *quoted.span(quoted.lastindex or 0))
        elif found := _bare_value(text, match, name):
            read_to = found.end
            yield found


def _has_no_value(text: str, match: re.Match[str]) -> bool:
    if match[0].endswith(":") and text[match.start() - 1 : match.start()] in ("/", ":"):
        # As in `/etc/passwd:root` and `arn:...:secret:name`.
        return True
    # As in `input("Password: ", ...)`, where the quote closes the string that the name is in.
    is_key = '"' in match[0] or "'" in match[0]
    return not is_key and bool(_compiled(r"""["'][\s,;)+]""").match(text, match.end()))


def _cookie_values(text: str, start: int, end: int) -> Iterator[Found]:
    for cookie in _compiled(r"=([^;\s]+)").finditer(text, start, end):
        sure = Certainty.CERTAIN if looks_random(cookie[1]) else Certainty.POSSIBLE
        yield Found(*cookie.span(1), NAMED, sure)


def _quoted_value(text: str, match: re.Match[str], name: Name, start: int, end: int) -> Iterator[Found]:
    in_prose = _written(match, text, end) is Written.IN_PROSE
    if match["argument"] or (in_prose and not match[0].startswith("pass")):
        # It may as well be the next name of a list, or a word in quotes.
        name = Name.WEAK
    for found in whole_value(text[start:end], name):
        yield found._replace(start=start + found.start, end=start + found.end)


def _bare_value(text: str, match: re.Match[str], name: Name) -> Found | None:
    start = _after_scheme(text, match.end()) if name is Name.HEADER and match["colon"] else match.end()
    if match["tag"]:
        bare = _compiled(r"[^<\n]{1,4096}+(?=</)").match(text, start)
    elif text.startswith(("[", "{", "(", "<"), start):
        # Most such values are structures or placeholders, which may have names of their own inside.
        bare = _compiled(_BRACKETED).match(text, start)
        bare = bare if bare and looks_random(bare[0]) else None
    else:
        bare = _compiled(_BARE).match(text, start)
    if bare is None or (bare[0].endswith("=") and text.startswith(("'", '"'), bare.end()) and is_wordy(bare[0][:-1])):
        return None
    value = bare[0].removesuffix(TRUNCATED).rstrip(".,;:)]}") or bare[0]
    end = start + len(value)
    written = _written(match, text, end)
    if start > match.end():
        name, written = Name.KEY, Written.ASSIGNED
    sure = certainty(unescaped(value), name, written)
    if written is Written.ASSIGNED and not match["assigns"] and is_wordy(value):
        # The word after a flag or a scheme may be prose about it.
        sure = min(sure, Certainty.LIKELY)
    return Found(start, end, NAMED, sure)


def _written(match: re.Match[str], text: str, end: int) -> Written:
    """How the value that ends there is written after this name."""
    if match["tag"]:
        return Written.LITERAL
    following = text[end : end + 2]
    if match["assigns"]:
        is_argument = following[:1] == ")" or following in (", ", ",\n", ",")
        return Written.IN_CODE if is_argument else Written.ASSIGNED
    if match["code"]:
        return Written.IN_CODE
    if match["colon"] or match["block"] or match["entry"] is not None:
        ends_line = _compiled(r"""[ \t]*(?:[\r\n"'#]|\\[rn]|\Z)""").match(text, end)
        return Written.ENTRY if ends_line else Written.LABELLED
    is_flag = re.search(r"(?<![\w-])--?[\w-]*\Z", text[max(0, match.start() - 40) : match.start()])
    return Written.ASSIGNED if is_flag and not text.startswith("-", match.end()) else Written.IN_PROSE
