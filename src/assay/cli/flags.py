"""Flags that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import assay
from assay_reporters.kinds import IS_REPORT


def add_trace_reading(parser: ArgumentParser) -> None:
    parser.add_argument("--trace-format", metavar="NAME", help="read traces as this format instead of recognising it")
    about = "load the hooks of a Python file or module; repeatable"
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE_OR_MODULE", help=about)
    parser.add_argument("--no-plugins", action="store_true", help="do not load third-party plugins")


def trace_reading(args: Namespace) -> dict[str, Any]:
    return {"trace_format": args.trace_format, "plugins": args.plugin, "autoload": not args.no_plugins}


def add_policy(parser: ArgumentParser, *short: str, required: bool = False) -> None:
    about = "a tool-call policy, in place of any suite's; repeatable, and all apply"
    # As paths: the library would take a list of plain words for the names of tools.
    parser.add_argument(*short, "--policy", action="append", type=Path, required=required, metavar="FILE", help=about)


def add_allow_no_calls(parser: ArgumentParser) -> None:
    about = "let a policy pass on traces without any tool call"
    parser.add_argument("--allow-no-calls", action="store_true", help=about)


def add_inputs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", metavar="FILE", help="the suite (default: eval.yaml; with --policy, only if it exists)")
    add("--no-config", action="store_true", help="check the policy alone, even if eval.yaml exists")
    add_policy(parser)
    add("--trace-file", "--traces", action="append", metavar="PATH", help="a file, folder, glob or -; repeatable")
    add_allow_no_calls(parser)
    add("--allow-ineffective-assertions", action="store_true", help="skip assertions that cannot fail")
    add("--redact-prompts", action="store_true", help="keep prompts out of every report")
    add_trace_reading(parser)


def inputs(args: Namespace) -> dict[str, Any]:
    default = None if args.no_config or (args.policy and not os.path.exists("eval.yaml")) else "eval.yaml"
    return {
        "suite": args.config or default,
        "policy": args.policy,
        "traces": args.trace_file,
        "allow_no_calls": args.allow_no_calls,
        "allow_ineffective_assertions": args.allow_ineffective_assertions,
        "redact_prompts": args.redact_prompts,
        **trace_reading(args),
    }


def add_filters(parser: ArgumentParser) -> None:
    for name, metavar in ("test", "ID"), ("episode", "ID"), ("tag", "TAG"):
        parser.add_argument(
            f"--{name}", action="append", default=[], metavar=metavar, help=f"only this {name}; repeatable"
        )


def filters(args: Namespace) -> dict[str, Any]:
    return {"tests": args.test, "episodes": args.episode, "tags": args.tag}


def add_reports(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--report",
        action="append",
        default=[],
        type=_report,
        metavar="NAME=PATH",
        help="write a report; - is standard output; repeatable",
    )
    add(
        "--report-option",
        action="append",
        default=[],
        type=_option,
        metavar="NAME.KEY=VALUE",
        help="such as junit.dialect=xsd",
    )
    add("-v", "--verbose", action="store_true", help="show every finding and every test")


def _report(text: str) -> tuple[str, str | None]:
    name, equals, path = text.partition("=")
    if equals and not path:
        raise ArgumentTypeError("give a path after `=`, or - for standard output")
    return name, path or None


def _option(text: str) -> tuple[str, str, str]:
    target, equals, value = text.partition("=")
    name, dot, key = target.partition(".")
    if not (equals and dot):
        raise ArgumentTypeError("write it as NAME.KEY=VALUE")
    return name, key, value


def reports(args: Namespace, asked: dict[str, str | None], defaults: dict[str, str]) -> dict[str, list[dict[str, Any]]]:
    """The reporters of `--report` and of other flags. A default gives way to a report of its name."""
    named = [*args.report, *((name, path) for name, path in asked.items() if path is not None)]
    by_default = [(name, path) for name, path in (defaults | {"console": None}).items() if name not in dict(named)]
    if defaults and args.format == "json":
        # `--format json` prints the run as well, not instead.
        by_default.append(("json", defaults["json"]))
    chosen = named + by_default
    options = [("console", "verbose", args.verbose), *args.report_option]
    for name in {owner for owner, _, _ in args.report_option} - dict(chosen).keys():
        fix = f"correct the name, or add `--report {name}=PATH`"
        raise assay.AssayError.of("E_INVALID_ARGS", f"--report-option is for `{name}`, which is not written", fix=fix)
    for (name, key), count in Counter(option[:2] for option in args.report_option).items():
        if count > 1:
            message = f"--report-option {name}.{key} takes one value, and is given twice"
            raise assay.AssayError.of("E_INVALID_ARGS", message, fix="keep the one that you mean")
    reporters: dict[str, list[dict[str, Any]]] = {}
    for name, path in dict.fromkeys(chosen):
        entry: dict[str, Any] = {"output": path} | {key: value for owner, key, value in options if owner == name}
        if path is not None and (name, path) not in named:
            # Nobody chose this path, so a file of the user's may be there.
            entry["replace_if"] = IS_REPORT[name]
        reporters.setdefault(name, []).append(entry)
    return reporters


def write_json(path: str, value: Any) -> None:
    import orjson

    assay.write_output(path, orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
