"""OpenTelemetry's spans, in any envelope."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.spans.collector import SpanCollector
from assay_core.traces.spans.conventions import convention_of
from assay_core.traces.spans.envelopes import attribute_names, is_envelope, raw_spans, to_span


class SpanFormat(SpanCollector):
    """The two formats differ only in the `convention` that they answer to."""

    convention: str

    def recognises(self, record: Any) -> bool:
        if not is_envelope(record):
            return False
        found = set()
        for _, raw in raw_spans(record):
            found.add(convention_of(attribute_names(raw)))
            if self.convention in found:
                return True
        return found <= {None}

    def continues(self, record: Any) -> bool:
        return is_envelope(record)

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        is_dump = type(record) is dict and "spans" in record
        traces: dict[str, None] = {}
        for pointer, raw in raw_spans(record):
            span = to_span(raw, Location(location.file, location.line, pointer=location.pointer + pointer))
            # Spans without a trace id are one trace for each dump, or else for each file.
            trace = span.trace or str(location if is_dump else location.file)
            self.add(span, trace)
            traces[trace] = None
        if is_dump:
            for trace in traces:
                self.describe(trace, {key: value for key, value in record.items() if key != "spans"})
        return iter(())


class GenAiFormat(SpanFormat):
    convention = "otel-genai"


class OpenInferenceFormat(SpanFormat):
    convention = "openinference"
