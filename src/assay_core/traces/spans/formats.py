"""The span formats: one episode for each trace id."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.spans.conventions import convention_of, role_of
from assay_core.traces.spans.envelopes import Span, attributes_of, is_envelope, raw_spans, to_span
from assay_core.traces.spans.trace import Trace, mentions_tool


class SpanFormat:
    """What the span formats share. They differ only in the `convention` that they answer to."""

    convention: str

    def __init__(self) -> None:
        self._traces: dict[str, dict[Any, Span]] = {}
        self._meta: dict[str, dict[str, Any]] = {}

    def recognises(self, record: Any) -> bool:
        if not is_envelope(record):
            return False
        found = {convention_of(attributes_of(raw)) for _, raw in raw_spans(record)} - {None}
        return not found or self.convention in found

    def continues(self, record: Any) -> bool:
        return is_envelope(record)

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        is_dump = type(record) is dict and "spans" in record
        meta = {key: value for key, value in record.items() if key != "spans"} if is_dump else {}
        for path, raw in raw_spans(record):
            span = to_span(raw, location.child(*path))
            trace = span.trace or (str(location) if is_dump else "")
            spans = self._traces.setdefault(trace, {})
            # An exporter that retries writes a span twice.
            spans[(span.id, span.name, span.start) if span.id else len(spans)] = span
            self._meta[trace] = meta or self._meta.get(trace, {})
        return iter(())

    def finish(self) -> Iterator[Episode]:
        for trace in list(self._traces):
            spans = sorted(self._traces.pop(trace).values(), key=lambda span: span.start or 0)
            # A collector's export also holds traces of health checks and the like.
            if any(role_of(span) or mentions_tool(span) for span in spans):
                yield Trace(spans).episode(self._meta[trace])


class GenAiFormat(SpanFormat):
    convention = "otel-genai"


class OpenInferenceFormat(SpanFormat):
    convention = "openinference"
