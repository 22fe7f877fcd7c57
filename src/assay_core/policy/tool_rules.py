"""From the `tools`, `schemas`, `constraints` and `limits` of a policy file to rules."""

from collections.abc import Iterator, Sequence

from assay_core.model.errors import Invalid
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.errors import Errors
from assay_core.parsing.nodes import Map, Seq, not_enforced
from assay_core.parsing.schema import Schema
from assay_core.policy import arguments
from assay_core.policy.names import Names, require_possible
from assay_core.policy.operand import Operand
from assay_core.policy.rules.access import Allow, Args, Deny, RequiredArguments, ToolLists, Unconstrained
from assay_core.policy.rules.base import Rule
from assay_core.policy.sections import PolicyFile, ToolsSection


class ToolSections:
    """Reads those sections of one file. Each rule is given with its type."""

    def __init__(self, node: Map, file: PolicyFile, tools: ToolsSection, errors: Errors) -> None:
        self._node = node
        self._file = file
        self._tools = tools
        self._errors = errors
        self._aliases = file.aliases or {}
        self._constrained: set[str] = set()
        self.notices: list[Finding] = []
        self._lists = ToolLists(self._listed("deny") or {}, self._listed("allow"))

    def rules(self) -> Iterator[tuple[str, Rule]]:
        yield from self._list_rules()
        for kind, tool, schema, place in self._schemas():
            operand = self._operand(tool, place)
            self._constrained.update(operand.tools)
            if schema.constrains:
                yield kind, Args(tool=operand, schema=schema, lists=self._lists, location=place)
        for tool, names in (self._tools.require_args or {}).items():
            place = self._node["tools"]["require_args"].at(tool)
            operand = self._operand(tool, place)
            if names:
                yield "require_args", RequiredArguments(tool=operand, required=names, lists=self._lists, location=place)
        enforcement = self._file.enforcement
        if enforcement is not None and enforcement.unconstrained_tools != "allow":
            rule = Unconstrained(
                lists=self._lists,
                constrained=Names(self._constrained),
                severity="warning" if enforcement.unconstrained_tools == "warn" else "error",
                location=self._node["enforcement"].at("unconstrained_tools"),
            )
            yield "unconstrained", rule

    def _operand(self, name: str, place: Location) -> Operand:
        try:
            require_possible(name)
        except Invalid as error:
            self._errors.findings.append(self._node.document.finding(error, place))
        return Operand.of(name).expand(self._aliases)

    def _list_rules(self) -> Iterator[tuple[str, Rule]]:
        lists = self._lists
        if lists.deny:
            yield "deny", Deny(lists=lists, location=next(iter(lists.deny.values())))
        if lists.allow is not None and not {"*", "**"} & lists.allow.keys():
            holder = self._node if self._tools.allow is None else self._node["tools"]
            yield "allow", Allow(lists=lists, location=holder.at("allow"))
        for key in "max_tool_calls_total", "max_requests_total":
            if (most := getattr(self._file.limits, key, None)) is not None:
                from assay_core.policy.rules.count import Limit

                yield "limit", Limit(key=key, max=most, location=self._node["limits"].at(key))

    def _listed(self, key: str) -> dict[str, Location] | None:
        """The names and patterns of `allow` or `deny` from all its places; None if it stands nowhere."""
        inner = self._node.get("tools")
        places: list[tuple[str, Location]] = []
        is_written = False
        for section, parent in (self._tools, inner), (self._file, self._node):
            if isinstance(parent, Map) and parent.get(key) is not None:
                is_written = True
                places += self._names(parent, key, getattr(section, key) or ())
        if classes := getattr(self._tools, f"{key}_classes"):
            is_written = True
            places += self._members(self._node["tools"], f"{key}_classes", classes)
        found: dict[str, Location] = {}
        for name, place in places:
            if name:
                found.setdefault(name, place)
        return found if is_written else None

    def _names(self, parent: Map, key: str, entries: Sequence[str]) -> Iterator[tuple[str, Location]]:
        for n, entry in enumerate(entries):
            if entry:
                holder, place = (parent[key], n) if isinstance(parent[key], Seq) else (parent, key)
                self._errors.attempt(holder, place, require_possible, entry)
            for name in self._aliases.get(entry, (entry,)):
                yield name, parent.entry_at(key, n)

    def _members(self, parent: Map, key: str, classes: Sequence[str]) -> Iterator[tuple[str, Location]]:
        for n, name in enumerate(classes):
            members = [tool for tool, its in (self._file.tool_classes or {}).items() if name in its]
            if not members:
                message = f"no tool is in the class `{name}`"
                self.notices.append(not_enforced(parent, key, message, "add it under `tool_classes`"))
            for tool in members:
                yield tool, parent.entry_at(key, n)

    def _schemas(self) -> Iterator[tuple[str, str, Schema, Location]]:
        """Each way to write a schema: its type of rule, the tool, the schema and its place."""
        node = self._node
        constraints = self._constraints()
        replaced = {constraint.tool for constraint in constraints}
        for tool, schema in arguments.tool_schemas(node["schemas"], self._errors) if self._file.schemas else ():
            if tool in replaced:
                message = f"the constraint on `{tool}` replaces this schema"
                self.notices.append(not_enforced(node["schemas"], tool, message, "join the two in this schema"))
            else:
                yield "schema", tool, schema, node["schemas"].at(tool)
        for constraint in constraints:
            yield "constraint", *constraint
        for tool, value in (self._tools.arg_constraints or {}).items():
            parent = node["tools"]["arg_constraints"]
            if built := self._errors.attempt(parent, tool, arguments.per_argument_schema, value):
                yield "arg_constraints", tool, built, parent.at(tool)

    def _constraints(self) -> list[arguments.Constraint]:
        node = self._node
        given = self._file.constraints
        constraints = None
        if given is not None:
            constraints = self._errors.attempt(node, "constraints", arguments.constraints, given, self._errors)
        has_lists_at_root = self._file.version == "1.0" and ("allow" in node or "deny" in node)
        if constraints or has_lists_at_root:
            old = Invalid("this is upstream's version 1 policy form; it is enforced all the same", code="W_DEPRECATED")
            self.notices.append(node.finding(old, "constraints" if constraints else "version", "note"))
        return constraints or []
