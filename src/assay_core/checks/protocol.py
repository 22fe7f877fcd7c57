"""What the engine asks of a check."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from attrs import frozen

from assay_core.model.episode import Episode
from assay_core.model.finding import Problem, Score

if TYPE_CHECKING:
    from assay_core.checks.context import CheckContext
    from assay_core.checks.questions import Question
    from assay_core.policy.policy import Policy

# A check is built once and never compared or printed, and each generated method costs start-up time.
check_class = frozen(eq=False, repr=False, slots=False)


class Check(Protocol):
    """An attrs class whose fields are its YAML keys. It may have any of the members of `CheckExtras` too.

    To refuse its settings, it raises `Invalid` (or any `ValueError`) when it is built.
    """

    def check(self, episode: Episode) -> Iterable[Problem | Score]:
        """Yield what is wrong. Raise `Unmeasured` if the episode lacks what is needed to tell."""


class CheckExtras:
    """Everything else that the engine reads of a check, with what it takes where the check lacks the member."""

    # True if a pass rests only on what was seen, so that neither a cut nor a hidden call can undo it.
    holds_when_cut_short: bool = False
    # For `doctor`: why the check can hardly fail.
    looseness: str | None = None
    # How far its score may fall from a baseline's, in place of the suite's setting.
    max_drop: float | None = None
    # Who answers its `questions`, so that a run can say how many calls it is about to make.
    provider: Literal["judge", "embedder"] = "judge"
    # For `coverage`: the policies that it applies.
    policies: Sequence[Policy] = ()
    # The tools whose absence fails it. Under `not: true`, a misspelt one would make it pass.
    awaited_tools: Sequence[str] = ()

    def prepare(self, context: CheckContext) -> Check:
        """Called once at load, to read files. It returns the check to run."""
        raise NotImplementedError

    def questions(self, episode: Episode) -> Iterable[Question]:
        """What the judge or the embedder has to answer before `check` is called."""
        return ()


_DEFAULTS = CheckExtras()


class _WithDefaults:
    def __init__(self, check: Check) -> None:
        self._check = check

    def __getattr__(self, name: str) -> Any:
        return getattr(self._check, name, getattr(_DEFAULTS, name))


def extras_of(check: Check) -> CheckExtras:
    return cast(CheckExtras, _WithDefaults(check))


def saw_nothing(message: str) -> Iterator[Problem | Score]:
    """What a check yields when the episode holds nothing for it to read: `warn`, not `pass`."""
    yield Score(1.0, exercised=False)
    yield Problem(message, severity="warning", code="W_NOT_EXERCISED")
