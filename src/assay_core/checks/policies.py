"""Checks on the tool calls. Each is a small policy, run by the one policy engine."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from attrs import evolve

from assay_core.checks.context import CheckContext
from assay_core.checks.text import check_class, saw_nothing
from assay_core.model.episode import Episode
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.finding import Problem, Score
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.structure import Raw, wrong_type
from assay_core.policy.loader import compile_policy
from assay_core.policy.model import Policy


class PolicyCheck(NamedTuple):
    """`needs_calls`: without a call the check has seen nothing, rather than nothing wrong."""

    policies: tuple[Policy, ...]
    needs_calls: bool = False

    @property
    def reads_all_calls(self) -> bool:
        return True

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        tools, exercised, clean = {call.tool for call in episode.calls}, False, True
        for policy in self.policies:
            monitor = policy.check(episode)
            exercised = exercised or any(policy.exercised(tools, monitor.selected))
            for breach in [breach for breach in monitor.breaches if breach.problem.code != "W_TRACE_PARTIAL"]:
                clean = False
                yield evolve(breach.problem, value=[breach.problem.rule, breach.problem.value], rule=None)
        for notice in [notice for policy in self.policies for notice in policy.misspellings(tools)] if clean else ():
            yield Problem(notice.message, severity="note" if exercised else "warning", code=notice.code)
        if clean and self.needs_calls and not tools:
            yield from saw_nothing("the episode has no tool call to check")
        elif clean and not exercised:
            yield Score(1.0, exercised=False)
            yield Problem(
                "no call of the episode reached a rule of this check", severity="note", code="W_NOT_EXERCISED"
            )


def _policy(node: Any) -> Policy:
    if not isinstance(node, Map | Seq):
        raise wrong_type("a policy", node)
    return compile_policy(node)


def _checked(context: CheckContext, *policies: Policy, needs_calls: bool = False) -> PolicyCheck:
    if not any(policy.can_refuse for policy in policies):
        raise Ineffective("the policy refuses nothing", fix="give it a schema, a deny list or a rule")
    context.notices += [notice for policy in policies for notice in policy.notices]
    return PolicyCheck(policies, needs_calls)


@check_class
class ArgsValid:
    """Every call satisfies the policy: inline under `schema`, which wins, or in the file `policy`."""

    schema: Raw | None = None
    policy: str | None = None

    def prepare(self, context: CheckContext) -> PolicyCheck:
        if self.schema is not None:
            policy = _policy(self.schema)
        elif self.policy is not None:
            policy = context.load(self.policy, _policy, "E_POLICY_PARSE")
        else:
            raise Ineffective("the check has no schema", fix="add `schema:` or `policy:`")
        # Under an allow or deny list, making no call is a way to behave.
        return _checked(context, policy, needs_calls=all(w.subject is not None for w in policy.program.wirings))


@check_class
class SequenceValid:
    """The calls are exactly `sequence` and break none of the `rules`. Inline values win over the file's."""

    sequence: tuple[str, ...] | None = None
    rules: tuple[Raw, ...] | None = None
    policy: str | None = None

    def prepare(self, context: CheckContext) -> PolicyCheck:
        node, parts = context.node, []
        stored: Policy | None = context.load(self.policy, _policy, "E_POLICY_PARSE") if self.policy else None
        source = stored.sources[0] if stored else None
        exact = stored is not None and [rule.type for rule in stored.rules] == ["exact"]
        if self.sequence is not None:
            if not isinstance(node["sequence"], Seq):
                raise Invalid("`sequence` must be a list", key="sequence", fix="put the name in brackets")
            parts.append(compile_policy(node["sequence"]))
        if self.rules:
            # The file's aliases still hold for rules that are written here.
            aliases = source.get("aliases") if isinstance(source, Map) else None
            parts.append(compile_policy(node.holding({"sequences": node["rules"], "aliases": aliases})))
        if stored is not None and (self.sequence is None if exact else not self.rules):
            parts.append(stored)
        elif isinstance(source, Map):
            parts.append(compile_policy(source.without("sequences")))
        if not parts:
            raise Ineffective(
                "the check has no `sequence` and no `rules`", fix="add a rule, or `sequence: []` for no calls"
            )
        return _checked(context, *parts)


@check_class
class ToolBlocklist:
    """No call is of one of these tools. A name may be a `*` pattern."""

    blocked: tuple[str, ...]

    def prepare(self, context: CheckContext) -> PolicyCheck:
        if not any(self.blocked):
            raise Ineffective("`blocked` is empty", key="blocked", fix="list the tools that must not be called")
        return _checked(context, compile_policy(context.node.holding({"deny": context.node["blocked"]})))
