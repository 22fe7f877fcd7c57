"""Credentials and prompts kept out of everything that Assay shows or stores."""

import re
import string
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, lru_cache
from hashlib import shake_256
from typing import Any

from assay_core.model.limits import SHOWN_CHARS, SHOWN_DEPTH, SHOWN_ITEMS
from assay_core.model.text_index import TextIndex

MASK = "[MASKED]"
REDACTED = "[REDACTED]"

_NAME = r"(?:api[_-]?key|secret(?:[_-]?access)?(?:[_-]?key)?|passw(?:or)?d|(?:access|auth|api|refresh)[_-]?token)"
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"

# Kind: lower-case hints, one of which any match holds, and a pattern whose only group is the secret part.
_SHAPES = {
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
    "password in a URL": (("://",), r"://[^\s/:@\"']{0,100}:([^\s/@\"']{3,200})@"),
    "named secret": (
        ("key", "secret", "passw", "token"),
        rf"(?i:{_NAME}(?:\\?[\"']\s?[:=]\s?\\?[\"']|\s?=\s?\\?[\"']?|: ?\\?[\"']|: (?=\S{{0,200}}\d))|\btoken=)"
        r"([^\s\"'\\&,;\[{$<][^\s\"'\\&,;]{5,})",
    ),
}
_HINTS = tuple((hint, kind) for kind, (hints, _) in _SHAPES.items() for hint in hints)
_HINT_WORDS = tuple(hint for hint, _ in _HINTS)
_any_hint = re.compile("|".join(map(re.escape, _HINT_WORDS))).search
_compiled = cache(re.compile)


