"""What a reviewer needs beside a broken rule: how it is written, and the call that it looked at last."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from assay_core.model.episode import ToolCall
from assay_core.model.location import Location
from assay_core.parsing.nodes import Map, Seq

if TYPE_CHECKING:
    from assay_core.policy.rules.base import Rule


def source_at(place: Location, roots: Sequence[Map | Seq], *, own_files_only: bool) -> str | None:
    """The lines of the rule or entry at this place, with the comment above them.

    With `own_files_only` there are none for a policy inside a suite, where a line may hold a prompt too.
    """
    for root in roots:
        document = root.document
        if document.file != place.file or document.text is None or place.line is None:
            continue
        if own_files_only and root.column > 1:
            return None
        first = place.line
        last = _last_line(root, place) or first
        while (document.line(first - 1) or "").lstrip().startswith("#"):
            first -= 1
        lines = [document.line(number) or "" for number in range(first, last + 1)]
        while lines and lines[-1].lstrip()[:1] in ("", "#"):
            lines.pop()
        return "\n".join(lines)
    return None


def _last_line(node: Any, place: Location) -> int | None:
    """Where the mapping that begins at this place ends, or the value of the key there."""
    if not isinstance(node, Map | Seq) or (node.end_line or 0) < (place.line or 0):
        return None
    if node.at() == place:
        return node.end_line
    for key, child in node.items() if isinstance(node, Map) else enumerate(node):
        if node.at(key) == place:
            return child.end_line if isinstance(child, Map | Seq) else None
        if last := _last_line(child, place):
            return last
    return None


class CountedCalls:
    """The calls of one episode to the tools that each rule keeps count of."""

    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self._calls = calls
        self._steps: dict[str, list[int]] = {}

    def nearest(self, rule: Rule, step: int) -> int | None:
        """The last before this step. Failing that, the awaited call that came too late."""
        if rule.id not in self._steps:
            self._steps[rule.id] = self._counted_by(rule)
        steps = self._steps[rule.id]
        earlier = bisect_left(steps, step)
        if earlier:
            return steps[earlier - 1]
        if rule.awaited_calls() is None:
            return None
        return next((later for later in steps if later > step), None)

    def _counted_by(self, rule: Rule) -> list[int]:
        from assay_core.policy.operand import EVERY_TOOL

        awaited = rule.awaited_calls()
        selections = rule.counted_calls() if awaited is None else [awaited]
        named = [selection for selection in selections if selection is not EVERY_TOOL]
        if not named:
            return []
        return [step for step, call in enumerate(self._calls) if any(each.match(call.full_tool) for each in named)]
