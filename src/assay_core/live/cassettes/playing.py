"""One trial's traffic, answered from its recording. Nothing here can reach a model."""

from collections.abc import Mapping, Sequence
from itertools import count
from threading import Condition
from typing import NamedTuple

from assay_core.live.cassettes.differences import nearest
from assay_core.live.cassettes.exchanges import Exchange, Request, Track
from assay_core.live.cassettes.matching import Matcher
from assay_core.live.cassettes.replies import on_the_wire
from assay_core.live.cassettes.server import Response, Sent, refusal
from assay_core.model.errors import Unmeasured
from assay_core.parsing.regex import Pattern


class Mismatch(NamedTuple):
    """A request and the recorded one that is most like it. Either may be missing."""

    recorded: Request | None
    sent: Request | None


class Player:
    """`variables` point a client at it."""

    def __init__(self, track: Track, patterns: Sequence[Pattern], variables: Mapping[str, str]) -> None:
        self.track = track
        self.variables = variables
        self.matcher = Matcher(track, patterns)
        self._arrivals = count()
        self._heard: dict[int, Exchange] = {}
        self.replayed = 0
        self._miss: Mismatch | None = None
        self._failure: Unmeasured | None = None
        self._lock = Condition()

    @property
    def heard(self) -> list[Exchange]:
        """The exchanges so far, in the order of their requests, each of which is as it was sent."""
        with self._lock:
            return [self._heard[number] for number in sorted(self._heard)]

    def answer(self, sent: Sent) -> Response:
        with self._lock:
            number = next(self._arrivals)
            recorded = self.matcher.take(sent.request)
            if recorded is not None:
                self.replayed += 1
                self._hear(number, sent.request, recorded)
        if recorded is None:
            return self._answer_unknown(number, sent)
        content_type, body = on_the_wire(recorded.reply)
        return Response(200, {"content-type": content_type}, body)

    def fail(self, error: Unmeasured) -> None:
        self._failure = self._failure or error

    def wait(self) -> None:
        """Until every reply that has begun is in `heard`."""

    def failure(self) -> Unmeasured | None:
        """Why a request could not be answered, other than that it is not in the cassette."""
        return self._failure

    def miss(self) -> Mismatch | None:
        """The first request that is not in the cassette."""
        return self._miss

    def left_over(self) -> Mismatch | None:
        """The first recorded request that was not made."""
        unused = self.matcher.unused
        return Mismatch(unused[0].request, None) if unused else None

    def _hear(self, number: int, request: Request, kept: Exchange) -> None:
        self._heard[number] = Exchange(request, kept.reply)

    def _answer_unknown(self, number: int, sent: Sent) -> Response:
        with self._lock:
            if self._miss is None:
                request = self.matcher.comparable(sent.request)
                unused = [self.matcher.comparable(exchange.request) for exchange in self.matcher.unused]
                self._miss = Mismatch(nearest(request, unused) if unused else None, request)
        return refusal("this request is not in the cassette; record it with `--update`")
