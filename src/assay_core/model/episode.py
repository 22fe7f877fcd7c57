"""What an agent did, whatever format it was recorded in. Unknown values are None, never 0 or success."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Unpack

from attrs import define, field, fields

from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.model.location import Location
from assay_core.model.marks import Marks, typed_marks
from assay_core.model.replies import Replies

# Upstream's ingest cuts long strings and ends them with this.
TRUNCATED = "...[TRUNCATED]"

CALLS_HIDDEN = "E_CALLS_HIDDEN"

Role = Literal["system", "user", "assistant"]


class Served(NamedTuple):
    """A tool with its server or namespace."""

    name: str
    server: str


# All that decides which names a tool answers to.
type Tool = str | Served


# Not frozen: a reader learns a call's result later than its arguments, and builds millions of calls.
@define(weakref_slot=False)
class ToolCall:
    """One call that the model asked for.

    `args` is None when the arguments were not recorded or did not parse; `raw_args` then holds any text.
    Calls with the same `group` came in one model reply, so none of them saw another's result.
    `agent` is the sub-agent that made the call, and `server` the server or namespace of its tool.
    """

    tool: str
    args: Any = None
    result: Any = None
    is_error: bool | None = None
    id: str | None = None
    group: int | None = None
    # The call is at `place`, or is entry `item` of the list there: calls of one list share one Location.
    place: Location | None = field(default=None, eq=False, repr=False)
    item: int | None = field(default=None, eq=False, repr=False)
    raw_args: str | None = None
    agent: str | None = None
    server: str | None = None

    @property
    def location(self) -> Location | None:
        if self.place is None or self.item is None:
            return self.place
        return self.place.child(self.item)

    @property
    def full_tool(self) -> Tool:
        return self.tool if self.server is None else Served(self.tool, self.server)

    @property
    def recorded_args(self) -> Any:
        """The arguments, or the text that did not parse as them."""
        return self.raw_args if self.args is None else self.args

    def require_args(self) -> Any:
        """The arguments; raises `Unmeasured` if the trace does not hold them."""
        if self.args is None:
            why = "were not recorded" if self.raw_args is None else "do not parse"
            raise Unmeasured(f"the arguments of `{self.tool}` {why}", fix="record the call's whole arguments as JSON")
        return self.args


def tools_of(calls: Sequence[ToolCall]) -> frozenset[Tool]:
    return frozenset([call.tool if call.server is None else call.full_tool for call in calls])


def bare_prompt(prompt: str | None) -> str | None:
    """A prompt as tests and episodes are paired by it."""
    return prompt and prompt.strip()


class Turn(NamedTuple):
    """Something the user said, after `step` calls had been made."""

    text: str
    step: int = 0


class Message(NamedTuple):
    """Something that was said after `step` calls had been made. `agent` is the sub-agent that said it, or was told."""

    role: Role
    text: str
    step: int = 0
    agent: str | None = None


class BlindSpot(str):
    """Why calls may be hidden, with the `location` of the part that was not read, if that is known.

    The first `step` calls are known to come before any that is hidden.
    """

    location: Location | None = None
    step = 0


class ToolSpec(NamedTuple):
    """A tool as it was offered to the model."""

    name: str
    description: str | None = None
    schema: Any = None
    server: str | None = None


@define
class Episode:
    """One run of an agent: a prompt, the calls it led to, and the final answer.

    `input_tokens` includes cached tokens, `duration` is in seconds and `steps` is the number of steps where
    the format has them. `complete` is false when the recording is known to stop before the agent did.
    `warnings` says where calls may be hidden from the reader. `location.end_line` is set when the episode lies
    wholly within those lines of its file. `reasoning` is what the model thought, which is no answer.
    """

    id: str = ""
    prompt: str | None = None
    response: str | None = None
    calls: Sequence[ToolCall] = field(default=(), eq=tuple)
    meta: dict[str, Any] = field(factory=dict)
    location: Location | None = field(default=None, eq=False)
    user_turns: Sequence[Turn] = field(default=(), eq=tuple)
    tools: Sequence[ToolSpec] = field(default=(), eq=tuple)
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    duration: float | None = None
    steps: int | None = None
    complete: bool = True
    warnings: Sequence[str] = field(default=(), eq=tuple)
    recorded_messages: Sequence[Message] = field(default=(), eq=tuple, alias="messages")
    reasoning: Sequence[Message] = field(default=(), eq=tuple)

    @property
    def messages(self) -> Sequence[Message]:
        """Everything that was said, in order. Where a format keeps no more, that is the turns and the answer."""
        if self.recorded_messages:
            return self.recorded_messages
        said = [Message("user", turn.text, turn.step) for turn in self.turns()]
        if self.response:
            said.append(Message("assistant", self.response, len(self.calls)))
        return said

    def turns(self) -> Sequence[Turn]:
        """Everything the user said: `user_turns`, or the prompt where the format keeps no more."""
        if self.user_turns or self.prompt is None:
            return self.user_turns
        return (Turn(self.prompt),)

    def replies(self) -> list[list[ToolCall]]:
        """The calls by model reply. Those of one reply are parallel."""
        return Replies(self.calls).calls()

    @property
    def marks(self) -> Marks:
        """What Assay or upstream stored with the episode, under `meta.assay`."""
        stored = self.meta.get("assay")
        return typed_marks(stored) if isinstance(stored, dict) else {}

    def mark(self, **marks: Unpack[Marks]) -> None:
        """Store these under `meta.assay`. The dicts are copied: they may be the caller's."""
        stored = self.meta.get("assay")
        earlier = stored if isinstance(stored, dict) else {}
        self.meta = self.meta | {"assay": earlier | marks}

    def contents(self, first_message: int = 0) -> list[Any]:
        """Every field as JSON data, for the search for what must be hidden. A new field is in it unasked."""
        meta = {key: value for key, value in self.meta.items() if key != "assay"}
        parts: list[Any] = [meta]
        for value in filter(None, (*_other_fields(self), self.recorded_messages[first_message:])):
            parts += _columns(value) if isinstance(value, list | tuple) else [value]
        return parts

    def blind_spots(self) -> list[Problem]:
        """A problem for each reason why calls may have been made that `calls` lacks."""
        fix = "record the calls where Assay reads them; to judge only what is seen, set `on_error: allow`"
        found = [_blind_spot(why, fix) for why in self.warnings]
        if self.meta and self.marks.get("text_only"):
            fix = "have the target return its whole conversation, or record it with `--cassettes`"
            found.append(_blind_spot("the target returned no more than its answer", fix))
        return found

    def may_hide_calls_before(self, step: int) -> bool:
        later = [why for why in self.warnings if isinstance(why, BlindSpot) and why.step > step]
        return len(self.blind_spots()) > len(later)

    def require_all_calls(self) -> None:
        """Raise `Unmeasured` unless `calls` is known to be all of them. Call it before failing for a missing one."""
        self.require_complete()
        for problem in self.blind_spots():
            raise Unmeasured(problem.message, fix=problem.fix, code=CALLS_HIDDEN)

    def require_complete(self) -> None:
        """Raise `Unmeasured` if the recording stops before the agent did."""
        if self.complete:
            return
        if self.marks.get("altered"):
            raise Unmeasured(
                "the recording has stand-ins for credentials, and the live run's verdict depended on the real ones",
                fix="run it live; to replay it, give the agent made-up values that are not like credentials",
            )
        raise Unmeasured(
            "the episode was cut short, so what the agent did next is unknown",
            fix="record the episode again, through to its end",
        )

    def require_response(self) -> str:
        """The whole final answer; raises `Unmeasured` if the trace does not hold it."""
        self.require_complete()
        if self.response is None or TRUNCATED in self.response:
            why = "has no final answer" if self.response is None else "holds only part of the answer"
            raise Unmeasured(f"the episode {why}", fix="record the agent's whole final answer")
        return self.response


# Only the fields that say where something is take no part in equality.
_content_fields = [each.name for each in fields(Episode) if each.eq]
_other_fields = attrgetter(*[name for name in _content_fields if name not in ("meta", "recorded_messages")])
_call_fields = attrgetter(*[each.name for each in fields(ToolCall) if each.eq])


def _blind_spot(why: str, fix: str) -> Problem:
    place = why.location if isinstance(why, BlindSpot) else None
    message = f"calls may be hidden: {why}"
    if place is not None and place.pointer:
        message += f" (at {place.pointer})"
    reason = str(why)
    return Problem(message, fix=fix, code=CALLS_HIDDEN, unmeasured=True, actual=reason, value=reason, related=place)


def _columns(items: Sequence[Any]) -> list[Any]:
    """The values of each field of these calls, messages or tools, leaving out the fields that none of them has."""
    rows = map(_call_fields, items) if isinstance(items[0], ToolCall) else items
    columns = zip(*rows, strict=True) if isinstance(items[0], ToolCall | tuple) else [items]
    # Each opens with a number: in a list that opens with text, a word is taken to name the next one.
    return [(0, *column) for column in columns if any(column)]
