"""One loader for every policy dialect."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from assay_core.model.errors import AssayError, Ineffective, Invalid
from assay_core.model.files import StrPath, display_path
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.documents import load_document
from assay_core.parsing.nodes import Document, Map, Seq, from_memory, is_anchor_holder
from assay_core.parsing.schema import KEYWORDS
from assay_core.parsing.spelling import nearest
from assay_core.parsing.structure import Errors, Text, class_reader, config_fields, member, unknown, wrong_type
from assay_core.policy import arguments
from assay_core.policy.builder import Builder
from assay_core.policy.model import Policy
from assay_core.policy.operand import is_pattern
from assay_core.policy.rule import Rule
from assay_core.policy.sections import RULES, UNENFORCED, UNENFORCED_UNDER_TOOLS, PolicyFile, ToolsSection
from assay_core.policy.tool_rules import ToolRules

PolicyLike = StrPath | Mapping[str, Any] | Sequence[Any] | Policy


def load_policy(policy: PolicyLike) -> Policy:
    """Compile a policy from a path, a mapping or a list of rules; or from a list of policies, which all apply.

    Raises `AssayError` with every error.
    """
    if isinstance(policy, Policy):
        return policy
    sources: list[Map | Seq] = []
    faults: list[Finding] = []
    for part in policies_in(policy):
        try:
            sources += part.sources if isinstance(part, Policy) else [_read(part)]
        except AssayError as error:
            faults += error.findings
    if faults:
        raise AssayError(faults)
    return compile_policy(*sources)


def policies_in(given: PolicyLike) -> list[PolicyLike]:
    """The policies of a list of them, each file once. A list of rules or of tools' names is one policy."""
    if not isinstance(given, list | tuple) or isinstance(given, Seq) or not _lists_policies(given):
        return [given]
    distinct: dict[object, PolicyLike] = {}
    for part in given:
        distinct.setdefault(os.path.realpath(part) if isinstance(part, str | os.PathLike) else id(part), part)
    return list(distinct.values())


def _lists_policies(items: Sequence[Any]) -> bool:
    if any(isinstance(item, Mapping) and isinstance(item.get("type"), str) for item in items):
        return False
    has_file_name = any(str(item).lower().endswith((".yaml", ".yml", ".json")) for item in items)
    return has_file_name or any(isinstance(item, os.PathLike | Mapping | list | Policy) for item in items)


def _read(policy: Any) -> Map | Seq:
    if isinstance(policy, Map | Seq):
        return policy
    if isinstance(policy, str | os.PathLike):
        node, file = load_document(policy, "E_POLICY_PARSE"), display_path(policy)
    else:
        node, file = from_memory(policy, Document("<policy>", "E_POLICY_PARSE")), "<policy>"
    if not isinstance(node, Map | Seq):
        fix = "write a mapping with `tools`, `schemas` or `sequences`"
        raise AssayError.of("E_POLICY_PARSE", f"{file} holds no policy", Location(file, 1), fix=fix)
    return node


def compile_policy(*sources: Map | Seq) -> Policy:
    """One policy with the rules of every source. Aliases, lists and `on_error` hold only in their own."""
    policy, errors = Policy(sources), Errors()
    for node in sources:
        rules_before = len(policy.rules)
        compiler = _Compiler(node, policy, errors)
        if isinstance(node, Seq):
            compiler.bare_list(node)
        elif is_schema_map(node):
            compiler.schema_map(node)
        else:
            compiler.policy_file(node)
        if len(policy.rules) == rules_before:
            policy.toothless.append(node)
    errors.raise_any()
    return policy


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


