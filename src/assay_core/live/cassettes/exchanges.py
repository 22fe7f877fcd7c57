"""What a cassette holds: requests, their replies, and the trials that they make up."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from attrs import field, frozen

from assay_core.parsing.json import dumps

_HISTORY_FIELDS = ("messages", "input", "contents")


class Request(NamedTuple):
    """All that decides a reply. `path` has its query, and `headers` only those that choose the API's features."""

    api: str
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def key(self) -> str:
        return dumps(list(self), sort_keys=True)

    @property
    def history_field(self) -> str | None:
        return next((name for name in _HISTORY_FIELDS if type(self.body.get(name)) is list), None)

    @property
    def history(self) -> list[Any]:
        name = self.history_field
        return self.body[name] if name else []


class Reply(NamedTuple):
    """The body of a stream is the list of its events' data."""

    body: Any
    is_stream: bool = False


class Exchange(NamedTuple):
    request: Request
    reply: Reply

    def with_bodies(self, request: dict[str, Any], reply: Any) -> Exchange:
        return Exchange(self.request._replace(body=request), self.reply._replace(body=reply))


@frozen
class Track:
    """One recorded trial. `answers` has what its judge and embedder said, as an episode's marks hold it."""

    exchanges: list[Exchange] = field(factory=list)
    stand_ins: list[str] = field(factory=list)
    answers: dict[str, Any] = field(factory=dict)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value in which each string is changed. Keys stay."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return value


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item)
