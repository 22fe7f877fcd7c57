"""One trial's traffic under `--update`: what is recorded is replayed, and the rest is asked of the model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from assay_core.live.cassettes.credentials import concealed
from assay_core.live.cassettes.exchanges import Exchange, Request, Track
from assay_core.live.cassettes.playing import Mismatch, Player
from assay_core.live.cassettes.replies import EVENT_STREAM, read_reply
from assay_core.live.cassettes.server import Response, Sent, refusal
from assay_core.live.cassettes.upstream import Answer, Upstream, keys_in
from assay_core.model.errors import Unmeasured
from assay_core.parsing.regex import Pattern
from assay_core.safety.masking import Hidden

_SHOWN_CHARS = 300
# A client can have all that it wants of a stream before the server has closed it.
_LINGER_SECONDS = 30


class Recorder(Player):
    def __init__(
        self, track: Track, patterns: Sequence[Pattern], variables: Mapping[str, str], upstream: Upstream
    ) -> None:
        super().__init__(track, patterns, variables)
        self._upstream = upstream
        self._kept: dict[int, Exchange] = {}
        self._keys: set[str] = set()
        self._in_flight = 0
        # By request, until the client tries it again with success.
        self._unanswered: dict[str, Unmeasured] = {}

    def wait(self) -> None:
        with self._lock:
            if not self._lock.wait_for(lambda: not self._in_flight, _LINGER_SECONDS):
                self.fail(Unmeasured("the target ended while the model was still answering", code="E_TIMEOUT"))

    def failure(self) -> Unmeasured | None:
        error = super().failure() or next(iter(self._unanswered.values()), None)
        if error is None:
            return None
        return Unmeasured(Hidden(secrets=self._keys).conceal(str(error))[:_SHOWN_CHARS], code=error.code)

    def left_over(self) -> Mismatch | None:
        return None

    def recorded(self, known: Collection[str]) -> Track:
        """`known` are credentials from elsewhere. Parallel requests in another order are no reason to write."""
        if self.replayed == len(self.heard) and not self.matcher.unused:
            return self.track
        secrets = {*known, *self._keys, *self.matcher.real.values()}
        exchanges = [self._kept[number] for number in sorted(self._kept)]
        return Track(*concealed(exchanges, known=secrets, stand_ins=self.matcher.stand_ins))

    def _hear(self, number: int, request: Request, kept: Exchange) -> None:
        super()._hear(number, request, kept)
        self._kept[number] = kept
        self._unanswered.pop(request.key, None)

    def _answer_unknown(self, number: int, sent: Sent) -> Response:
        self._keys |= keys_in(sent)
        with ExitStack() as flight:
            flight.enter_context(self._flight())
            try:
                answer = self._upstream.open(sent)
                if answer.status == 200 and answer.headers.get("content-type", "").startswith(EVENT_STREAM):
                    return Response(200, answer.headers, self._stream(number, sent.request, answer, flight.pop_all()))
                return self._whole(number, sent.request, answer)
            except Unmeasured as error:
                self._unanswered[sent.request.key] = error
                return refusal(str(error), 502 if error.code == "E_NETWORK_ERROR" else 400)

    @contextmanager
    def _flight(self) -> Iterator[None]:
        with self._lock:
            self._in_flight += 1
        try:
            yield
        finally:
            with self._lock:
                self._in_flight -= 1
                self._lock.notify_all()

    def _whole(self, number: int, request: Request, answer: Answer) -> Response:
        data = b"".join(answer.pieces())
        if answer.status == 200:
            self._keep(number, Exchange(request, read_reply(data, is_stream=False)))
        else:
            self._unanswered[request.key] = _rejection(answer.status, data)
        return Response(answer.status, answer.headers, data)

    def _stream(self, number: int, request: Request, answer: Answer, flight: ExitStack) -> Iterator[bytes]:
        pieces = []
        with flight:
            try:
                for piece in answer.pieces():
                    pieces.append(piece)
                    yield piece
                self._keep(number, Exchange(request, read_reply(b"".join(pieces), is_stream=True)))
            except Unmeasured as error:
                self._unanswered[request.key] = error

    def _keep(self, number: int, exchange: Exchange) -> None:
        with self._lock:
            self._hear(number, exchange.request, exchange)


def _rejection(status: int, data: bytes) -> Unmeasured:
    codes = {408: "E_TIMEOUT", 429: "E_RATE_LIMIT"}
    code = codes.get(status, "E_PROVIDER_5XX" if status >= 500 else "E_PROVIDER_REFUSED")
    return Unmeasured(f"the model answered HTTP {status}: {data.decode(errors='replace')}", code=code)
