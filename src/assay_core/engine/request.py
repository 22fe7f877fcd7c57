"""What a caller asked `evaluate` to do."""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from assay_core.model.credentials.in_data import secrets_in
from assay_core.model.files import StrPath
from assay_core.model.masking import mask, mask_words

DEFAULT_DB = ".assay/store.db"

QuarantineMode = Literal["off", "warn", "strict"]


class Request(NamedTuple):
    """The options of `evaluate`, which documents them."""

    suite: Any = None
    traces: Any = None
    policy: Any = None
    trace_format: str | None = None
    tests: Sequence[str] = ()
    episodes: Sequence[str] = ()
    tags: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    strict: bool = False
    allow_no_calls: bool = False
    allow_ineffective_assertions: bool = False
    deny_deprecations: bool = False
    redact_prompts: bool = False
    quarantine_mode: QuarantineMode = "warn"
    baseline: StrPath | None = None
    export_baseline: StrPath | None = None
    target: Any = None
    record: StrPath | None = None
    replay_strict: bool = False
    allow_suite_model: bool = True
    trials: int | None = None
    rerun_failures: int = 0
    concurrency: int | None = None
    timeout: float | None = None
    embedder: Any = None
    judge: Any = None
    judge_samples: int | None = None
    provider_options: Mapping[str, Any] | None = None
    db: StrPath | None = None
    incremental: bool = False
    refresh_cache: bool = False
    executor: Any = None
    autoload: bool = True


def objection_to(request: Request) -> str | None:
    """Why these options cannot go together."""
    narrowed = request.tests or request.episodes or request.tags or request.shard
    computes = request.target or request.judge or request.embedder or request.record or request.incremental
    counts = request.trials, request.concurrency, request.judge_samples, request.timeout
    objections = {
        "there is nothing to check against: give a suite, a policy or both": request.suite is None
        and request.policy is None,
        "`--baseline` and `--export-baseline` cannot be used together": request.baseline and request.export_baseline,
        "a baseline is exported from a whole run, without filters or shards": request.export_baseline and narrowed,
        "a baseline holds the scores of a suite, and there is none": (request.baseline or request.export_baseline)
        and request.suite is None,
        "give traces or a target, not both": request.target is not None and request.traces is not None,
        "a target needs a suite to take its prompts from": request.target is not None and request.suite is None,
        "`--replay-strict` forbids a live target": request.replay_strict and request.target is not None,
        "`--episode` selects from traces; a live run has none": request.episodes and request.target is not None,
        "a shard is I/N, with I from 1 to N": request.shard and not 1 <= request.shard[0] <= request.shard[1],
        "trials, concurrency, judge samples and the timeout must be above 0": any(
            n is not None and n <= 0 for n in counts
        ),
        "`--rerun-failures` cannot be negative": request.rerun_failures < 0,
        "the quarantine mode is off, warn or strict": request.quarantine_mode not in ("off", "warn", "strict"),
        "workers only replay: no target, judge, embedder, recording or `--incremental`": request.executor and computes,
    }
    return next((message for message, holds in objections.items() if holds), None)


_VALUES = ("trace_format", "baseline", "trials", "timeout", "embedder", "judge", "judge_samples", "db")
_SWITCHES = ("strict", "replay_strict", "allow_no_calls", "allow_ineffective_assertions", "redact_prompts")
_MOST_PATHS = 1000


def command_for(request: Request) -> tuple[str, ...]:
    """The command line that repeats the request; empty unless every part of it can be named there."""
    traces = request.traces if isinstance(request.traces, list | tuple) and request.traces else [request.traces]
    if len(traces) > _MOST_PATHS:
        return ()
    values: dict[str, Any] = {name: getattr(request, name) for name in _VALUES}
    if isinstance(request.target, list | tuple):
        values["target_cmd"] = shlex.join(mask_words(list(map(str, request.target))))
    else:
        values["target"] = request.target
    values |= {name: value for name, value in (request.provider_options or {}).items() if name != "judge_api_key"}
    values["quarantine_mode"] = None if request.quarantine_mode == "warn" else request.quarantine_mode
    options = [
        ("config", getattr(request.suite, "file", None) or request.suite),
        *[("policy", policy) for policy in named_policies(request.policy)],
        *values.items(),
        *[("trace_file", path) for path in traces],
    ]
    words = ["assay", "run"]
    for name, value in options:
        if isinstance(value, str | os.PathLike | int | float):
            flag = "--" + name.replace("_", "-")
            text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
            text = text if name == "target_cmd" else mask(text)
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
        elif value is not None:
            return ()
    words += ["--" + name.replace("_", "-") for name in _SWITCHES if getattr(request, name)]
    # Beside `--policy`, the command line would pick up an eval.yaml that this run did not use.
    words += ["--no-config"] * (request.suite is None and os.path.exists("eval.yaml"))
    return tuple(words if request.autoload else [*words, "--no-plugins"])


def given_secrets(request: Request) -> set[str]:
    """The credentials in the target's command and the providers' options, which a target may well repeat."""
    command = list(map(str, request.target)) if isinstance(request.target, list | tuple) else []
    return secrets_in([command, dict(request.provider_options or {})])


def named_policies(given: Any) -> list[Any]:
    """Each policy that was given, as its path if it has one."""
    if given is None:
        return []
    from assay_core.policy.loader import policies_in
    from assay_core.policy.model import Policy

    named: list[Any] = []
    for part in policies_in(given):
        if isinstance(part, Policy):
            named += [node if node.document.text is None else node.document.file for node in part.sources]
        else:
            named.append(part)
    return named
