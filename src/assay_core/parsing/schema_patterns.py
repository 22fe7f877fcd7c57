"""The keyword `pattern` of JSON Schema, where the validator's own has no time limit or cannot see a stand-in."""

import re
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import Any

from assay_core.model.errors import Invalid
from assay_core.parsing.regex import Pattern
from assay_core.safety import limits
from assay_core.safety.credentials import stand_ins

_WORD = "0-9A-Z_a-z"
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_BOUNDARY = f"(?<![{_WORD}])(?=[{_WORD}])|(?<=[{_WORD}])(?![{_WORD}])"
# Where ECMA-262 differs from `Pattern`.
_IN_CLASS = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": _WORD,
    r"\W": r"\x00-/:-@\[-\^`\{-\U0010ffff",
    r"\s": _SPACE,
    "[": r"\[",
    "&": r"\&",
    "~": r"\~",
}
_OUTSIDE = {
    **{escape: f"[{_IN_CLASS[escape]}]" for escape in (r"\d", r"\D", r"\w", r"\W", r"\s")},
    r"\S": f"[^{_SPACE}]",
    r"\b": f"(?:{_BOUNDARY})",
    r"\B": f"(?!{_BOUNDARY})",
    ".": r"[^\n\r\u2028\u2029]",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
    r"\<": "<",
    r"\>": ">",
}
_TOKEN = r"(?s)\[(?:\\.|[^\]\\])*\]|\\k<\w+>|\\c[A-Za-z]|\\.|."

# The validator takes any exception of a keyword for "not valid", which `not` would turn into a pass.
faults: ContextVar[list[BaseException]] = ContextVar("pattern_faults")


def _translate(token: re.Match[str]) -> str:
    text = token[0]
    if text in _OUTSIDE:
        return _OUTSIDE[text]
    if text.startswith("\\k"):
        return f"(?P={text[3:-1]})"
    if text.startswith("\\c"):
        return f"\\x{ord(text[2]) % 32:02x}"
    if text.startswith("["):
        return "[" + re.sub(r"(?s)\\.|.", lambda inner: _IN_CLASS.get(inner[0], inner[0]), text[1:])
    return text


def linear_options() -> Any:
    """For the validator's engine that never backtracks. Its time for each character grows with the pattern's size."""
    import jsonschema_rs

    return jsonschema_rs.RegexOptions(size_limit=limits.SCHEMA_PATTERN_BYTES)


@lru_cache(maxsize=512)
def linear_validator(source: str) -> Any:
    """A validator of this one pattern; None if it needs backtracking or is large."""
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for({"pattern": source}, pattern_options=linear_options())
    except ValueError:
        return None


class Mismatch(ValueError):
    def __init__(self, source: str) -> None:
        super().__init__(f'the value does not match "{source}"')
        self.source = source


class PatternKeyword:
    """The validator makes one for each `pattern` of a schema."""

    def __init__(self, _schema: Any, source: str, _path: Any) -> None:
        import jsonschema_rs

        self._source = source
        self._linear = linear_validator(source)
        if self._linear is None:
            # What is wrong with the pattern is said at load, and as ECMA-262 sees it.
            jsonschema_rs.validator_for({"pattern": source})
            _ = self._timed

    @cached_property
    def _timed(self) -> Pattern:
        pattern = Pattern(re.sub(_TOKEN, _translate, self._source) or "^")
        pattern.source = self._source
        return pattern

    def validate(self, value: Any) -> None:
        noted = faults.get()
        if not isinstance(value, str) or noted:
            return
        try:
            if self._matches(value):
                return
        except BaseException as error:
            noted.append(error)
        raise Mismatch(self._source)

    def _matches(self, text: str) -> bool:
        if self._linear is None:
            return self._timed.search(text) is not None
        if (known := stand_ins.current()) and known.blurred(text) != text:
            try:
                self._timed.require_decided(text, known)
            except Invalid:
                known.doubt("a pattern", self._source)
        return bool(self._linear.is_valid(text))
