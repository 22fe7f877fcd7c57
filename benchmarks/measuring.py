"""Measuring a process, and printing a table."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WORK = Path(os.environ.get("ASSAY_BENCH_DIR") or Path(__file__).parent / ".work").resolve()
ASSAY = str(Path(sys.executable).with_name("assay"))


class Usage(NamedTuple):
    cpu: float
    wall: float
    mib: float
    code: int
    output: str


# A child's peak memory starts at its parent's, so a small process stands between us and the command.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
"""


def measure(command: list, folder: Path, env: dict | None = None, prefix: tuple = ()) -> Usage:
    """CPU time and peak memory of a whole process with its children. Python may keep its bytecode."""
    env = {
        key: value
        for key, value in (env or os.environ).items()
        if key not in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
    }
    with tempfile.NamedTemporaryFile("r") as figures:
        started = time.perf_counter()
        launcher = [*prefix, sys.executable, "-IS", "-c", _LAUNCHER, figures.name]
        done = subprocess.run(
            [*launcher, *map(str, command)],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            check=True,
        )
        cpu, peak, code = figures.read().split()
    return Usage(float(cpu), time.perf_counter() - started, int(peak) / 1024, int(code), done.stdout or done.stderr)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def machine() -> str:
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, CPython {platform.python_version()}"
