"""How a part of the page is found: by a link that outlives the page, or by the filter."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from assay_reporters.escaping import printable, show

_STATUSES = {
    **dict.fromkeys(("allowed", "pass"), "passed"),
    **dict.fromkeys(("blocked", "fail", "failure", "violation"), "failed"),
    **dict.fromkeys(("unmeasured", "error", "unverified"), "not measured"),
    "skipped": "skipped",
    "notice": "notice",
}


class Addresses:
    """Gives out ids such as `episode/0-1`. They follow from names, not from positions in the page."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._taken = Counter[str]()

    def new(self, name: str) -> str:
        address = f"{self._kind}/{quote(printable(name), safe='')}"
        self._taken[address] += 1
        taken = self._taken[address]
        return address if taken == 1 else f"{address}@{taken}"


def call_address(episode_address: str, step: int) -> str:
    return f"{episode_address}/call/{step}"


class Facets(NamedTuple):
    """Names that hold together for a part of the page. The filter compares them exactly."""

    rule: str | None = None
    tool: str | None = None
    episode: str | None = None
    test: str | None = None
    status: str | None = None


def status_of(word: str) -> str:
    """One vocabulary for the verdict of an episode, the status of a result and the kind of a finding."""
    return _STATUSES.get(word, "warning")


def encode_facets(alternatives: Iterable[Facets]) -> str:
    """For `data-facets`. The filter keeps a part if one of its alternatives has all that was asked for."""
    distinct = dict.fromkeys(alternatives)
    return show([{key: printable(value) for key, value in each._asdict().items() if value} for each in distinct])