class _Compiler(Builder):
    def bare_list(self, node: Seq) -> None:
        if any(isinstance(item, Map) for item in node):
            self._sequences(node)
            return
        from assay_core.policy.ordering import ExactOrder

        names = tuple(self.errors.attempt(node, n, member, node, n, Text) or Text("") for n in range(len(node)))
        self._add_rule(ExactOrder(names=names, location=node.at()))

    def schema_map(self, node: Map) -> None:
        bare = [
            key
            for key, value in node.items()
            if key in KEYWORDS and key != "$defs" and not (isinstance(value, Map) and KEYWORDS & value.keys())
        ]
        if bare:
            fix = "put the schema under the name of its tool: `my_tool: {type: object, ...}`"
            self.errors.add(node, bare[0], Invalid("this is one schema, not a map from tool to schema", fix=fix))
            return
        rules = ToolRules(self)
        for tool, schema in arguments.tool_schemas(node, self.errors):
            rules.add_schema(tool, schema, node.at(tool), "schema")

    def policy_file(self, node: Map) -> None:
        skipped = self._pass_over(node, UNENFORCED) + [key for key in node if is_anchor_holder(key)]
        known = list(config_fields(PolicyFile))
        for key, value in node.items():
            # Upstream ignores such a key. A label does no harm, but a section would be a silent hole.
            if (
                isinstance(value, str)
                and key not in (*known, *skipped)
                and nearest(key, known) is None
                and key not in RULES
            ):
                self.notice(node, key, "W_NOT_ENFORCED", f"`{key}` is not a policy key and is not enforced")
                skipped.append(key)
        file = self.errors.attempt(node, None, class_reader(PolicyFile), node, " in the policy", skipped)
        inner: Any = node.get("tools")
        tools = ToolsSection()
        if inner is not None:
            unread = self._pass_over(inner, UNENFORCED_UNDER_TOOLS) if isinstance(inner, Map) else []
            tools = (
                self.errors.attempt(node, "tools", class_reader(ToolsSection), inner, " under `tools`", unread) or tools
            )
        if file is not None:
            self.policy.name = " + ".join(filter(None, [self.policy.name, file.name]))
            self.policy.version = self.policy.version or file.version or ""
            self.allows_errors = file.on_error == "allow"
            self.aliases = file.aliases or {}
            self._check_aliases(node)
            rules = ToolRules(self)
            rules.add_lists(node, file, tools)
            rules.add_arguments(node, file, tools)
        if isinstance(node.get("sequences"), Seq):
            self._sequences(node["sequences"])

    def _pass_over(self, node: Map, keys: Sequence[str]) -> list[str]:
        for key in keys:
            if node.get(key):
                self.notice(
                    node, key, "W_NOT_ENFORCED", f"`{key}` is not enforced: only upstream's live proxy reads it"
                )
        return list(keys)

    def _check_aliases(self, node: Map) -> None:
        for name, members in self.aliases.items():
            self.policy.alias_members += members
            if not members:
                self.errors.add(node["aliases"], name, Ineffective(f"the alias `{name}` has no members"))
            for nested in [m for m in members if m != name and m in self.aliases and m not in self.aliases[m]]:
                message = f"`{nested}` in the alias `{name}` means a tool of that name: aliases do not nest"
                self.notice(node["aliases"], name, "W_NOT_ENFORCED", message, "list its members here")

    def _sequences(self, node: Seq) -> None:
        rules = {n: self.errors.attempt(node, n, _read_rule, item) for n, item in enumerate(node)}
        for n, rule in rules.items():
            if rule is not None and rule.id is not None:
                if rule.id in self.ids:
                    self.errors.add(
                        node[n], "id", Invalid(f"another rule has the id `{rule.id}`", fix="give each rule its own id")
                    )
                self.ids.add(rule.id)
        frame = self.lines
        for n, rule in rules.items():
            if rule is not None:
                self.lines = (*frame, node[n].span())
                self.errors.attempt(node[n], None, self._add_rule, rule.with_aliases(self.aliases))
                written = [name for operand in rule.operands() for name in operand.written if "*" in name[1:-1]]
                for text in written + (
                    [node[n]["pattern"]] if rule.type == "blocklist" and is_pattern(str(node[n]["pattern"])) else []
                ):
                    fix = "`blocklist` takes a plain substring; elsewhere use `x*`, `*x` or `*x*`"
                    self.notice(node[n], "pattern", "W_NOT_ENFORCED", f"the `*` in `{text}` is a literal star", fix)

    def _add_rule(self, rule: Rule) -> None:
        tools = [name for operand in rule.operands() for name in operand.written if name != "*"]
        forbidden = rule.forbids()
        on = self.wiring(
            rule.id or rule.default_id().lower(),
            rule.type,
            rule.location,
            tools or getattr(rule, "names", ()),
            forbids=forbidden.written if forbidden else (),
            severity=rule.severity,
            rule=rule,
        )
        rule.wire(on)
        if rule.type == "never_flows":
            self.policy.secrets.append(getattr(rule, "pattern"))  # noqa: B009


def _read_rule(node: Any) -> Rule:
    if not isinstance(node, Map):
        raise wrong_type("a rule such as `{type: before, first: a, then: b}`", node)
    kind = node.get("type")
    if not isinstance(kind, str):
        raise Invalid("the rule has no `type`", fix="add `type:` with one of: " + ", ".join(RULES))
    if kind not in RULES:
        raise node.error(unknown("rule type", kind, RULES), "type")
    rule: Rule = class_reader(RULES[kind])(node, f" in a `{kind}` rule", ("type",))
    return rule
