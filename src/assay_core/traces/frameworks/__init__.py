"""The results and histories of agent frameworks. None of them is imported."""

FORMATS: dict[str, str] = {}
