"""Which calls a rule is about: names, `*` patterns, aliases, selectors, or a list of these."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

from attrs import frozen

from assay_core.model.episode import TRUNCATED, ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.parsing.json import as_text, dumps
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.regex import Pattern
from assay_core.parsing.structure import Errors, Text, class_reader, member, wrong_type
from assay_core.policy.names import is_pattern, name_matches

Aliases = Mapping[str, Sequence[str]]
# Whether every call of a tool matches, or a test of each call's arguments.
Match = bool | Callable[[ToolCall], bool]


class Calls(Protocol):
    """Some of an episode's calls. The monitor asks once for each tool, and keeps the answer."""

    @property
    def names(self) -> Collection[str] | None:
        """The only tools that can match, if they can be listed."""

    def match(self, tool: str) -> Match: ...


class ToolsWhere(NamedTuple):
    """The calls of the tools for whose name a test holds."""

    test: Callable[[str], bool]
    names: Collection[str] | None = None

    def match(self, tool: str) -> bool:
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


class Choice(NamedTuple):
    """A name or pattern, and the regexes that the call's arguments must match."""

    name: str
    args_match: tuple[tuple[str, Pattern], ...] = ()

    def accepts(self, call: ToolCall) -> bool:
        for name, pattern in self.args_match:
            value = argument(call, name)
            if name not in call.args or pattern.search(as_text(value)) is None:
                return False
        return True


@frozen
class _Selector:
    tool: tuple[Text, ...]
    args_match: dict[str, Pattern] | None = None


class Operand:
    """The type of a rule's field that selects calls.

    `label` is how the policy wrote it; `choices` and `tools` have the aliases replaced by their members.
    """

    _one: ClassVar[Any] = {
        "anyOf": [
            {"type": "string", "minLength": 1},
            {
                "type": "object",
                "required": ["tool"],
                "properties": {
                    "tool": {"type": ["string", "array"]},
                    "args_match": {"type": "object", "additionalProperties": {"type": "string"}},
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
        self._matches: dict[str, Match] = {}

    @classmethod
    def of(cls, *names: str) -> Operand:
        return cls(map(Choice, names))

    @classmethod
    def from_config(cls, value: Any) -> Operand:
        choices = _choices_in(value)
        if not choices or not all(choice.name for choice in choices):
            raise Ineffective("it names no tool", fix="name a tool")
        for choice in choices:
            if choice.name != choice.name.strip():
                raise Invalid(f"the name `{choice.name}` starts or ends with a space", fix="remove the space")
        return cls(choices)

    def expand(self, aliases: Aliases) -> Operand:
        """An alias stands for its members and no longer for itself."""
        choices = (Choice(name, c.args_match) for c in self.choices for name in aliases.get(c.name, (c.name,)))
        return Operand(choices, self.label)

    def match(self, tool: str) -> Match:
        if tool not in self._matches:
            positions = sorted([*self._positions.get(tool, ()), *self._positions.get(None, ())])
            named = [self.choices[n] for n in positions if name_matches(self.tools[n], tool)]
            if named and all(choice.args_match for choice in named):
                self._matches[tool] = lambda call: any(choice.accepts(call) for choice in named)
            else:
                self._matches[tool] = bool(named)
        return self._matches[tool]

    def accepts(self, call: ToolCall) -> bool:
        """Whether this call matches. Raises `Unmeasured` if that depends on arguments that are missing."""
        try:
            match = self._matches[call.tool]
        except KeyError:
            match = self.match(call.tool)
        return match if match is True or match is False else match(call)

    def covers(self, other: Operand) -> bool:
        """Whether every call that the other matches is plainly matched by this one."""

        def conditions(choice: Choice) -> set[tuple[str, str]]:
            return {(key, pattern.source) for key, pattern in choice.args_match}

        return all(
            any(
                name_matches(mine.name, theirs.name) and conditions(mine) <= conditions(theirs) for mine in self.choices
            )
            for theirs in other.choices
        )

    @cached_property
    def _words(self) -> str:
        limited = sorted({f"{key} ~ {pattern.source}" for c in self.choices for key, pattern in c.args_match})
        names = " or ".join(f"`{name}`" for name in self.label.split("|"))
        return f"{names} (with {', '.join(limited)})" if limited else names

    def __str__(self) -> str:
        return self._words


def _choices_in(value: Any) -> list[Choice]:
    if isinstance(value, str):
        return [Choice(value)]
    if isinstance(value, Map):
        selector = class_reader(_Selector)(value, " in a selector")
        args_match = tuple((selector.args_match or {}).items())
        return [Choice(tool, args_match) for tool in selector.tool]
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
