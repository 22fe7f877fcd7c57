"""A place in a file."""

from collections.abc import Iterable

from attrs import frozen


@frozen(weakref_slot=False)
class Location:
    """A file and, as far as known, a place in it. Lines and columns start at 1.

    `pointer` is a JSON Pointer into the record on `line`, or into the whole file when there is no line.
    `end_line` is inclusive and `end_column` exclusive.
    """

    file: str
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    pointer: str = ""

    def child(self, *path: str | int) -> Location:
        """The place of a value inside the JSON value at this place."""
        return Location(self.file, self.line, None, None, None, self.pointer + json_pointer(path))

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.file}#{self.pointer}" if self.pointer else self.file
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")


def json_pointer(path: Iterable[str | int]) -> str:
    pointer = ""
    for part in path:
        if isinstance(part, str):
            part = part.replace("~", "~0").replace("/", "~1")
        pointer += f"/{part}"
    return pointer
