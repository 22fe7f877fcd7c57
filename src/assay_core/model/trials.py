"""What a run keeps of each episode that it judged: enough to count by rule, and to compare two runs."""

from collections.abc import Mapping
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


class TrialRecord(NamedTuple):
    """One episode of a result.

    `episode` is its id, which a test's trial has only beside findings, `meta` or `behaviour`.
    `position` is its number among the stored episodes, which tests may share; a live one has 0.
    `task` is set where no test takes it: `task ID`, else a digest of its prompt, else nothing.
    `checksum` covers its answer and the names of its calls. `meta` has its short scalars, by dotted path.
    `behaviour` is kept of the first few episodes of each task.
    """

    episode: str
    position: int
    outcome: Outcome
    checksum: int = 0
    task: str = ""
    meta: Mapping[str, Any] | None = None
    behaviour: Behaviour | None = None
    is_retry: bool = False
