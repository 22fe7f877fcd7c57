"""`assay evidence`: verify or lint an evidence bundle."""

import argparse
import json
import sys
from typing import Any
from urllib.parse import quote

from assay_core.api import AssayError, LintReport, lint_evidence, mask, verify_evidence, write_output
from assay_core.commands.evidence.lint import FAIL_ON
from assay_core.commands.evidence.rules import RULES
from assay_core.commands.evidence.verification import Bundle
from assay_core.safety.files import project_root
from assay_reporters.escaping import one_line
from assay_reporters.terminal import Terminal, print_findings


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    verify = actions.add_parser("verify", help="check a bundle against its hashes", allow_abbrev=False)
    verify.add_argument(
        "bundle", nargs="?", default="-", metavar="BUNDLE", help="a .tar.gz file (default: standard input)"
    )
    lint = actions.add_parser("lint", help="verify a bundle, then apply the lint rules", allow_abbrev=False)
    lint.add_argument("bundle", metavar="BUNDLE", help="a .tar.gz file, or - for standard input")
    lint.add_argument(
        "--format",
        choices=("text", "json", "sarif"),
        default="text",
        help="text goes to standard error, the others to standard output (default: text)",
    )
    lint.add_argument(
        "--fail-on", choices=FAIL_ON, default="error", help="the lowest severity that fails (default: error)"
    )
    lint.add_argument("--max-results", type=int, default=500, metavar="N", help="findings to list (default: 500)")
    lint.add_argument("--pack", metavar="NAMES", help="upstream's rule packs; not supported, exits 3")


def run(args: argparse.Namespace) -> int:
    bundle = sys.stdin.buffer if args.bundle == "-" else args.bundle
    if args.action == "lint":
        return _lint(bundle, args)
    verified = verify_evidence(bundle)
    terminal = Terminal()
    terminal.line(f"Bundle verified ({'stdin' if args.bundle == '-' else one_line(args.bundle)}): OK", "good")
    terminal.line(f"  events: {verified.event_count}\n  run root: {verified.run_root}")
    return 0


def _lint(bundle: Bundle, args: argparse.Namespace) -> int:
    if args.pack:
        message = f"rule packs are not supported, so the bundle was not checked against `{args.pack}`"
        raise AssayError.of("E_UNMEASURED", message, fix="leave out `--pack`, or lint with upstream Assay")
    report = lint_evidence(bundle, fail_on=args.fail_on, max_results=args.max_results)
    if args.format == "text":
        print_findings(report.findings)
    else:
        document = report.to_dict() if args.format == "json" else _sarif(report)
        # A CI runner takes `##[` anywhere in a log for a command.
        write_output("-", json.dumps(document, indent=2).replace("#", "\\u0023") + "\n")
    counts = ", ".join(f"{severity}s: {count}" for severity, count in report.counts.items())
    omitted = f" ({report.omitted} not listed; raise --max-results)" if report.omitted else ""
    Terminal().line(
        f"Summary: events verified: {report.verification.event_count}, {counts}{omitted}",
        "good" if report.passed else "error",
    )
    return report.exit_code


def _sarif(report: LintReport) -> dict[str, Any]:
    from assay_reporters.sarif import sarif_log

    category = f"assay-evidence/lint/{quote(mask(report.verification.run_id), safe='')}"
    log = sarif_log(report.findings, root=project_root(), tool="assay-evidence-lint", category=category)
    (sarif_run,) = log["runs"]
    for entry in sarif_run["tool"]["driver"]["rules"]:
        rule, properties = RULES[entry["id"]], entry.setdefault("properties", {})
        properties["tags"] = list(rule.tags)
        if rule.security_severity:
            properties["security-severity"] = rule.security_severity
    if report.omitted:
        notes = sarif_run.setdefault("properties", {}).setdefault("assay", {})
        notes.update(truncated=True, omitted_count=notes.get("omitted_count", 0) + report.omitted)
    return log
