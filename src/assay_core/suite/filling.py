"""A test with one case's values in place of its `{{placeholders}}`. A value is text wherever it lands."""

import math
import re
from collections.abc import Callable
from typing import Any, Literal

from assay_core.model.errors import Invalid
from assay_core.parsing.cel_text import Token, Words
from assay_core.parsing.errors import unknown
from assay_core.parsing.json import as_text
from assay_core.parsing.nodes import Filled, Map, Seq, new_node
from assay_core.safety.limits import CONFIG_ALIASED_CHARS

PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][^{}]*?)\s*\}\}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
# In data, such as an expected call's arguments, `pattern` is just a name.
type _Language = Literal["text", "data", "pattern", "expression"]
_LANGUAGES: dict[str, _Language] = {
    **dict.fromkeys(("pattern", "matches", "regex", "args_match"), "pattern"),
    **dict.fromkeys(("that", "when"), "expression"),
    **dict.fromkeys(("args", "equals", "const", "enum", "metadata"), "data"),
}


class Filler:
    """Fills in one test, case after case. `has_filled` says whether it had any placeholder."""

    def __init__(self) -> None:
        self.has_filled = False
        self._row: Map
        self._size = 0

    def filled(self, test: Map, row: Map) -> Map:
        self._row = row
        copy: Map = _like(test)
        copy.update({key: self._member(test, key, "text") for key in test if key != "cases"})
        return copy

    def _member(self, node: Any, key: Any, language: _Language) -> Any:
        """`language` is that of the node's texts, unless the key says otherwise."""
        value = node[key]
        if isinstance(node, Map) and language == "text":
            language = _LANGUAGES.get(key, "text")
        self._count(16)
        if isinstance(value, Map | Seq):
            return self._container(value, language)
        if not isinstance(value, str) or "{{" not in value:
            return value
        try:
            return self._text(value, language)
        except Invalid as error:
            raise node.error(error, key) from None

    def _container(self, node: Any, language: _Language) -> Any:
        keys = list(node) if isinstance(node, Map) else range(len(node))
        members: dict[Any, Any] = {key: self._member(node, key, language) for key in keys}
        if all(value is node[key] for key, value in members.items()):
            # What has no placeholder is shared, so that its check is built once.
            return node
        copy = _like(node)
        if isinstance(copy, Map):
            copy.update(members)
        else:
            copy.extend(members.values())
        return copy

    def _count(self, characters: int) -> None:
        self._size += characters
        if self._size > CONFIG_ALIASED_CHARS:
            raise Invalid("the cases make the suite too large", code="E_LIMIT", fix="split them over several suites")

    def _text(self, text: str, language: _Language) -> Any:
        if language == "pattern":
            return self._replaced(text, lambda value, _: f"(?:{_as_pattern(value)})")
        if language == "expression":
            words = Words(text)
            return self._replaced(text, lambda value, offset: _in_expression(value, words, offset))
        whole = PLACEHOLDER.fullmatch(text)
        if whole is None:
            return self._replaced(text, lambda value, _: value)
        written = self._written(whole[1])
        value = self._row[whole[1]]
        if isinstance(value, Map | Seq) or (isinstance(value, str) and not _NUMBER.fullmatch(value)):
            return value
        return Filled.of(written, value)

    def _replaced(self, text: str, quote: Callable[[str, int], str]) -> str:
        return PLACEHOLDER.sub(lambda found: quote(self._written(found[1]), found.start()), text)

    def _written(self, name: str) -> str:
        row = self._row
        if name not in row:
            error = unknown("column", name, row)
            error.suggestion = None
            raise error
        value = row[name]
        # A data frame writes a missing value as NaN.
        if value is None or (isinstance(value, float) and math.isnan(value)):
            raise Invalid(f"`{name}` has no value", fix='give it one; write `""` for an empty text')
        written = (row.texts or {}).get(name) or as_text(value)
        self.has_filled = True
        self._count(len(written))
        return written


def _like(node: Map | Seq) -> Any:
    """An empty node with the same places."""
    copy = new_node(type(node), node.document, node.line, node.column)
    copy.end_line = node.end_line
    copy.places = node.places
    copy.texts = node.texts
    return copy


def _as_pattern(text: str) -> str:
    """An escape that means the same to each of the regex engines, and holds no quote."""
    return "".join(char if char.isalnum() or not char.isascii() else f"\\x{ord(char):02x}" for char in text)


def _in_expression(value: str, words: Words, offset: int) -> str:
    literal = words.literal_at(offset)
    if literal is None:
        return value if _NUMBER.fullmatch(value) else f"'{_escaped(value)}'"
    if literal in words.patterns():
        value = f"(?:{_as_pattern(value)})"
    if not _is_raw(literal):
        return _escaped(value)
    if re.search("['\"\r\n]", value):
        raise Invalid("a value with a quote or a line break cannot stand in a raw text", fix="take the `r` off")
    return value


def _is_raw(literal: Token) -> bool:
    return literal.text.lstrip("bB")[0] in "rR"


def _escaped(text: str) -> str:
    return re.sub(r"""[\\'"\x00-\x1f]""", lambda found: f"\\x{ord(found[0]):02x}", text)
