"""`assay validate`."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

import assay
from assay.cli import flags
from assay_reporters.doctor_text import doctor_text


def configure(parser: ArgumentParser, formats: tuple[str, ...] = ("text", "json", "sarif")) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="as --config")
    add("--config", metavar="FILE", help="the suite (default: eval.yaml)")
    flags.add_policy(parser)
    add("--trace-file", "--traces", action="append", metavar="PATH", help="a file, folder or glob; repeatable")
    add("--baseline", metavar="FILE")
    add("--replay-strict", action="store_true", help="the run may make no live call")
    add("--deny-deprecations", action="store_true", help="refuse forms that upstream deprecates")
    add("--format", choices=formats, default="text")
    add("--output", "--out", default="-", metavar="FILE")
    flags.add_trace_reading(parser)


def options(args: Namespace) -> dict[str, Any]:
    if args.config and args.file:
        message = "the suite is given twice, as FILE and as --config"
        raise assay.AssayError.of("E_INVALID_ARGS", message, fix="keep the one that you mean")
    default = next(
        (name for name in ("eval.yaml", "assay.yaml") if os.path.exists(name)), None if args.policy else "eval.yaml"
    )
    given = {name: getattr(args, name) for name in ("policy", "baseline", "replay_strict", "deny_deprecations")}
    return {
        "suite": args.config or args.file or default,
        "traces": args.trace_file,
        **given,
        **flags.trace_reading(args),
    }


def _is_trace(path: str) -> bool:
    try:
        return os.path.isfile(path) and any(assay.read_traces(path))
    except assay.AssayError:
        return False


def show(report: assay.DoctorReport, args: Namespace, command: str) -> int:
    # A suite that does not load cannot say which traces it reads.
    unnamed = [args.output] if report.exit_code and _is_trace(args.output) else []
    assay.refuse_overwrite([args.output], [*report.files, *unnamed])
    if args.format == "text":
        assay.write_output(args.output, doctor_text(report, figures=command == "doctor"))
    elif args.format == "json":
        flags.write_json(args.output, report.to_dict() | {"command": command})
    else:
        from attrs import evolve

        from assay_reporters.sarif import sarif_log

        by_code = [evolve(finding, rule=None) for finding in report.diagnostics]
        flags.write_json(args.output, sarif_log(by_code, root=assay.ReporterConfig().root, category="assay/validate"))
    return report.exit_code


def run(args: Namespace) -> int:
    return show(assay.validate(**options(args)), args, "validate")
