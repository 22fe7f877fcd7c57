"""A policy's verdict on each step of an episode. All text in it is masked."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NoReturn

from attrs import define, field, frozen

from assay_core.model.episode import Message
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.rates import Rate
from assay_core.model.replies import Replies

StepVerdict = Literal["allowed", "warning", "unmeasured", "blocked"]


@define(weakref_slot=False)
class RuleEvaluation:
    """One rule at one step. Steps at which a rule says the same share one of these.

    `location` is the rule's line, `cause` the earlier step behind a failure, and `at_end` marks a
    failure that showed only when the episode ended. A failure also has the rule's `source` text and, for want of
    a cause, the `nearest` other call that the rule keeps count of.
    """

    rule_id: str
    rule_type: str
    verdict: StepVerdict
    explanation: str
    context: Mapping[str, Any] | None
    location: Location | None
    cause: int | None = None
    at_end: bool = False
    source: str | None = None
    nearest: int | None = None
    _entry: dict[str, Any] | None = field(default=None, init=False, eq=False, repr=False)

    @property
    def passed(self) -> bool:
        return self.verdict == "allowed"

    def to_dict(self) -> dict[str, Any]:
        self._entry = entry = {
            "rule_id": self.rule_id,
            "rule_type": self.rule_type,
            "passed": self.verdict == "allowed",
            "explanation": self.explanation,
        }
        if self.context is not None:
            entry["context"] = self.context
        if self.verdict != "allowed":
            entry["verdict"] = self.verdict
            if self.location is not None:
                entry["policy_location"] = str(self.location)
            if self.cause is not None:
                entry["caused_by"] = self.cause
        return entry


@define(weakref_slot=False)
class Step:
    """One call with every rule evaluated on it. `agent` is the sub-agent that made it."""

    index: int
    tool: str
    args: Any
    result: Any
    is_error: bool | None
    group: int | None
    place: Location | None
    item: int | None
    verdict: StepVerdict = "allowed"
    rules: Sequence[RuleEvaluation] = ()
    agent: str | None = None

    @property
    def location(self) -> Location | None:
        return self.place if self.place is None or self.item is None else self.place.child(self.item)


@frozen(kw_only=True)
class EpisodeExplanation:
    """An episode, step by step. `at_end` holds the failures that showed only when it ended."""

    id: str
    policy_name: str
    policy_version: str
    prompt: str | None
    response: str | None
    location: Location | None
    steps: Sequence[Step]
    at_end: Sequence[RuleEvaluation]
    findings: Sequence[Finding]
    messages: Sequence[Message] = ()

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def replies(self) -> list[list[Step]]:
        """The steps by model reply, as `Episode.replies` has the calls."""
        return Replies(self.steps).calls()

    def to_dict(self) -> dict[str, Any]:
        """Upstream's explain JSON. Equal rule entries are one shared dict: copy one before changing it."""
        blocking: dict[str, None] = {}
        counts: dict[str, str] = {}
        steps = []
        blocked = []
        for step in self.steps:
            rules = [r._entry or r.to_dict() for r in step.rules]
            entry: dict[str, Any] = {"index": step.index, "tool": step.tool}
            if step.args is not None:
                entry["args"] = step.args
            entry["verdict"] = step.verdict
            entry["rules_evaluated"] = rules
            name = "calls:" + step.tool
            entry["state_snapshot"] = counts = {**counts, name: str(int(counts.get(name, 0)) + 1)}
            if step.verdict != "allowed" and step.location is not None:
                entry["trace_location"] = str(step.location)
            if step.verdict == "blocked":
                blocked.append(step.index)
                blocking[next(r.rule_id for r in step.rules if r.verdict == "blocked")] = None
            steps.append(entry)
        blocking.update(dict.fromkeys(r.rule_id for r in self.at_end if r.verdict == "blocked"))
        return {
            "policy_name": self.policy_name,
            "policy_version": self.policy_version,
            "episode_id": self.id,
            "passed": self.passed,
            "total_steps": len(steps),
            "allowed_steps": sum(step.verdict in ("allowed", "warning") for step in self.steps),
            "blocked_steps": len(blocked),
            **({"first_block_index": blocked[0]} if blocked else {}),
            "steps": steps,
            "blocking_rules": list(blocking),
        }


@frozen
class Explanation:
    """What `explain` returns. `notices` are about the policy or the traces; `exit_code` and `rates` are a run's."""

    episodes: Sequence[EpisodeExplanation]
    notices: Sequence[Finding]
    exit_code: int
    rates: Sequence[Rate] = ()

    @property
    def findings(self) -> list[Finding]:
        """The notices, and then the findings of each episode."""
        return [*self.notices, *[finding for episode in self.episodes for finding in episode.findings]]

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> NoReturn:
        raise TypeError("an Explanation has no truth value: use `.passed`")
