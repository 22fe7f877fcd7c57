"""The executor behind `--jobs`."""

import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import active_children


def _leave_signals_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def process_pool(jobs: int) -> Iterator[Executor]:
    """Workers that end with the run. Left alone, a pool would wait for the shares that they have begun."""
    others = set(active_children())
    with ProcessPoolExecutor(jobs, initializer=_leave_signals_to_the_parent) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(active_children()) - others:
                worker.kill()
            raise
