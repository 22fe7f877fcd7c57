"""Finding credentials in text: by their own shape, or by the name, flag or header before them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from assay_core.model.credentials.values import (
    NAME,
    NAME_HINTS,
    Certainty,
    Name,
    Written,
    certainty,
    is_placeholder,
    is_wordy,
    name_at,
)
from assay_core.model.escapes import readings, unescaped

NAMED = "named secret"

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
# Kind: lower-case hints, one of which any match holds, and a pattern whose only group is the secret part.
# Stored digests depend on these patterns, so a new shape goes into `_MORE_SHAPES`.
FORMAT_1_SHAPES = {
    "API key": (("sk-",), _START + r"sk-(?:ant-|proj-)?([\w-]{16,})"),
    "Stripe key": (("k_live_", "k_test_"), _START + r"[sr]k_(?:live|test)_(\w{10,})"),
    "GitHub token": (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_(\w{20,})"),
    "GitLab token": (("glpat-",), r"glpat-([\w-]{20,})"),
    "AWS key": (("akia", "asia"), _START + r"A[KS]IA([0-9A-Z]{16})"),
    "Google key": (("aiza",), r"AIza([\w-]{30,})"),
    "Slack token": (("xox",), r"xox[abeprs]-([\w-]{10,})"),
    "Hugging Face or npm token": (("hf_", "npm_"), _START + r"(?:hf|npm)_([A-Za-z0-9]{30,})"),
    "JSON Web Token": (("eyj",), r"(?:(?<![\w-])|(?<=\\[nrt]))eyJ([\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})"),
    "private key": (("private key-",), r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[^-]|-(?!----))++)"),
    "bearer token": (("bearer ",), r"(?i:bearer) ((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{12,}=*|[\w.~+/-]{24,}=*)"),
    "basic credentials": (("basic ",), r"(?i:authorization)\W{1,6}Basic ([A-Za-z0-9+/]{8,}=*)"),
}
_ARGUMENT = r"((?<=')[^'\n]+|(?<=\")[^\"\n]+|(?:[^\s\"'\\]|\\(?![nrt\"'\\]))+)"
_SAME_COMMAND = r"\b(?:[^\n]|(?<=\\)\n){0,500}?\s"
# The secret part of these is a password that someone chose.
_MORE_SHAPES = {
    "password in a URL": (("://",), r"://[^\s/:@\"']{0,100}:([^\s/\"']{1,200})@"),
    "password of curl": (
        ("curl",),
        rf"curl{_SAME_COMMAND}(?:-[a-zA-Z]{{0,5}}[uU]\s*|--(?:proxy-)?user[\s=]+)[\"']?[^\s:\"']{{0,100}}:"
        r"((?:[^\s\"'\\]|\\(?![nrt\"'\\]))+)",
    ),
    "password of a command": (
        ("mysql", "mariadb", "sshpass", "login ", "redis-cli", "mongo"),
        rf"(?:(?:mysql|mariadb)\w*{_SAME_COMMAND}-p|(?:sshpass|login|mongo\w*){_SAME_COMMAND}-p\s*"
        rf"|redis-cli{_SAME_COMMAND}-a\s+)[\"']?{_ARGUMENT}",
    ),
}
_SHAPES = FORMAT_1_SHAPES | _MORE_SHAPES
_SHAPE_HINTS = tuple((hint, kind) for kind, (hints, _) in _SHAPES.items() for hint in hints)
_HINTS = (*NAME_HINTS, *(hint for hint, _ in _SHAPE_HINTS))

_SEPARATOR = (
    r"""(?:["'`]\]?|\*\*)?(?:(?P<assigns>=)(?![=>\s])|[ \t]*(?::[ \t]*\w+[ \t]*)?(?P<code>=>|:=|={1,3})[ \t]*"""
    r"""|[ \t]*(?P<colon>:)(?:\*\*(?= ))?(?:[ \t]*|\s*(?=["']))|(?P<tag>>)"""
    r"""|[ \t]+(?:(?:is|was)(?: now)?:?[ \t]+|to[ \t]+)?)"""
)
_SCHEME = r"(?:[A-Za-z][A-Za-z0-9-]{1,20} +(?=\S))?"
_QUOTED = r"""\[?[bfr]?(?:"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)'|`([^`\n]*+)`)"""
# It ends at white space, at a closing quote or an escape, and where the next `name=` of a query or a list begins.
_CHARACTER = r"""(?:[^\s"'`\\]|\\(?![nrt"'\\])|(?<=\w)['`](?=\w))"""
_BARE = rf"{_CHARACTER}{{1,6}}+(?:(?![&;,][\w. -]{{1,40}}=|</){_CHARACTER})*+"

_compiled = cache(re.compile)


class Found(NamedTuple):
    """Where a credential stands in a text."""

    start: int
    end: int
    kind: str
    certainty: Certainty


def may_hold_secret(text: str) -> bool:
    """A quick look: false only if nothing would be found in this text, or in the data that it serialises."""
    lower = text.lower()
    if len(lower) < 100:
        return _any_hint().search(lower) is not None
    return any(map(lower.__contains__, _HINTS))


@cache
def _any_hint() -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, _HINTS)))


