"""`explain`: a policy's verdict on every step, with every rule evaluated."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from assay_core.engine.drafts import Drafter, subject_of
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import AssayError
from assay_core.model.explanation import EpisodeExplanation, Explanation, RuleEvaluation, Step, Verdict
from assay_core.model.finding import Finding, KeyCounter
from assay_core.model.limits import SHOWN_CHARS
from assay_core.model.masking import may_hold_secret, presentable
from assay_core.parsing.budget import regex_budget
from assay_core.parsing.spelling import did_you_mean
from assay_core.policy.loader import PolicyLike, load_policy
from assay_core.policy.model import Policy
from assay_core.policy.monitor import Breach, Monitor
from assay_core.registry import get_registry
from assay_core.traces.reading import EpisodeReader
from assay_core.traces.sources import find_sources, with_line

_WORST_LAST: tuple[Verdict, ...] = ("allowed", "warning", "unmeasured", "blocked")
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
    drafter, keys, wanted = (
        Drafter(None, compiled, False),
        KeyCounter(),
        [episodes] if isinstance(episodes, str) else episodes,
    )
    explained, ids, tools = [], set(), set()
    with regex_budget():
        for episode in (episode for source in find_sources(traces) for episode in reader.read(source)):
            ids.add(episode.id)
            tools.update([call.tool for call in episode.calls])
            if not wanted or episode.id in wanted:
                explained.append(explain_episode(compiled, episode, drafter, keys))
            else:
                # Its findings still take their keys, which count equal findings.
                for breach in compiled.check(episode).breaches:
                    drafter.violation(breach, episode).finding(subject_of(episode), keys)
    for name in sorted(set(wanted) - ids):
        raise AssayError.of(
            "E_NOTHING_SELECTED", f"the traces have no episode `{name}`", fix=did_you_mean(name, ids)
        )
    notices = [
        *compiled.notices,
        *reader.notices.values(),
        *compiled.misspellings(tools),
        *compiled.idle_notices(tools),
    ]
    return Explanation(explained, notices)


class _Standing:
    """What each listed rule has to say at the current step. A rule is asked again only if it may differ."""

    def __init__(self, policy: Policy, monitor: Monitor) -> None:
        self._monitor = monitor
        self._listed = [
            (rule, wiring)
            for rule, wiring in zip(policy.rules, policy.program.wirings, strict=True)
            if rule.listed
        ]
        self.slot_of = {wiring.index: slot for slot, (_, wiring) in enumerate(self._listed)}
        self._timed = [
            slot for slot, (rule, _) in enumerate(self._listed) if rule.type in ("eventually", "after")
        ]
        self._touched: dict[str, list[int]] = policy.touched_by
        self._known = policy.evaluations
        self._stale: Sequence[int] = range(len(self._listed))
        self._current: list[Any] = [None] * len(self._listed)

    def at(self, step: int, call: ToolCall) -> list[RuleEvaluation]:
        if (touched := self._touched.get(call.tool)) is None:
            wirings = self._monitor.program.concerning(call.tool)
            touched = self._touched[call.tool] = [
                self.slot_of[w.index] for w in wirings if w.index in self.slot_of
            ]
        current, known = self._current, self._known
        for slot in {*self._stale, *touched, *self._timed}:
            rule, wiring = self._listed[slot]
            state = wiring.state(self._monitor, step, call)
            if (evaluation := known.get((slot, state))) is None:
                text, context = wiring.describe(state)
                evaluation = RuleEvaluation(
                    rule.id, rule.type, "allowed", presentable(text), context, rule.location
                )
                if len(known) < 100_000:
                    known[slot, state] = evaluation
            current[slot] = evaluation
        self._stale = touched
        return current.copy()


def explain_episode(
    policy: Policy | None, episode: Episode, drafter: Drafter, keys: KeyCounter | None = None
) -> EpisodeExplanation:
    """One episode, step by step. Without a policy, that is just its calls."""
    hidden, calls = drafter.hidden(episode), episode.calls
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
        for n, c in enumerate(calls)
    ]
    # Most episodes hold nothing to mask or clip, and one look at all of it shows that.
    if hidden or not _is_presentable([(step.tool, step.args, step.result) for step in steps]):
        for step in steps:
            step.tool, step.args, step.result = (
                presentable(part, hidden) for part in (step.tool, step.args, step.result)
            )
    findings: list[Finding] = []
    at_end: list[RuleEvaluation] = []
    if policy is not None:
        monitor = policy.start(episode)
        standing = _Standing(policy, monitor)
        for step, call in zip(steps, calls, strict=True):
            monitor.advance(step.index, (call,))
            step.rules = standing.at(step.index, call)
        policy.finish(monitor, episode)
        keys = KeyCounter() if keys is None else keys
        findings = [
            drafter.violation(breach, episode).finding(subject_of(episode), keys)
            for breach in monitor.breaches
        ]
        at_end = list(_mark(policy, standing, steps, monitor.breaches, findings))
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


def _is_presentable(rows: list[Any]) -> bool:
    try:
        text = orjson.dumps(rows).decode()
    except orjson.JSONEncodeError:
        return False
    long = len(text) > SHOWN_CHARS and max([len(orjson.dumps(row)) for row in rows]) > SHOWN_CHARS
    return not (long or may_hold_secret(text))


def _mark(
    policy: Policy, standing: _Standing, steps: list[Step], breaches: list[Breach], findings: list[Finding]
) -> Iterator[RuleEvaluation]:
    """Put each breach on its step, and yield those that showed only at the end."""
    # A step's entries are those of the tool lists, then one for each listed rule, then any further failures.
    marked: dict[int, tuple[list[RuleEvaluation], list[RuleEvaluation], list[RuleEvaluation]]] = {}
    for breach, finding in zip(breaches, findings, strict=True):
        problem, verdict = breach.problem, _VERDICTS.get(finding.kind, "warning")
        rule_id, rule_type = (
            policy.rules[breach.rule][:2] if breach.rule >= 0 else ("whole_episode", "episode")
        )
        index = len(steps) - 1 if breach.at_end or problem.step is None else problem.step
        slot = standing.slot_of.get(breach.rule)
        context = steps[index].rules[slot].context if slot is not None and steps else None
        if breach.at_end and rule_type == "after" and context is not None:
            deadline = (problem.cause or 0) + context["within"]
            context = {"trigger": context["trigger"], "deadline": deadline, "trace_len": len(steps)}
        evaluation = RuleEvaluation(
            rule_id,
            rule_type,
            verdict,
            finding.message,
            context,
            problem.related,
            problem.cause,
            breach.at_end,
        )
        if breach.at_end:
            yield evaluation
        if steps:
            before, listed, after = marked.get(index) or marked.setdefault(
                index, ([], list(steps[index].rules), [])
            )
            if slot is not None and not breach.at_end and listed[slot].passed:
                listed[slot] = evaluation
            else:
                (before if slot is None and not breach.at_end else after).append(evaluation)
            steps[index].verdict = max(steps[index].verdict, verdict, key=_WORST_LAST.index)
    for index, (before, listed, after) in marked.items():
        step = steps[index]
        step.rules, step.place, step.item = [*before, *listed, *after], with_line(step.location), None
