"""A span, whichever format it came in."""

from typing import Any

from attrs import define

from assay_core.model.location import Location


@define(eq=False)
class Span:
    """Times are in nanoseconds. `unread` is why calls may be hidden in the span, where its format knows of a reason.

    `has_dropped` says that it had more attributes or events than its SDK keeps.
    """

    trace: str
    id: str | None
    parent: str | None
    name: str
    start: int | None
    end: int | None
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]]
    failed: bool | None
    place: Location
    unread: str | None = None
    has_dropped: bool = False
