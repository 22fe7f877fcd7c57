"""What `mutate` found."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple, NoReturn

from attrs import define, frozen

from assay_core.model.exit_codes import exit_code_for
from assay_core.model.location import Location
from assay_core.model.run import Plan

MutantStatus = Literal["killed", "survivor", "noCoverage", "unverified", "ignored"]


@define(kw_only=True)
class Mutant:
    """One misbehaviour put into one episode.

    `killed_by` names the tests and rules that noticed it. `patch` applies it to the trace, and `fix_patch`
    adds a check or rule that kills it while every passing episode still passes.
    """

    key: str
    mutator: str
    status: MutantStatus
    episode: str
    step: int | None
    tool: str | None
    killed_by: tuple[str, ...] = ()
    location: Location | None = None
    message: str | None = None
    original: str | None = None
    replacement: str | None = None
    reason: str | None = None
    patch: str | None = None
    fix_patch: str | None = None
    rests_on: tuple[Location, ...] = ()


class MutationPlan(NamedTuple):
    """The run that is mutated, and the keys of its mutants by trace file.

    `mutators` are those in use, the riskiest first. `only` holds the mutants or mutators asked for.
    `command` repeats the run without filters, and is empty when an input is not a file.
    """

    run: Plan
    keys: Mapping[str, list[str]]
    mutators: tuple[str, ...]
    only: Mapping[str, tuple[str, ...]]
    command: tuple[str, ...]


class Idle(NamedTuple):
    """A test or rule that killed nothing, though it covered this many mutants."""

    kind: Literal["test", "rule"]
    name: str
    location: Location | None
    covered_mutants: int


@frozen(kw_only=True)
class MutationReport:
    """`failing_episodes` were left out because they fail as they are."""

    plan: MutationPlan
    mutants: tuple[Mutant, ...]
    without_kills: tuple[Idle, ...]
    episodes: int
    failing_episodes: int

    @property
    def survivors(self) -> list[Mutant]:
        return [mutant for mutant in self.mutants if mutant.status == "survivor"]

    @property
    def counts(self) -> Counter[str]:
        return Counter([mutant.status for mutant in self.mutants])

    @property
    def score(self) -> float | None:
        """The percentage killed, of the mutants that were not ignored."""
        counted = len(self.mutants) - self.counts["ignored"]
        return 100 * self.counts["killed"] / counted if counted else None

    @property
    def exit_code(self) -> int:
        """3 if nothing was measured, else 0. Whether survivors block a merge is for `gate` to say."""
        return exit_code_for(unmeasured=self.score is None)

    def __bool__(self) -> NoReturn:
        raise TypeError("a MutationReport has no truth value: use `.score` or `.survivors`")

    def __repr__(self) -> str:
        return f"<MutationReport score {self.score}: {dict(self.counts)}>"
