"""`assay doctor`."""

import sys
from argparse import ArgumentParser, Namespace

import assay
from assay.cli import flags, validate
from assay_reporters.terminal import Terminal


def configure(parser: ArgumentParser) -> None:
    validate.configure(parser, ("text", "json"))
    add = parser.add_argument
    add("--db", metavar="FILE", help="the store (default: .assay/store.db)")
    flags.add_allow_no_calls(parser)
    add("--fix", action="store_true", help="repair mistyped keys and types in place")
    add("--yes", action="store_true", help="with --fix: do not ask")
    add("--dry-run", action="store_true", help="with --fix: only show the changes")


def run(args: Namespace) -> int:
    if (args.yes or args.dry_run) and not args.fix:
        raise assay.AssayError.of("E_INVALID_ARGS", "--yes and --dry-run go with --fix", fix="add `--fix`")
    options = validate.options(args) | {"db": args.db, "allow_no_calls": args.allow_no_calls}
    report = assay.doctor(**options)
    if args.fix:
        out = Terminal(sys.stdout if args.format == "text" else sys.stderr)
        out.line(report.patch.replace("\r\n", "\n") or "There is nothing that can be repaired mechanically.\n")
        if report.patch and not args.dry_run and (args.yes or _agrees(out)):
            shown, report = report.patch, assay.doctor(**options, fix=True)
            out.line(report.repaired.removeprefix(shown).replace("\r\n", "\n") + "Repaired.\n" * bool(report.repaired))
    return validate.show(report, args, "doctor")


def _agrees(out: Terminal) -> bool:
    if not sys.stdin.isatty():
        out.line("Nothing was changed: add --yes to apply this without a terminal.\n")
        return False
    out.write("Apply these changes? [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
