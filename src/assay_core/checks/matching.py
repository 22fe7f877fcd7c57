"""Pairing expected calls with actual ones so that as few as possible are left over.

Equal calls are counted together and candidates come from an index, so long episodes stay near linear.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from assay_core.checks.comparison import Path, differences, hashable, is_cut
from assay_core.model.episode import ToolCall
from assay_core.parsing.json import leaves


class Wanted:
    """An expected call. `args` is None when any arguments will do."""

    __slots__ = ("args", "key", "plain", "subset", "tool")

    def __init__(self, tool: str, args: Any, subset: bool) -> None:
        self.tool, self.subset = tool, subset
        self.args = None if subset and args == {} else args
        self.key = tool, subset, hashable(self.args)
        # Python's `==` takes true for 1 and false for 0. Without those it can be trusted.
        self.plain = not any(leaf in (0, 1) for leaf in leaves(args))

    def fits(self, call: ToolCall, hopeful: bool) -> bool:
        """With `hopeful`, arguments that are unknown or cut fit whatever they might have been."""
        if call.tool != self.tool:
            return False
        if self.args is None or (self.plain and call.args == self.args):
            return True
        if call.args is None:
            return hopeful
        return not any(d.certain or not hopeful for d in differences(self.args, call.args, self.subset))


def _scalars(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _scalars(item, (*path, key))
    else:
        yield path, value


class _Index:
    """Distinct calls of one tool, by their arguments and by each value in them."""

    def __init__(self, calls: dict[int, ToolCall], hopeful: bool) -> None:
        self._calls, self._hopeful = calls, hopeful
        self._holding: defaultdict[tuple[Path, Any], set[int]] = defaultdict(set)
        self._unknown: defaultdict[Path, set[int]] = defaultdict(set)
        for n, call in calls.items():
            for path, value in _scalars(call.args):
                if call.args is not None and not is_cut(value):
                    self._holding[path, hashable(value)].add(n)
                elif hopeful:
                    self._unknown[path].add(n)

    def fitting(self, wanted: Wanted) -> list[int]:
        if wanted.args is None:
            return list(self._calls)
        # For each expected value, the sets of calls that hold it or may.
        options = [
            [
                self._holding[path, hashable(value)],
                *(self._unknown[path[:n]] for n in range(len(path) + 1) if path[:n] in self._unknown),
            ]
            for path, value in _scalars(wanted.args)
        ]
        options.sort(key=lambda sets: sum(map(len, sets)))
        found = set().union(*options[0]) if options else set(self._calls)
        for sets in options[1:]:
            found = set().union(*[found & calls for calls in sets])
        return [n for n in sorted(found) if wanted.fits(self._calls[n], self._hopeful)]


class _Assignment:
    """A maximum bipartite matching, by augmenting paths, between kinds that each have a number of copies."""

    def __init__(self, edges: list[list[int]], needed: list[int], spare: list[int]) -> None:
        self.needed, self.spare, self._edges = needed, spare, edges
        self._takers: list[dict[int, int]] = [{} for _ in spare]
        self._untried = [list(reversed(rights)) for rights in edges]
        self._hopeless: set[int] = set()
        for left in sorted(range(len(edges)), key=lambda n: len(edges[n])):
            while needed[left] and self._augment(left):
                needed[left] -= 1

    def _augment(self, start: int) -> bool:
        came_from: dict[int, tuple[int, int] | None] = {start: None}
        queue, seen = [start], set()
        for left in queue:
            untried = self._untried[left]
            while untried and not self.spare[untried[-1]]:
                untried.pop()
            if untried:
                self._shift(left, untried[-1], came_from)
                return True
            for right in self._edges[left]:
                if right not in seen:
                    seen.add(right)
                    for taker in self._takers[right]:
                        if taker not in came_from and taker not in self._hopeless:
                            came_from[taker] = left, right
                            queue.append(taker)
        # No later path can lead through these either.
        self._hopeless.update(queue)
        return False

    def _shift(self, left: int, right: int, came_from: dict[int, tuple[int, int] | None]) -> None:
        self.spare[right] -= 1
        while True:
            self._takers[right][left] = self._takers[right].get(left, 0) + 1
            if (before := came_from[left]) is None:
                return
            takers = self._takers[before[1]]
            takers[left] -= 1
            if not takers[left]:
                del takers[left]
            left, right = before


def leftovers(
    wanted: Sequence[Wanted], calls: Sequence[ToolCall], steps: Sequence[int], hopeful: bool
) -> tuple[list[Wanted], list[int]]:
    """The expected calls, and those of the `steps`, that a largest pairing leaves over, each in order."""
    if len(wanted) == len(steps) and all(
        entry.fits(calls[step], hopeful) for entry, step in zip(wanted, steps, strict=True)
    ):
        return [], []
    compared = {entry.tool for entry in wanted if entry.args is not None}
    expected_kinds: defaultdict[Any, list[int]] = defaultdict(list)
    actual_kinds: defaultdict[Any, list[int]] = defaultdict(list)
    for n, entry in enumerate(wanted):
        expected_kinds[entry.key].append(n)
    for step in steps:
        call = calls[step]
        actual_kinds[call.tool, hashable(call.args) if call.tool in compared else None].append(step)
    # The very calls in another order need no search.
    if len(expected_kinds) == len(actual_kinds) and {
        (tool, args): len(copies) for (tool, _, args), copies in expected_kinds.items()
    } == {key: len(copies) for key, copies in actual_kinds.items()}:
        return [], []
    lefts, rights = list(expected_kinds.values()), list(actual_kinds.values())
    by_tool: defaultdict[str, dict[int, ToolCall]] = defaultdict(dict)
    for n, copies in enumerate(rights):
        by_tool[calls[copies[0]].tool][n] = calls[copies[0]]
    indexes = {tool: _Index(by_tool[tool], hopeful) for tool in {entry.tool for entry in wanted}}
    edges = [indexes[wanted[copies[0]].tool].fitting(wanted[copies[0]]) for copies in lefts]
    assignment = _Assignment(edges, list(map(len, lefts)), list(map(len, rights)))
    return [wanted[n] for n in _last(lefts, assignment.needed)], _last(rights, assignment.spare)


def _last(kinds: list[list[int]], counts: list[int]) -> list[int]:
    return sorted([n for copies, count in zip(kinds, counts, strict=True) if count for n in copies[-count:]])
