"""Users' text made harmless for each place that shows it."""

import re
from typing import Any

import orjson

# Controls (terminal escapes among them), the bidirectional overrides, and what XML 1.0 forbids.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: str) -> str:
    """The text with every control character but tab and newline written as its escape."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: repr(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", "\\n")


def log_safe(text: str) -> str:
    """Printable text that no CI runner takes for a command."""
    text = printable(text).replace("##[", "##\\[").replace("##vso[", "##vso\\[").replace("##teamcity[", "##teamcity\\[")
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1\\:", text) if "::" in text else text


def show(value: Any, width: int | None = None) -> str:
    """A finding's `expected` or `actual` on one line, as JSON."""
    return clip(one_line(orjson.dumps(value, default=str).decode()), width)


def clip(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else text[: width - 1] + "…"


def markdown_code(text: str) -> str:
    """An inline code span. Mentions, links, images and HTML mean nothing inside one."""
    text = one_line(text) or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def workflow_command(level: str, message: str, **properties: object) -> str:
    """A GitHub Actions annotation. Properties that are None are left out."""

    def data(text: object) -> str:
        return printable(str(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))

    given = ",".join(
        f"{name}={data(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value is not None
    )
    return f"::{level}{' ' if given else ''}{given}::{data(clip(message, 4096))}"
