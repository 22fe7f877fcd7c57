"""`assay run`."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import ExitStack
from typing import Any

import assay
from assay.cli import flags

_PROVIDER_FLAGS = (
    "base_url",
    "embedding_model",
    "judge_model",
    "judge_temperature",
    "judge_max_tokens",
    "judge_api_key",
)


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(allow_suite_model=True)
    flags.add_inputs(parser)
    flags.add_filters(parser)
    add = parser.add_argument
    add("--shard", metavar="I/N", help="run part I of N; join the parts with `assay merge`")
    add("--strict", action="store_true", help="fail on warn, flaky and unstable too")
    add("--baseline", metavar="FILE", help="compare scores with this baseline")
    add("--export-baseline", metavar="FILE", help="write the scores as a baseline")
    add("--quarantine-mode", choices=("off", "warn", "strict"), default="warn")
    add("--deny-deprecations", action="store_true", help="refuse forms that upstream deprecates")
    add(
        "--exit-codes",
        choices=("v1", "v2"),
        default=os.environ.get("ASSAY_EXIT_CODES"),
        help="v1: a missing trace exits 3",
    )

    flags.add_reports(parser)
    add("--junit", metavar="FILE", help="as --report junit=FILE")
    add("--sarif", metavar="FILE", help="as --report sarif=FILE")
    add("--pr-comment", metavar="FILE", help="as --report markdown=FILE")
    add("--format", choices=("text", "json"), help="json: also print run.json")

    add = parser.add_argument_group("live runs").add_argument
    add("--target", metavar="MODULE:FUNCTION", help="the agent to call; also openai:MODEL or anthropic:MODEL")
    add("--target-cmd", metavar="COMMAND", help="a program that reads JSON and prints a trace; no shell")
    add("--cassettes", metavar="DIR", help="answer the target's model requests from the recordings in DIR")
    add("--update", action="store_true", help="with a key: record the cassettes that are missing or stale")
    add("--upstream", metavar="URL", help="the model's address for --update (default: that of the SDK's variable)")
    add("--cassette-ignore", action="append", metavar="PATTERN", help="text that may differ from the recording")
    add("--record", metavar="FILE", help="write the episodes, with embeddings and verdicts, for replay")
    add("--replay-strict", action="store_true", help="forbid every live call")
    add("--trials", type=int, metavar="N", help="ask each prompt N times")
    add("--rerun-failures", type=int, default=0, metavar="N", help="try a failing live test up to N more times")
    add("--concurrency", type=int, metavar="N", help="calls at a time (default: settings.parallel)")
    add("--timeout", type=float, metavar="SECONDS", help="for each call (default: settings.timeout_seconds)")
    add("--base-url", metavar="URL", help="of a server compatible with the provider")
    add("--embedder", metavar="NAME", help="local or openai")
    add("--embedding-model", metavar="NAME")
    add("--judge", metavar="NAME", default=os.environ.get("VERDICT_JUDGE"), help="openai or anthropic")
    add("--no-judge", action="store_true")
    for name, kind in ("model", str), ("samples", int), ("temperature", float), ("max_tokens", int):
        add(f"--judge-{name.replace('_', '-')}", type=kind, default=os.environ.get(f"VERDICT_JUDGE_{name.upper()}"))
    add("--judge-api-key", metavar="KEY")

    add = parser.add_argument_group("the store and workers").add_argument
    add("--db", metavar="FILE", help="the cache of costly calls (default: .assay/store.db)")
    add("--incremental", action="store_true", help="skip tests that passed before on the same input")
    add(
        "--refresh-cache",
        "--no-cache",
        "--refresh-embeddings",
        "--judge-refresh",
        action="store_true",
        help="do not read the cache",
    )
    add("--jobs", type=int, default=1, metavar="N", help="replay in N processes")
    add("--scheduler", metavar="ADDRESS", help="replay on this Dask cluster")

    # Upstream's flags that change nothing here.
    parser.add_argument("--explain-skip", action="store_true", help=SUPPRESS)
    parser.add_argument("--no-verify", action="store_true", help=SUPPRESS)
    parser.add_argument("--otel-jsonl", help=SUPPRESS)


def run(args: Namespace, defaults: dict[str, str] | None = None) -> int:
    asked = {"junit": args.junit, "sarif": args.sarif, "markdown": args.pr_comment}
    if args.format == "json":
        args.report.append(("json", "-"))
    if args.no_verify and defaults:
        args.report_option.append(("summary", "verify_mode", "disabled"))
    if args.otel_jsonl:
        print("warning[W_NOT_ENFORCED]: --otel-jsonl is accepted, but nothing is written", file=sys.stderr)
    options = flags.inputs(args) | flags.filters(args) | _live(args)
    for name in "shard", "strict", "baseline", "export_baseline", "quarantine_mode", "deny_deprecations":
        options[name] = getattr(args, name)
    with ExitStack() as cleanup:
        options |= {"executor": _executor(args, cleanup), "reporters": flags.reports(args, asked, defaults or {})}
        listener = _RunKeeper()
        options["plugins"] = [*args.plugin, listener]
        try:
            outcome = assay.evaluate(**options)
        except assay.AssayError:
            # The reporters have shown it already.
            if listener.run is None:
                raise
            outcome = listener.run
    if outcome.exit_code == 3:
        _show_lost_console(outcome)
    missing_trace = outcome.reason_code in ("E_TRACE_NOT_FOUND", "E_TRACE_MISS")
    if args.exit_codes == "v1" and missing_trace:
        print("Under --exit-codes v1, that is exit 3.", file=sys.stderr)
        return 3
    return outcome.exit_code


class _RunKeeper:
    run: assay.Run | None = None

    def assay_run_finished(self, run: assay.Run) -> None:
        self.run = run


def _show_lost_console(run: assay.Run) -> None:
    for finding in run.diagnostics:
        if finding.code == "E_REPORTER_CRASHED" and finding.rule == "console":
            print(finding, file=sys.stderr)


def _live(args: Namespace) -> dict[str, Any]:
    target = args.target
    if args.target_cmd is not None:
        from assay_core.live.targets import split_command

        if target is not None:
            raise assay.AssayError.of("E_INVALID_ARGS", "--target-cmd cannot go with --target", fix="keep one of them")
        target = split_command(args.target_cmd)
    judge = None if args.no_judge or args.judge == "none" else args.judge
    embedder = None if args.embedder == "none" else args.embedder
    passed_on = (
        "cassettes",
        "update",
        "upstream",
        "cassette_ignore",
        "record",
        "replay_strict",
        "allow_suite_model",
        "trials",
        "rerun_failures",
        "concurrency",
        "timeout",
        "judge_samples",
        "incremental",
        "refresh_cache",
    )
    return {
        "target": target,
        "judge": judge,
        "embedder": embedder,
        "db": args.db or (".assay/store.db" if judge or embedder else None),
        "provider_options": {name: getattr(args, name) for name in _PROVIDER_FLAGS if getattr(args, name) is not None},
        **{name: getattr(args, name) for name in passed_on},
    }


def _executor(args: Namespace, cleanup: ExitStack) -> Any:
    if args.jobs < 1:
        raise assay.AssayError.of("E_INVALID_ARGS", "--jobs must be at least 1")
    if args.scheduler:
        from assay.cli.cluster import ClusterExecutor

        return cleanup.enter_context(ClusterExecutor(args.scheduler))
    if args.jobs == 1:
        return None
    from assay.cli.pool import ProcessPool

    return cleanup.enter_context(ProcessPool(args.jobs))
