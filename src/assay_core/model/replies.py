"""Which calls came in one model reply. This is the only definition of "parallel"."""

from collections.abc import Sequence
from typing import Protocol


class _Grouped(Protocol):
    @property
    def group(self) -> int | None: ...


class Replies[Call: _Grouped]:
    """Calls with one `group` are one reply, and a call without a group is a reply of its own.

    The list of calls may grow, and its last call may be taken back: see `take_back`.
    """

    __slots__ = ("_calls", "_indexed", "_steps_of")

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self._steps_of: dict[int, list[int]] = {}
        self._indexed = 0

    def of(self, step: int) -> Sequence[int]:
        """The steps of the reply that holds this one, in order."""
        group = self._calls[step].group
        if group is None:
            return (step,)
        while self._indexed < len(self._calls):
            other = self._calls[self._indexed].group
            if other is not None:
                self._steps_of.setdefault(other, []).append(self._indexed)
            self._indexed += 1
        return self._steps_of[group]

    def precedes(self, earlier: int, later: int) -> bool:
        """Whether the model had the first call behind it when it asked for the second."""
        return earlier < self.of(later)[0]

    def steps(self) -> list[Sequence[int]]:
        """The steps of each reply, in the order in which the replies begin."""
        replies = map(self.of, range(len(self._calls)))
        return [reply for step, reply in enumerate(replies) if reply[0] == step]

    def calls(self) -> list[list[Call]]:
        return [[self._calls[step] for step in reply] for reply in self.steps()]

    def take_back(self) -> None:
        """Forget the last call, which is about to leave the list."""
        group = self._calls[-1].group
        if self._indexed == len(self._calls):
            self._indexed -= 1
            if group is not None:
                self._steps_of[group].pop()
