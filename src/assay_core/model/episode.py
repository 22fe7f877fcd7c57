"""What an agent did, whatever format it was recorded in. Unknown values are None, never 0 or success."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import define, field

from assay_core.model.errors import Unmeasured
from assay_core.model.limits import TRUNCATED
from assay_core.model.location import Location


# Not frozen: a reader learns a call's result later than its arguments, and builds millions of calls.
@define(weakref_slot=False)
class ToolCall:
    """One call that the model asked for.

    `args` is None when the arguments were not recorded or did not parse; `raw_args` then holds any text.
    Calls with the same `group` came in one model reply, so none of them saw another's result.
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

    @property
    def location(self) -> Location | None:
        if self.place is None or self.item is None:
            return self.place
        return self.place.child(self.item)

    def require_args(self) -> Any:
        """The arguments; raises `Unmeasured` if the trace does not hold them."""
        if self.args is None:
            why = "were not recorded" if self.raw_args is None else "do not parse"
            raise Unmeasured(f"the arguments of `{self.tool}` {why}", fix="record the call's whole arguments as JSON")
        return self.args


class Turn(NamedTuple):
    """Something the user said, after `step` calls had been made."""

    text: str
    step: int = 0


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
    `warnings` says what the reader could not see. `location.end_line` is set when the episode lies wholly
    within those lines of its file.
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

    @property
    def marks(self) -> dict[str, Any]:
        """What Assay or upstream stored with the episode, under `meta.assay`."""
        own = self.meta.get("assay")
        return own if isinstance(own, dict) else {}

    def record(self, key: str, value: Any) -> None:
        """Store something under `meta.assay`. The dicts are copied: they may be the caller's."""
        self.meta = self.meta | {"assay": self.marks | {key: value}}

    def turns(self) -> Sequence[Turn]:
        """Everything the user said: `user_turns`, or the prompt where the format keeps no more."""
        return self.user_turns or (() if self.prompt is None else (Turn(self.prompt),))

    def contents(self) -> list[Any]:
        """Everything that was said, sent and received, as JSON data."""
        calls = [(step, c.tool, c.args, c.raw_args, c.result) for step, c in enumerate(self.calls)]
        meta = {key: value for key, value in self.meta.items() if key != "assay"}
        return [meta, self.prompt, self.response, [[turn.text] for turn in self.user_turns], calls]

    def require_complete(self) -> None:
        """Raise `Unmeasured` if the recording stops before the agent did."""
        if not self.complete and self.marks.get("altered"):
            message = (
                "the recording has stand-ins for credentials, and the live run's verdict depended on the real ones"
            )
            raise Unmeasured(
                message, fix="run it live; to replay it, give the agent made-up values that are not like credentials"
            )
        if not self.complete:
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
