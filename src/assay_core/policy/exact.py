"""Holding an episode's calls against an exact list of names."""

from collections.abc import Sequence

from assay_core.model.episode import ToolCall
from assay_core.policy.names import answers_to, is_pattern


class ExactList:
    """Each call takes a place of the list. Those of one reply may take each other's."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._taken: set[int] = set()
        # The first place that is free.
        self.next = 0

    def place_for(self, step: int, call: ToolCall, places: Sequence[int]) -> int | None:
        """The free one among these places that the call fits best."""
        names = self._names
        if step == self.next < len(names) and names[step] == call.tool and step in places:
            return step
        free = [place for place in places if place < len(names) and place not in self._taken]
        fitting = [place for place in free if answers_to(call.full_tool, names[place])]
        # A pattern is left for a call that fits nothing else.
        return min(fitting, key=lambda place: is_pattern(names[place]), default=None)

    def take(self, place: int) -> None:
        self._taken.add(place)
        while self.next in self._taken:
            self.next += 1

    def misfit(self, step: int, call: ToolCall) -> str:
        wanted = f"`{self._names[self.next]}`" if self.next < len(self._names) else "no more calls"
        return f"call {step} is `{call.tool}`, where the sequence has {wanted}"
