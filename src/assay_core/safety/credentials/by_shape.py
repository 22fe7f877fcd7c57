"""Credentials that are known by their own shape, or by their place in a URL or a command."""

import re
from collections.abc import Iterator
from functools import cache

from assay_core.safety.credentials.values import (
    Certainty,
    Found,
    Name,
    Written,
    certainty,
    is_placeholder,
    is_wordy,
    looks_random,
    lower_case,
    name_of,
)
from assay_core.safety.escapes import unescaped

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
    "basic credentials": (("authorization",), r"(?i:authorization)\W{1,6}Basic ([A-Za-z0-9+/]{8,}=*)"),
}
_WORD_OF_COMMAND = r"""(?:[^\s"'\\]|\\(?![nrt"'\\]))+"""
_ARGUMENT = rf"""["']?((?<=')[^'\n]+|(?<=")[^"\n]+|{_WORD_OF_COMMAND})"""
SAME_COMMAND = r"\b(?:(?!&&|; |\| )[^\n]|(?<=\\)\n){0,500}?\s"
_CURL_USER = rf"curl{SAME_COMMAND}(?:-[a-zA-Z]{{0,5}}[uU]\s*|--(?:proxy-)?user[\s=]+)"
# The secret part of these, the last group that matches, is a password that someone chose.
_MORE_SHAPES = {
    "password in a URL": (("://",), r"""://[^\s/:@"']{0,100}:(?!\d{1,5}[/?#])([^\s/"']{1,200}|[^\s"']{1,60}?)@"""),
    "password in a DSN": (("@tcp(", "@unix("), r"""(?<=\w):(?!//)([^\s"']{1,200})@(?:tcp|unix)\("""),
    "password piped to a command": (
        ("sudo -s", "--password-stdin"),
        rf"""echo (?:-n )?{_ARGUMENT}["']? ?\| ?(?:sudo -S\b|\w+{SAME_COMMAND}--password-stdin)""",
    ),
    "password of curl": (
        ("curl",),
        _CURL_USER + r"""(?:'[^\s:']{0,100}:([^'\n]+)|"[^\s:"]{0,100}:([^"\n]+)"""
        rf"""|[^\s:"']{{0,100}}:({_WORD_OF_COMMAND})|["']?([\w-]{{12,200}}):)""",
    ),
    "password of a command": (
        ("mysql", "mariadb", "sshpass", " login ", "redis-cli", "mongo", "sqlcmd"),
        rf"(?:(?:mysql|mariadb)\w*{SAME_COMMAND}-p|redis-cli{SAME_COMMAND}-a\s+|sqlcmd{SAME_COMMAND}-P\s*"
        rf"|(?:sshpass|(?:docker|podman|registry|az|oc) +login|mongo(?:sh|dump|restore)){SAME_COMMAND}-p\s*)"
        + _ARGUMENT,
    ),
    "password in code": (
        ("identified by", "auth"),
        r"""(?:(?i:identified by) +|(?i:auth)(?:\s?=\s?)?\([^(),\n]{1,100},\s*)(?:'([^'\n]+)'|"([^"\n]+)")""",
    ),
}
# A jumble of letters and digits as a URL's user, or soon after a name in a syntax that `_SEPARATORS` lacks.
_NEAR_A_NAME = {
    "value near a credential's name": (
        ("pass", "secret", "key", "token", "://"),
        r"(?:((?i:passw(?:or)?d|(?:store|require)pass|secret|api[_-]?key|token))(?![a-z])[^,;]{0,80}?(?<![\w/.])(?<!\w-)"
        r"|://(?=\w+@))((?=\w{0,99}\d)(?=\w{0,99}[a-z])(?=\w{0,99}[A-Z])[A-Za-z0-9]{10,200}+)(?![\w/-]|\.\w|\()",
    )
}
# An agent may be meant to hand out such a link, so it is hidden but is never certain.
_SIGNED = {"signature of a URL": (("sig=", "signature="), r"(?i:[?&;](?:x-[a-z]{1,8}-)?sig(?:nature)?=)([\w%+/=~-]+)")}
COMMAND_KINDS = ("password of curl", "password of a command")
_SHAPES = FORMAT_1_SHAPES | _MORE_SHAPES | _NEAR_A_NAME | _SIGNED
_KINDS_BY_HINT = tuple((hint, kind) for kind, (hints, _) in _SHAPES.items() for hint in hints)
SHAPE_HINTS = tuple(hint for hint, _ in _KINDS_BY_HINT)


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile(_SHAPES[kind][1])


def by_shape(text: str, lower: str) -> Iterator[tuple[Found, int]]:
    """Each with the offset at which its match starts, as with a prefix such as `sk-`."""
    for kind in dict.fromkeys([kind for hint, kind in _KINDS_BY_HINT if hint in lower]):
        for match in _pattern(kind).finditer(text):
            group = match.lastindex or 0
            yield Found(*match.span(group), kind, _certainty(kind, unescaped(match[group]), match)), match.start()


def in_listed_words(text: str) -> Iterator[Found]:
    """The passwords of a command that is printed as a list, such as `['docker', 'login', '-p', 'x']`."""
    if "'-" not in text and '"-' not in text:
        return
    # Spaces take the place of the quotes and the comma, so that the offsets hold.
    joined = re.sub(r"""(["'])([^\s"']+)\1(,|(?=\]))""", lambda word: f" {word[2]}".ljust(len(word[0])), text)
    yield from (found for found, _ in by_shape(joined, lower_case(joined)) if found.kind in COMMAND_KINDS)


def _certainty(kind: str, secret: str, match: re.Match[str]) -> Certainty:
    if kind in _MORE_SHAPES:
        return certainty(secret, Name.PASSWORD, Written.ASSIGNED)
    if kind in _NEAR_A_NAME:
        return _certainty_near_a_name(secret, match)
    if kind in _SIGNED:
        return certainty(secret, Name.WEAK, Written.ASSIGNED)
    if kind == "private key":
        return Certainty.CERTAIN if re.search(r"[A-Za-z0-9+/]{20}", secret) else Certainty.POSSIBLE
    is_name = len(re.split(r"[-_./]", secret)) > 1 and is_wordy(secret) and not secret[0].isdigit()
    return Certainty.POSSIBLE if is_name or is_placeholder(secret) else Certainty.CERTAIN


def _certainty_near_a_name(secret: str, match: re.Match[str]) -> Certainty:
    if not looks_random(secret):
        return Certainty.MENTION
    is_cursor = match[1] and name_of(match.string[max(0, match.start() - 30) : match.end(1)]) is Name.CURSOR
    in_sentence = re.search(r" [a-z]+ [a-z]+ ", match[0])
    return Certainty.POSSIBLE if is_cursor or in_sentence else Certainty.LIKELY
