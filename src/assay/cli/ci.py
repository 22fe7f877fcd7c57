"""`assay ci`."""

from argparse import ArgumentParser, Namespace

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
    return plain.run(args, _REPORTS)
