"""The executor behind `--jobs`."""

import signal
import sys
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import active_children
from typing import Any


def _hold_signals(held: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if held else signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})


def _leave_signals_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _hold_signals(False)


class ProcessPool(ProcessPoolExecutor):
    """Workers that end with an interrupted run. Left alone, a pool would wait for the shares that they have begun."""

    def __init__(self, jobs: int) -> None:
        self._other_children = set(active_children())
        super().__init__(jobs, initializer=_leave_signals_to_the_parent)

    def submit(self, function: Any, /, *args: Any, **options: Any) -> Future[Any]:
        # This starts the workers, and an interrupt in the middle of a fork is lost.
        _hold_signals(True)
        try:
            return super().submit(function, *args, **options)
        finally:
            _hold_signals(False)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            for worker in set(active_children()) - self._other_children:
                worker.kill()
        self.shutdown()
