"""`assay ci`."""

from argparse import ArgumentParser, Namespace

import assay
from assay.cli import run as plain

_REPORTS = {
    "junit": "junit.xml",
    "sarif": "sarif.json",
    "summary": "summary.json",
    "json": "run.json",
    "agent": ".assay/agent.jsonl",
}


def configure(parser: ArgumentParser) -> None:
    plain.configure(parser)
    # The suite may come from a pull request, so only a flag can make this command spend a key.
    parser.set_defaults(allow_suite_model=False, judge=None)


def run(args: Namespace) -> int:
    if args.update:
        message = "`assay ci` never records: it would pass on cassettes that are not the committed ones"
        raise assay.AssayError.of("E_INVALID_ARGS", message, fix="record with `assay run --update`, and commit them")
    return plain.run(args, _REPORTS)
