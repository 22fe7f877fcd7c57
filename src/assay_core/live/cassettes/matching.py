"""Which recorded request a sent one is. The whole of it counts, but for invented ids and text to be ignored."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from assay_core.live.cassettes.credentials import real_values, restored
from assay_core.live.cassettes.exchanges import Exchange, Request, Track, with_texts
from assay_core.parsing.json import leaves
from assay_core.parsing.regex import Pattern

ID_FIELDS = ("id", "call_id", "tool_call_id", "tool_use_id")
# The way from a message to its calls and results. It does not lead into their data, where an `id` is the tool's own.
_CALL_FIELDS = ("tool_calls", "content", "parts", "functionCall", "functionResponse")
_IGNORED = "[IGNORED]"


class Matcher:
    """The recorded exchanges of one trial, each to be used once, in any order.

    `real` has the credentials that the agent has sent, by their stand-ins. `ignored` has, for each pattern that
    a request needed in order to match, a text that it matched.
    """

    def __init__(self, track: Track, patterns: Sequence[Pattern]) -> None:
        self._patterns = patterns
        self._unused = dict(enumerate(track.exchanges))
        self._exchanges = track.exchanges
        self._exact = self._index(lambda request: request.key)
        self._loose: dict[str, deque[int]] | None = None
        self._reply_texts: set[Any] | None = None
        self.stand_ins = set(track.stand_ins)
        self.real: dict[str, str] = {}
        self.ignored: dict[str, str] = {}

    @property
    def unused(self) -> list[Exchange]:
        return list(self._unused.values())

    def take(self, request: Request) -> Exchange | None:
        self._restore_credentials(request)
        if (exchange := self._pop(self._exact, request.key)) is not None:
            return exchange
        if self._loose is None:
            self._loose = self._index(lambda recorded: self.comparable(recorded).key)
        if (exchange := self._pop(self._loose, self.comparable(request).key)) is not None:
            self._note_ignored(request)
        return exchange

    def comparable(self, request: Request) -> Request:
        body = with_texts(request.body, self._without_ignored) if self._patterns else request.body
        if name := request.history_field:
            body = body | {name: self._renumbered(body[name], {})}
        return request._replace(body=body)

    def _index(self, key_of: Callable[[Request], str]) -> dict[str, deque[int]]:
        index = defaultdict[str, deque[int]](deque)
        for number, exchange in self._unused.items():
            index[key_of(exchange.request)].append(number)
        return index

    def _pop(self, index: dict[str, deque[int]], key: str) -> Exchange | None:
        numbers = index.get(key)
        while numbers:
            if (exchange := self._unused.pop(numbers.popleft(), None)) is not None:
                return exchange
        return None

    def _restore_credentials(self, request: Request) -> None:
        if not (self.stand_ins and (found := real_values(self.stand_ins, request.body))):
            return
        self.real |= found
        self.stand_ins -= found.keys()
        for number, exchange in self._unused.items():
            self._unused[number] = exchange.with_bodies(*restored([exchange.request.body, exchange.reply.body], found))
        self._exact = self._index(lambda recorded: recorded.key)
        self._loose = None

    def _without_ignored(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.replace(text, _IGNORED)
        return text

    def _note_ignored(self, request: Request) -> None:
        texts = [leaf for leaf in leaves(request.body) if isinstance(leaf, str)]
        for pattern in self._patterns:
            if found := next(filter(None, map(pattern.search, texts)), None):
                self.ignored.setdefault(pattern.source, found)

    def _renumbered(self, value: Any, numbers: dict[str, str]) -> Any:
        """Where a reply gives a call no id, some clients make a random one up."""
        if isinstance(value, list):
            return [self._renumbered(item, numbers) for item in value]
        if not isinstance(value, dict):
            return value
        changed = {name: self._renumbered(value[name], numbers) for name in _CALL_FIELDS if name in value}
        for name in ID_FIELDS:
            if isinstance(value.get(name), str) and not self._is_from_a_reply(value[name]):
                changed[name] = numbers.setdefault(value[name], f"[ID {len(numbers) + 1}]")
        return value | changed

    def _is_from_a_reply(self, text: str) -> bool:
        if self._reply_texts is None:
            self._reply_texts = set(leaves([exchange.reply.body for exchange in self._exchanges]))
        return text in self._reply_texts
