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
    """Adds the rules and notices of one file to a policy. `ids` are all that are taken, in any of its files."""

    def __init__(self, node: Map | Seq, policy: Policy, errors: Errors) -> None:
        self.policy, self.errors = policy, errors
        self.aliases: Aliases = {}
        self.allows_errors = False
        self.earlier_ids = {rule.id for rule in policy.rules}
        self.ids = set(self.earlier_ids)
        self._from_file = node.document.text is not None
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
        keeps_its_name = rule is not None and rule.id is not None and name not in self.earlier_ids
        while rule_id in self.ids and not keeps_its_name:
            copies += 1
            rule_id = f"{name}_{copies}"
        self.ids.add(rule_id)
        info = RuleInfo(
            id=rule_id,
            type=kind,
            location=place,
            listed=rule is not None,
            tools=tuple(tools),
            forbids=tuple(forbids),
            rests_on=self.lines if self._from_file else (),
            allows_errors=self.allows_errors,
        )
        self.policy.rules.append(info)
        return Wiring(self.policy.program, rule_id, severity, rule.message if rule else None, place)

    def notice(self, node: Map, key: str, code: str, message: str, fix: str | None = None) -> None:
        self.policy.notices.append(node.finding(Invalid(message, code=code, fix=fix), key, "warning"))
