"""Spans that follow OpenTelemetry's GenAI conventions."""

from assay_core.traces.spans import SpanFormat


class GenAiFormat(SpanFormat):
    convention = "otel-genai"
