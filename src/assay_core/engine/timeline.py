"""An episode step by step: how each rule stood at each call, with the findings marked."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from operator import attrgetter
from textwrap import dedent
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import define

from assay_core.engine.findings import Draft
from assay_core.engine.hiding import Hider
from assay_core.engine.rule_context import CountedCalls, source_at
from assay_core.model.episode import Episode, Message, Tool
from assay_core.model.explanation import EpisodeExplanation, RuleEvaluation, Step, StepVerdict
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.safety.credentials.stand_ins import judging
from assay_core.safety.masking import REDACTED, Hidden, is_short_json, presentable
from assay_core.traces.lines import with_line

if TYPE_CHECKING:
    from assay_core.policy.monitor import Monitor
    from assay_core.policy.policy import Policy
    from assay_core.policy.rules.base import Rule

_WORST_LAST: tuple[StepVerdict, ...] = ("allowed", "warning", "unmeasured", "blocked")
_VERDICTS: dict[str, StepVerdict] = {"violation": "blocked", "failure": "blocked", "unverified": "unmeasured"}
_agent_of = attrgetter("agent")
_masked = lru_cache(maxsize=1024)(presentable)


@define(eq=False, repr=False)
class _Column:
    """A rule under `sequences`: its place among a step's entries and among all rules, and its entries so far."""

    slot: int
    position: int
    rule: Rule
    entries: dict[Hashable, RuleEvaluation]


@define(eq=False, repr=False)
class _Asked:
    """The rules whose description may change at a call of some tool, and those to ask again at the next call."""

    now: list[_Column]
    next: list[_Column]


