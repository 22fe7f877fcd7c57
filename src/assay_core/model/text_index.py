"""Finding which of many texts stand inside another."""


class TextIndex:
    """Texts, each with the number that it was first added with."""

    def __init__(self) -> None:
        self._by_length: dict[int, dict[str, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_length)

    def add(self, text: str, number: int) -> None:
        self._by_length.setdefault(len(text), {}).setdefault(text, number)

    def found_in(self, text: str) -> dict[str, int]:
        found = {}
        for length, known in self._by_length.items():
            # Whichever is fewer, the known texts or the places where one could start, keeps this linear.
            candidates = (
                known if len(known) < len(text) else (text[i : i + length] for i in range(len(text) - length + 1))
            )
            found.update({part: known[part] for part in candidates if part in known and part in text})
        return found
