"""`assay gate`: decide from an agent report alone."""

import argparse

from assay_core.api import write_output
from assay_reporters.agent import views
from assay_reporters.agent.gating import MUTATION_REPORT, RUN_REPORT, gate
from assay_reporters.agent.jsonl import encode
from assay_reporters.escaping import one_line
from assay_reporters.terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help=f"the agent report (default: {MUTATION_REPORT}, or {RUN_REPORT} if only that exists)",
    )
    parser.add_argument(
        "--since", metavar="REF", help="drop findings that rest on nothing changed since the merge base with REF"
    )
    parser.add_argument("--baseline", metavar="FILE", help="an earlier agent report; only new findings fail")
    parser.add_argument(
        "--format", choices=("jsonl", "github", "text"), default="jsonl", help="what to print (default: jsonl)"
    )


def run(args: argparse.Namespace) -> int:
    report = gate(args.file, since=args.since, baseline=args.baseline)
    if args.format == "jsonl":
        write_output("-", encode(report.lines, for_log=True))
    else:
        view = views.annotations if args.format == "github" else views.text
        write_output("-", "".join(f"{line}\n" for line in view(report)))
    terminal = Terminal()
    for warning in report.warnings:
        terminal.line(f"warning: {one_line(warning)}", "warning")
    return report.exit_code
