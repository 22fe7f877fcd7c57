"""OpenTelemetry spans, under the GenAI and OpenInference conventions."""

FORMATS: dict[str, str] = {
    "spans": "spans.call_spans:SpanListFormat",
    "otel-genai": "spans.formats:GenAiFormat",
    "openinference": "spans.formats:OpenInferenceFormat",
}
