"""A loaded suite."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from attrs import define

from assay_core.checks.protocol import CheckExtras, extras_of
from assay_core.model.episode import Episode
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.turns import part_of
from assay_core.parsing.nodes import Map
from assay_core.suite.sections import Settings


# These two are read many times for every test, and the fields of a NamedTuple are slow to read.
@define(eq=False, repr=False, weakref_slot=False)
class BoundCheck:
    """A check with its place. `metric` is its name in baselines; assertions have none.

    With a `turn`, it sees only that turn of the conversation, counted from 0.
    """

    type: str
    check: Any
    node: Map
    metric: str | None
    negated: bool = False
    files: tuple[str, ...] = ()
    turn: int | None = None

    def view_of(self, episode: Episode) -> Episode:
        """What the check sees of the episode. Raises `Unmeasured` if the episode lacks its turn."""
        return episode if self.turn is None else part_of(episode, self.turn, self.turn + 1)

    @property
    def extras(self) -> CheckExtras:
        return extras_of(self.check)

    @property
    def asks_questions(self) -> bool:
        return hasattr(self.check, "questions")


@define(eq=False, repr=False, weakref_slot=False)
class Test:
    """A test with the suite's settings and default checks filled in. `inline` checks need no episode.

    `turns` is all that the user says in a test of a conversation. `family` is the id of a test with `cases`.
    """

    id: str
    prompt: str | None
    context: tuple[str, ...]
    match: Mapping[str, Any] | None
    checks: tuple[BoundCheck, ...]
    inline: tuple[BoundCheck, ...]
    tags: tuple[str, ...]
    allows_errors: bool
    min_pass_rate: float | None
    trials: int | None
    timeout: float
    quarantine: str | None
    min_floor: float | None
    node: Map
    turns: tuple[str, ...] = ()
    family: str | None = None

    @property
    def goes_by_prompt(self) -> bool:
        return bool(self.checks) and self.prompt is not None and not self.match and not self.turns

    @property
    def location(self) -> Location:
        return self.node.at()


class IgnoredMutants(NamedTuple):
    """An entry of `mutation.ignore`: mutants that have all the given traits are left out."""

    reason: str
    mutator: str | None
    tool: str | None
    key: str | None
    location: Location
    argument: str | None = None


class Suite(NamedTuple):
    """A loaded suite, its tests sorted by id. It can serve many runs and threads, and it pickles.

    `files` are those that its checks read, and `frame` is its own lines outside the tests. `recipe` is the
    function and arguments that load it again.
    """

    name: str
    model: str
    file: str | None
    tests: tuple[Test, ...]
    settings: Settings
    traces: tuple[str, ...]
    policy: Any
    ignored_mutants: tuple[IgnoredMutants, ...]
    files: tuple[str, ...]
    frame: tuple[Location, ...]
    notices: tuple[Finding, ...]
    source: Map
    recipe: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled patterns and schemas do not pickle, so each process reads the source again."""
        return self.recipe

    def __repr__(self) -> str:
        return f"<Suite {self.name!r}: {len(self.tests)} tests>"
