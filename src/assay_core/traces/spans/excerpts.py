"""The messages on one side of one request."""

import re
from collections import deque
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from assay_core.model.episode import Message, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.results import Outcome
from assay_core.traces.spans.flat_messages import FlatMessages
from assay_core.traces.spans.parts import plain_message
from assay_core.traces.spans.values import REDACTED

# Enough for a few agents that take turns, each with two copies of its input.
_KEPT_INPUTS = 8
# Google's ADK shows an agent what the others did in messages of the user that open with this.
_RETOLD = re.compile(r"For context:\s*(\[[^\]]+\] |below is a transcript of what another agent did)")


class Excerpt(MessageReader):
    """A part of a conversation. `loose` is its results whose calls lie before it, and `reasons` why replies ended."""

    def __init__(self) -> None:
        super().__init__()
        self.loose: dict[str, Outcome] = {}
        self.reasons: list[Any] = []

    def result(self, call_id: Any, value: Any, is_error: bool | None = None, *, more: bool = False) -> None:
        if value == REDACTED:
            value = None
        if call_id and not any(call.id in (call_id, None) for call in reversed(self.calls)):
            self.loose[as_text(call_id)] = Outcome(value, is_error)
        else:
            super().result(call_id, value, is_error, more=more)

    def ends_for(self, reason: Any, known_calls: int) -> None:
        super().ends_for(reason, known_calls)
        if reason:
            self.reasons.append(reason)

    def user(self, text: str, *, closes: bool = False) -> None:
        if not _RETOLD.match(text):
            super().user(text, closes=closes)

    def read(self, entries: list[Any], place: Location) -> None:
        known_calls = len(self.calls)
        for entry in entries:
            self.add(plain_message(entry), place)
        self.flush()
        for call in self.calls[known_calls:]:
            call.place = place
            call.item = None

    def is_settled(self) -> bool:
        """Whether every call has its result, so that nothing that follows can change one."""
        return len(self._answered) == len(self.calls) and not self._first_of_reply

    def fork(self) -> Excerpt:
        """A copy of a settled excerpt, to be read on from. The two share their calls."""
        twin = Excerpt()
        for name, value in vars(self).items():
            if name != "_waiting":
                setattr(twin, name, value.copy() if type(value) in (list, dict, set) else value)
        return twin

    def in_order(self) -> list[Message | ToolCall]:
        return interleaved(self.messages, enumerate(self.calls))


def interleaved(messages: list[Message], calls: Iterable[tuple[int, ToolCall]]) -> list[Message | ToolCall]:
    """Messages, and calls with their steps, in the order in which they came."""
    placed: list[tuple[int, Message | ToolCall]] = [(message.step, message) for message in messages]
    placed += calls
    placed.sort(key=itemgetter(0))
    return [entry for _, entry in placed]


class Inputs:
    """Reads the inputs of a trace's requests. Each repeats an earlier one, so only what is new in it is read."""

    def __init__(self) -> None:
        self.flat = FlatMessages()
        self._latest: deque[tuple[list[Any], Excerpt]] = deque(maxlen=_KEPT_INPUTS)

    def read(self, entries: list[Any], place: Location) -> Excerpt:
        known, earlier = self._opening_of(entries)
        if earlier is not None and known == len(entries):
            return earlier
        excerpt = Excerpt() if earlier is None else earlier.fork()
        excerpt.read(entries[known:], place)
        if excerpt.is_settled():
            self._latest.appendleft((entries, excerpt))
        return excerpt

    def _opening_of(self, entries: list[Any]) -> tuple[int, Excerpt | None]:
        for opening, excerpt in self._latest:
            if entries[: len(opening)] == opening:
                return len(opening), excerpt
        return 0, None
