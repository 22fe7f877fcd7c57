"""The executor behind `--jobs`."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any


def _hold_signals(held: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if held else signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})


@contextmanager
def _starting_processes() -> Iterator[None]:
    # An interrupt in the middle of a fork is lost.
    _hold_signals(True)
    # They start as `python -c`, which would run a `signal.py` or the like from the folder under test.
    earlier = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if earlier is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = earlier
        _hold_signals(False)


def _start_worker(gc_threshold: tuple[int, int, int]) -> None:
    gc.set_threshold(*gc_threshold)
    # Signals are left to the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _hold_signals(False)


class ProcessPool(ProcessPoolExecutor):
    """Workers that end with an interrupted run. Left alone, a pool would wait for the shares that they have begun."""

    def __init__(self, jobs: int) -> None:
        with _starting_processes():
            super().__init__(jobs, initializer=_start_worker, initargs=(gc.get_threshold(),))

    def submit(self, function: Any, /, *args: Any, **options: Any) -> Future[Any]:
        with _starting_processes():
            return super().submit(function, *args, **options)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.kill_workers()
        self.shutdown()