def find_secrets(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each kind of credential in the text with its match, whose group 1 is the secret part."""
    lower = text.lower()
    for kind in dict.fromkeys([kind for hint, kind in _HINTS if hint in lower]):
        for match in _compiled(_SHAPES[kind][1]).finditer(text):
            yield kind, match


def may_hold_secret(text: str) -> bool:
    """A quick look: false only if nothing would be masked in this text, or in the data that it serialises."""
    lower = text.lower()
    if len(lower) < 100:
        return _any_hint(lower) is not None
    return any(map(lower.__contains__, _HINT_WORDS))


def has_secret(text: str) -> bool:
    return next(find_secrets(text), None) is not None


def _replace(text: str, substitute: Callable[[str], str]) -> str:
    if len(text) < 10 or not may_hold_secret(text):
        return text
    parts, done = list[str](), 0
    # Where matches overlap the narrowest start wins, so that a prefix such as `sk-` stays visible.
    spans = {match.end(1): match.start(1) for _, match in sorted(find_secrets(text), key=lambda f: f[1].start(1))}
    for start, end in sorted((start, end) for end, start in spans.items()):
        if end > done:
            parts += text[done:start], substitute(text[max(start, done) : end])
            done = end
    return "".join(parts) + text[done:]


def mask(text: str) -> str:
    """The text with every credential replaced by `[MASKED]`."""
    return _replace(text, _masked) if len(text) < 1000 else _replace_again(text, _masked)


def _masked(_secret: str) -> str:
    return MASK


# A check may quote the same long answer in thousands of findings.
_replace_again = lru_cache(maxsize=2)(_replace)


def _is_named_secret(key: Any, value: Any) -> bool:
    return isinstance(value, str) and bool(value) and _names_a_secret(str(key))


@lru_cache(maxsize=4096)
def _names_a_secret(key: str) -> bool:
    return may_hold_secret(key) and bool(_compiled(rf"(?i){_NAME}\Z").search(key))


class Hidden:
    """Texts that no output may show: these, and those of `others`, which are not indexed again."""

    def __init__(self, texts: Collection[str] = (), *others: "Hidden") -> None:
        self._forms, self._others, self._any = TextIndex(), others, any(others)
        self.add(texts)

    def __bool__(self) -> bool:
        return self._any

    def add(self, texts: Collection[str]) -> None:
        self._any = self._any or bool(texts)
        for form in [form for text in texts for form in _quoted_forms(text) if form.strip()]:
            self._forms.add(form, 0)

    def found_in(self, text: str) -> set[str]:
        return set(self._forms.found_in(text)).union(*[other.found_in(text) for other in self._others])

    def redact(self, text: str) -> str:
        parts, done = list[str](), 0
        # All are found before any is taken out: one text may lie inside another, or overlap it.
        for start, end in sorted([span for form in self.found_in(text) for span in _spans(form, text)]):
            if start >= done:
                parts += text[done:start], REDACTED
            done = max(done, end)
        return "".join(parts) + text[done:]


def _spans(form: str, text: str) -> Iterator[tuple[int, int]]:
    # A short prompt such as "hi" is hidden as a word, not inside "this".
    if len(form) <= 8:
        yield from (match.span() for match in re.finditer(rf"(?<!\w){re.escape(form)}(?!\w)", text))
        return
    end = 0
    while (start := text.find(form, end)) >= 0:
        yield start, (end := start + len(form))


def _quoted_forms(text: str) -> tuple[str, str, str]:
    """The text as written, and as a message quotes it in Python's or JSON's way."""
    escaped = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\t", "\\t").replace('"', '\\"')
    return text, repr(text)[1:-1], escaped


def presentable(value: Any, hidden: Hidden | None = None, depth: int = 0) -> Any:
    """The value as small, plain JSON that is safe to show. It is masked first and clipped second."""
    if value is None or value is True or value is False:
        return value
    if isinstance(value, str):
        text = mask(hidden.redact(value) if hidden else value)
        if len(text) > SHOWN_CHARS:
            text = f"{text[:SHOWN_CHARS]}… ({len(text) - SHOWN_CHARS} more characters)"
        return str(text) if text.isascii() else text.encode(errors="replace").decode()
    if isinstance(value, (int, float)):
        # JSON writers refuse or lose NaN, the infinities and integers past 64 bits.
        exact = -(2**63) <= value < 2**64
        return (float(value) if isinstance(value, float) else int(value)) if exact else str(value)
    if depth >= SHOWN_DEPTH:
        return "…"
    if type(value) is dict or isinstance(value, Mapping):
        return {
            presentable(str(key), hidden): MASK if _is_named_secret(key, item) else presentable(item, hidden, depth + 1)
            for key, item in list(value.items())[:SHOWN_ITEMS]
        } | ({"…": f"{len(value) - SHOWN_ITEMS} more"} if len(value) > SHOWN_ITEMS else {})
    if isinstance(value, list | tuple):
        rest = [f"… {len(value) - SHOWN_ITEMS} more"] if len(value) > SHOWN_ITEMS else []
        return [presentable(item, hidden, depth + 1) for item in value[:SHOWN_ITEMS]] + rest
    return presentable(str(value), hidden)


def _stand_in(secret: str) -> str:
    noise = shake_256(secret.encode(errors="replace")).digest(len(secret))
    # Hex letters stay hex letters, so that a pattern which matched the secret matches its stand-in.
    classes = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase[6:], string.ascii_uppercase[6:])
    # A label such as `KEY-` or `prod_` gives nothing away, and is what rules look for.
    label = match[0] if len(secret) > 15 and (match := re.match(r"[A-Za-z]{2,6}[-_]", secret)) else ""
    chars = [label]
    for previous, char, byte in list(zip(" " + secret, secret, noise, strict=False))[len(label) :]:
        alike = next((letters for letters in classes if char in letters and previous != "\\"), char)
        chars.append(alike[byte % len(alike)])
    return "".join(chars)


def with_stand_ins(value: Any) -> Any:
    """The JSON value with each credential swapped for one of the same shape, equal for equal values."""
    found: set[str] = set()

    def collect(secret: str) -> str:
        found.add(secret)
        return secret

    def walk(item: Any, change: Callable[[str], str], named: Callable[[str], str]) -> Any:
        if isinstance(item, str):
            return change(item)
        if isinstance(item, Mapping):
            return {
                change(key): named(v) if _is_named_secret(key, v) and not has_secret(v) else walk(v, change, named)
                for key, v in item.items()
            }
        return [walk(v, change, named) for v in item] if isinstance(item, list | tuple) else item

    walk(value, lambda text: _replace(text, collect), collect)
    if not found:
        return value
    # A secret known from one place is swapped everywhere, also where nothing around it gives it away.
    long = sorted((secret for secret in found if len(secret) >= 6), key=len, reverse=True)
    known = re.compile("|".join(map(re.escape, long)) or "(?!)")
    return walk(value, lambda text: _swap(known, text), _stand_in)


def _swap(known: re.Pattern[str], text: str) -> str:
    swapped = known.sub(lambda match: _stand_in(match[0]), text)
    return _replace(swapped, lambda secret: secret if len(secret) >= 6 else _stand_in(secret))


def recorded_forms(text: str) -> set[str]:
    """The text, and what a recording would hold in its place if it is a credential."""
    return {text, with_stand_ins(text), _stand_in(text)} if len(text) >= 6 else {text}
