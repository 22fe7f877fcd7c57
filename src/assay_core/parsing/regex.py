"""Regular expressions that mean what they mean upstream, and that cannot run for ever."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any, ClassVar

from assay_core.model.errors import Invalid
from assay_core.parsing.budget import give_up, given_up, require_time_for
from assay_core.parsing.structure import structure
from assay_core.safety import limits
from assay_core.safety.credentials import stand_ins

_POSIX = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r"\t ", "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ", "upper": "A-Z", "word": "0-9A-Za-z_", "xdigit": "0-9A-Fa-f",
}  # fmt: skip
_ESCAPES = {r"\<": r"\m", r"\>": r"\M", r"\z": r"\Z", r"\b{start}": r"\m", r"\b{end}": r"\M"}
_differs = re.compile(r"[$\[{]|\(\?|\\[<>z]").search
_TOKEN = r"(?s)\\[xuUpPb]\{[^}]*\}|\\.|\[:\^?[a-z]+:\]|\[\^?\]?|\{\d+(?:,\d*)?\}|\(\?[a-zA-Z-]+[:)]|&&|--|~~|."


def _translate(source: str, multiline: bool) -> str:
    """Rust's syntax in that of the `regex` module."""
    if not _differs(source):
        return source
    # Python's `$` also matches before a final newline. `\n^` matches only where the flag m is on.
    line_end = r"(?=\Z|\n^)" if multiline or "(?" in source else r"\Z"
    translated = []
    outside_classes = []
    in_class = False
    for token in re.findall(_TOKEN, source):
        if token[:3] in (r"\x{", r"\u{", r"\U{"):
            token = f"\\U{token[3:-1]:0>8}"
        if in_class:
            translated.append(_class_member(token))
            in_class = token != "]"
            continue
        if token.startswith("(?") and {"U", "R"} & set(token):
            fix = "write lazy repeats as `*?`, and line ends as `\\r?$`"
            raise Invalid("the flags U and R are not supported", fix=fix)
        in_class = _opens_class(token)
        outside_classes.append(token)
        translated.append(line_end if token == "$" else _ESCAPES.get(token, token))
    _require_few_steps(outside_classes)
    return "".join(translated)


def _opens_class(token: str) -> bool:
    return token.startswith("[") and not token.startswith("[:")


def _class_member(token: str) -> str:
    if token in ("&&", "--", "~~") or _opens_class(token):
        raise Invalid(f"`{token}` inside a character class is not supported", fix="put a backslash before it")
    return _POSIX.get(token[2:-2], token) if token.startswith("[:") else token


def _require_few_steps(tokens: list[str]) -> None:
    """The library unrolls counted repeats when it compiles them."""
    open_groups = [0]
    last = 1
    for token in tokens:
        if token[0] == "(" and token[-1] != ")":
            open_groups.append(0)
        elif token[0] == "{" and len(token) > 1:
            least = token[1:-1].partition(",")[0]
            open_groups[-1] += last * int(least[:12])
        else:
            last = open_groups.pop() if token == ")" and len(open_groups) > 1 else 1
            open_groups[-1] += last
        if open_groups[-1] > limits.REGEX_REPEATS:
            raise Invalid(f"the pattern expands to more than {limits.REGEX_REPEATS:,} steps", code="E_LIMIT")


@lru_cache(maxsize=512)
def _compile(source: str, flags: str) -> Any:
    import regex

    bits = regex.V0
    for flag in flags:
        bits |= {"i": regex.I, "m": regex.M, "s": regex.S}[flag]
    try:
        return regex.compile(_translate(source, "m" in flags), bits, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        fix = "correct the pattern; a backslash makes the next character literal"
        raise Invalid(f"the pattern is not valid: {error}", fix=fix) from None


def require_no_control_character(source: str) -> None:
    """In double quotes, YAML and JSON read `\\b` as a backspace. Tabs and line ends mean the same either way."""
    found = re.search(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]", source)
    # In a class such as `[\x00-\x1f]` it is meant.
    if found and not re.search(r"(?<!\\)\[[^\]]*\Z", source[: found.start()]):
        what = (
            "a backspace, where `\\b` was meant" if found[0] == "\b" else f"the control character U+{ord(found[0]):04X}"
        )
        fix = "put the pattern in single quotes, or double each backslash"
        raise Invalid(f"the pattern holds {what}", fix=fix)


def _is_found(compiled: Any, text: str, **options: Any) -> bool:
    return compiled.search(text, **options) is not None


def _spans(compiled: Any, text: str, **options: Any) -> list[tuple[int, int]]:
    return [match.span() for match in compiled.finditer(text, **options)]


class Pattern:
    """A compiled regex, searched anywhere in a text. Running out of time is never "no match"."""

    config_schema: ClassVar[Any] = {"type": "string", "minLength": 1}

    def __init__(self, source: str, flags: str = "") -> None:
        if not source:
            raise Invalid("the pattern is empty, so it matches everything", code="E_CANNOT_FAIL")
        if not source.isprintable():
            require_no_control_character(source)
        self.source = source
        self._flags = flags
        self._compiled = _compile(source, flags)

    @classmethod
    def from_config(cls, value: Any) -> Pattern:
        return cls(structure(value, str))

    def search(self, text: str) -> str | None:
        """The first match."""
        if known := stand_ins.current():
            self.require_decided(text, known)
        match = self._timed(self._compiled.search, text)
        return None if match is None else match[0]

    @cached_property
    def matches_everything(self) -> bool:
        """True if the pattern needs no character and looks at no position but the start."""
        try:
            if self._compiled.match("", timeout=limits.REGEX_SECONDS) is None:
                return False
        except TimeoutError:
            return False
        return self.source in ("$", ".*$") or not re.search(r"\$|\\[bBzZ<>]|\(\?<?[=!]", self.source)

    def find_all(self, text: str) -> list[str]:
        if known := stand_ins.current():
            self.require_decided(text, known, _spans)
        return [text[start:end] for start, end in self._timed(partial(_spans, self._compiled), text)]

    def replace(self, text: str, replacement: str) -> str:
        """The text with this, taken literally, in place of each match."""
        replaced: str = self._timed(partial(self._compiled.sub, lambda _: replacement), text)
        return replaced

    def require_decided(self, text: str, known: stand_ins.StandIns, answer: Callable[..., Any] = _is_found) -> None:
        """Raise `Unmeasured` if the answer could be another with the real credentials in the text."""
        blurred = known.blurred(text)
        if blurred == text:
            return
        from assay_core.parsing.blurred import bounds

        answers = [self._timed(partial(answer, bound), blurred) for bound in bounds(self._compiled) or ()]
        if not answers or answers[0] != answers[1]:
            known.doubt(f"the pattern `{self.source}`", self._flags)

    def _timed(self, search: Callable[..., Any], text: str) -> Any:
        if given_up.get():
            require_time_for(f"{self._flags}/{self.source}", f"the pattern `{self.source}`")
        # A long text needs time however good the pattern is.
        seconds = limits.REGEX_SECONDS + len(text) / 5e6
        try:
            # The limit is on the process's CPU time, so other threads must not run meanwhile.
            return search(text, concurrent=False, timeout=seconds)
        except TimeoutError, MemoryError:
            raise give_up(f"{self._flags}/{self.source}", f"the pattern `{self.source}`") from None
