"""`assay trace ingest`."""

import sys
from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags


def configure(parser: ArgumentParser) -> None:
    ingest = parser.add_subparsers(required=True, metavar="ACTION").add_parser(
        "ingest", help="write traces as Assay's JSONL"
    )
    ingest.add_argument(
        "--input", action="append", required=True, metavar="PATH", help="a file, folder, glob or -; repeatable"
    )
    ingest.add_argument("--output", required=True, metavar="FILE", help="- is standard output")
    flags.add_trace_reading(ingest)


def run(args: Namespace) -> int:
    if args.output.endswith((".db", ".sqlite", ".gz")):
        message, fix = "traces are ingested to plain JSONL only", "name the output NAME.jsonl"
        raise assay.AssayError.of("E_INVALID_ARGS", message, fix=fix)
    count = assay.ingest(args.input, output=args.output, **flags.trace_reading(args))
    print(f"Wrote {count} episode{'s' * (count != 1)}", file=sys.stderr)
    return 0
