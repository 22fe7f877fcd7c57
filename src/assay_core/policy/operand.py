"""Which calls a rule is about: names, `*` patterns, aliases, selectors, or a list of these."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from attrs import frozen

from assay_core.model.episode import TRUNCATED, Tool, ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.parsing.errors import Errors, wrong_type
from assay_core.parsing.json import as_text, dumps
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.regex import Pattern
from assay_core.parsing.scalars import Text
from assay_core.parsing.structure import class_reader, member
from assay_core.policy.names import all_names, answers_to, is_pattern, name_matches, require_possible

Aliases = Mapping[str, Sequence[str]]
# Whether every call of a tool matches, or a test of each call's arguments.
Match = bool | Callable[[ToolCall], bool]
Outcome = Literal["ok", "error", "any"]

# What a selector's `agent` calls the agent that is no sub-agent.
MAIN_AGENT = "main"


class Calls(Protocol):
    """Some of an episode's calls. The monitor asks once for each tool, and keeps the answer."""

    @property
    def names(self) -> Collection[str] | None:
        """The names of which a tool must answer to one, if they can be listed."""

    def match(self, tool: Tool) -> Match: ...


class ToolsWhere(NamedTuple):
    """The calls of the tools for whose name a test holds."""

    test: Callable[[Tool], bool]
    names: Collection[str] | None = None

    def match(self, tool: Tool) -> bool:
        return self.test(tool)


def unnamed_arguments(call: ToolCall) -> Unmeasured:
    return Unmeasured(f"the arguments of `{call.tool}` have no names", fix="record them as a JSON object")


def argument(call: ToolCall, name: str) -> Any:
    """A top-level argument, or None if the call has none of that name. Raises `Unmeasured`."""
    args = call.require_args()
    if not isinstance(args, dict):
        raise unnamed_arguments(call)
    value = args.get(name)
    if value is not None and TRUNCATED in as_text(value):
        raise Unmeasured(f"the argument `{name}` of `{call.tool}` was cut when it was recorded", fix="record it whole")
    return value


