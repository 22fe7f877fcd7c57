"""Inspect's logs, whole or one sample at a time."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.fields import optional


class InspectFormat:
    def recognises(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        is_log = type(record.get("eval")) is dict and "task" in record["eval"] and "status" in record
        return is_log or _is_sample(record)

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        # Every format is asked about every file, so what only reading needs is imported here.
        from assay_core.traces.agents.inspect_samples import Sample

        if _is_sample(record):
            yield Sample(record, location).episode(record)
        for index, sample in enumerate(optional(record, "samples", list) or ()):
            yield Sample(sample, location.child("samples", index)).episode(record)


def _is_sample(record: dict[str, Any]) -> bool:
    return "epoch" in record and record.keys() >= {"id", "input", "target", "messages", "output"}
