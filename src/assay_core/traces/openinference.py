"""Spans that follow the OpenInference conventions."""

from assay_core.traces.spans import SpanFormat


class OpenInferenceFormat(SpanFormat):
    convention = "openinference"
