"""One loader for every policy dialect."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from assay_core.model.errors import AssayError, Ineffective, Invalid
from assay_core.model.files import StrPath, display_path
from assay_core.model.finding import Severity
from assay_core.model.location import Location
from assay_core.parsing.documents import load_document
from assay_core.parsing.nodes import Document, Map, Seq, from_memory, is_anchor_holder
from assay_core.parsing.schema import KEYWORDS, Schema
from assay_core.parsing.spelling import nearest
from assay_core.parsing.structure import Errors, Text, class_reader, config_fields, member, unknown, wrong_type
from assay_core.policy import access, arguments
from assay_core.policy.access import ToolLists, Tools
from assay_core.policy.model import Policy, RuleInfo
from assay_core.policy.monitor import Wiring
from assay_core.policy.operand import Aliases, Operand, is_pattern, name_matches
from assay_core.policy.rule import Rule
from assay_core.policy.sections import RULES, UNENFORCED, UNENFORCED_UNDER_TOOLS, PolicyFile, ToolsSection

PolicyLike = StrPath | Mapping[str, Any] | Sequence[Any] | Policy


def load_policy(policy: PolicyLike) -> Policy:
    """Compile a policy from a path, a mapping or a list of rules. Raises `AssayError` with every error."""
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str | os.PathLike):
        node, file = load_document(policy, "E_POLICY_PARSE"), display_path(policy)
    else:
        node, file = from_memory(policy, Document("<policy>", "E_POLICY_PARSE")), "<policy>"
    if not isinstance(node, Map | Seq):
        fix = "write a mapping with `tools`, `schemas` or `sequences`"
        raise AssayError.of("E_POLICY_PARSE", f"{file} holds no policy", Location(file, 1), fix=fix)
    return compile_policy(node)


def compile_policy(node: Map | Seq) -> Policy:
    compiler = _Compiler(node)
    if isinstance(node, Seq):
        compiler.bare_list(node)
    elif is_schema_map(node):
        compiler.schema_map(node)
    else:
        compiler.policy_file(node)
    compiler.errors.raise_any()
    return compiler.policy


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


class _Compiler:
    def __init__(self, node: Map | Seq) -> None:
        self.policy, self.errors = Policy(node), Errors()
        self._aliases: Aliases = {}
        self._lists = ToolLists({}, None)
        self._constrained: set[str] = set()
        self._ids: set[str] = set()
        # The lines that the rule being added follows from.
        self._lines = node.frame("sequences") if isinstance(node, Map) else (Location(node.document.file),)

    def _wiring(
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
        while rule_id in self._ids and not (rule and rule.id):
            copies += 1
            rule_id = f"{name}_{copies}"
        self._ids.add(rule_id)
        self.policy.can_refuse = True
        self.policy.rules.append(
            RuleInfo(rule_id, kind, place, rule is not None, tuple(tools), tuple(forbids), self._lines)
        )
        return Wiring(self.policy.program, rule_id, severity, rule.message if rule else None, place)

    def _notice(self, node: Map, key: str, code: str, message: str, fix: str | None = None) -> None:
        self.policy.notices.append(node.finding(Invalid(message, code=code, fix=fix), key, "warning"))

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
        for tool, schema in arguments.tool_schemas(node, self.errors):
            self._add_schema(tool, schema, node.at(tool), "schema")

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
                self._notice(node, key, "W_NOT_ENFORCED", f"`{key}` is not a policy key and is not enforced")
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
            self.policy.name, self.policy.version = file.name or "", file.version or ""
            self.policy.on_error, self._aliases = file.on_error, file.aliases or {}
            self._check_aliases(node)
            self._tool_lists(node, file, tools)
            self._arguments(node, file, tools)
        if isinstance(node.get("sequences"), Seq):
            self._sequences(node["sequences"])

    def _pass_over(self, node: Map, keys: Sequence[str]) -> list[str]:
        for key in keys:
            if node.get(key):
                self._notice(
                    node, key, "W_NOT_ENFORCED", f"`{key}` is not enforced: only upstream's live proxy reads it"
                )
        return list(keys)

    def _check_aliases(self, node: Map) -> None:
        for name, members in self._aliases.items():
            self.policy.alias_members += members
            if not members:
                self.errors.add(node["aliases"], name, Ineffective(f"the alias `{name}` has no members"))
            for nested in [m for m in members if m != name and m in self._aliases and m not in self._aliases[m]]:
                message = f"`{nested}` in the alias `{name}` means a tool of that name: aliases do not nest"
                self._notice(node["aliases"], name, "W_NOT_ENFORCED", message, "list its members here")

    def _listed(self, node: Map, file: PolicyFile, tools: ToolsSection, key: str) -> dict[str, Location] | None:
        """The names and patterns of `allow` or `deny` from all its places; None if it stands nowhere."""
        found: dict[str, Location] | None = None
        for section, parent, field in (
            (tools, node.get("tools"), key),
            (file, node, key),
            (tools, node.get("tools"), f"{key}_classes"),
        ):
            if not isinstance(parent, Map) or parent.get(field) is None or (field != key and not parent[field]):
                continue
            found = found or {}
            for n, entry in enumerate(getattr(section, field) or ()):
                place = parent[field].at(n) if isinstance(parent[field], Seq) else parent.at(field)
                names: Sequence[str] = self._aliases.get(entry, (entry,))
                if field != key:
                    names = [tool for tool, classes in (file.tool_classes or {}).items() if entry in classes]
                    if not names:
                        self._notice(
                            parent,
                            field,
                            "W_NOT_ENFORCED",
                            f"no tool is in the class `{entry}`",
                            "add it under `tool_classes`",
                        )
                if "*" in entry[1:-1]:
                    self._notice(
                        parent,
                        field,
                        "W_NOT_ENFORCED",
                        f"the inner `*` of `{entry}` is a literal star",
                        "use `x*`, `*x` or `*x*`",
                    )
                found.update({name: place for name in names if name and name not in found})
        return found

    def _tool_lists(self, node: Map, file: PolicyFile, tools: ToolsSection) -> None:
        deny, allow = (self._listed(node, file, tools, key) for key in ("deny", "allow"))
        self._lists = lists = ToolLists(deny or {}, allow)
        if deny:
            access.wire_deny(self._wiring("deny_list", "deny", next(iter(deny.values())), deny, forbids=deny), lists)
        if allow is not None and not {"*", "**"} & allow.keys():
            place = node["tools"].at("allow") if tools.allow is not None else node.at("allow")
            access.wire_allow(self._wiring("allow_list", "allow", place, allow), lists)
        for name in "max_tool_calls_total", "max_requests_total":
            if (most := getattr(file.limits, name, None)) is not None:
                access.wire_limit(self._wiring(name, "limit", node["limits"].at(name)), most)

    def _arguments(self, node: Map, file: PolicyFile, tools: ToolsSection) -> None:
        constraints: list[tuple[str, Map | Seq, Any, Schema]] = []
        if file.constraints is not None:
            constraints = (
                self.errors.attempt(node, "constraints", list, arguments.constraints(file.constraints, self.errors))
                or []
            )
        if constraints or (file.version == "1.0" and ("allow" in node or "deny" in node)):
            message = "this is upstream's version 1 policy form; it is enforced all the same"
            self.policy.notices.append(
                node.finding(Invalid(message, code="W_DEPRECATED"), "constraints" if constraints else "version", "note")
            )
        for tool, schema in arguments.tool_schemas(node["schemas"], self.errors) if file.schemas else ():
            if any(tool == constrained for constrained, *_ in constraints):
                self._notice(
                    node["schemas"],
                    tool,
                    "W_NOT_ENFORCED",
                    f"the constraint on `{tool}` replaces this schema",
                    "join the two in this schema",
                )
            else:
                self._add_schema(tool, schema, node["schemas"].at(tool), "schema")
        for tool, parent, key, schema in constraints:
            self._add_schema(tool, schema, parent.at(key), "constraint")
        for tool, value in (tools.arg_constraints or {}).items():
            parent = node["tools"]["arg_constraints"]
            if built := self.errors.attempt(parent, tool, arguments.per_argument_schema, value):
                self._add_schema(tool, built, parent.at(tool), "arg_constraints")
        for tool, names in (tools.require_args or {}).items():
            if names:
                operand = Operand.of(tool).expand(self._aliases)
                place = node["tools"]["require_args"].at(tool)
                on = self._wiring(f"require_args_{tool.lower()}", "require_args", place, _names(operand))
                access.wire_required(on, self._permitted(operand), names)
        mode = file.enforcement.unconstrained_tools if file.enforcement else "allow"
        if mode != "allow":
            place, lists, covered = (node["enforcement"].at("unconstrained_tools"), self._lists, self._constrained)
            on = self._wiring(
                "unconstrained_tools", "unconstrained", place, severity="warning" if mode == "warn" else "error"
            )
            access.wire_unconstrained(
                on,
                Tools(
                    lambda tool: (
                        lists.permits(tool) and tool not in covered and not any(name_matches(p, tool) for p in covered)
                    )
                ),
            )

    def _permitted(self, operand: Operand) -> Tools:
        """A call that the lists refuse has its finding already; its arguments are not looked at."""
        lists = self._lists
        return Tools(lambda tool: operand.match(tool) is True and lists.permits(tool), operand.names)

    def _add_schema(self, tool: str, schema: Schema, place: Location, kind: str) -> None:
        from assay_core.policy.dataflow import schema_check

        operand = Operand.of(tool).expand(self._aliases)
        self._constrained.update(_names(operand))
        if schema.constrains:
            on = self._wiring(f"{kind}_{tool.lower()}", kind, place, _names(operand))
            on.subject = self._permitted(operand)
            on.check(on.subject, schema_check(on, schema))

    def _sequences(self, node: Seq) -> None:
        rules = {n: self.errors.attempt(node, n, _read_rule, item) for n, item in enumerate(node)}
        for n, rule in rules.items():
            if rule is not None and rule.id is not None:
                if rule.id in self._ids:
                    self.errors.add(
                        node[n], "id", Invalid(f"another rule has the id `{rule.id}`", fix="give each rule its own id")
                    )
                self._ids.add(rule.id)
        frame = self._lines
        for n, rule in rules.items():
            if rule is not None:
                self._lines = (*frame, node[n].span())
                self.errors.attempt(node[n], None, self._add_rule, rule.with_aliases(self._aliases))
                written = [name for operand in rule.operands() for name in _names(operand) if "*" in name[1:-1]]
                for text in written + (
                    [node[n]["pattern"]] if rule.type == "blocklist" and is_pattern(str(node[n]["pattern"])) else []
                ):
                    fix = "`blocklist` takes a plain substring; elsewhere use `x*`, `*x` or `*x*`"
                    self._notice(node[n], "pattern", "W_NOT_ENFORCED", f"the `*` in `{text}` is a literal star", fix)

    def _add_rule(self, rule: Rule) -> None:
        tools = [name for operand in rule.operands() for name in _names(operand) if name != "*"]
        forbidden = rule.forbids()
        on = self._wiring(
            rule.id or rule.default_id().lower(),
            rule.type,
            rule.location,
            tools or getattr(rule, "names", ()),
            forbids=_names(forbidden) if forbidden else (),
            severity=rule.severity,
            rule=rule,
        )
        rule.wire(on)
        if rule.type == "never_flows":
            self.policy.secrets.append(getattr(rule, "pattern"))  # noqa: B009


def _names(operand: Operand) -> list[str]:
    return [choice.name for choice in operand.choices]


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
