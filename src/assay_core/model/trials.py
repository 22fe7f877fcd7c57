"""What a run keeps of each episode that it judged: enough to count by rule, and to compare two runs."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

TrialStatus = Literal["pass", "fail", "error"]


class Exercise(NamedTuple):
    """How one episode met the rules, or the types of check. Whatever is `broken` is `exercised` too.

    `idle` has the checks that found nothing to read. A rule is idle if it is listed nowhere.
    """

    exercised: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    unmeasured: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """`status` is the episode's own, before a pass rate, a retry or a quarantine has excused anything."""

    status: TrialStatus
    rules: Exercise = Exercise()
    checks: Exercise = Exercise()


class ShownCall(NamedTuple):
    """A masked call. `reply` numbers the model reply that held it."""

    tool: str
    args: Any
    reply: int


class Behaviour(NamedTuple):
    """What the agent was asked and did, masked. `tokens` counts input and output."""

    prompt: str | None
    calls: tuple[ShownCall, ...]
    answer: str | None
    tokens: int | None


class Details(NamedTuple):
    """What an episode held, masked.

    `task` is set unless a test owns the episode: `task ID`, else a digest of its prompt, else nothing.
    `meta` has its short scalars, by dotted path. `behaviour` is kept of the first few episodes of each task.
    """

    task: str = ""
    meta: Mapping[str, Any] | None = None
    behaviour: Behaviour | None = None

    def ready(self) -> Details:
        return self


class LaterDetails:
    """Details that are made when they are first asked for: masking an episode costs more than judging it."""

    __slots__ = ("_details",)

    def __init__(self, make: Callable[[], Details]) -> None:
        self._details: Details | Callable[[], Details] = make

    def ready(self) -> Details:
        details = self._details
        if not isinstance(details, Details):
            details = self._details = details()
        return details

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Details | LaterDetails) and self.ready() == other.ready()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds nothing unmasked."""
        return Details, tuple(self.ready())

    def __repr__(self) -> str:
        return repr(self.ready())


NO_DETAILS = Details()


class TrialRecord(NamedTuple):
    """One episode of a result.

    `episode` is its id, which a test's trial has only beside findings, `meta` or `behaviour`.
    `position` is its number among the stored episodes, which tests may share; a live one has 0.
    `checksum` covers its answer and the names of its calls.
    """

    episode: str
    position: int
    outcome: Outcome
    checksum: int = 0
    details: Details | LaterDetails = NO_DETAILS
    is_retry: bool = False

    @property
    def task(self) -> str:
        return self.details.ready().task

    @property
    def meta(self) -> Mapping[str, Any] | None:
        return self.details.ready().meta

    @property
    def behaviour(self) -> Behaviour | None:
        return self.details.ready().behaviour
