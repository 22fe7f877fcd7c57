"""Building HTML so that text is escaped unless it was made here."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from assay_core.api import Location
from assay_reporters.escaping import printable

_TONES = {
    **dict.fromkeys(("allowed", "held", "pass", "passed"), "good"),
    **dict.fromkeys(("blocked", "broken", "fail", "failed", "failure", "violation"), "bad"),
    **dict.fromkeys(("unmeasured", "not measured", "error", "unverified"), "unknown"),
    **dict.fromkeys(("skipped", "notice"), "quiet"),
}
_LONGEST_UNBROKEN = 30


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
    element, *classes = selector.split(".")
    given = "".join(
        f" {key.replace('_', '-')}" + ("" if value is True else f'="{escape(printable(value))}"')
        for key, value in ({"class": " ".join(classes)} | attributes).items()
        if value
    )
    return Html(f"<{element}{given}>{join(content)}</{element}>")


def prose(message: str) -> Html:
    """One of Assay's messages, with the parts in backticks set as code."""
    parts = re.split("`([^`]+)`", message)
    return join(tag("code", name(part)) if n % 2 else part for n, part in enumerate(parts))


def name(text: str) -> Html:
    """A tool's or a rule's name. One too long for a phone may wrap, but only between its words."""
    if len(text) <= _LONGEST_UNBROKEN:
        return join(text)
    return Html("<wbr>".join(map(join, re.split(r"(?<=[_./])(?![_./])", text))))


def places(*locations: Location | None) -> Html | None:
    text = ", ".join(str(location) for location in locations if location is not None)
    return tag("code", text) if text else None


def tone(word: str) -> str:
    """The colour of a verdict, status or kind. A word that is not known is never green."""
    return _TONES.get(word, "warn")


def badge(word: str, label: str | None = None) -> Html:
    return tag(f"span.badge.{tone(word)}", label or word.replace("_", " "))


def table(label: str, columns: Sequence[str], rows: Content) -> Html:
    head = tag("tr", (tag("th", column, scope="col") for column in columns))
    whole = tag("table", tag("thead", head), tag("tbody", rows))
    return tag("div.card.scroll", whole, tabindex="0", role="group", aria_label=label)


def cell(column: str, *content: Content) -> Html:
    """A figure in a table. On a phone, where the row of headings is gone, it shows its column's name."""
    return tag("td", content, data_label=column)


def facts(rows: Iterable[tuple[str, Content]]) -> Html:
    """A list of names and values, without the rows that have no value."""
    return tag("dl", ([tag("dt", label), tag("dd", value)] for label, value in rows if value))


def cap_note(shown: int, total: int, noun: str, elsewhere: str) -> Html | None:
    if shown >= total:
        return None
    return tag("p.cap", prose(f"Showing {shown:,} of {total:,} {noun}, worst first. {elsewhere}"))
