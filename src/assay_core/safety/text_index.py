"""Finding which of many texts stand inside another, and replacing them there."""

from collections.abc import Callable, Iterable, Iterator

from assay_core.safety.escapes import readings_of_words, unescaped

Stretch = tuple[int, int]

# `str.find` covers about this many characters in the time that Python takes for one step of a loop.
_STEP = 200


class TextIndex:
    """Texts, each with the number that it was first added with."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        # By the size of their start, then by that start: the lengths of the texts.
        self._lengths: dict[int, dict[str, set[int]]] = {}

    def __bool__(self) -> bool:
        return bool(self._numbers)

    def add(self, text: str, number: int) -> None:
        self._numbers.setdefault(text, number)
        size = min(32, 1 << len(text).bit_length() - 1)
        self._lengths.setdefault(size, {}).setdefault(text[:size], set()).add(len(text))

    def found_in(self, text: str) -> dict[str, int]:
        parts = [text[start:end] for start, end in self.spans_in(text)]
        return {part: self._numbers[part] for part in parts}

    def spans_in(self, text: str) -> Iterator[Stretch]:
        # Whichever is less work, a search for each known text or a look at each place, keeps this linear.
        if len(self._numbers) * (len(text) + _STEP) <= len(self._lengths) * len(text) * _STEP:
            for known in self._numbers:
                end = 0
                while (start := text.find(known, end)) >= 0:
                    end = start + len(known)
                    yield start, end
            return
        for size, by_start in self._lengths.items():
            for start in [start for start in range(len(text) - size + 1) if text[start : start + size] in by_start]:
                for length in by_start[text[start : start + size]]:
                    if start + length <= len(text) and text[start : start + length] in self._numbers:
                        yield start, start + length


class Spellings:
    """Texts to be found however they are escaped. A short one is found as a word: "hi" is not in "this"."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._index = TextIndex()
        self.add(texts)

    def __bool__(self) -> bool:
        return bool(self._index)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            for form in {text, text.strip(), unescaped(text)}:
                if form.strip():
                    self._index.add(form, 0)

    def spans_in(self, text: str) -> Iterator[Stretch]:
        for reading in readings_of_words(text) if self._index else ():
            for start, end in self._index.spans_in(reading.text):
                if _stands_out(reading.text[start:end]) or _is_whole_word(reading.text, start, end):
                    yield reading.source(start), reading.source(end)


def _stands_out(part: str) -> bool:
    """Whether the text is unlikely to be inside another word or number by chance."""
    if part.isdigit():
        return False
    return len(part) > 8 or (len(part) >= 6 and any(map(str.isdigit, part)))


def _is_whole_word(text: str, start: int, end: int) -> bool:
    neighbours = text[start - 1 : start], text[end : end + 1]
    if end - start >= 6 and text[start:end].isdigit():
        return not any(map(str.isdigit, neighbours))
    return not any(char.isalnum() or char == "_" for char in neighbours)


def replace_spans(text: str, spans: Iterable[Stretch], substitute: Callable[[int, int], str]) -> str:
    """The text with something else at each span. Spans that overlap are replaced as one."""
    joined: list[Stretch] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    parts, done = list[str](), 0
    for start, end in joined:
        parts += text[done:start], substitute(start, end)
        done = end
    return "".join(parts) + text[done:]
