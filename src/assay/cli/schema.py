"""`assay schema`."""

from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=("suite", "policy"))
    parser.add_argument("-o", "--output", default="-", metavar="FILE")


def run(args: Namespace) -> int:
    flags.write_json(args.output, assay.config_schema(args.kind))
    return 0
