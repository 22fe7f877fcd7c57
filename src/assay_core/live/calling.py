"""Calling users' code, sync or async, within a time limit and from any thread."""

import asyncio
import inspect
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, redirect_stdout
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event, Lock, Thread, get_ident
from time import monotonic
from typing import Any

from assay_core.model.errors import Unmeasured

_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("callers_loop", default=None)
cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


def in_background[T](function: Callable[[], T]) -> Future[T]:
    """Run on a daemon thread. A pool's threads are joined at exit, so a hung call would hang the process."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def uninterrupted(function: Callable[[], None]) -> None:
    """Run to the end, once. Ctrl-C reaches only the main thread, which passes it on when the work is done."""
    lock, done = Lock(), Event()

    def once() -> None:
        with lock:
            if not done.is_set():
                done.set()
                function()

    try:
        in_background(once).result()
    except KeyboardInterrupt:
        # This waits for the other thread, or does the work if that had not begun.
        once()
        raise


class _OwnOutput:
    """Standard output to the thread that makes it, and standard error to any other."""

    def __init__(self) -> None:
        self._output = sys.stdout
        self._thread = get_ident()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._output if get_ident() == self._thread else sys.stderr, name)


def printing_aside() -> AbstractContextManager[object]:
    """Within this, what users' functions print stays out of a report on standard output."""
    return redirect_stdout(_OwnOutput())


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    in_background(loop.run_forever)
    return loop


def prepare_loop() -> None:
    """Choose the loop before threads race to: async clients stay bound to the first that they meet."""
    if _callers_loop.get() is None:
        _own_loop()


def call_with_timeout(function: Callable[[], Any], seconds: float) -> Any:
    """The function's value, awaited if need be. Out of time, a coroutine is cancelled; a thread runs on."""
    deadline, future = monotonic() + seconds, in_background(function)
    if wait([future], seconds).done and inspect.isawaitable(value := future.result()):
        future = asyncio.run_coroutine_threadsafe(_awaited(value), _callers_loop.get() or _own_loop())
        if not wait([future], deadline - monotonic()).done:
            future.cancel()
    if not future.done() or future.cancelled():
        raise Unmeasured(f"no answer came within {seconds:g} seconds", code="E_TIMEOUT")
    return future.result()


async def _awaited[T](value: Awaitable[T]) -> T:
    try:
        return await value
    except SystemExit as error:
        # Left alone, it would stop the loop that every other call is on.
        raise RuntimeError(repr(error)) from error


async def off_loop[T](function: Callable[[], T]) -> T:
    """Run on a thread, with async targets sent back to this loop. Cancelling stops a live run."""
    loop, stop = asyncio.get_running_loop(), Event()

    def run() -> T:
        _callers_loop.set(loop)
        cancelled.set(stop)
        return function()

    work = asyncio.ensure_future(asyncio.to_thread(run))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        stop.set()
        # The run still has its recording and its reports to write.
        await asyncio.gather(work, return_exceptions=True)
        raise
