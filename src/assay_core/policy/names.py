"""The names of tools, and the patterns that stand for them."""

from collections.abc import Collection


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
        self._names = frozenset(names)
        self._patterns = [name for name in names if is_pattern(name)]

    def find(self, tool: str) -> str | None:
        """The tool's own name if it is there, else the first pattern that it matches."""
        if tool in self._names:
            return tool
        return next((pattern for pattern in self._patterns if name_matches(pattern, tool)), None)

    def __contains__(self, tool: str) -> bool:
        return self.find(tool) is not None