class Narrator:
    """Explains the episodes of one run.

    A rule that stands the same says the same, so steps share their entries. Without that, explaining a long
    episode would cost several times what judging it does.
    """

    def __init__(self, policy: Policy | None, hider: Hider) -> None:
        self._policy = policy
        self._hider = hider
        rules = policy.rules if policy else ()
        listed = [(position, rule) for position, rule in enumerate(rules) if rule.origin.listed]
        self._columns = [_Column(slot, position, rule, {}) for slot, (position, rule) in enumerate(listed)]
        self._slots: dict[str, int] = {column.rule.id: column.slot for column in self._columns}
        self._rules: dict[str | None, Rule] = {rule.id: rule for rule in rules}
        self._asked: dict[Tool, _Asked] = {}
        self._source_at = lru_cache(maxsize=1024)(self._read_source)

    def step_through(self, episode: Episode) -> tuple[list[Step], Monitor | None]:
        """The steps, all allowed so far, and the monitor that has gone through them to the end."""
        steps = [
            Step(index, call.tool, call.recorded_args, call.result, call.is_error, call.group, call.place, call.item)
            for index, call in enumerate(episode.calls)
        ]
        if self._policy is None:
            return steps, None
        monitor = self._policy.monitor(episode)
        with judging(episode):
            self._describe(self._policy, monitor, steps)
            monitor.finish()
        return steps, monitor

    def _describe(self, policy: Policy, monitor: Monitor, steps: list[Step]) -> None:
        history = monitor.history
        states = monitor.states
        current: list[Any] = [None] * len(self._columns)
        again = self._columns
        for index, call in enumerate(history.calls):
            if index >= history.alarm:
                again = self._columns
            monitor.advance(index, (call,))
            asked = self._asked.get(tool := call.full_tool) or self._ask_about(policy, tool)
            for column in again + asked.now if again else asked.now:
                try:
                    description = states[column.position].describe(history, index, call)
                    current[column.slot] = column.entries.get(description) or _new_entry(column, description)
                except Exception as error:
                    current[column.slot] = _held(column.rule, f"cannot be described: {error!r}", None)
            steps[index].rules = current.copy()
            again = asked.next

    def _ask_about(self, policy: Policy, tool: Tool) -> _Asked:
        concerned = set(policy.dispatch.concerning(tool))
        now = [each for each in self._columns if each.position in concerned or each.rule.described_by == "step"]
        self._asked[tool] = _Asked(now, [each for each in now if each.rule.described_by == "call"])
        return self._asked[tool]

    def explanation(
        self, episode: Episode, steps: list[Step], reported: Sequence[tuple[Draft, Finding]]
    ) -> EpisodeExplanation:
        hidden = self._hider.hidden(episode)
        # Most episodes hold nothing to mask or clip, and one look at all of it shows that.
        parts = [(step.tool, step.args, step.result) for step in steps]
        if not (self._hider.is_plain(episode) and is_short_json(parts)):
            for step in steps:
                step.tool = presentable(step.tool, hidden)
                step.args = presentable(step.args, hidden)
                step.result = presentable(step.result, hidden)
        if any(map(_agent_of, episode.calls)):
            for step, call in zip(steps, episode.calls, strict=True):
                step.agent = presentable(call.agent, hidden)
        return EpisodeExplanation(
            id=presentable(episode.id),
            policy_name=self._policy.name if self._policy else "",
            policy_version=self._policy.version if self._policy else "",
            prompt=presentable(episode.prompt, hidden),
            response=presentable(episode.response, hidden),
            location=with_line(episode.location),
            steps=steps,
            at_end=self._mark(episode, steps, reported, hidden) if reported else [],
            findings=[finding for _, finding in reported],
            messages=[self._shown(message, hidden) for message in episode.messages],
        )

    def _shown(self, message: Message, hidden: Hidden) -> Message:
        # By its role, since a turn as short as "yes" is not searched for.
        is_prompt = self._hider.redacts and message.role != "assistant"
        text = REDACTED if is_prompt else presentable(message.text, hidden)
        return message._replace(text=text, agent=presentable(message.agent, hidden))

    def _read_source(self, place: Location) -> str | None:
        roots = self._policy.sources if self._policy else ()
        source = source_at(place, roots, own_files_only=self._hider.redacts)
        return source and dedent(source)

    def _mark(
        self, episode: Episode, steps: list[Step], reported: Sequence[tuple[Draft, Finding]], hidden: Hidden
    ) -> list[RuleEvaluation]:
        """Put each finding on its step, and return those that showed only at the end."""
        marked: dict[int, _Entries] = {}
        at_end = []
        counted = CountedCalls(episode.calls)
        # Each test that takes an episode reports its violations.
        for draft, finding in {id(draft): (draft, finding) for draft, finding in reported}.values():
            if finding.kind == "notice":
                continue
            entry = self._failed_entry(draft, finding, steps)
            if draft.breach and entry.location:
                entry.source = presentable(self._source_at(entry.location), hidden)
            if draft.breach and entry.cause is None and (rule := self._rules.get(finding.rule)):
                entry.nearest = counted.nearest(rule, len(steps) if finding.step is None else finding.step)
            if entry.at_end:
                at_end.append(entry)
            if steps:
                index = len(steps) - 1 if entry.at_end or finding.step is None else finding.step
                if index not in marked:
                    marked[index] = _Entries([], list(steps[index].rules), [])
                marked[index].add(entry, self._slots.get(entry.rule_id) if draft.breach else None)
                steps[index].verdict = max(steps[index].verdict, entry.verdict, key=_WORST_LAST.index)
        for index, entries in marked.items():
            step = steps[index]
            step.rules = [*entries.before, *entries.listed, *entries.after]
            step.place = with_line(step.location)
            step.item = None
        return at_end

    def _failed_entry(self, draft: Draft, finding: Finding, steps: list[Step]) -> RuleEvaluation:
        verdict = _VERDICTS.get(finding.kind, "warning")
        step = finding.step if finding.step is not None and 0 <= finding.step < len(steps) else None
        cause = draft.cause if draft.cause is not None and 0 <= draft.cause < len(steps) else None
        entry = RuleEvaluation(finding.rule or finding.code, "check", verdict, finding.message, None, finding.location)
        entry.cause = cause
        entry.at_end = step is None
        if draft.breach is None:
            entry.source = finding.original and finding.original.strip()
            return entry
        entry.location, entry.at_end = draft.breach
        rule = self._rules.get(finding.rule)
        entry.rule_id = rule.id if rule else "whole_episode"
        entry.rule_type = rule.origin.type if rule else "episode"
        if rule and rule.origin.listed and steps:
            shown_at = steps[-1 if entry.at_end or step is None else step]
            own = rule.context_at_end(cause, len(steps)) if entry.at_end else None
            entry.context = own or shown_at.rules[self._slots[rule.id]].context
        return entry


class _Entries(NamedTuple):
    """A step's entries: those of the tool lists, then one for each listed rule, then any further failures."""

    before: list[RuleEvaluation]
    listed: list[RuleEvaluation]
    after: list[RuleEvaluation]

    def add(self, entry: RuleEvaluation, slot: int | None) -> None:
        if entry.at_end or entry.rule_type == "check":
            self.after.append(entry)
        elif slot is None:
            self.before.append(entry)
        elif self.listed[slot].passed:
            self.listed[slot] = entry
        else:
            self.after.append(entry)


def _new_entry(column: _Column, description: Hashable) -> RuleEvaluation:
    column.entries[description] = entry = _held(column.rule, *column.rule.put_in_words(description))
    return entry


def _held(rule: Rule, text: str, context: dict[str, Any] | None) -> RuleEvaluation:
    return RuleEvaluation(rule.id, rule.origin.type, "allowed", _masked(text), context, rule.location)
