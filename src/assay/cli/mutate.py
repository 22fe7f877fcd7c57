"""`assay mutate`."""

from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags
from assay_reporters.agent.mutation import DEFAULT_OUTPUT
from assay_reporters.kinds import IS_REPORT
from assay_reporters.mutation_console import print_mutation
from assay_reporters.terminal import Terminal


def configure(parser: ArgumentParser) -> None:
    flags.add_inputs(parser)
    flags.add_filters(parser)
    add = parser.add_argument
    add("--strict", action="store_true", help="a warning kills a mutant too")
    add("--output", metavar="FILE", help=f"the agent report (default: {DEFAULT_OUTPUT})")
    add("--mutators", action="append", default=[], metavar="A,B", help="only these mutators")
    add("--mutant", action="append", default=[], metavar="KEY", help="only this mutant; repeatable")
    add("-v", "--verbose", action="store_true", help="show every gap")


def run(args: Namespace) -> int:
    if args.output is None:
        args.output = DEFAULT_OUTPUT
        if assay.is_other_file(DEFAULT_OUTPUT, IS_REPORT["agent"]):
            message = f"{DEFAULT_OUTPUT} exists and is not an agent report, so writing one there would destroy it"
            raise assay.AssayError.of("E_INVALID_ARGS", message, fix="move the file, or pass `--output FILE`")
    mutators = [name.strip() for names in args.mutators for name in names.split(",")]
    options = flags.inputs(args) | flags.filters(args)
    report = assay.mutate(**options, strict=args.strict, output=args.output, mutators=mutators, mutants=args.mutant)
    out = Terminal()
    print_mutation(report, out, verbose=args.verbose)
    if args.output != "-":
        out.line(f"Each gap's example, with its patch, fixPatch and rerunExact, is in {args.output}")
    return report.exit_code
