"""MLflow: a trace as `Trace.to_json()` writes it. Its spans are OpenTelemetry's."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.fields import first_of, identifier
from assay_core.traces.platforms.formats import entries_of
from assay_core.traces.spans.collector import SpanCollector
from assay_core.traces.spans.envelopes import to_span


class Reader(SpanCollector):
    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        for trace, place in entries_of(record, location, "traces"):
            info = trace["info"]
            trace_id = identifier(info, "trace_id", "request_id") or str(place)
            has_ended_well = first_of(info, "state", "status") in (None, "OK")
            if not trace["data"]["spans"]:
                raise ValueError("the trace has no spans; export it with them")
            self.describe(trace_id, {"tags": info.get("tags")})
            for index, raw in enumerate(trace["data"]["spans"]):
                span = to_span(raw, place.child("data", "spans", index))
                span.trace = trace_id
                if span.parent is None and not has_ended_well:
                    span.failed = True
                self.add(span)
        return iter(())
