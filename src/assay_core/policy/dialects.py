"""From one policy file, in any of its dialects, to a list of rules."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.errors import Errors, unknown, wrong_type
from assay_core.parsing.nodes import Map, Seq, is_anchor_holder, not_enforced
from assay_core.parsing.scalars import Text
from assay_core.parsing.schema import KEYWORDS
from assay_core.parsing.spelling import nearest
from assay_core.parsing.structure import class_reader, config_fields, member, registered_class
from assay_core.policy import arguments
from assay_core.policy.names import require_possible
from assay_core.policy.operand import Aliases, Operand
from assay_core.policy.rules.access import Args
from assay_core.policy.rules.base import Origin, Rule
from assay_core.policy.sections import UNENFORCED, UNENFORCED_UNDER_TOOLS, PolicyFile, ToolsSection
from assay_core.policy.tool_rules import ToolSections

if TYPE_CHECKING:
    from assay_core.policy.facts import Fact

RuleTypes = Mapping[str, type[Rule]]


def is_schema_map(node: Map) -> bool:
    """Whether the root's keys are tools, each with its schema. A tool may be called `name` or `version`."""
    labels = ("name", "version", "description", "metadata")
    known = {*config_fields(PolicyFile), *UNENFORCED}
    if any(key in known and not (key in labels and isinstance(value, Map)) for key, value in node.items()):
        return False
    # Upstream reads `{tool: {}}` as a map that constrains nothing.
    return (
        all(value in ({}, True) for value in node.values())
        or any(isinstance(value, Map) and not KEYWORDS.isdisjoint(value) for value in node.values())
        or not KEYWORDS.isdisjoint(node)
    )


def unique(name: str, taken: Container[str]) -> str:
    """The name, numbered if it is taken."""
    numbered = name
    copies = 1
    while numbered in taken:
        copies += 1
        numbered = f"{name}_{copies}"
    return numbered


def _tool_name(node: Seq, index: int) -> str:
    return require_possible(member(node, index, Text))


