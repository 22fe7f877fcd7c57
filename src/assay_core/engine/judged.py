"""What a run keeps of an episode once it is judged. Workers send these back."""

from collections.abc import Collection, Sequence

from attrs import define

from assay_core.engine.findings import Draft
from assay_core.model.episode import Episode
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.shown import Shown
from assay_core.model.trials import NO_DETAILS, Details, Exercise, LaterDetails
from assay_core.safety.limits import SUGGESTION_CANDIDATES

_NO_RULES = Exercise()
_SAMPLED_EPISODES = 5_000
_SAMPLED_CALLS = 20_000
_SAMPLES_OF_A_TASK = 8
_MOST_CALLS_KEPT = 200


@define(eq=False, repr=False, weakref_slot=False, getstate_setstate=False)
class Trial:
    """One test on one episode. `scores` is by metric, with the assertions under "".

    `broken` and `unmeasured` are types of check.
    """

    drafts: Sequence[Draft]
    scores: dict[str, float]
    unexercised: Collection[str] = ()
    duration: float = 0.0
    broken: Collection[str] = ()
    unmeasured: Collection[str] = ()
    fingerprint: str | None = None
    skipped: bool = False

    @property
    def passed(self) -> bool:
        return not self.drafts or all(draft.kind not in ("failure", "unverified", "ignored") for draft in self.drafts)


@define(eq=False, repr=False, weakref_slot=False, getstate_setstate=False)
class Judged:
    """An episode with its trials, which are those of the selected tests, and its violations of the policy.

    `owners` are the tests that take it for certain; `prompt` is set if other tests may take it by that.
    The `episode` itself is kept only while it may be needed. `prompt_secrets` are the credentials in its prompt
    that only the rest of it gives away. `rules` is how it met the policy; what follows that is for a `TrialRecord`.
    `task` is not masked, and only groups episodes. `sampled_calls` is set if the details hold its behaviour.
    """

    id: str
    trials: dict[str, Trial]
    owners: Sequence[str] = ()
    prompt: str | None = None
    violations: Sequence[Draft] = ()
    subject: str = ""
    location: Location | None = None
    duration: float = 0.0
    retried: bool = False
    episode: Episode | None = None
    prompt_secrets: Collection[str] = ()
    rules: Exercise = _NO_RULES
    checksum: int = 0
    task: str = ""
    has_meta: bool = False
    sampled_calls: int | None = None
    details: Details | LaterDetails = NO_DETAILS
    # Set as the run goes on: its number among all episodes, and each finding that is reported of it.
    position: int = 0
    reported: Sequence[tuple[Draft, Finding]] = ()

    @property
    def is_clean(self) -> bool:
        return not (self.violations or (self.trials and any(trial.drafts for trial in self.trials.values())))


class Sampler:
    """Picks the episodes whose behaviour is kept: early in the run, the first clean and troubled ones of each task.

    What it picks in a worker's share includes all that it picks of that share in the whole run.
    """

    def __init__(self) -> None:
        self._taken: dict[tuple[object, ...], int] = {}

    def takes(self, judged: Judged, position: int, calls: int) -> bool:
        # Keeping a call costs more than judging it, so the longer the episodes, the fewer are kept.
        if calls > _MOST_CALLS_KEPT or position * calls > _SAMPLED_CALLS:
            return False
        # Episodes of no known task may have nothing in common, so only a lone one is worth a diff.
        if position > (_SAMPLED_EPISODES if judged.task or judged.owners else 1):
            return False
        group = judged.task, judged.is_clean, *judged.owners
        self._taken[group] = count = self._taken.get(group, 0) + 1
        return count <= _SAMPLES_OF_A_TASK


class Seen:
    """What the episodes held, summed up: the ground for saying that a rule was never exercised."""

    def __init__(self) -> None:
        self.episodes = 0
        self.calls = 0
        self.shown = Shown()
        self.exercised: set[str] = set()
        self.sampler = Sampler()
        self.spare_prompts: dict[str, Location | None] = {}

    def add(self, other: Seen) -> None:
        self.episodes += other.episodes
        self.calls += other.calls
        self.shown.add(other.shown)
        self.exercised |= other.exercised
        for prompt, location in other.spare_prompts.items():
            self.spare(prompt, location)

    def spare(self, prompt: str, location: Location | None) -> None:
        """Remember a prompt that no test has, to suggest it to a test that finds no episode."""
        if len(self.spare_prompts) < SUGGESTION_CANDIDATES:
            self.spare_prompts.setdefault(prompt[:1000], location)
