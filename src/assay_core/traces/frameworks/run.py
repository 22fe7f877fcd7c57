"""What the frameworks' runs have in common: several agents, structured answers, and pauses."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.chat.envelope import ID_KEYS
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import first_of, identifier, meta_of
from assay_core.traces.frameworks.formats import Record
from assay_core.traces.results import unwrap
from assay_core.traces.shapes import unread_calls

SUMMARISED = "earlier messages were replaced by a summary"
# These may have any shape, that of a call included.
_APPLICATIONS_DATA = ("state", "structured_response")


class Run(MessageReader):
    """A framework's run. Set `cut_short` if it died or paused."""

    cut_short = False
    _first_agent: str | None = None

    @contextmanager
    def acting(self, agent: str | None) -> Iterator[None]:
        """Name the agent of the calls that are added, unless it is the one that the run began with.

        An agent that was handed the conversation speaks to the user, so its words can be the answer.
        """
        self._first_agent = self._first_agent or agent
        before = len(self.calls)
        yield
        if agent != self._first_agent:
            for call in self.calls[before:]:
                call.agent = call.agent or agent

    @contextmanager
    def rewritten(self, place: Location) -> Iterator[None]:
        """Place what is added at `place`: it is not written there in the shape in which it is read."""
        before = len(self.calls)
        yield
        for call in self.calls[before:]:
            call.place = place
            call.item = None

    def returned(self, call_id: Any, value: Any, failed: bool | None = None) -> None:
        """A result that did arrive, even if the tool returned nothing."""
        value, failed = unwrap(value, failed)
        self.result(call_id, "" if value is None else value, failed)

    def conclude(self, output: Any) -> None:
        """The run's output, if it has one. A structured output is the answer as JSON."""
        if output is not None:
            self.answer(as_text(output))

    def unread(self, what: str, kind: Any, place: Location) -> None:
        self.warn(f"{what} of the unknown type `{kind}` was not read", place)

    def delegated(self, tool: str, place: Location) -> None:
        self.warn(f"`{tool}` ran another agent, whose calls are not here: check the run's spans instead", place)

    def is_waiting(self) -> bool:
        """Whether a call of the last turn has no result."""
        start = self.turns[-1].step if self.turns else 0
        return any(call.result is None for call in self.calls[start:])

    def lacks_answer(self) -> bool:
        """Whether the agent has said nothing since its last call."""
        if not self.calls:
            return False
        return not any(said.role == "assistant" and said.step == len(self.calls) for said in self.messages)

    def drop(self, is_bookkeeping: Callable[[ToolCall], bool]) -> None:
        """Remove the calls that are no tool's, such as those with which a model hands in its answer. Do this last."""
        gone = [step for step, call in enumerate(self.calls) if is_bookkeeping(call)]
        if not gone:
            return
        for step in reversed(gone):
            del self.calls[step]
        for said in self.messages, self.reasoning, self.turns:
            _renumber(said, gone)
        sizes = Counter(call.group for call in self.calls)
        firsts: dict[int, int] = {}
        for step, call in enumerate(self.calls):
            if call.group is None or sizes[call.group] == 1:
                call.group = None
            else:
                call.group = firsts.setdefault(call.group, step)

    def close(self, fields: Record, location: Location, *taken: str) -> Episode:
        """The episode, with the `fields` that were not `taken` as its `meta`."""
        meta = meta_of(fields, *taken)
        for warning in unread_calls({key: meta[key] for key in meta if key not in _APPLICATIONS_DATA}):
            self.warn(warning, location)
        question = first_of(meta, "prompt", "input")
        if type(question) is str and not self.turns:
            self.asked(question, 0, 0)
        episode = self.episode(identifier(fields, *ID_KEYS), meta, location)
        episode.complete = episode.complete and not self.cut_short
        return episode


def _renumber(said: list[Any], gone: list[int]) -> None:
    said[:] = [each._replace(step=each.step - bisect_left(gone, each.step)) for each in said]


def words_in(content: Any, key: str = "text") -> str:
    """The text of content that may be a list of texts, objects with their text under `key`, and media."""
    if type(content) is not list:
        return as_text(content or "")
    texts = [item.get(key) if type(item) is dict else item for item in content]
    return "\n".join(text for text in texts if type(text) is str)