class PolicyPart:
    """What one file or mapping holds. Its rules have the ids that they would have in a policy of it alone.

    `used_types` are the classes that were taken from `rule_types`.
    """

    def __init__(self, node: Map | Seq, rule_types: RuleTypes, errors: Errors, aliases: Aliases | None = None) -> None:
        self.name = ""
        self.version = ""
        self.aliases = aliases or {}
        self.rules: list[Rule] = []
        self.notices: list[Finding] = []
        self.used_types: dict[str, type[Rule]] = {}
        self._rule_types = rule_types
        self._errors = errors
        self._facts: dict[str, Fact] = {}
        self._ids: set[str] = set()
        self._allows_errors = False
        self._is_file = node.document.text is not None
        # The lines that every rule follows from.
        self._frame = node.frame("sequences") if isinstance(node, Map) else (Location(node.document.file),)
        if isinstance(node, Seq):
            self._read_list(node)
        elif is_schema_map(node):
            self._read_schema_map(node)
        else:
            self._read_sections(node)

    def _add(self, kind: str, rule: Rule, *own_lines: Location, listed: bool = False) -> None:
        rests_on = (*self._frame, *own_lines) if self._is_file else ()
        origin = Origin(type=kind, listed=listed, rests_on=rests_on, allows_errors=self._allows_errors)
        rule_id = rule.id or unique(rule.but(origin=origin).default_id().lower(), self._ids)
        self._ids.add(rule_id)
        self.rules.append(rule.but(id=Text(rule_id), origin=origin._replace(own_id=rule_id)))

    def _read_list(self, node: Seq) -> None:
        if any(isinstance(item, Map) for item in node):
            self._read_rules(node)
            return
        names = tuple(self._errors.attempt(node, n, _tool_name, node, n) or "" for n in range(len(node)))
        from assay_core.policy.rules.sequence import ExactOrder

        self._add("exact", ExactOrder(names=names, location=node.at()), listed=True)

    def _read_schema_map(self, node: Map) -> None:
        for key, value in node.items():
            is_schema = isinstance(value, Map) and not KEYWORDS.isdisjoint(value)
            if key in KEYWORDS and key != "$defs" and not is_schema:
                fix = "put the schema under the name of its tool: `my_tool: {type: object, ...}`"
                self._errors.add(node, key, Invalid("this is one schema, not a map from tool to schema", fix=fix))
                return
        for tool, schema in arguments.tool_schemas(node, self._errors):
            self._errors.attempt(node, tool, require_possible, tool)
            if schema.constrains:
                self._add("schema", Args(tool=Operand.of(tool), schema=schema, location=node.at(tool)))

    def _read_sections(self, node: Map) -> None:
        skipped = [*self._pass_over(node, UNENFORCED), *filter(is_anchor_holder, node)]
        skipped += self._labels(node, skipped)
        file = self._errors.attempt(node, None, class_reader(PolicyFile), node, " in the policy", skipped)
        tools = self._tools_section(node)
        if file is not None:
            self.name = file.name or ""
            self.version = file.version or ""
            self.aliases = file.aliases or {}
            self._allows_errors = file.on_error == "allow"
            self._check_aliases(node)
            if file.facts:
                self._read_facts(node["facts"])
            sections = ToolSections(node, file, tools, self._errors)
            for kind, rule in sections.rules():
                self._add(kind, rule)
            self.notices += sections.notices
        if isinstance(node.get("sequences"), Seq):
            self._read_rules(node["sequences"])

    def _labels(self, node: Map, skipped: Sequence[str]) -> list[str]:
        """Upstream ignores an unknown key. A label does no harm, but a section would be a silent hole."""
        known = list(config_fields(PolicyFile))
        labels = []
        for key, value in node.items():
            is_foreign = key not in known and key not in skipped and key not in self._rule_types
            if is_foreign and isinstance(value, str) and nearest(key, known) is None:
                self.notices.append(not_enforced(node, key, f"`{key}` is not a policy key and is not enforced"))
                labels.append(key)
        return labels

    def _tools_section(self, node: Map) -> ToolsSection:
        inner = node.get("tools")
        if inner is None:
            return ToolsSection()
        unread = self._pass_over(inner, UNENFORCED_UNDER_TOOLS) if isinstance(inner, Map) else ()
        tools = self._errors.attempt(node, "tools", class_reader(ToolsSection), inner, " under `tools`", unread)
        return tools or ToolsSection()

    def _pass_over(self, node: Map, keys: Sequence[str]) -> Sequence[str]:
        for key in keys:
            if node.get(key):
                message = f"`{key}` is not enforced: only upstream's live proxy reads it"
                self.notices.append(not_enforced(node, key, message))
        return keys

    def _check_aliases(self, node: Map) -> None:
        aliases = self.aliases
        for name, members in aliases.items():
            if not members:
                self._errors.add(node["aliases"], name, Ineffective(f"the alias `{name}` has no members"))
            for nested in members:
                self._errors.attempt(node["aliases"], name, require_possible, nested)
                if nested != name and nested in aliases and nested not in aliases[nested]:
                    message = f"`{nested}` in the alias `{name}` means a tool of that name: aliases do not nest"
                    self.notices.append(not_enforced(node["aliases"], name, message, "list its members here"))

    def _read_facts(self, node: Map) -> None:
        from assay_core.policy.facts import Fact, require_fact_name

        for name, written in node.items():
            self._errors.attempt(node, name, require_fact_name, name)
            fact = self._errors.attempt(node, name, class_reader(Fact), written, f" in the fact `{name}`")
            if fact is not None:
                self._facts[name] = Fact(from_=fact.from_.expand(self.aliases), each=fact.each, key=fact.key)
        # Otherwise each expression that reads a faulty fact would be reported too.
        self._errors.raise_any()

    def _read_rules(self, node: Seq) -> None:
        read = [(item, self._errors.attempt(node, n, self._read_rule, item)) for n, item in enumerate(node)]
        rules = [(item, rule) for item, rule in read if rule is not None]
        # Ids that are written come first, so that none which is made up takes one.
        for item, rule in rules:
            if rule.id in self._ids:
                clash = Invalid(f"another rule has the id `{rule.id}`", fix="give each rule its own id")
                self._errors.add(item, "id", clash)
            if rule.id:
                self._ids.add(rule.id)
        for item, rule in rules:
            expanded = rule.with_aliases(self.aliases).with_facts(self._facts)
            self._errors.attempt(item, None, expanded.validate)
            self._add(item["type"], expanded, item.span(), listed=True)

    def _read_rule(self, node: Any) -> Rule:
        if not isinstance(node, Map):
            raise wrong_type("a rule such as `{type: before, first: a, then: b}`", node)
        kind = node.get("type")
        if not isinstance(kind, str):
            raise Invalid("the rule has no `type`", fix="add `type:` with one of: " + ", ".join(self._rule_types))
        if kind not in self._rule_types:
            raise node.error(unknown("rule type", kind, self._rule_types), "type")
        cls = registered_class(node, "rule", self._rule_types, kind, Rule)
        self.used_types[kind] = cls
        rule: Rule = class_reader(cls)(node, f" in a `{kind}` rule", ("type",))
        return rule
