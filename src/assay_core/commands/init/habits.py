"""What held in every episode: tools, arguments, orders and counts, with bounded work for each call."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from assay_core.commands.init.shapes import Shape, is_identifier
from assay_core.commands.init.text import is_writable
from assay_core.model.episode import TRUNCATED, Episode, ToolCall
from assay_core.model.replies import Replies
from assay_core.parsing.json import dumps, has_nan
from assay_core.policy.names import is_possible
from assay_core.policy.operand import comparable

# Following every pair of tools would cost the square of their number.
_MOST_EARLIER = 16
_MOST_IDENTIFIERS = 8
# Fewer episodes than this say nothing of how much they vary.
_FEW = 5
# What held in this many episodes is seldom chance.
_MANY = 60
_RARE = 0.02


def can_name(tool: str) -> bool:
    """Whether a policy can name just this tool: one called `*` would allow all."""
    return is_possible(tool) and "*" not in tool and is_writable(tool)


class Tool:
    def __init__(self) -> None:
        # None once a call's arguments could not be judged, since any schema would then stop the run.
        self.shape: Shape | None = Shape()
        self.episodes = self.most_calls = 0
        # Each tool that always came earlier, with the arguments whose value the two always shared.
        self.earlier: dict[str, set[str]] | None = None


class Habits:
    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}
        self.unnamed: set[str] = set()
        self.offered: set[str] = set()
        self._tool_sets: Counter[frozenset[str]] = Counter()
        self.episodes = self.cut_short = self.most_calls = self.most_repeats = 0

    def add(self, episode: Episode) -> None:
        self.episodes += 1
        self.cut_short += not episode.complete
        self.most_calls = max(self.most_calls, len(episode.calls))
        self._count_repeats(episode.calls)
        self._tool_sets[frozenset(call.tool for call in episode.calls)] += 1
        self.offered.update(
            spec.name for spec in episode.tools if spec.name not in self.offered and can_name(spec.name)
        )
        for name, count in Counter(call.tool for call in episode.calls).items():
            if name not in self.tools and (name in self.unnamed or not can_name(name)):
                self.unnamed.add(name)
                continue
            tool = self.tools.get(name) or self.tools.setdefault(name, Tool())
            tool.episodes, tool.most_calls = tool.episodes + 1, max(tool.most_calls, count)
        earlier: dict[str, set[tuple[str, str]]] = {}
        replies = Replies(episode.calls)
        identifiers: dict[int, dict[str, str]] = {}
        taken_in = 0
        for reply in replies.steps():
            while replies.precedes(taken_in, reply[0]):
                made = episode.calls[taken_in]
                found = identifiers.pop(taken_in)
                if not made.is_error:
                    earlier.setdefault(made.tool, set()).update(found.items())
                taken_in += 1
            for step in reply:
                call = episode.calls[step]
                identifiers[step] = self._add_call(call, earlier) if call.tool in self.tools else {}

    def _add_call(self, call: ToolCall, earlier: dict[str, set[tuple[str, str]]]) -> dict[str, str]:
        tool = self.tools[call.tool]
        readable = call.args is not None and TRUNCATED not in dumps(call.args) and not has_nan(call.args)
        if not readable:
            tool.shape = None
        elif tool.shape:
            tool.shape.add(call.args)
        identifiers = _identifiers(call.args) if readable else {}
        if tool.earlier is None:
            named = (name for name in reversed(earlier) if name in self.tools)
            tool.earlier = {name: set(identifiers) for name in islice(named, _MOST_EARLIER)}
        tool.earlier = {
            name: {key for key in shared if (key, identifiers.get(key)) in earlier[name]}
            for name, shared in tool.earlier.items()
            if name in earlier
        }
        return identifiers

    def _count_repeats(self, calls: Sequence[ToolCall]) -> None:
        length, previous = 0, None
        for call in calls:
            repeated = (
                previous is not None
                and previous.tool == call.tool
                and (previous.args is None or call.args is None or previous.args == call.args)
            )
            length, previous = length + 1 if repeated else 1, call
            self.most_repeats = max(self.most_repeats, length)

    @property
    def is_varied(self) -> bool:
        """Whether the next episode may well be unlike all of these. The share that are one of a kind estimates that."""
        unique = sum(count == 1 for count in self._tool_sets.values())
        return self.episodes >= _FEW and unique > _RARE * self.episodes

    @property
    def knows_all_tools(self) -> bool:
        if self.offered or not self.is_varied:
            return True
        called_once = sum(tool.episodes == 1 for tool in self.tools.values())
        return self.episodes >= _MANY and called_once <= _RARE / 2 * self.episodes

    def rules(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each rule, and in how many episodes it was put to the test. One that may be chance only warns."""
        is_varied = self.is_varied
        for name, tool in sorted(self.tools.items()):
            # Among several episodes, what a tool did in just one is no habit.
            if tool.episodes < min(2, self.episodes):
                continue
            doubt = {"severity": "warning"} if is_varied and tool.episodes < _MANY else {}
            earlier = tool.earlier or {}
            # A before B and B before C need no rule for A before C, with or without a shared argument.
            implied = {
                (first, key)
                for between, keys in earlier.items()
                for first, also in (self.tools[between].earlier or {}).items()
                for key in (None, *(keys & also))
            }
            for first, shared in sorted(earlier.items()):
                same = {"same": min(shared)} if shared else {}
                if (first, same.get("same")) not in implied:
                    yield {"type": "before", "first": first, "then": name, **(same or doubt)}, tool.episodes
            if tool.most_calls == 1:
                yield {"type": "max_calls", "tool": name, "max": 1, **doubt}, tool.episodes
        yield {"type": "max_repeats", "max": self.most_repeats + 1}, self.episodes


def _identifiers(args: Any) -> dict[str, str]:
    found = (
        (key, comparable(value))
        for key, value in (args.items() if isinstance(args, dict) else ())
        if type(value) in (str, int) and is_identifier(key) and is_writable(key)
    )
    return dict(islice(found, _MOST_IDENTIFIERS))
