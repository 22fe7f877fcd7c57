"""The results and histories of agent frameworks. None of them is imported."""

FORMATS: dict[str, str] = {
    "framework": "frameworks.formats:RunFormat",
    "framework-lines": "frameworks.formats:LinesFormat",
}
