"""The results that an agent has been shown, as the rules that read them take them in."""

from collections.abc import Callable
from typing import Any

from assay_core.model.episode import TRUNCATED, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.parsing.json import as_text
from assay_core.policy.history import History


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

    def require_all(self, history: History, question: str) -> None:
        if self.unknown:
            step = next(iter(self.unknown))
            tool = history.calls[step].tool
            message = f"the whole result of `{tool}` at call {step} is unknown, so {question} is too"
            raise Unmeasured(message, fix="record every tool result, whole")
