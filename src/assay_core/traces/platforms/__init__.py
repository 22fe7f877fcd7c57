"""The exports of tracing platforms."""

FORMATS: dict[str, str] = {}