def comparable(value: Any) -> str:
    """A value as text, so that the id 7 is the same as "7" and 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else dumps(value, sort_keys=True)


def _loosely(agent: str) -> str:
    """Frameworks spell one agent as `Refund Agent` and as `refund_agent`."""
    return re.sub(r"[-_ ]", "", agent.casefold())


class Choice(NamedTuple):
    """A name or pattern, and what else a selector asks of a call."""

    name: str
    args_match: tuple[tuple[str, Pattern], ...] = ()
    agent: str | None = None
    outcome: Outcome | None = None

    @property
    def reads_call(self) -> bool:
        return bool(self.args_match or self.agent)

    def accepts(self, call: ToolCall) -> bool:
        if self.agent and not name_matches(_loosely(self.agent), _loosely(call.agent or MAIN_AGENT)):
            return False
        for name, pattern in self.args_match:
            value = argument(call, name)
            if name not in call.args or pattern.search(as_text(value)) is None:
                return False
        return True

    def conditions(self) -> set[str]:
        """What it asks of the call that is being judged, in words."""
        found = {f"{key} ~ {pattern.source}" for key, pattern in self.args_match}
        return found | {f"the agent {self.agent}"} if self.agent else found


@frozen
class _Selector:
    tool: tuple[Text, ...] = (Text("*"),)
    args_match: dict[str, Pattern] | None = None
    agent: Text | None = None
    outcome: Outcome | None = None


class Operand:
    """The type of a rule's field that selects calls.

    `label` is how the policy wrote it; `choices` and `tools` have the aliases replaced by their members.
    """

    _one: ClassVar[Any] = {
        "anyOf": [
            {"type": "string", "minLength": 1},
            {
                "type": "object",
                "minProperties": 1,
                "properties": {
                    "tool": {"type": ["string", "array"]},
                    "args_match": {"type": "object", "additionalProperties": {"type": "string"}},
                    "agent": {"type": "string"},
                    "outcome": {"enum": ["ok", "error", "any"]},
                },
                "additionalProperties": False,
            },
        ]
    }
    config_schema: ClassVar[Any] = {"anyOf": [_one, {"type": "array", "items": _one, "minItems": 1}]}

    def __init__(self, choices: Iterable[Choice], label: str | None = None) -> None:
        self.choices = tuple(choices)
        self.label = label or "|".join(choice.name for choice in self.choices)
        self.tools = [choice.name for choice in self.choices]
        # Where each name stands among the choices; under None, the patterns.
        self._positions: dict[str | None, list[int]] = {}
        for n, name in enumerate(self.tools):
            self._positions.setdefault(None if is_pattern(name) else name, []).append(n)
        self.names = None if None in self._positions else set(self.tools)
        self.arguments = {name for choice in self.choices for name, _ in choice.args_match}
        self.reads_outcome = any(choice.outcome in ("ok", "error") for choice in self.choices)
        self.is_selective = self.reads_outcome or any(choice.reads_call for choice in self.choices)
        # As `accepts`, for an earlier call, which has an outcome.
        self.counts: Callable[[ToolCall], bool] = self._counts if self.reads_outcome else self.accepts
        self._matches: dict[Tool, Match] = {}

    @classmethod
    def of(cls, *names: str) -> Operand:
        return cls(map(Choice, names))

    @classmethod
    def from_config(cls, value: Any) -> Operand:
        choices = _choices_in(value)
        if not choices:
            raise Ineffective("it names no tool", fix="name a tool")
        for choice in choices:
            require_possible(choice.name)
        return cls(choices)

    def expand(self, aliases: Aliases) -> Operand:
        """An alias stands for its members and no longer for itself."""
        choices = (each._replace(name=name) for each in self.choices for name in aliases.get(each.name, (each.name,)))
        return Operand(choices, self.label)

    def _choices_for(self, tool: Tool) -> list[Choice]:
        positions = {n for name in (*all_names(tool), None) for n in self._positions.get(name, ())}
        return [self.choices[n] for n in sorted(positions) if answers_to(tool, self.tools[n])]

    def match(self, tool: Tool) -> Match:
        if tool not in self._matches:
            named = self._choices_for(tool)
            if named and all(choice.reads_call for choice in named):
                self._matches[tool] = lambda call: any(choice.accepts(call) for choice in named)
            else:
                self._matches[tool] = bool(named)
        return self._matches[tool]

    def accepts(self, call: ToolCall) -> bool:
        """Whether the call that is being judged matches. Raises `Unmeasured` if missing arguments would tell."""
        tool = call.tool if call.server is None else call.full_tool
        try:
            match = self._matches[tool]
        except KeyError:
            match = self.match(tool)
        return match if match is True or match is False else match(call)

    def counts_unless_failed(self, call: ToolCall) -> bool:
        """As `counts`, where a choice that asks for no outcome asks for `ok`."""
        return self._counts(call, "ok") if call.is_error or self.reads_outcome else self.accepts(call)

    def _counts(self, call: ToolCall, default: Outcome = "any") -> bool:
        outcomes = "any", "error" if call.is_error else "ok"
        choices = self._choices_for(call.full_tool)
        return any((choice.outcome or default) in outcomes and choice.accepts(call) for choice in choices)

    def covers(self, other: Operand) -> bool:
        """Whether every call that the other matches is plainly matched by this one."""
        return all(
            any(
                answers_to(theirs.name, mine.name) and mine.conditions() <= theirs.conditions() for mine in self.choices
            )
            for theirs in other.choices
        )

    @cached_property
    def _words(self) -> str:
        limits = set[str]().union(*[choice.conditions() for choice in self.choices])
        limits |= {f"the outcome {choice.outcome}" for choice in self.choices if choice.outcome in ("ok", "error")}
        names = " or ".join(f"`{name}`" for name in self.label.split("|"))
        return f"{names} (with {', '.join(sorted(limits))})" if limits else names

    def __str__(self) -> str:
        return self._words


def _choices_in(value: Any) -> list[Choice]:
    if isinstance(value, str):
        return [Choice(value)]
    if isinstance(value, Map):
        selector = class_reader(_Selector)(value, " in a selector")
        args_match = tuple((selector.args_match or {}).items())
        if "tool" not in value and not (selector.agent or selector.outcome):
            raise Invalid("`tool` is missing in a selector", fix="add `tool:`")
        return [Choice(tool, args_match, selector.agent, selector.outcome) for tool in selector.tool]
    if not isinstance(value, Seq):
        raise wrong_type("a tool's name, a selector or a list of these", value)
    errors = Errors()
    choices: list[Choice] = []
    for n, item in enumerate(value):
        written = item if isinstance(item, Map | Seq | None) else member(value, n, Text)
        if part := errors.attempt(value, n, Operand.from_config, written):
            choices += part.choices
    errors.raise_any()
    return choices


EVERY_TOOL = Operand.of("*")
NO_TOOL = Operand(())
