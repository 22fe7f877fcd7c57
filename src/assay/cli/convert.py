"""`assay convert`: turn a saved run or a Stryker report into another report."""

import argparse

from assay_core.api import AssayError
from assay_reporters.agent.conversion import DEFAULT_SOURCE, convert


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        default=DEFAULT_SOURCE,
        metavar="FILE",
        help=f"Stryker's mutation.json or Assay's run.json (default: {DEFAULT_SOURCE})",
    )
    parser.add_argument(
        "--output", metavar="FILE", help="where the agent report goes (default: stdout, unless --report is given)"
    )
    parser.add_argument(
        "--report",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="replay a run.json to this reporter; `-` is stdout (repeatable)",
    )


def run(args: argparse.Namespace) -> int:
    reporters: dict[str, str] = {}
    for value in args.report:
        name, _, path = value.partition("=")
        if not name or not path or name in reporters:
            message = f"`--report {value}` " + ("repeats a reporter" if name in reporters else "is not NAME=PATH")
            fix = "name each reporter once, as in `--report junit=junit.xml`"
            raise AssayError.of("E_INVALID_ARGS", message, fix=fix)
        reporters[name] = path
    convert(args.file, output=args.output or (None if reporters else "-"), reporters=reporters)
    return 0
