"""The calls that the inputs of a conversation retell. Only there are the results of some to be found."""

from collections.abc import Container

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import parse_if_json
from assay_core.traces.results import either
from assay_core.traces.spans.excerpts import Excerpt
from assay_core.traces.spans.pairing import pair

# How many calls beyond its own length a history is compared with. It keeps a long run with a short window linear.
_REACH = 1000


class Retellings:
    """`calls` is the episode's list as it grows. Inputs that open alike share their calls, and each is paired once."""

    def __init__(self, calls: list[ToolCall], answer_tools: Container[str]) -> None:
        self._calls = calls
        self._answer_tools = answer_tools
        self._by_id: dict[str | None, ToolCall] = {}
        self._partners: dict[int, ToolCall] = {}

    def note(self, record: ToolCall, call: ToolCall) -> None:
        """This record is of this call of the episode."""
        self._partners[id(record)] = call
        self._by_id[record.id] = call

    def take(self, history: Excerpt) -> list[tuple[int, ToolCall]]:
        """Give known calls the results that the model was shown. Returns the other calls, with their steps."""
        fresh = []
        taken = set()
        for step, record in enumerate(history.calls):
            if (call := self._partners.get(id(record))) is not None:
                taken.add(id(call))
            elif record.tool not in self._answer_tools:
                fresh.append((step, record))
        if fresh:
            self._pair([record for _, record in fresh], taken)
        for call_id, (value, failed) in history.loose.items():
            if call_id in self._by_id:
                _complete(self._by_id[call_id], ToolCall("", result=value, is_error=failed))
        return [(step, record) for step, record in fresh if id(record) not in self._partners]

    def _pair(self, records: list[ToolCall], taken: set[int]) -> None:
        recent = self._calls[-len(records) - len(taken) - _REACH :]
        known = [call for call in reversed(recent) if id(call) not in taken]
        partners = pair([known, *reversed(records)])
        for record in records:
            if (call := partners.get(id(record))) is not None:
                _complete(call, record)
                self.note(record, call)


def _complete(call: ToolCall, retold: ToolCall) -> None:
    call.is_error = either(call.is_error, retold.is_error)
    if call.args is None and retold.args is not None:
        call.args = retold.args
        call.raw_args = None
    # A span has the result as JSON text. The history has it as the conversation's own messages would.
    if call.result is None or (type(retold.result) is not str and parse_if_json(call.result) == retold.result):
        call.result = retold.result
