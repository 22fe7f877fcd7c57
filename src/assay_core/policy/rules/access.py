"""Rules about which tools may be called at all, and with which arguments."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from attrs import field

from assay_core.model.episode import Tool, ToolCall
from assay_core.model.errors import Ineffective
from assay_core.model.finding import Problem
from assay_core.model.location import Location
from assay_core.parsing.scalars import Text
from assay_core.parsing.schema import Schema, list_errors, summarise
from assay_core.parsing.schema_names import unreported_names
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.names import Names, require_possible
from assay_core.policy.operand import Calls, Operand, ToolsWhere, unnamed_arguments
from assay_core.policy.rules.base import SEQUENCE_VIOLATION, CallRule


class ToolLists:
    """A file's names and patterns, with the line of each. `allow` is None when all that is not denied is allowed."""

    def __init__(self, deny: Mapping[str, Location], allow: Mapping[str, Location] | None = None) -> None:
        self.deny = deny
        self.allow = allow
        self._denied = Names(deny)
        self._allowed = Names(allow or (), exact=True)

    def denied_at(self, tool: Tool) -> Location | None:
        name = self._denied.find(tool)
        return None if name is None else self.deny[name]

    def is_denied(self, tool: Tool) -> bool:
        return tool in self._denied

    def is_unlisted(self, tool: Tool) -> bool:
        """Whether the tool is refused only for not being on the allow list."""
        return self.allow is not None and tool not in self._allowed and not self.is_denied(tool)

    def permits(self, tool: Tool) -> bool:
        return not (self.is_denied(tool) or self.is_unlisted(tool))

    def permitted_among(self, operand: Operand) -> Calls:
        """A call that the lists refuse has its finding already; its arguments are not looked at."""
        return ToolsWhere(lambda tool: operand.match(tool) is True and self.permits(tool), operand.names)


@config_class
class Deny(CallRule):
    lists: ToolLists

    def default_id(self) -> str:
        return "deny_list"

    def judged_calls(self) -> Sequence[Calls]:
        return (ToolsWhere(self.lists.is_denied),)

    def named_tools(self) -> Sequence[str]:
        return list(self.lists.deny)

    def forbidden_tools(self) -> Sequence[str]:
        return list(self.lists.deny)

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        place = self.lists.denied_at(call.full_tool)
        yield Problem(f"`{call.tool}` is denied", code="E_TOOL_DENIED", actual=call.tool, related=place)


@config_class
class Allow(CallRule):
    lists: ToolLists

    def default_id(self) -> str:
        return "allow_list"

    def judged_calls(self) -> Sequence[Calls]:
        return (ToolsWhere(self.lists.is_unlisted),)

    def named_tools(self) -> Sequence[str]:
        return self._allowed

    def spelt_tools(self) -> Sequence[str]:
        """What an allow list misspells is refused, so it cannot go unnoticed."""
        return ()

    @cached_property
    def _allowed(self) -> list[str]:
        return list(self.lists.allow or ())

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        message = f"`{call.tool}` is not on the allow list"
        yield Problem(message, code="E_TOOL_NOT_ALLOWED", expected=self._allowed, actual=call.tool)


@config_class
class Blocklist(CallRule):
    """No tool's name contains `pattern`."""

    pattern: Text

    def validate(self) -> None:
        if not self.pattern:
            raise Ineffective("the pattern is empty", key="pattern", fix="write part of a tool's name")
        require_possible(self.pattern.strip() or self.pattern)

    def default_id(self) -> str:
        return f"blocklist_{self.pattern}"

    def spelt_tools(self) -> Sequence[str]:
        return [f"*{self.pattern}*"]

    def judged_calls(self) -> Sequence[Calls]:
        return (ToolsWhere(Names(self.spelt_tools()).__contains__),)

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        message = f"`{call.tool}` is blocked: its name contains `{self.pattern}`"
        yield Problem(message, code=SEQUENCE_VIOLATION, actual=call.tool, fix="stop the agent from calling this tool")

    def describe(self, history: History, step: int, call: ToolCall) -> str:
        return f"the name does not contain `{self.pattern}`"


@config_class
class Unconstrained(CallRule):
    """Every tool that the lists let through is among those that have a schema."""

    lists: ToolLists
    constrained: Names

    def default_id(self) -> str:
        return "unconstrained_tools"

    def judged_calls(self) -> Sequence[Calls]:
        return (ToolsWhere(lambda tool: self.lists.permits(tool) and tool not in self.constrained),)

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        message = f"`{call.tool}` has no schema for its arguments"
        yield Problem(message, code="E_TOOL_UNCONSTRAINED", actual=call.tool)


@config_class
class AboutArguments(CallRule):
    """A rule on the arguments of `tool`, in the calls that its file's lists let through."""

    tool: Operand
    lists: ToolLists | None = field(default=None, metadata={"internal": True})

    def default_id(self) -> str:
        return f"{self.origin.type}_{self.tool.label}"

    @cached_property
    def _calls(self) -> Calls:
        return self.tool if self.lists is None else self.lists.permitted_among(self.tool)

    def subject(self) -> Calls:
        return self._calls

    def judged_calls(self) -> Sequence[Calls]:
        return (self._calls,)


@config_class
class RequiredArguments(AboutArguments):
    required: tuple[str, ...]

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        args = call.require_args()
        missing = [name for name in self.required if not isinstance(args, dict) or name not in args]
        if missing:
            listed = ", ".join(f"`{name}`" for name in missing)
            yield Problem(
                f"`{call.tool}` lacks the required argument {listed}",
                code="E_ARG_SCHEMA",
                expected=self.required,
                actual=args,
                value=missing,
                fix="make the agent send these arguments",
            )


@config_class
class Args(AboutArguments):
    """The arguments of `tool` satisfy a JSON Schema."""

    schema: Schema

    def validate(self) -> None:
        if not self.schema.constrains:
            fix = "add a constraint such as `required`"
            raise Ineffective("the schema accepts any arguments", key="schema", fix=fix)
        if self.schema.reads_only_numbers:
            fix = "put it under the argument's name: `properties: {amount: {maximum: 500}}`"
            raise Ineffective("arguments are an object, and the schema is about a number", key="schema", fix=fix)

    def named_arguments(self) -> Sequence[tuple[Calls, Collection[str]]]:
        return [*super().named_arguments(), (self._calls, self._properties)]

    @cached_property
    def _properties(self) -> set[str]:
        return unreported_names(self.schema.schema)

    def check(self, history: History, step: int, call: ToolCall) -> list[Problem] | None:
        args = call.require_args()
        if errors := self.schema.errors(args):
            message = f"the arguments of `{call.tool}` break the schema: {list_errors(errors)}"
            return [Problem(message, code="E_ARG_SCHEMA", **summarise(errors))]
        # Keywords about properties pass whatever is not an object.
        if not isinstance(args, dict) and self.schema.reads_properties:
            raise unnamed_arguments(call)
        return None

    def describe(self, history: History, step: int, call: ToolCall) -> str:
        return f"the arguments of {self.tool} must fit the schema"
