"""A policy under construction."""

from collections.abc import Iterable

from assay_core.model.errors import Invalid
from assay_core.model.finding import Severity
from assay_core.model.location import Location
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.structure import Errors
from assay_core.policy.model import Policy, RuleInfo
from assay_core.policy.monitor import Wiring
from assay_core.policy.operand import Aliases
from assay_core.policy.rule import Rule


class Builder:
    """Collects the rules, errors and notices of one policy."""

    def __init__(self, node: Map | Seq) -> None:
        self.policy, self.errors = Policy(node), Errors()
        self.aliases: Aliases = {}
        self.ids: set[str] = set()
        # The lines that the rule being added follows from.
        self.lines = node.frame("sequences") if isinstance(node, Map) else (Location(node.document.file),)

    def wiring(
        self,
        name: str,
        kind: str,
        place: Location | None,
        tools: Iterable[str] = (),
        *,
        forbids: Iterable[str] = (),
        severity: Severity = "error",
        rule: Rule | None = None,
    ) -> Wiring:
        rule_id, copies = name, 1
        while rule_id in self.ids and not (rule and rule.id):
            copies += 1
            rule_id = f"{name}_{copies}"
        self.ids.add(rule_id)
        self.policy.can_refuse = True
        self.policy.rules.append(
            RuleInfo(rule_id, kind, place, rule is not None, tuple(tools), tuple(forbids), self.lines)
        )
        return Wiring(self.policy.program, rule_id, severity, rule.message if rule else None, place)

    def notice(self, node: Map, key: str, code: str, message: str, fix: str | None = None) -> None:
        self.policy.notices.append(node.finding(Invalid(message, code=code, fix=fix), key, "warning"))
