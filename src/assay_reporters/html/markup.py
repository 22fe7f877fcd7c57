"""Building HTML so that text is escaped unless it was made here."""

import re
from collections.abc import Iterable
from html import escape

from assay_core.api import Location
from assay_reporters.escaping import printable

_TONES = {
    **dict.fromkeys(("allowed", "held", "pass", "passed"), "good"),
    **dict.fromkeys(("blocked", "broken", "fail", "failed", "failure", "violation"), "bad"),
    **dict.fromkeys(("unmeasured", "not measured", "error", "unverified"), "unknown"),
    **dict.fromkeys(("skipped", "notice"), "quiet"),
}


class Html(str):
    """Markup. Any other string is text."""

    __slots__ = ()


Content = str | None | Iterable["Content"]


def join(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(escape(printable(content), quote=False))
    return Html("".join([join(part) for part in content or ()]))


def tag(selector: str, *content: Content, **attributes: str | bool | None) -> Html:
    """An element, from a selector such as `li.step.bad`. A `_` in an attribute's name is written as `-`."""
    name, *classes = selector.split(".")
    given = "".join(
        f" {key.replace('_', '-')}" + ("" if value is True else f'="{escape(printable(value))}"')
        for key, value in ({"class": " ".join(classes)} | attributes).items()
        if value
    )
    return Html(f"<{name}{given}>{join(content)}</{name}>")


def prose(message: str) -> Html:
    """One of Assay's messages, with the parts in backticks set as code."""
    parts = re.split("`([^`]+)`", message)
    return join(tag("code", part) if n % 2 else part for n, part in enumerate(parts))


def places(*locations: Location | None) -> Html | None:
    text = ", ".join(str(location) for location in locations if location is not None)
    return tag("code", text) if text else None


def tone(word: str) -> str:
    """The colour of a verdict, status or kind. A word that is not known is never green."""
    return _TONES.get(word, "warn")


def badge(word: str) -> Html:
    return tag(f"span.badge.{tone(word)}", word.replace("_", " "))


def facts(rows: Iterable[tuple[str, Content]]) -> Html:
    """A list of names and values, without the rows that have no value."""
    return tag("dl", ([tag("dt", name), tag("dd", value)] for name, value in rows if value))


def cap_note(shown: int, total: int, noun: str, elsewhere: str) -> Html | None:
    if shown >= total:
        return None
    return tag("p.cap", prose(f"Showing {shown:,} of {total:,} {noun}, worst first. {elsewhere}"))
