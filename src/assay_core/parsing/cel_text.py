"""What a CEL expression mentions, as its words show it. It has compiled by then: the grammar is the library's."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?sx) //[^\n]* | (?P<text> [bB]?[rR] (?P<raw>'''|\"\"\"|'|") .*? (?P=raw)
    | [bB]? (?P<end>'''|\"\"\"|'|") (?:\\.|.)*? (?P=end) )
    | (?P<name>[A-Za-z_]\w*) | \d[\w.]* | \S"""
)


class Token(NamedTuple):
    kind: str | None
    text: str
    start: int


class Path(NamedTuple):
    """A variable or a call, then the fields and indexes that follow: `order(args.id)`, `.items`, `[0]`."""

    root: str
    is_call: bool
    parts: tuple[str, ...]
    start: int

    def text(self, length: int | None = None) -> str:
        return "".join(self.parts[:length])

    @property
    def fields(self) -> list[str]:
        """The keys that it spells out."""
        keys = [re.fullmatch(r"""\.\??\s*(\w+)|\[\??\s*['"]([^'"\\]*)['"]\s*\]""", part) for part in self.parts[1:]]
        return [key[1] or key[2] for key in keys if key]


class Words:
    """The tokens of one expression."""

    def __init__(self, source: str) -> None:
        self._source = source
        found = [match for match in _TOKEN.finditer(source) if not match[0].startswith("//")]
        self._tokens = [Token(match.lastgroup, match[0], match.start()) for match in found]

    def _text(self, index: int) -> str:
        return self._tokens[index].text if 0 <= index < len(self._tokens) else ""

    def _after_brackets(self, index: int) -> int:
        depth = 0
        for end in range(index, len(self._tokens)):
            depth += (self._text(end) in "([{") - (self._text(end) in ")]}")
            if depth == 0:
                return end + 1
        return len(self._tokens)

    def _between(self, start: int, end: int) -> str:
        last = self._tokens[end - 1]
        return self._source[self._tokens[start].start : last.start + len(last.text)]

    def _is_field(self, index: int) -> bool:
        return self._text(index - 1) == "." or (self._text(index - 1) == "?" and self._text(index - 2) == ".")

    def paths(self, variables: Collection[str], functions: Collection[str]) -> Iterator[Path]:
        """Each place where one of these variables or functions is read."""
        for index, token in enumerate(self._tokens):
            is_call = self._text(index + 1) == "("
            if (
                token.kind == "name"
                and token.text in (functions if is_call else variables)
                and not self._is_field(index)
            ):
                end = self._after_brackets(index + 1) if is_call else index + 1
                yield Path(token.text, is_call, (self._between(index, end), *self._selections(end)), token.start)

    def _selections(self, start: int) -> Iterator[str]:
        while self._text(start) in (".", "["):
            if self._text(start) == "[":
                end = self._after_brackets(start)
            else:
                end = start + 2 + (self._text(start + 1) == "?")
            if self._text(end) == "(":
                return
            yield self._between(start, end)
            start = end

    def fields(self) -> list[str]:
        """Every name that follows a dot and is not called."""
        names = [(index, token.text) for index, token in enumerate(self._tokens) if token.kind == "name"]
        return [name for index, name in names if self._is_field(index) and self._text(index + 1) != "("]

    def literals(self) -> list[str]:
        return [token.text for token in self._tokens if token.kind == "text"]

    def integers(self) -> list[Token]:
        return [token for token in self._tokens if token.text.isdecimal()]

    def literal_at(self, offset: int) -> Token | None:
        """The literal text that this character is part of."""
        literals = (token for token in self._tokens if token.kind == "text")
        return next((token for token in literals if token.start <= offset < token.start + len(token.text)), None)

    def patterns(self) -> Iterator[Token]:
        """The literal texts that are given to `matches`."""
        for index, token in enumerate(self._tokens):
            if token.text == "matches" and self._text(index + 1) == "(":
                last = self._after_brackets(index + 1) - 2
                if self._tokens[last].kind == "text" and self._text(last - 1) in "(,":
                    yield self._tokens[last]
