"""`assay mutate`."""

from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags
from assay_reporters.agent.mutation import DEFAULT_OUTPUT
from assay_reporters.mutation_console import print_mutation
from assay_reporters.terminal import Terminal


def configure(parser: ArgumentParser) -> None:
    flags.add_inputs(parser)
    flags.add_filters(parser)
    add = parser.add_argument
    add("--strict", action="store_true", help="a warning kills a mutant too")
    add("--output", default=DEFAULT_OUTPUT, metavar="FILE", help="the agent report (default: %(default)s)")
    add("--mutators", action="append", default=[], metavar="A,B", help="only these mutators")
    add("--mutant", action="append", default=[], metavar="KEY", help="only this mutant; repeatable")
    add("-v", "--verbose", action="store_true", help="show every group of survivors")


def run(args: Namespace) -> int:
    mutators = [name.strip() for names in args.mutators for name in names.split(",")]
    options = flags.inputs(args) | flags.filters(args)
    report = assay.mutate(**options, strict=args.strict, output=args.output, mutators=mutators, mutants=args.mutant)
    out = Terminal()
    print_mutation(report, out, verbose=args.verbose)
    if args.output != "-":
        out.line(f"Each survivor's patch, fixPatch and rerunExact are in {args.output}")
    return report.exit_code
