"""The `assay` command.

Each command is a module with `configure(parser)` and `run(args)`, which calls the library and returns
the exit code. Only the module of the command that was asked for is imported.
"""

import argparse
import gc
import os
import signal
import sys
from time import monotonic

from assay.cli.parser import Parser
from assay_core import __version__

_INTERRUPTED = 130
_COMMANDS = {
    "run": "check traces against a suite and a policy",
    "ci": "as `run`, and write the JUnit, SARIF, JSON and agent reports",
    "init": "write a policy, a suite, a sample trace and a CI workflow",
    "doctor": "find what is wrong with a set-up, and repair what is mechanical",
    "validate": "check a suite and a policy without running them",
    "explain": "show a policy's verdict on every step of a trace",
    "coverage": "show which tools and rules the traces exercised",
    "compare": "tell whether a change made the agent worse, from two saved runs",
    "mutate": "find misbehaviour that the gate would not notice",
    "gate": "decide from an agent report alone",
    "convert": "turn a saved run or a Stryker report into another report",
    "merge": "join the reports of a run's shards",
    "trace": "convert traces to Assay's own JSONL",
    "evidence": "verify or lint an evidence bundle",
    "schema": "print the JSON Schema of suites or policies, for editors",
}


def main(argv: list[str] | None = None, *, owns_process: bool = False) -> int:
    """Run one command and return its exit code. Only in a process of its own does it handle SIGTERM."""
    argv = sys.argv[1:] if argv is None else argv
    parser = Parser(
        prog="assay",
        description="A pull-request gate for LLM agents.",
        epilog="exit codes: 0 passed, 1 the gate failed, 2 the input is wrong, 3 could not measure",
    )
    parser.add_argument("--version", action="version", version=f"assay {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in argv[:1] if argv and argv[0] in _COMMANDS else _COMMANDS:
        command = commands.add_parser(name, help=_COMMANDS[name], description=_COMMANDS[name], allow_abbrev=False)
        if argv[:1] == [name]:
            module = __import__(f"assay.cli.{name}", fromlist=["run"])
            module.configure(command)
            command.set_defaults(handler=module.run)
    try:
        args = parser.parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    return _handle(args, owns_process)


def _handle(args: argparse.Namespace, owns_process: bool) -> int:
    from assay_core.api import AssayError

    try:
        if owns_process:
            # Not sooner: there is nothing to save yet, and orjson crashes if its import is interrupted.
            _interrupt_on_sigterm()
        return int(args.handler(args))
    except AssayError as error:
        from assay_reporters.terminal import print_findings

        print_findings(error.findings)
        return error.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        print("error[E_LIMIT]: the input does not fit in memory\n  fix: split it or make it smaller", file=sys.stderr)
        return 2
    except BrokenPipeError:
        return 3
    except Exception:
        import traceback

        # Python's own exit code for an exception is 1, which would read as "the gate failed".
        traceback.print_exc()
        print("error[E_INTERNAL]: Assay itself failed; please report it with the input", file=sys.stderr)
        return 3


def _interrupt_on_sigterm() -> None:
    quiet_until = 0.0

    def interrupt(*_: object) -> None:
        nonlocal quiet_until
        # `timeout` sends it twice, to the process and to its group, and means it once.
        if monotonic() >= quiet_until:
            quiet_until = monotonic() + 1
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)


def _exit_despite_threads(code: int) -> None:
    """Python waits at exit for the threads of any pool, and an interrupted target may have left some at work."""
    from threading import Timer

    from assay_core.live.process import stop_processes

    stop_processes()
    timer = Timer(2, os._exit, [code])
    timer.daemon = True
    timer.start()


def script() -> None:
    """The entry point of the process."""
    # A run makes millions of short-lived objects and almost no cycles, so collecting often is wasted work.
    gc.set_threshold(1_000_000, 50, 100)
    code = main(owns_process=True)
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            code = code or 3
    if code == _INTERRUPTED:
        _exit_despite_threads(code)
    gc.freeze()
    sys.exit(code)