def find_in_text(text: str, name: Name | None = None) -> list[Found]:
    """The credentials of a text in order, however it is escaped. `name` is that of the key that it is the value of."""
    found = list(_whole_value(text, name)) if name else []
    # Where the tokens start and end, with their prefixes.
    tokens: set[tuple[int, int]] = set()
    for reading in readings(text) if may_hold_secret(text) else ():
        # One byte for each character, so that an offset means the same in both.
        lower = reading.text.encode("ascii", "replace").lower().decode()
        for each, prefix_at in (*_by_shape(reading.text, lower), *_by_name(reading.text, lower)):
            found.append(each._replace(start=reading.source(each.start), end=reading.source(each.end)))
            if prefix_at < each.start:
                tokens.add((reading.source(prefix_at), found[-1].end))
    # A prefix such as `sk-` gives nothing away, and is what rules look for.
    return _outermost([each for each in found if each[:2] not in tokens and not _is_key_block(text, each)])


def _is_key_block(text: str, found: Found) -> bool:
    return found.kind == NAMED and text.startswith("-----BEGIN ", found.start) and "PRIVATE KEY-----" in text


def _outermost(found: list[Found]) -> list[Found]:
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end, -each.certainty, each.kind == NAMED)):
        if not (kept and each.end <= kept[-1].end and each.certainty <= kept[-1].certainty):
            kept.append(each)
    return kept


def _by_shape(text: str, lower: str) -> Iterator[tuple[Found, int]]:
    """Each with the offset of its prefix."""
    for kind in dict.fromkeys([kind for hint, kind in _SHAPE_HINTS if hint in lower]):
        for match in _compiled(_SHAPES[kind][1]).finditer(text):
            secret = unescaped(match[1])
            if kind in _MORE_SHAPES:
                sure = certainty(secret, Name.PASSWORD, Written.ASSIGNED)
            elif kind == "private key":
                sure = Certainty.CERTAIN if re.search(r"[A-Za-z0-9+/]{20}", secret) else Certainty.POSSIBLE
            else:
                is_name = len(re.split(r"[-_.]", secret)) > 1 and is_wordy(secret) and not secret[0].isdigit()
                sure = Certainty.POSSIBLE if is_name or is_placeholder(secret) else Certainty.CERTAIN
            yield Found(*match.span(1), kind, sure), match.start()


def _whole_value(text: str, name: Name) -> Iterator[Found]:
    start = _after_scheme(text, 0) if name is Name.HEADER else 0
    value = unescaped(text[start:])
    yield Found(start, len(text), NAMED, certainty(value, Name.KEY if start else name, Written.LITERAL))


def _after_scheme(text: str, start: int) -> int:
    scheme = _compiled(_SCHEME).match(text, start)
    is_known = scheme and re.fullmatch(r"(?i)(?:bearer|basic|token|digest|api-?key|key|oauth|bot|ssws) +", scheme[0])
    following = scheme and _compiled(_BARE).match(text, scheme.end())
    return scheme.end() if scheme and following and (is_known or not is_wordy(following[0])) else start


def _by_name(text: str, lower: str) -> Iterator[tuple[Found, int]]:
    if not any(hint in lower for hint in NAME_HINTS):
        return
    read_to = 0
    for match in _compiled(NAME + _SEPARATOR).finditer(lower):
        if match.start() < read_to:
            continue
        name = name_at(match)
        if quoted := _compiled(_QUOTED).match(text, match.end()):
            start, end = quoted.span(quoted.lastindex or 0)
            for inner in _whole_value(text[start:end], name):
                is_quotation = _written(match, text, end) is Written.IN_PROSE and is_wordy(text[start:end])
                if not (is_quotation and name is not Name.PASSWORD):
                    yield inner._replace(start=start + inner.start, end=end), end
            continue
        start = _after_scheme(text, match.end()) if name is Name.HEADER and match["colon"] else match.end()
        if not (bare := _compiled(r"[^<\n]+(?=</)" if match["tag"] else _BARE).match(text, start)):
            continue
        value = bare[0].rstrip(".,;:)]}") or bare[0]
        if re.match(r"[\[{(<]", bare[0]):
            if not re.fullmatch(r"[^:]*\d[^:]*", bare[0]):
                # A structure or a placeholder, which may have names of its own inside.
                continue
            value = bare[0]
        end = start + len(value)
        written = _written(match, text, end)
        if start > match.end():
            name, written = Name.KEY, Written.ASSIGNED
        sure = certainty(unescaped(value), name, written)
        if written is Written.ASSIGNED and not match["assigns"] and is_wordy(value):
            # The word after a flag or a scheme may be prose about it.
            sure = min(sure, Certainty.LIKELY)
        read_to = end
        yield Found(start, end, NAMED, sure), end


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
    if match["colon"]:
        ends_line = _compiled(r"""[ \t]*(?:[\r\n"'#]|\\[rn]|\Z)""").match(text, end)
        return Written.ENTRY if ends_line else Written.LABELLED
    is_flag = re.search(r"(?<![\w-])--?[\w-]*\Z", text[max(0, match.start() - 40) : match.start()])
    return Written.ASSIGNED if is_flag and text[match.end()] != "-" else Written.IN_PROSE
