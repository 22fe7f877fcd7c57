"""`assay compare`."""

from argparse import ArgumentParser, Namespace

import assay
from assay.cli.explain import clear_output
from assay_reporters import markdown
from assay_reporters.views.comparison import FORMATS, render_comparison


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("base", metavar="BASE.json", help="the `json` report of the run before the change")
    add("head", metavar="HEAD.json", help="that of the run after it")
    add("--by", metavar="meta.PATH", help="what names an episode's task (default: its task id, else its prompt)")
    add("--margin", type=float, default=0.1, metavar="SHARE", help="the drop to rule out for `held` (default: 0.1)")
    add("--format", choices=FORMATS, default="text")
    add("-o", "--output", default="-", metavar="FILE", help="write here instead of to standard output")
    add("--pr-comment", metavar="FILE", help="also write a comment: what changed, then the head's own report")
    add("-v", "--verbose", action="store_true", help="list every test and rule, and every call that differs")
    parser.epilog = "exit codes: 0 held, 1 regressed, 2 the input is wrong, 3 undecided"


def run(args: Namespace) -> int:
    inputs = [args.base, args.head]
    outputs = [path for path in (args.output, args.pr_comment) if path not in (None, "-")]
    assay.refuse_overwrite(outputs, inputs)
    for path in outputs:
        clear_output(path, inputs)
    base = assay.load_run(args.base)
    head = assay.load_run(args.head)
    comparison = assay.compare(base, head, by=args.by, margin=args.margin)
    assay.write_output(args.output, render_comparison(comparison, args.format, verbose=args.verbose))
    if args.pr_comment:
        assay.write_output(args.pr_comment, markdown.render(head, lead=render_comparison(comparison, "markdown")))
    return comparison.exit_code
