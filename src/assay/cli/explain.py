"""`assay explain`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress

import assay
from assay.cli import flags
from assay_reporters.terminal import Terminal, print_findings
from assay_reporters.views.explanation import FORMATS, json_lines, render_explanation
from assay_reporters.views.terminal import terminal_lines


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-t",
        "--trace",
        "--trace-file",
        action="append",
        required=True,
        metavar="PATH",
        help="a file, folder, glob or -; repeatable",
    )
    flags.add_policy(parser, "-p", required=True)
    add("-f", "--format", choices=FORMATS, default="terminal", help="json is one line for each episode")
    add("-o", "--output", default="-", metavar="FILE", help="write here instead of to standard output")
    add("--blocked-only", action="store_true", help="leave out what was allowed")
    add("-v", "--verbose", action="store_true", help="show every step with every rule; beats --blocked-only")
    add("--episode", action="append", default=[], metavar="ID", help="only this episode; repeatable")
    add("--redact-prompts", action="store_true", help="hide what the user and the system said")
    add("--compliance-pack", metavar="NAME", help="accepted, but not enforced")
    flags.add_allow_no_calls(parser)
    flags.add_trace_reading(parser)


def run(args: Namespace) -> int:
    if args.compliance_pack is not None:
        message = "--compliance-pack is accepted, but not enforced"
        print_findings([assay.diagnostic("W_NOT_ENFORCED", message, severity="warning")])
    if args.output != "-":
        clear_output(args.output, [*args.policy, *assay.trace_files(args.trace)])
    explanation = assay.explain(
        args.trace,
        args.policy,
        episodes=args.episode,
        allow_no_calls=args.allow_no_calls,
        redact_prompts=args.redact_prompts,
        **flags.trace_reading(args),
    )
    options = {"blocked_only": args.blocked_only, "verbose": args.verbose}
    if args.format == "terminal" and args.output == "-":
        terminal = Terminal(sys.stdout)
        for text, style in terminal_lines(explanation, **options):
            terminal.line(text, style)
    elif args.format == "json":
        assay.write_output(args.output, json_lines(explanation))
        print_findings(explanation.notices)
    else:
        assay.write_output(args.output, render_explanation(explanation, args.format, **options))
    return explanation.exit_code


def clear_output(output: str, inputs: Iterable[str]) -> None:
    """Remove an earlier report, whose verdict would outlive an error. Raises if it is one of the inputs."""
    assay.refuse_overwrite([output], inputs)
    if os.path.isfile(output) and not os.path.islink(output):
        # If it cannot be removed it cannot be replaced either, and that is reported.
        with suppress(OSError):
            os.unlink(output)
