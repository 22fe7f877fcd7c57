"""Running a target's program within limits on time and output."""

import atexit
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE, Popen, TimeoutExpired, run
from threading import Thread
from time import monotonic
from typing import IO

from assay_core.model.errors import Unmeasured
from assay_core.safety.limits import JSON_RECORD_BYTES, MIB
from assay_core.safety.masking import mask

_CHUNK_BYTES = 1 << 16
_SHOWN_CHARS = 1000

_running: set[Popen[bytes]] = set()


def run_process(
    words: Sequence[str], request: bytes, timeout: float, variables: Mapping[str, str] | None = None
) -> bytes:
    """All that the program prints, if it exits with 0 in time. Otherwise raises `Unmeasured`."""
    environment = {**os.environ, **(variables or {})}
    try:
        process = Popen(words, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, start_new_session=True)
    except OSError as error:
        message = f"the target command `{words[0]}` cannot be started: {error.strerror}"
        raise Unmeasured(message, code="E_TARGET_FAILED") from error
    _running.add(process)
    output, errors = bytearray(), bytearray()
    # `communicate` would hold any amount of output in memory.
    pumps = [
        Thread(target=_feed, args=(process.stdin, request), daemon=True),
        Thread(target=_keep_all, args=(process.stdout, output, process), daemon=True),
        Thread(target=_keep_end, args=(process.stderr, errors), daemon=True),
    ]
    try:
        code = _finish(process, pumps, timeout)
    except TimeoutExpired:
        message = f"the target command did not finish within {timeout:g} s{_ending(errors)}"
        raise Unmeasured(message, code="E_TIMEOUT") from None
    finally:
        _running.discard(process)
    if len(output) > JSON_RECORD_BYTES:
        message = f"the target command printed more than {JSON_RECORD_BYTES // MIB} MiB"
        raise Unmeasured(message, code="E_TARGET_FAILED")
    if code:
        how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        raise Unmeasured(f"the target command {how}{_ending(errors)}", code="E_TARGET_FAILED")
    return bytes(output)


@atexit.register
def stop_processes() -> None:
    """Kill the programs that still run. Each has a session of its own, which Ctrl-C does not reach."""
    for process in list(_running):
        _kill(process)


def _finish(process: Popen[bytes], pumps: list[Thread], timeout: float) -> int:
    deadline = monotonic() + timeout
    try:
        for pump in pumps:
            pump.start()
        for pump in pumps:
            pump.join(max(deadline - monotonic(), 0))
            if pump.is_alive():
                raise TimeoutExpired(process.args, timeout)
        return process.wait(max(deadline - monotonic(), 0))
    except BaseException:
        _kill(process)
        process.wait()
        raise


def _kill(process: Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _feed(pipe: IO[bytes], request: bytes) -> None:
    # A program may exit without reading its input.
    with suppress(OSError), pipe:
        while request:
            request = request[pipe.write(request) :]


def _keep_all(pipe: IO[bytes], kept: bytearray, process: Popen[bytes]) -> None:
    with pipe:
        while chunk := pipe.read(_CHUNK_BYTES):
            kept += chunk
            if len(kept) > JSON_RECORD_BYTES:
                _kill(process)
                return


def _keep_end(pipe: IO[bytes], kept: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(_CHUNK_BYTES):
            kept += chunk
            del kept[:-_CHUNK_BYTES]


def _ending(errors: bytearray) -> str:
    # Masked before it is cut, because half a credential is no longer recognised.
    text = mask(bytes(errors).decode(errors="replace")).strip()
    return f"; its standard error ends: {text[-_SHOWN_CHARS:]}" if text else ""
