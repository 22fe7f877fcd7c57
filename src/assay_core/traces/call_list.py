"""Plain lists of calls, one a record, as upstream's `explain` and `coverage` read them."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.fields import ARGS_KEYS, identifier, plain_call

_OWNER_KEYS = ("test_id", "episode_id", "run_id", "request_id")


class CallListFormat:
    def __init__(self) -> None:
        self._calls: dict[str, list[ToolCall]] = {}

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or record.get("type") not in (None, "call_tool", "tool_call"):
            return False
        if "tool" in record or "tool_name" in record:
            return True
        # `name` alone is too common a key to mark a call, unless little else is there.
        return "name" in record and (
            len(record) == 1 or bool(self._calls) or any(key in record for key in ARGS_KEYS)
        )

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        owner = identifier(record, *_OWNER_KEYS) or (
            record.get("type") == "call_tool" and identifier(record, "id")
        )
        self._calls.setdefault(owner or "", []).append(plain_call(record, location))
        return iter(())

    def finish(self) -> Iterator[Episode]:
        for owner, calls in self._calls.items():
            first = calls[0].place
            assert first is not None
            # Upstream answers a lone call's test with that call's result.
            response = as_text(calls[0].result) if len(calls) == 1 and calls[0].result is not None else None
            location = Location(first.file, first.line, pointer=first.pointer.rpartition("/")[0])
            yield Episode(owner, None, response, calls, location=location)
