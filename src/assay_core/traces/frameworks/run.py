"""What the frameworks' runs have in common: several agents, structured answers, and pauses."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.chat.envelope import ID_KEYS, question_in, read_record
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import blind_spot, first_of, identifier
from assay_core.traces.frameworks.shapes import Record
from assay_core.traces.results import unwrap

SUMMARISED = "earlier messages were replaced by a summary"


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

    def replied(self, reason: Any) -> None:
        """Why the latest reply ended. It makes up for an earlier one's early end, unless that is not understood."""
        self.begin_reply()
        self.ends_for(reason, known_calls=0)

    def unread(self, what: str, kind: Any, place: Location) -> None:
        self.warn(f"{what} of the unknown type `{kind}` was not read", place)

    def delegated(self, tool: str, place: Location, *, step: int) -> None:
        """The call at `step` ran an agent. No call up to that one can have come after one of that agent's."""
        spot = blind_spot(f"`{tool}` ran another agent, whose calls are not here: check the run's spans instead", place)
        spot.step = step + 1
        self.warnings.setdefault(spot)

    def is_waiting(self) -> bool:
        """Whether a call of the last turn has no result."""
        start = self.turns[-1].step if self.turns else 0
        return not self._answered.issuperset(range(start, len(self.calls)))

    def answered(self) -> list[ToolCall]:
        return [self.calls[step] for step in sorted(self._answered)]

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
        """The episode. The `fields` that were not `taken` are read as they are beside any conversation."""
        rest = {key: value for key, value in fields.items() if key not in taken}
        if not self.turns and (question := question_in(rest)) is not None:
            self.asked(question, 0, 0)
        # The question has its place already, and the application's state may have any shape, even a call's.
        plain = {key: rest.pop(key) for key in ("prompt", "input", "state") if key in rest}
        meta = plain | read_record(self, rest, location)
        episode = self.episode(identifier(fields, *ID_KEYS), meta, location)
        # The frameworks count from 0, and stay there if the model reports nothing.
        if not episode.input_tokens and not episode.output_tokens:
            episode.input_tokens = episode.output_tokens = None
        episode.complete = episode.complete and not self.cut_short
        return episode


def _renumber(said: list[Any], gone: list[int]) -> None:
    said[:] = [each._replace(step=each.step - bisect_left(gone, each.step)) for each in said]


def stop_reason_in(reply: Any) -> Any:
    """Why a reply ended, where only the provider's own form of it says."""
    if type(reply) is not dict:
        return None
    choices = reply.get("choices") or [reply]
    return first_of(choices[0], "finish_reason", "stop_reason")


def words_in(content: Any, key: str = "text") -> str:
    """The text of content that may be a list of texts, objects with their text under `key`, and media."""
    if type(content) is not list:
        return as_text(content or "")
    texts = [item.get(key) if type(item) is dict else item for item in content]
    return "\n".join(text for text in texts if type(text) is str)
