"""What `mutate` found."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, NoReturn

from attrs import define, field, frozen

from assay_core.commands.mutate.risk import rank
from assay_core.model.exit_codes import exit_code_for
from assay_core.model.finding import content_key
from assay_core.model.location import Location
from assay_core.model.run import Plan

MutantStatus = Literal["killed", "survivor", "noCoverage", "unverified", "ignored"]
_LISTED = ("survivor", "unverified", "noCoverage", "ignored")


@define(kw_only=True)
class Mutant:
    """One misbehaviour put into one episode.

    `argument` is the changed argument, or the changed field of a result. `killed_by` names the tests and rules that
    noticed it. `fix_patch` adds a check or rule that kills it while every passing episode still passes.
    """

    key: str
    mutator: str
    status: MutantStatus
    episode: str
    step: int | None
    tool: str | None
    argument: str | None = None
    killed_by: tuple[str, ...] = ()
    location: Location | None = None
    message: str | None = None
    original: str | None = None
    replacement: str | None = None
    reason: str | None = None
    fix_patch: str | None = None
    rests_on: tuple[Location, ...] = ()
    make_patch: Callable[[], str | None] | None = field(default=None, eq=False, repr=False)

    @property
    def patch(self) -> str | None:
        """Applies the mutant to the trace. It costs more than judging does, so it is made when asked for."""
        return self.make_patch() if self.make_patch else None

    @property
    def gap(self) -> str:
        """The key that it shares with the mutants of the same status, mutator, tool and argument."""
        return content_key(self.status, self.mutator, self.tool, self.argument)


@frozen
class Gap:
    """One thing that the gate does not notice, and all the mutants that show it."""

    mutants: tuple[Mutant, ...]

    @property
    def example(self) -> Mutant:
        """The first that has a fix, or else the first."""
        return next((mutant for mutant in self.mutants if mutant.fix_patch), self.mutants[0])


def _riskiest_first(gap: Gap) -> tuple[int, tuple[bool, int], int]:
    first = gap.mutants[0]
    return _LISTED.index(first.status), rank(first.mutator, first.tool), -len(gap.mutants)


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
    """A test or rule that killed none of this many mutants, and fails on no real episode either."""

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

    @cached_property
    def gaps(self) -> list[Gap]:
        """The mutants that were not killed, in groups: survivors first, and the riskiest first among them."""
        groups: dict[str, list[Mutant]] = {}
        for mutant in self.mutants:
            if mutant.status != "killed":
                groups.setdefault(mutant.gap, []).append(mutant)
        return sorted([Gap(tuple(group)) for group in groups.values()], key=_riskiest_first)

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
