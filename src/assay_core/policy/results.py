"""The results that an agent has been shown, as the rules that read them take them in."""

from collections.abc import Callable
from typing import Any

from assay_core.model.episode import TRUNCATED, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.parsing.reprs import from_repr
from assay_core.policy.history import History


def data_of(result: Any) -> Any:
    """A result as data: the JSON or Python literal in its text, or the structured part of an MCP tool's."""
    if isinstance(result, dict) and "content" in result:
        return result.get("structuredContent") or result.get("structured_content") or result
    if isinstance(result, str) and result.startswith(("{'", "[{'", "['")):
        return from_repr(result) or result
    return parse_if_json(result)


class ShownResults:
    """Hands a rule each earlier result once. `unknown` holds the calls whose result is missing or cut."""

    def __init__(self) -> None:
        self._next = 0
        self._next_late = 0
        self.unknown: dict[int, None] = {}

    def new(self, history: History, step: int, is_wanted: Callable[[ToolCall], bool]) -> list[tuple[int, Any]]:
        """The steps and results that the model had seen when it made this call, and that are not yet handed out."""
        # No call of a reply has seen the result of another.
        stop = max(self._next, history.replies.of(step)[0])
        late = [earlier for earlier in history.late[self._next_late :] if earlier in self.unknown]
        steps = [*late, *range(self._next, stop)]
        self._next = stop
        self._next_late = len(history.late)
        found = []
        for earlier in steps:
            call = history.calls[earlier]
            self.unknown.pop(earlier, None)
            try:
                if not is_wanted(call):
                    continue
            except Unmeasured:
                # The monitor has said so at that call.
                continue
            if call.result is None or TRUNCATED in as_text(call.result):
                self.unknown[earlier] = None
            if call.result is not None:
                found.append((earlier, call.result))
        return found

    def require_all(self, history: History, question: str, after: int = -1) -> None:
        """Raise `Unmeasured` if the result of a call from the step `after` on is unknown."""
        step = next((step for step in self.unknown if step >= after), None)
        if step is not None:
            tool = history.calls[step].tool
            message = f"the whole result of `{tool}` at call {step} is unknown, so {question} is too"
            raise Unmeasured(message, fix="record every tool result, whole")
