"""The loopback server. It knows HTTP and who may speak to it; a trial knows what to answer."""

import secrets
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl, urlencode

from assay_core.live.cassettes.apis import APIS, LOOPBACK, known_path
from assay_core.live.cassettes.exchanges import Request
from assay_core.model.errors import Unmeasured
from assay_core.parsing.json import JsonError, dumps, parse_json
from assay_core.safety.limits import JSON_RECORD_BYTES, MIB

_MATCHED_HEADERS = ("anthropic-version", "anthropic-beta")


class Sent(NamedTuple):
    """A request as it came, with its key. None of this but `request` is ever stored."""

    request: Request
    query: str
    headers: Mapping[str, str]
    data: bytes


class Response(NamedTuple):
    """A body that is not bytes is passed on piece by piece, and is always read to its end."""

    status: int
    headers: Mapping[str, str]
    body: bytes | Iterable[bytes]


class Answerer(Protocol):
    def answer(self, sent: Sent) -> Response: ...

    def fail(self, error: Unmeasured) -> None: ...


def refusal(message: str, status: int = 400) -> Response:
    """Every SDK shows the message of a 400, and none tries again."""
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": f"Assay: {message}"}}
    return Response(status, {"content-type": "application/json"}, dumps(body).encode())


def new_token() -> str:
    return secrets.token_hex(16)


class Server(ThreadingTCPServer):
    """Other users and web pages can reach the port, so each path starts with a token that `answerers` knows."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, port: int = 0) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.port: int = self.server_address[1]
        self.host = f"{LOOPBACK}:{self.port}"
        self.answerers: dict[str, Answerer] = {}
        self.connections: set[socket.socket] = set()
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, token: str) -> str:
        return f"http://{self.host}/{token}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        # A client keeps its connection, and would go on talking to this server in the next run.
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    # Otherwise each reply waits 40 ms for an acknowledgement.
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(OSError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._refuse("a cassette holds only POST requests to a model", 404)

    def do_POST(self) -> None:
        token, _, rest = self.path.removeprefix("/").partition("/")
        answerer = self.server.answerers.get(token)
        if self.headers["host"] != self.server.host or "origin" in self.headers:
            self._refuse("this server answers only the agent under test", 403)
        elif answerer is None:
            self._refuse("no trial is running at this address", 404)
        else:
            self._serve(answerer, rest)

    def _serve(self, answerer: Answerer, address: str) -> None:
        try:
            response = answerer.answer(self._read(address))
        except Exception as error:
            failure = error if isinstance(error, Unmeasured) else Unmeasured(f"a request was not served: {error!r}")
            # The agent may catch the refusal and answer anyway, so the trial is told as well.
            answerer.fail(failure)
            self._refuse(str(failure), 400)
        else:
            self._send(response)

    def _read(self, address: str) -> Sent:
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = headers.get("content-length", "")
        if not size.isdecimal() or "content-encoding" in headers:
            raise Unmeasured("the agent sent a chunked or compressed request, which a cassette cannot hold")
        if int(size) > JSON_RECORD_BYTES:
            raise Unmeasured(f"the agent sent a request of more than {JSON_RECORD_BYTES // MIB} MiB")
        data = self.rfile.read(int(size))
        target, _, query = address.partition("?")
        api, slash, rest = target.partition("/")
        path = known_path(api, slash + rest) if api in APIS else None
        if path is None:
            raise Unmeasured(f"the agent called `/{target}`, which a cassette cannot hold")
        if "alt" in (parameters := dict(parse_qsl(query))):
            path += "?" + urlencode({"alt": parameters["alt"]})
        matched = {name: headers[name] for name in _MATCHED_HEADERS if name in headers}
        return Sent(Request(api, path, matched, _json_object(data)), query, headers, data)

    def _refuse(self, message: str, status: int) -> None:
        # The request's body may not have been read, and would be taken for the next request.
        response = refusal(message, status)
        self.close_connection = True
        self._send(response._replace(headers={**response.headers, "connection": "close"}))

    def _send(self, response: Response) -> None:
        lines = [f"HTTP/1.1 {response.status} ", *[f"{name}: {value}" for name, value in response.headers.items()]]
        head = "\r\n".join(lines).encode("latin-1")
        if isinstance(response.body, bytes):
            self.wfile.write(b"%s\r\ncontent-length: %d\r\n\r\n%s" % (head, len(response.body), response.body))
            return
        self._offer(head + b"\r\ntransfer-encoding: chunked\r\n\r\n")
        for piece in response.body:
            self._offer(b"%x\r\n%s\r\n" % (len(piece), piece))
        self._offer(b"0\r\n\r\n")

    def _offer(self, data: bytes) -> None:
        """A client may leave a stream early, and the recording still needs all of it."""
        with suppress(OSError):
            self.wfile.write(data)


def _json_object(data: bytes) -> dict[str, Any]:
    with suppress(JsonError):
        if isinstance(body := parse_json(data), dict):
            return body
    raise Unmeasured("the agent sent a request that is not a JSON object, which a cassette cannot hold")
