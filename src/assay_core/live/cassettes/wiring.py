"""How a trial's requests find it: a path of its own for a command, and one trial at a time for a function."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import ClassVar, Protocol

from assay_core.live.cassettes.apis import variables_for
from assay_core.live.cassettes.server import Server, new_token


class Wiring(Protocol):
    server: Server

    def token(self) -> str:
        """Of the next trial."""


class ForCommands:
    def __init__(self, cleanup: ExitStack) -> None:
        self.server = Server()
        cleanup.callback(self.server.close)

    def token(self) -> str:
        return new_token()


class ForFunctions:
    """A client reads its URL once, when it is built, and a module keeps its client. So runs use one address."""

    _environment_lock = Lock()
    _last: ClassVar[tuple[int, str] | None] = None

    def __init__(self, cleanup: ExitStack, *, keep_keys: bool) -> None:
        self.server, self._token = self._listen()
        cleanup.callback(self.server.close)
        ForFunctions._last = (self.server.port, self._token)
        cleanup.enter_context(_set(variables_for(self.server.url(self._token), os.environ, keep_keys=keep_keys)))

    @classmethod
    def turn(cls) -> Lock:
        """Held for a whole run: the process has one environment."""
        return cls._environment_lock

    @classmethod
    def retire_address(cls) -> None:
        """A function that ran out of time runs on, and must not reach the trials of a later run."""
        cls._last = None

    def token(self) -> str:
        return self._token

    def _listen(self) -> tuple[Server, str]:
        if self._last is not None:
            port, token = self._last
            with suppress(OSError):
                return Server(port), token
        return Server(), new_token()


@contextmanager
def _set(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
