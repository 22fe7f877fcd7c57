"""`assay ci`."""

from argparse import Namespace

from assay.cli import run as plain
from assay.cli.run import configure as configure

_REPORTS: dict[str, str | None] = {
    "junit": "junit.xml",
    "sarif": "sarif.json",
    "summary": "summary.json",
    "json": "run.json",
    "agent": ".assay/agent.jsonl",
}


def run(args: Namespace) -> int:
    return plain.run(args, _REPORTS)
