"""Keeping a function that is replayed from the real model.

A command gets only dummy keys. A function shares its process with clients that were built with real ones.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from assay_core.live.cassettes.apis import APIS
from assay_core.model.errors import Unmeasured

# By host and port: who is told of an attempt to connect there.
_closed: dict[tuple[str, int], Callable[[Unmeasured], None]] = {}


@contextmanager
def models_closed(environment: Mapping[str, str], fail: Callable[[Unmeasured], None]) -> Iterator[None]:
    """Within this, the process cannot connect to the vendors, or to where this environment points their clients."""
    _listen()
    for api in APIS.values():
        for url in api.url, *filter(None, map(environment.get, api.url_variables)):
            with suppress(ValueError):
                parts = urlsplit(url)
                _closed[parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)] = fail
    try:
        yield
    finally:
        _closed.clear()


@cache
def _listen() -> None:
    """Once, since an audit hook cannot be taken out again."""
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        _refuse(args[0], args[1])
    # asyncio does not look up an address that is written in numbers.
    elif event == "socket.connect" and isinstance(args[1], tuple) and len(args[1]) > 1:
        _refuse(args[1][0], args[1][1])


def _refuse(host: Any, port: Any) -> None:
    if isinstance(host, bytes):
        host = host.decode(errors="replace")
    if fail := _closed.get((host, port)):
        message = f"the agent tried to reach {host}:{port} past the cassette: a client has that address in its code, "
        message += "or was built before Assay set the base URL"
        # The agent may catch the error and answer anyway, so the trial is told as well.
        fail(Unmeasured(message, code="E_CASSETTE_BYPASSED"))
        raise ConnectionRefusedError(f"Assay: {message}")
