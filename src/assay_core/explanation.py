"""`explain`: a policy's verdict on every step, with every rule evaluated."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import orjson

from assay_core.engine.drafts import Drafter, subject_of
from assay_core.model.credentials.in_data import may_hold_credential
from assay_core.model.credentials.stand_ins import judging
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import AssayError
from assay_core.model.explanation import EpisodeExplanation, Explanation, RuleEvaluation, Step, Verdict
from assay_core.model.finding import Finding, KeyCounter
from assay_core.model.limits import SHOWN_CHARS
from assay_core.model.masking import NOTHING, presentable
from assay_core.parsing.budget import run_limits
from assay_core.parsing.spelling import did_you_mean
from assay_core.policy.loader import PolicyLike, load_policy
from assay_core.policy.model import Policy
from assay_core.policy.monitor import Breach, Monitor
from assay_core.registry import get_registry
from assay_core.traces.reading import EpisodeReader
from assay_core.traces.sources import find_sources, with_line

_WORST_LAST: tuple[Verdict, ...] = ("allowed", "warning", "unmeasured", "blocked")
_masked = lru_cache(maxsize=1024)(presentable)
# A rule's slot among the listed rules, how to get its state, and its evaluations by state.
_Ask = tuple[int, Callable[[Monitor, int, ToolCall], Any], dict[Any, RuleEvaluation]]
_VERDICTS: dict[str, Verdict] = {"violation": "blocked", "unverified": "unmeasured"}


def explain(
    traces: Any,
    policy: PolicyLike,
    *,
    episodes: Sequence[str] = (),
    trace_format: str | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> Explanation:
    """Step each episode through the policy; with `episodes`, only those ids. Raises `AssayError`."""
    compiled = load_policy(policy)
    formats = get_registry(plugins, autoload=autoload).trace_formats
    # Upstream explains `[]` as a trace without calls, which a `require` rule fails.
    reader = EpisodeReader(formats, trace_format, empty_list_is_episode=True)
    narrator = Narrator(compiled, Drafter(None, compiled, False))
    wanted = [episodes] if isinstance(episodes, str) else episodes
    explained, ids, tools = [], set(), set()
    with run_limits():
        for episode in (episode for source in find_sources(traces) for episode in reader.read(source)):
            ids.add(episode.id)
            tools.update([call.tool for call in episode.calls])
            if not wanted or episode.id in wanted:
                explained.append(narrator.explain(episode))
            else:
                # Its findings still take their keys, which count equal findings.
                narrator.findings(episode, compiled.check(episode).breaches)
    for name in sorted(set(wanted) - ids):
        raise AssayError.of("E_NOTHING_SELECTED", f"the traces have no episode `{name}`", fix=did_you_mean(name, ids))
    notices = [
        *compiled.notices,
        *reader.notices.values(),
        *compiled.misspellings(tools),
        *compiled.idle_notices(tools),
    ]
    return Explanation(explained, notices)


class Narrator:
    """Explains the episodes of one run. A rule in the same state says the same, so that is worked out once."""

    def __init__(self, policy: Policy | None, drafter: Drafter) -> None:
        self._policy, self._drafter, self._keys = policy, drafter, KeyCounter()
        pairs = zip(policy.rules, policy.program.wirings, strict=True) if policy else ()
        self._listed = [(rule, wiring) for rule, wiring in pairs if rule.listed]
        self._slot_of = {wiring.index: slot for slot, (_, wiring) in enumerate(self._listed)}
        self._asks: list[_Ask] = [(slot, wiring.state, {}) for slot, (_, wiring) in enumerate(self._listed)]
        self._plans: dict[str, tuple[list[_Ask], list[_Ask]]] = {}

    def _plan(self, tool: str) -> tuple[list[_Ask], list[_Ask]]:
        """The rules whose state may change at a call of this tool, and those to ask again at the next."""
        assert self._policy is not None
        touched = {wiring.index for wiring in self._policy.program.concerning(tool)}
        wirings = [(ask, wiring) for ask, (_, wiring) in zip(self._asks, self._listed, strict=True)]
        now = [ask for ask, wiring in wirings if wiring.index in touched or wiring.varies_with == "step"]
        self._plans[tool] = now, [ask for ask, w in wirings if w.index in touched and w.varies_with == "call"]
        return self._plans[tool]

    def _evaluation(self, slot: int, state: Any) -> RuleEvaluation:
        rule, wiring = self._listed[slot]
        text, context = wiring.describe(state)
        return RuleEvaluation(rule.id, rule.type, "allowed", _masked(text), context, rule.location)

    def _step_through(self, monitor: Monitor, steps: list[Step]) -> None:
        current: list[Any] = [None] * len(self._asks)
        again, plans = self._asks, self._plans
        for index, call in enumerate(monitor.calls):
            if index >= monitor.alarm:
                again = self._asks
            monitor.advance(index, (call,))
            now, later = plans.get(call.tool) or self._plan(call.tool)
            for slot, state_of, known in again + now if again else now:
                state = state_of(monitor, index, call)
                current[slot] = known.get(state) or known.setdefault(state, self._evaluation(slot, state))
            steps[index].rules, again = current.copy(), later

    def findings(self, episode: Episode, breaches: list[Breach]) -> list[Finding]:
        return [
            self._drafter.violation(breach, episode).finding(subject_of(episode), self._keys) for breach in breaches
        ]

    def explain(self, episode: Episode) -> EpisodeExplanation:
        """One episode, step by step. Without a policy, that is just its calls."""
        policy = self._policy
        # Most episodes hold nothing to mask or clip, and one look at all of it shows that.
        may_hide = self._drafter.hides_more or may_hold_credential(episode.contents())
        hidden = self._drafter.hidden(episode) if may_hide else NOTHING
        steps = [
            Step(
                n,
                c.tool,
                c.raw_args if c.args is None else c.args,
                c.result,
                c.is_error,
                c.group,
                "allowed",
                (),
                c.place,
                c.item,
            )
            for n, c in enumerate(episode.calls)
        ]
        if may_hide or not _is_short_json([(step.tool, step.args, step.result) for step in steps]):
            for step in steps:
                step.tool, step.args, step.result = (
                    presentable(part, hidden) for part in (step.tool, step.args, step.result)
                )
        findings: list[Finding] = []
        at_end: list[RuleEvaluation] = []
        if policy is not None:
            monitor = policy.start(episode)
            with judging(episode):
                self._step_through(monitor, steps)
                policy.finish(monitor, episode)
            findings = self.findings(episode, monitor.breaches)
            at_end = list(_mark(policy, self._slot_of, steps, monitor.breaches, findings))
        return EpisodeExplanation(
            id=presentable(episode.id),
            policy_name=policy.name if policy else "",
            policy_version=policy.version if policy else "",
            prompt=presentable(episode.prompt, hidden),
            response=presentable(episode.response, hidden),
            location=with_line(episode.location),
            steps=steps,
            at_end=at_end,
            findings=findings,
        )


def _is_short_json(rows: list[Any]) -> bool:
    try:
        size = len(orjson.dumps(rows))
    except orjson.JSONEncodeError:
        return False
    return size <= SHOWN_CHARS or max(map(len, map(orjson.dumps, rows))) <= SHOWN_CHARS


def _mark(
    policy: Policy, slot_of: dict[int, int], steps: list[Step], breaches: list[Breach], findings: list[Finding]
) -> Iterator[RuleEvaluation]:
    """Put each breach on its step, and yield those that showed only at the end."""
    # A step's entries are those of the tool lists, then one for each listed rule, then any further failures.
    marked: dict[int, tuple[list[RuleEvaluation], list[RuleEvaluation], list[RuleEvaluation]]] = {}
    for breach, finding in zip(breaches, findings, strict=True):
        problem, verdict = breach.problem, _VERDICTS.get(finding.kind, "warning")
        rule_id, rule_type = policy.rules[breach.rule][:2] if breach.rule >= 0 else ("whole_episode", "episode")
        index = len(steps) - 1 if breach.at_end or problem.step is None else problem.step
        slot = slot_of.get(breach.rule)
        context = steps[index].rules[slot].context if slot is not None and steps else None
        if breach.at_end and rule_type == "after" and context is not None:
            deadline = (problem.cause or 0) + context["within"]
            context = {"trigger": context["trigger"], "deadline": deadline, "trace_len": len(steps)}
        evaluation = RuleEvaluation(
            rule_id, rule_type, verdict, finding.message, context, problem.related, problem.cause, breach.at_end
        )
        if breach.at_end:
            yield evaluation
        if steps:
            before, listed, after = marked.get(index) or marked.setdefault(index, ([], list(steps[index].rules), []))
            if slot is not None and not breach.at_end and listed[slot].passed:
                listed[slot] = evaluation
            else:
                (before if slot is None and not breach.at_end else after).append(evaluation)
            steps[index].verdict = max(steps[index].verdict, verdict, key=_WORST_LAST.index)
    for index, (before, listed, after) in marked.items():
        step = steps[index]
        step.rules, step.place, step.item = [*before, *listed, *after], with_line(step.location), None
