"""Which calls a rule is about: names, `*` patterns, aliases, selectors, or a list of these."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from attrs import frozen

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.limits import TRUNCATED
from assay_core.parsing.json import as_text
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.regex import Pattern
from assay_core.parsing.structure import Errors, Text, class_reader, member, wrong_type

Aliases = Mapping[str, Sequence[str]]
# Whether every call of a tool matches, or a test of each call's arguments.
Match = bool | Callable[[ToolCall], bool]


def name_matches(pattern: str, tool: str) -> bool:
    """`x*` is a prefix, `*x` a suffix, `*x*` a substring. Any other `*`, `?` or `[` is literal."""
    if pattern.endswith("*"):
        return pattern[1:-1] in tool if pattern.startswith("*") else tool.startswith(pattern[:-1])
    return tool.endswith(pattern[1:]) if pattern.startswith("*") else tool == pattern


def is_pattern(name: str) -> bool:
    return name.startswith("*") or name.endswith("*")


class Names:
    """Names and patterns. A plain name is looked up, so a long list costs no more than a short one."""

    def __init__(self, names: Collection[str]) -> None:
        self._names, self._patterns = frozenset(names), [name for name in names if is_pattern(name)]

    def find(self, tool: str) -> str | None:
        """The tool's own name if it is there, else the first pattern that it matches."""
        return tool if tool in self._names else next((p for p in self._patterns if name_matches(p, tool)), None)

    def __contains__(self, tool: str) -> bool:
        return self.find(tool) is not None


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
    """`label` is how the policy wrote it; `choices` has the aliases replaced by their members."""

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
        self.written = [choice.name for choice in self.choices]
        # Where each name stands among the choices; under None, the patterns.
        self._positions: dict[str | None, list[int]] = {}
        for n, name in enumerate(self.written):
            self._positions.setdefault(None if is_pattern(name) else name, []).append(n)
        self.names = None if None in self._positions else set(self.written)
        self.arguments = {name for choice in self.choices for name, _ in choice.args_match}
        self._matches: dict[str, Match] = {}

    @classmethod
    def of(cls, *names: str) -> Operand:
        return cls(map(Choice, names))

    @classmethod
    def from_config(cls, value: Any) -> Operand:
        if isinstance(value, Seq):
            errors = Errors()
            parts = [
                errors.attempt(
                    value, n, cls.from_config, item if isinstance(item, Map | Seq | None) else member(value, n, Text)
                )
                for n, item in enumerate(value)
            ]
            errors.raise_any()
            choices = [choice for part in parts if part for choice in part.choices]
        elif isinstance(value, Map):
            selector = class_reader(_Selector)(value, " in a selector")
            choices = [Choice(tool, tuple((selector.args_match or {}).items())) for tool in selector.tool]
        elif isinstance(value, str):
            choices = [Choice(value)]
        else:
            raise wrong_type("a tool's name, a selector or a list of these", value)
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
            named = [self.choices[n] for n in positions if name_matches(self.written[n], tool)]
            if named and all(choice.args_match for choice in named):
                self._matches[tool] = lambda call: any(choice.accepts(call) for choice in named)
            else:
                self._matches[tool] = bool(named)
        return self._matches[tool]

    def surely_accepts(self, call: ToolCall) -> bool:
        """Whether this call matches; false if that depends on arguments that are missing."""
        match = self._matches.get(call.tool)
        if match is None:
            match = self.match(call.tool)
        if match is True or match is False:
            return match
        try:
            return match(call)
        except Unmeasured:
            return False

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


EVERY_TOOL = Operand.of("*")
