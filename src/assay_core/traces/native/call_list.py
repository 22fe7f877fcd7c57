"""Plain lists of calls, one a record, as upstream's `explain` and `coverage` read them."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.fields import ARGS_KEYS, first_of, identifier, plain_call
from assay_core.traces.shapes import unread_calls

_OWNER_KEYS = ("test_id", "episode_id", "run_id", "request_id")
_CALL_KEYS = frozenset({*ARGS_KEYS, "function", "result", "response", "output", "error"})


class CallListFormat:
    def __init__(self) -> None:
        self._calls: dict[str, list[ToolCall]] = {}
        self._warnings: dict[str, dict[str, None]] = {}

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or record.get("type") not in (None, "call_tool", "tool_call", "function"):
            return False
        if "tool" in record or "tool_name" in record:
            return True
        if type(record.get("function")) is dict:
            return "arguments" in record["function"]
        # `name` alone is too common a key to mark a call, unless little else is there.
        return "name" in record and (len(record) == 1 or bool(self._calls) or any(key in record for key in ARGS_KEYS))

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        owner = identifier(record, *_OWNER_KEYS) or (record.get("type") == "call_tool" and identifier(record, "id"))
        call = plain_call(record, location)
        if call.result is None:
            call.result = first_of(record, "response", "output")
        self._calls.setdefault(owner or "", []).append(call)
        others = {key: value for key, value in record.items() if key not in _CALL_KEYS}
        self._warnings.setdefault(owner or "", {}).update(dict.fromkeys(unread_calls(others, location)))
        return iter(())

    def finish(self) -> Iterator[Episode]:
        for owner, calls in self._calls.items():
            first = calls[0].place
            assert first is not None
            # Upstream answers a lone call's test with that call's result.
            response = as_text(calls[0].result) if len(calls) == 1 and calls[0].result is not None else None
            location = Location(first.file, first.line, pointer=first.pointer.rpartition("/")[0])
            yield Episode(owner, None, response, calls, location=location, warnings=tuple(self._warnings[owner]))
