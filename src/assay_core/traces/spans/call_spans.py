"""Upstream `explain`'s `{spans: [{name, attributes}]}`, in which each span is a call."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.fields import identifier, meta_of
from assay_core.traces.spans.conventions import convention_of
from assay_core.traces.spans.envelopes import attribute_names, attributes_of


class SpanListFormat:
    def recognises(self, record: Any) -> bool:
        spans = record.get("spans") if type(record) is dict else None
        return (
            type(spans) is list
            and bool(spans)
            and all(type(span) is dict and type(span.get("name")) is str for span in spans)
            and not any(convention_of(names) or "tool.name" in names for names in map(attribute_names, spans))
        )

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        place = location.child("spans")
        calls = [
            ToolCall(name, attributes_of(span) if "attributes" in span else None, place=place, item=item)
            for item, span in enumerate(record["spans"])
            if "." in (name := span["name"]) or not name.startswith("internal")
        ]
        meta = meta_of(record, "spans")
        yield Episode(identifier(record, "id", "trace_id") or "", calls=calls, meta=meta, location=location)
