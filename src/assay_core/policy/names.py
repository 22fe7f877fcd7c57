"""The names that a tool answers to, and the patterns that stand for them."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

from attrs import evolve

from assay_core.model.episode import Tool, ToolCall, tools_of
from assay_core.model.errors import Ineffective, Invalid
from assay_core.parsing.structure import structure

_SEPARATOR = re.compile(r"__+|[./:]+")
# What a list, a regular expression or a call has, and a name has not.
_FOREIGN = re.compile(r"^/.*/\Z|[,;|\\\[\]{}?\x00-\x1f]|^\^|\$\Z|^\s|\s\Z|(?<!\s)\(|(?:^|(?<=[_-]))\.(?=[*+])")


class ToolName(str):
    """The type of a field that holds a tool's name or a pattern."""

    config_schema: ClassVar[Any] = {"type": "string", "minLength": 1}

    @classmethod
    def from_config(cls, value: Any) -> str:
        return require_possible(structure(value, str))


class ToolNames(tuple[str, ...]):
    """The type of a field that holds one such name or a list of them."""

    config_schema: ClassVar[Any] = {"type": ["string", "array"], "items": {"type": "string"}}

    @classmethod
    def from_config(cls, value: Any) -> Self:
        return cls(name and require_possible(name) for name in structure(value, tuple[str, ...]))


def require_possible(name: str) -> str:
    """The name. Raises `Invalid` if no tool can have it."""
    if not name:
        raise Ineffective("it names no tool", fix="name a tool")
    if name != name.strip():
        raise Invalid(f"the name `{name}` starts or ends with a space", fix="remove the space")
    found = _FOREIGN.search(name)
    if found is None:
        return name
    fix = "a name is no regex: its only wildcard is `*`, which also stands for an unusual character"
    if found[0] in ",;|":
        members = [member.strip(" ^$()") for member in re.split("[,;|]", name)]
        fix = f"write a list: `[{', '.join(members)}]`"
    elif found[0] == "(":
        fix = "name the tool alone; a rule selects by arguments with `{tool: NAME, args_match: {ARG: REGEX}}`"
    raise Invalid(f"no tool can have the name `{name}`", fix=fix)


def is_possible(name: str) -> bool:
    return bool(name) and _FOREIGN.search(name) is None


def is_pattern(name: str) -> bool:
    return "*" in name


def name_matches(pattern: str, name: str) -> bool:
    """Whether the name is the pattern, with any text for each `*`."""
    if "*" not in pattern:
        return name == pattern
    first, *middle, last = pattern.split("*")
    position = len(first)
    end = len(name) - len(last)
    if position > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        position = name.find(part, position, end)
        if position < 0:
            return False
        position += len(part)
    return True


def recorded_name(tool: Tool) -> str:
    return tool if isinstance(tool, str) else tool.name


def own_names(tool: Tool) -> tuple[str, ...]:
    """The name as it was recorded, and with the tool's server before it."""
    if isinstance(tool, str):
        return (tool,)
    server = tool.server.removeprefix("mcp__").removesuffix("__")
    if tool.name.startswith("mcp__"):
        return (tool.name,)
    return tool.name, f"mcp__{server}__{tool.name}", f"{server}.{tool.name}"


@lru_cache(maxsize=4096)
def all_names(tool: Tool) -> tuple[str, ...]:
    """Its own names, then what is left of its name without each server or namespace."""
    name = recorded_name(tool)
    start = len("mcp__") if name.startswith("mcp__") else 1
    ends = [found.end() for found in _SEPARATOR.finditer(name, start, 256)]
    return *own_names(tool), *(name[end:] for end in ends if end < len(name))


def answers_to(tool: Tool, pattern: str) -> bool:
    return any(name_matches(pattern, name) for name in all_names(tool))


class Names:
    """Names and patterns. A plain name is looked up, so a long list costs no more than a short one.

    In an allow list, which is `exact`, a bare name does not stand for that tool of any server.
    """

    def __init__(self, names: Collection[str], *, exact: bool = False) -> None:
        self._names = frozenset(names)
        self._patterns = [name for name in names if is_pattern(name)]
        self._names_of = own_names if exact else all_names

    def find(self, tool: Tool) -> str | None:
        """A name of the tool that is there, else the first pattern that it matches."""
        names = self._names_of(tool)
        for name in names:
            if name in self._names:
                return name
        for pattern in self._patterns:
            if any(name_matches(pattern, name) for name in names):
                return pattern
        return None

    def __contains__(self, tool: Tool) -> bool:
        return self.find(tool) is not None

    def renamed(self, calls: Sequence[ToolCall]) -> Sequence[ToolCall]:
        """The calls, each under the name or pattern here that it answers to."""
        if {call.tool for call in calls} <= self._names:
            return calls
        found = {tool: self.find(tool) for tool in tools_of(calls)}
        return [evolve(call, tool=found[call.full_tool] or call.tool) for call in calls]
