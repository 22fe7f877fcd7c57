"""Passing a request on to the real model. Only a `Recorder` holds the means to."""

import gzip
from collections.abc import Iterator, Mapping
from http.client import HTTPException, HTTPResponse
from ipaddress import ip_address
from urllib.parse import SplitResult, parse_qsl, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler
from urllib.request import Request as HttpRequest

from assay_core.live.cassettes.apis import APIS, VERSION
from assay_core.live.cassettes.server import Sent
from assay_core.model.errors import Unmeasured
from assay_core.safety.limits import JSON_RECORD_BYTES, MIB

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_SENT_ON = (
    *_KEY_HEADERS,
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "openai-beta",
    "openai-organization",
    "openai-project",
    "user-agent",
    "x-goog-user-project",
)
_SENT_BACK = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
_PIECE_BYTES = 1 << 16


def keys_in(sent: Sent) -> set[str]:
    """The client's own keys, which a server may repeat."""
    keys = {sent.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS}
    return {*keys, dict(parse_qsl(sent.query)).get("key", "")} - {""}


class Upstream:
    """`environment` is as it was before the agent's was pointed at the server, whose port is `own_port`."""

    def __init__(self, url: str | None, environment: Mapping[str, str], *, own_port: int, timeout: float) -> None:
        self._own_port = own_port
        self._timeout = timeout
        self._urls = {}
        for name, api in APIS.items():
            self._urls[name] = url or next(filter(None, map(environment.get, api.url_variables)), api.url)

    def open(self, sent: Sent) -> Answer:
        """Raises `Unmeasured` if no answer comes. An error status is an answer."""
        base = self._base(sent.request.api)
        path = sent.request.path.partition("?")[0]
        # Some clients want the version in the base URL, and others add it.
        if VERSION.fullmatch("/" + base.path.rpartition("/")[2]):
            path = VERSION.sub("", path, count=1)
        query = "&".join(filter(None, [base.query, sent.query]))
        url = base._replace(path=base.path + path, query=query).geturl()
        headers = {name: sent.headers[name] for name in _SENT_ON if name in sent.headers}
        # It has no handler for redirects, which would take the key elsewhere.
        opener = OpenerDirector()
        opener.add_handler(ProxyHandler({} if _is_loopback(base) else None))
        opener.add_handler(HTTPSHandler() if base.scheme == "https" else HTTPHandler())
        try:
            return Answer(opener.open(HttpRequest(url, sent.data, headers), timeout=self._timeout))
        except (OSError, HTTPException) as error:
            why = getattr(error, "reason", type(error).__name__)
            raise Unmeasured(f"the model at {base.netloc} cannot be reached: {why}", code="E_NETWORK_ERROR") from None

    def _base(self, api: str) -> SplitResult:
        where = f"`--upstream` or {APIS[api].url_variables[0]}"
        try:
            base = urlsplit(self._urls[api].strip().rstrip("/"))
            is_own = _is_loopback(base) and base.port == self._own_port
        except ValueError:
            raise Unmeasured(f"{where} is not a URL", code="E_PROVIDER_SETUP") from None
        is_private = base.scheme == "https" or (base.scheme == "http" and _is_loopback(base))
        if not (is_private and base.hostname) or base.username:
            message = f"{where} must be an https URL, or http on this machine, with no password in it"
            raise Unmeasured(message, code="E_PROVIDER_SETUP")
        if is_own:
            raise Unmeasured(f"{where} is the address of Assay's own server", code="E_PROVIDER_SETUP")
        return base


class Answer:
    def __init__(self, response: HTTPResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers = {name: response.headers[name] for name in _SENT_BACK if name in response.headers}

    def pieces(self) -> Iterator[bytes]:
        """The decoded body, as it comes. Raises `Unmeasured`."""
        is_compressed = self._response.headers["content-encoding"] == "gzip"
        body = gzip.GzipFile(fileobj=self._response) if is_compressed else self._response
        size = 0
        try:
            with self._response:
                while piece := body.read1(_PIECE_BYTES):
                    size += len(piece)
                    if size > JSON_RECORD_BYTES:
                        raise Unmeasured(f"the model's reply is over {JSON_RECORD_BYTES // MIB} MiB")
                    yield piece
        except (OSError, HTTPException, EOFError) as error:
            raise Unmeasured(f"the model's reply broke off: {error!r}", code="E_NETWORK_ERROR") from None


def _is_loopback(url: SplitResult) -> bool:
    try:
        return url.hostname == "localhost" or ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False
