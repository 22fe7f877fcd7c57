"""What `compare` returns."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, NoReturn

from attrs import fields, frozen

from assay_core.commands.compare.decision import ComparisonVerdict
from assay_core.model.exit_codes import exit_code_for
from assay_core.model.rates import Rate, RateKind
from assay_core.model.run import Result

# The worst first. A `suspect` went from always passing to never, in too few trials to have `regressed`.
Trend = Literal["regressed", "suspect", "worse", "unmeasured", "removed", "added", "better", "same"]


class Change(NamedTuple):
    """One result in two runs; None where a run lacks it."""

    id: str
    before: Result | None
    after: Result | None


class Passes(NamedTuple):
    """First attempts. Those that could not be measured are `errors`, and are not among the `trials`."""

    passed: int
    trials: int
    errors: int = 0


class ArgumentChange(NamedTuple):
    """The value at `path` on each side, as JSON text; None where the call lacks it."""

    path: str
    before: str | None
    after: str | None


class CallChange(NamedTuple):
    """A call that differs between a passing base episode and a failing head episode.

    `step` is its index in the head episode, or for a missing call in the base one. The call is the head's if `added`,
    else the base's: `in_base` and `in_head` count the episodes compared that make it. `breaks` has rules and checks.
    """

    kind: Literal["changed", "missing", "added"]
    tool: str
    args: Any
    step: int
    arguments: tuple[ArgumentChange, ...]
    in_base: int
    in_head: int
    breaks: tuple[str, ...]


class Conduct(NamedTuple):
    """One side of a diff: the episode shown, and how many passing or failing `episodes` it was chosen from."""

    episode: str
    episodes: int
    calls: int
    answer: str | None
    tokens: int | None


class BehaviourDiff(NamedTuple):
    """A failing head episode against the nearest passing base episode. Changed and missing calls come first."""

    base: Conduct
    head: Conduct
    calls: tuple[CallChange, ...]
    equal_calls: int


class TaskChange(NamedTuple):
    """A test, or the episodes of a task that no test takes. A side is None where the run lacks it.

    `p` is adjusted for the number of tests and rules. `findings` has messages of the head, if it got worse.
    """

    kind: Literal["test", "task"]
    name: str
    base: Passes | None
    head: Passes | None
    trend: Trend
    p: float | None = None
    findings: tuple[str, ...] = ()
    diff: BehaviourDiff | None = None


class RateChange(NamedTuple):
    """A rule or a type of check. Only a rule that was broken, and is in both runs, has a `p`."""

    kind: RateKind
    name: str
    base: Rate | None
    head: Rate | None
    p: float | None
    regressed: bool


@frozen(kw_only=True)
class Comparison:
    """Whether the head is worse than the base. `reason` says why, in a sentence.

    `base_rate` and `head_rate` are mean pass rates over the tasks measured in both runs. `p` is the suite's, and
    `bound` a 95% upper bound on the drop. `trials_needed` is for each task and side. `tasks` has the worst first.

    `new` results fail or err and did not before, and `fixed` ones the reverse. `changed` has every other difference of
    status, score or findings. A result that is gone is changed, never fixed. A comparison unpacks into these three.
    """

    verdict: ComparisonVerdict
    reason: str
    margin: float
    base_rate: float | None = None
    head_rate: float | None = None
    p: float | None = None
    bound: float | None = None
    trials_needed: int | None = None
    notes: tuple[str, ...] = ()
    tasks: tuple[TaskChange, ...] = ()
    rates: tuple[RateChange, ...] = ()
    new: tuple[Change, ...] = ()
    fixed: tuple[Change, ...] = ()
    changed: tuple[Change, ...] = ()

    @property
    def exit_code(self) -> int:
        return exit_code_for(failed=self.verdict == "regressed", unmeasured=self.verdict == "undecided")

    def to_dict(self) -> dict[str, Any]:
        """The comparison as JSON. Of a changed result it has the id and the statuses."""
        values = {field.name: _plain(getattr(self, field.name)) for field in fields(Comparison)}
        return {"schema": "assay.comparison/1", "exit_code": self.exit_code, **values}

    def __iter__(self) -> Iterator[tuple[Change, ...]]:
        return iter((self.new, self.fixed, self.changed))

    def __bool__(self) -> NoReturn:
        raise TypeError("a Comparison has no truth value: use `comparison.verdict`")

    def __repr__(self) -> str:
        return f"<Comparison {self.verdict}: {self.reason}>"


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.status
    if isinstance(value, Rate):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
