"""What the streams of all APIs share."""

from abc import ABC, abstractmethod
from typing import Any

from assay_core.model.location import Location
from assay_core.traces.endings import is_normal_end


class Stream(ABC):
    """One reply in the making. `ended` says whether the piece that closes it has come."""

    def __init__(self, place: Location) -> None:
        self.place = place
        self.ended = False

    @abstractmethod
    def is_over_at(self, piece: dict[str, Any]) -> bool:
        """Whether the piece belongs to the next reply."""

    @abstractmethod
    def add(self, piece: dict[str, Any]) -> str | None:
        """Take in the piece. Returns its type if that is unknown."""

    @abstractmethod
    def reply(self) -> dict[str, Any]:
        """The reply so far."""

    def is_whole(self) -> bool:
        """Whether the reply came as one piece, so that places inside it are places in the file."""
        return False

    def arguments(self, pieces: list[str], reason: Any) -> str | None:
        """A call's arguments. No text means no arguments only if the reply went on to its end."""
        text = "".join(pieces)
        if text or (self.ended and is_normal_end(reason or "stop")):
            return text
        return None

    @staticmethod
    def graver(earlier: Any, later: Any) -> Any:
        """Of two stop reasons in one stream, the one that counts: a normal end does not cover another."""
        if earlier and not is_normal_end(earlier):
            return earlier
        return later or earlier
