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


def _unique(name: str, taken: set[str]) -> str:
    unique, copies = name, 1
    while unique in taken:
        copies += 1
        unique = f"{name}_{copies}"
    return unique


class Builder:
    """Adds the rules and notices of one file to a policy. `ids` are those that this file has taken."""

    def __init__(self, node: Map | Seq, policy: Policy, errors: Errors) -> None:
        self.policy, self.errors = policy, errors
        self.aliases: Aliases = {}
        self.allows_errors = False
        self.ids: set[str] = set()
        self._ids_in_all_files = {rule.id for rule in policy.rules}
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
        own_id = name if rule is not None and rule.id else _unique(name, self.ids)
        self.ids.add(own_id)
        rule_id = _unique(own_id, self._ids_in_all_files)
        self._ids_in_all_files.add(rule_id)
        info = RuleInfo(
            id=rule_id,
            type=kind,
            location=place,
            listed=rule is not None,
            tools=tuple(tools),
            forbids=tuple(forbids),
            rests_on=self.lines if self._from_file else (),
            allows_errors=self.allows_errors,
            own_id=own_id,
        )
        self.policy.rules.append(info)
        return Wiring(self.policy.program, rule_id, severity, rule.message if rule else None, place)

    def notice(self, node: Map, key: str, code: str, message: str, fix: str | None = None) -> None:
        self.policy.notices.append(node.finding(Invalid(message, code=code, fix=fix), key, "warning"))
