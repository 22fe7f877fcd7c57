"""The names of tools and arguments that some episodes showed."""

from collections.abc import Collection, Iterable
from typing import Any

from assay_core.model.episode import Served, Tool, ToolCall, ToolSpec


class Shown:
    """`arguments` has keys at any depth. `offered` has the tools that the model was told of, with their schemas."""

    def __init__(self) -> None:
        self.tools: set[Tool] = set()
        self.arguments: dict[Tool, set[str]] = {}
        self.offered: dict[Tool, Any] = {}

    def add(self, other: Shown) -> None:
        self.tools |= other.tools
        for tool, names in other.arguments.items():
            self.arguments.setdefault(tool, set()).update(names)
        self.offered = other.offered | self.offered

    def add_offers(self, specs: Iterable[ToolSpec]) -> None:
        for spec in specs:
            self.offered.setdefault(spec.name if spec.server is None else Served(spec.name, spec.server), spec.schema)

    def add_arguments(self, calls: Iterable[ToolCall], tools: Collection[Tool]) -> None:
        """Note the arguments of those calls that are of these tools."""
        found = {tool: self.arguments.setdefault(tool, set()) for tool in tools}
        for call in calls:
            names = found.get(call.tool if call.server is None else call.full_tool)
            if names is not None:
                _add_keys(call.args, names)


def _add_keys(value: Any, names: set[str]) -> None:
    if isinstance(value, dict):
        names.update(value)
        value = value.values()
    elif not isinstance(value, list):
        return
    for item in value:
        if isinstance(item, dict | list):
            _add_keys(item, names)
