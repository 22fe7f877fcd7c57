"""`assay merge`."""

from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", metavar="RUN.json", help="the `json` report of each shard")
    flags.add_reports(parser)


def run(args: Namespace) -> int:
    return assay.merge(args.shards, reporters=flags.reports(args, {}, {})).exit_code
