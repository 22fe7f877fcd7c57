"""OpenTelemetry spans, under the GenAI and OpenInference conventions."""
