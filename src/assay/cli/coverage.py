"""`assay coverage`."""

import os
from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags
from assay.cli.explain import clear_output
from assay_reporters.terminal import print_findings
from assay_reporters.views.coverage import FORMATS, render_coverage


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--trace-file",
        "--traces",
        action="append",
        metavar="PATH",
        help="a file, folder, glob or -; repeatable (default: the suite's traces)",
    )
    flags.add_policy(parser)
    add("--config", metavar="FILE", help="the suite (default: eval.yaml, if a flag above is missing)")
    add("--min-coverage", type=float, default=0, metavar="PERCENT", help="fail below this overall coverage")
    add("--baseline", metavar="FILE", help="fail if any percentage is lower than in this baseline")
    add("--export-baseline", metavar="FILE", help="write the percentages as a baseline")
    add("--format", choices=FORMATS, default="text")
    add("-o", "--output", default="-", metavar="FILE", help="write here instead of to standard output")
    flags.add_allow_no_calls(parser)
    flags.add_trace_reading(parser)


def run(args: Namespace) -> int:
    config = args.config
    if config is None and (not args.policy or (not args.trace_file and os.path.exists("eval.yaml"))):
        config = "eval.yaml"
    suite = None if config is None else assay.load_suite(config, plugins=args.plugin, autoload=not args.no_plugins)
    named = [config, *map(str, args.policy or ()), args.baseline, *assay.trace_files(args.trace_file or ())]
    if suite is not None:
        named += [suite.policy, *suite.files, *assay.trace_files(suite.traces)]
    inputs = [path for path in named if isinstance(path, str)]
    assay.refuse_overwrite(filter(None, [args.output, args.export_baseline]), inputs)
    if args.output != "-":
        clear_output(args.output, inputs)
    report = assay.coverage(
        args.trace_file,
        args.policy,
        suite=suite,
        min_coverage=args.min_coverage,
        baseline=args.baseline,
        export_baseline=args.export_baseline,
        allow_no_calls=args.allow_no_calls,
        **flags.trace_reading(args),
    )
    assay.write_output(args.output, render_coverage(report, args.format))
    if args.format == "json":
        # Upstream's JSON has no place for a baseline drop or a notice.
        print_findings(finding for finding in report.findings if finding.episode is None)
    return report.exit_code
