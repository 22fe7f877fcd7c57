"""From the `tools`, `schemas`, `constraints` and `limits` of a policy file to rules."""

from collections.abc import Sequence
from typing import Any

from assay_core.model.errors import Invalid
from assay_core.model.location import Location
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.schema import Schema
from assay_core.policy import access, arguments
from assay_core.policy.access import ToolLists, Tools
from assay_core.policy.builder import Builder
from assay_core.policy.operand import Names, Operand
from assay_core.policy.sections import PolicyFile, ToolsSection


class ToolRules:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._lists = ToolLists({}, None)
        self._constrained: set[str] = set()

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
                names: Sequence[str] = self._builder.aliases.get(entry, (entry,))
                if field != key:
                    names = [tool for tool, classes in (file.tool_classes or {}).items() if entry in classes]
                    if not names:
                        self._builder.notice(
                            parent,
                            field,
                            "W_NOT_ENFORCED",
                            f"no tool is in the class `{entry}`",
                            "add it under `tool_classes`",
                        )
                if "*" in entry[1:-1]:
                    self._builder.notice(
                        parent,
                        field,
                        "W_NOT_ENFORCED",
                        f"the inner `*` of `{entry}` is a literal star",
                        "use `x*`, `*x` or `*x*`",
                    )
                found.update({name: place for name in names if name and name not in found})
        return found

    def add_lists(self, node: Map, file: PolicyFile, tools: ToolsSection) -> None:
        deny, allow = (self._listed(node, file, tools, key) for key in ("deny", "allow"))
        self._lists = lists = ToolLists(deny or {}, allow)
        if deny:
            access.wire_deny(
                self._builder.wiring("deny_list", "deny", next(iter(deny.values())), deny, forbids=deny), lists
            )
        if allow is not None and not {"*", "**"} & allow.keys():
            place = node["tools"].at("allow") if tools.allow is not None else node.at("allow")
            access.wire_allow(self._builder.wiring("allow_list", "allow", place, allow), lists)
        for name in "max_tool_calls_total", "max_requests_total":
            if (most := getattr(file.limits, name, None)) is not None:
                access.wire_limit(self._builder.wiring(name, "limit", node["limits"].at(name)), most)

    def add_arguments(self, node: Map, file: PolicyFile, tools: ToolsSection) -> None:
        constraints: list[tuple[str, Map | Seq, Any, Schema]] = []
        if file.constraints is not None:
            constraints = (
                self._builder.errors.attempt(
                    node, "constraints", list, arguments.constraints(file.constraints, self._builder.errors)
                )
                or []
            )
        if constraints or (file.version == "1.0" and ("allow" in node or "deny" in node)):
            message = "this is upstream's version 1 policy form; it is enforced all the same"
            self._builder.policy.notices.append(
                node.finding(Invalid(message, code="W_DEPRECATED"), "constraints" if constraints else "version", "note")
            )
        replaced = {tool for tool, *_ in constraints}
        for tool, schema in arguments.tool_schemas(node["schemas"], self._builder.errors) if file.schemas else ():
            if tool in replaced:
                self._builder.notice(
                    node["schemas"],
                    tool,
                    "W_NOT_ENFORCED",
                    f"the constraint on `{tool}` replaces this schema",
                    "join the two in this schema",
                )
            else:
                self.add_schema(tool, schema, node["schemas"].at(tool), "schema")
        for tool, parent, key, schema in constraints:
            self.add_schema(tool, schema, parent.at(key), "constraint")
        for tool, value in (tools.arg_constraints or {}).items():
            parent = node["tools"]["arg_constraints"]
            if built := self._builder.errors.attempt(parent, tool, arguments.per_argument_schema, value):
                self.add_schema(tool, built, parent.at(tool), "arg_constraints")
        for tool, names in (tools.require_args or {}).items():
            if names:
                operand = Operand.of(tool).expand(self._builder.aliases)
                place = node["tools"]["require_args"].at(tool)
                on = self._builder.wiring(f"require_args_{tool.lower()}", "require_args", place, operand.written)
                access.wire_required(on, self._permitted(operand), names)
        mode = file.enforcement.unconstrained_tools if file.enforcement else "allow"
        if mode != "allow":
            place, lists, covered = node["enforcement"].at("unconstrained_tools"), self._lists, Names(self._constrained)
            on = self._builder.wiring(
                "unconstrained_tools", "unconstrained", place, severity="warning" if mode == "warn" else "error"
            )
            access.wire_unconstrained(on, Tools(lambda tool: lists.permits(tool) and tool not in covered))

    def _permitted(self, operand: Operand) -> Tools:
        """A call that the lists refuse has its finding already; its arguments are not looked at."""
        lists = self._lists
        return Tools(lambda tool: operand.match(tool) is True and lists.permits(tool), operand.names)

    def add_schema(self, tool: str, schema: Schema, place: Location, kind: str) -> None:
        from assay_core.policy.dataflow import schema_check

        operand = Operand.of(tool).expand(self._builder.aliases)
        self._constrained.update(operand.written)
        if schema.constrains:
            on = self._builder.wiring(f"{kind}_{tool.lower()}", kind, place, operand.written)
            on.subject = self._permitted(operand)
            on.check(on.subject, schema_check(on, schema))
