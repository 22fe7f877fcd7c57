"""`assay init`."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace

from assay.cli import flags
from assay_core.api import PACKS, InitReport, init, write_output
from assay_reporters.escaping import one_line
from assay_reporters.terminal import Terminal

_KINDS = {"mcp": "an MCP config", "node": "a Node project", "python": "a Python project"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", default="eval.yaml", metavar="FILE", help="the suite to write (default: eval.yaml)")
    add("--pack", "--preset", default="default", metavar="NAME", help=f"the policy: {', '.join(PACKS)}")
    add("--list-packs", "--list-presets", action="store_true", help="describe the packs and write nothing")
    add("--ci", nargs="?", const="github", metavar="SYSTEM", help="add a CI job: github (default) or gitlab")
    add("--target-cmd", metavar="COMMAND", help="the agent, for the CI job to run against cassettes")
    add("--cassettes", metavar="DIR", help="the folder of its recorded model replies (default: cassettes)")
    add("--gitignore", action="store_true", help="add a .gitignore for the store and the reports")
    add("--hello-trace", action="store_true", help="write the sample trace even if the suite exists")
    add(
        "--from-trace",
        action="append",
        metavar="PATH",
        help="draft the policy and the suite from this file, folder or glob; repeatable",
    )
    add("--format", choices=("text", "json"), default="text")
    flags.add_trace_reading(parser)
    # Upstream's switch for a closer look at the traces, which a draft here always takes.
    add("--heuristics", action="store_true", help=SUPPRESS)


def run(args: Namespace) -> int:
    if args.list_packs:
        listed = "".join(f"{name:<10}{text}\n" for name, text in PACKS.items())
        write_output("-", json.dumps(PACKS, indent=2) + "\n" if args.format == "json" else listed)
        return 0
    report = init(
        pack=args.pack,
        ci=args.ci,
        gitignore=args.gitignore,
        from_trace=args.from_trace,
        config=args.config,
        hello_trace=args.hello_trace,
        target_cmd=args.target_cmd,
        cassettes=args.cassettes,
        **flags.trace_reading(args),
    )
    if args.format == "json":
        write_output("-", json.dumps(report.to_dict(), indent=2) + "\n")
    else:
        _show(report)
    return 0


def _show(report: InitReport) -> None:
    terminal = Terminal(sys.stdout)
    for name, kind in report.detected.items():
        terminal.line(f"Found {name} ({_KINDS[kind]})")
    for name in report.created:
        terminal.line(f"Created {one_line(name)}", "good")
    for name in report.skipped:
        terminal.line(f"Skipped {one_line(name)} (exists)")
    for note in report.notes:
        terminal.line(f"Note: {one_line(note)}", "warning")
    terminal.line(f"Next: {one_line(report.command)}", "bold")
