"""Checks on the tool calls. Each is a small policy, run by the one policy engine."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from assay_core.checks.context import CheckContext
from assay_core.checks.protocol import check_class, saw_nothing
from assay_core.model.episode import Episode, tools_of
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.finding import Problem, Score
from assay_core.model.shown import Shown
from assay_core.parsing.errors import wrong_type
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.scalars import Text
from assay_core.parsing.structure import Raw
from assay_core.policy.monitor import Monitor
from assay_core.policy.names import ToolNames
from assay_core.policy.policy import Policy
from assay_core.policy.rules.access import Deny, ToolLists
from assay_core.policy.spelling import misspellings


class PolicyCheck(NamedTuple):
    """`needs_calls`: without a call the check has seen nothing, rather than nothing wrong."""

    policies: tuple[Policy, ...]
    needs_calls: bool = False

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        monitors = [policy.monitor(episode).run() for policy in self.policies]
        # What holds of the episode as a whole is said for every check alike, by the judge.
        problems = [breach.problem for monitor in monitors for breach in monitor.breaches if breach.rule]
        for problem in problems:
            yield evolve(problem, value=[problem.rule, problem.value], rule=None)
        if not problems:
            yield from self._doubts(episode, monitors)

    def _doubts(self, episode: Episode, monitors: list[Monitor]) -> Iterator[Problem | Score]:
        """Why a pass may mean little."""
        tools = tools_of(episode.calls)
        is_exercised = any(
            len(policy.unexercised(tools, monitor.history.exercised)) < len(policy.rules)
            for policy, monitor in zip(self.policies, monitors, strict=True)
        )
        for policy in self.policies:
            shown = Shown()
            policy.observe(episode, tools, shown)
            yield from (evolve(slip, rule=None) for slip in misspellings(policy, shown))
        if self.needs_calls and not tools:
            yield from saw_nothing("the episode has no tool call to check")
        elif not is_exercised:
            yield Score(1.0, exercised=False)
            message = "no call of the episode reached a rule of this check"
            yield Problem(message, severity="note", code="W_NOT_EXERCISED")


def _checked(context: CheckContext, *policies: Policy, needs_calls: bool = False) -> PolicyCheck:
    if not any(policy.rules for policy in policies):
        raise Ineffective("the policy refuses nothing", fix="give it a schema, a deny list or a rule")
    context.resources.notices += [notice for policy in policies for notice in policy.notices]
    return PolicyCheck(policies, needs_calls)


@check_class
class ArgsValid:
    """Every call satisfies the policy: inline under `schema`, which wins, or in the file `policy`."""

    schema: Raw | None = None
    policy: str | None = None

    def prepare(self, context: CheckContext) -> PolicyCheck:
        if self.schema is not None:
            policy = context.resources.compile(self.schema)
        elif self.policy is not None:
            policy = context.load_policy(self.policy)
        else:
            raise Ineffective("the check has no schema", fix="add `schema:` or `policy:`")
        # Under an allow or deny list, making no call is a way to behave.
        return _checked(context, policy, needs_calls=all(rule.subject() is not None for rule in policy.rules))


@check_class
class SequenceValid:
    """The calls are exactly `sequence` and break none of the `rules`. Inline values win over the file's."""

    sequence: tuple[str, ...] | None = None
    rules: tuple[Raw, ...] | None = None
    policy: str | None = None

    def prepare(self, context: CheckContext) -> PolicyCheck:
        node = context.node
        stored = context.load_policy(self.policy) if self.policy else None
        parts = []
        if self.sequence is not None:
            if not isinstance(node["sequence"], Seq):
                raise Invalid("`sequence` must be a list", key="sequence", fix="put the name in brackets")
            parts.append(context.resources.compile(node["sequence"]))
        if self.rules:
            if not any(isinstance(rule, Map) for rule in node["rules"]):
                raise node["rules"].error(wrong_type("a rule such as `{type: require, tool: a}`", node["rules"][0]), 0)
            # The file's aliases still hold for rules that are written here.
            parts.append(context.resources.compile(node["rules"], stored.aliases[0] if stored else None))
        if stored is not None:
            parts.append(self._not_replaced(stored))
        if not parts:
            fix = "add a rule, or `sequence: []` for no calls"
            raise Ineffective("the check has no `sequence` and no `rules`", fix=fix)
        return _checked(context, *parts)

    def _not_replaced(self, stored: Policy) -> Policy:
        is_exact = [rule.origin.type for rule in stored.rules] == ["exact"]
        is_replaced = self.sequence is not None if is_exact else bool(self.rules)
        if not is_replaced:
            return stored
        kept = [rule for rule in stored.rules if not rule.origin.listed]
        return Policy(kept, stored.location, notices=stored.notices)


@check_class
class ToolBlocklist:
    """No call is of one of these tools. A name may be a `*` pattern."""

    blocked: ToolNames

    def prepare(self, context: CheckContext) -> PolicyCheck:
        if not any(self.blocked):
            raise Ineffective("`blocked` is empty", key="blocked", fix="list the tools that must not be called")
        places = {name: context.node.entry_at("blocked", n) for n, name in enumerate(self.blocked) if name}
        rule = Deny(id=Text("deny_list"), lists=ToolLists(places), location=next(iter(places.values())))
        return _checked(context, Policy([rule], context.node.at()))
