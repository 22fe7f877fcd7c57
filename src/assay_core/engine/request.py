"""What a caller asked `evaluate` to do, and the inputs loaded for it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath, display_path, source_hash
from assay_core.model.finding import Finding
from assay_core.model.run import Input, Plan
from assay_core.parsing.spelling import did_you_mean
from assay_core.traces.sources import STDIN, Source, TraceFile, find_sources

if TYPE_CHECKING:
    from assay_core.engine.baseline import Baseline
    from assay_core.policy.model import Policy
    from assay_core.suite.model import Suite, Test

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


def _objection(request: Request) -> str | None:
    """Why these options cannot go together."""
    narrowed = request.tests or request.episodes or request.tags or request.shard
    computes = request.target or request.judge or request.embedder or request.record or request.incremental
    counts = request.trials, request.concurrency, request.judge_samples, request.timeout
    objections = {
        "there is nothing to check against: give a suite, a policy or both": request.suite is None
        and request.policy is None,
        "`--baseline` and `--export-baseline` cannot be used together": request.baseline
        and request.export_baseline,
        "a baseline is exported from a whole run, without filters or shards": request.export_baseline
        and narrowed,
        "a baseline holds the scores of a suite, and there is none": (
            request.baseline or request.export_baseline
        )
        and request.suite is None,
        "give traces or a target, not both": request.target is not None and request.traces is not None,
        "a target needs a suite to take its prompts from": request.target is not None
        and request.suite is None,
        "`--replay-strict` forbids a live target": request.replay_strict and request.target is not None,
        "`--episode` selects from traces; a live run has none": request.episodes
        and request.target is not None,
        "a shard is I/N, with I from 1 to N": request.shard and not 1 <= request.shard[0] <= request.shard[1],
        "trials, concurrency, judge samples and the timeout must be above 0": any(
            n is not None and n <= 0 for n in counts
        ),
        "`--rerun-failures` cannot be negative": request.rerun_failures < 0,
        "the quarantine mode is off, warn or strict": request.quarantine_mode
        not in ("off", "warn", "strict"),
        "workers only replay: they take no target, judge, embedder, recording or `--incremental`": request.executor
        and computes,
    }
    return next((message for message, holds in objections.items() if holds), None)


class Inputs:
    """Everything that a request names, loaded as far as it can be. `errors` says what could not."""

    def __init__(self, request: Request, check_types: Callable[[], Mapping[str, Any]]) -> None:
        self.request = request
        self.errors: list[Finding] = []
        self.notices: list[Finding] = []
        self.suite: Suite | None = None
        self.policy: Policy | None = None
        self.baseline: Baseline | None = None
        self.sources: list[Source] = []
        self.selected: Sequence[Test] = ()
        self.target = request.target
        self._files: dict[str, Any] = {}
        if objection := _objection(request):
            self.errors.append(diagnostic("E_INVALID_ARGS", objection))
        for step in (
            lambda: self._load_suite(check_types),
            self._load_policy,
            self._find_traces,
            self._load_baseline,
            self._select,
        ):
            try:
                step()
            except AssayError as error:
                self.errors += error.findings
        if request.deny_deprecations:
            fix = "move to the newer form, or drop `--deny-deprecations`"
            self.errors += [
                diagnostic("E_CFG_PARSE", n.message, n.location, fix=fix)
                for n in self.notices
                if n.code == "W_DEPRECATED"
            ]

    def _name(self, given: Any, role: str) -> None:
        path = given if isinstance(given, str | os.PathLike) else getattr(given, "file", None)
        if path is not None and "\n" not in os.fspath(path) and "\0" not in os.fspath(path):
            self._files.setdefault(display_path(path), role)

    def _load_suite(self, check_types: Callable[[], Mapping[str, Any]]) -> None:
        if (given := self.request.suite) is not None:
            from assay_core.suite.loader import read_suite

            self._name(given, "suite")
            self.suite = read_suite(given, check_types(), self.request.allow_ineffective_assertions)
            self.notices += self.suite.notices

    def _load_policy(self) -> None:
        own = self.suite.policy if self.suite else None
        if (given := own if self.request.policy is None else self.request.policy) is not None:
            from assay_core.policy.loader import compile_policy, load_policy

            self._name(given, "policy")
            self.policy = compile_policy(given) if hasattr(given, "document") else load_policy(given)
            self.notices += self.policy.notices
            if not self.policy.can_refuse:
                message, fix = (
                    "the policy refuses nothing, so it can never fail",
                    "give it a deny list, a schema or a rule",
                )
                raise AssayError.of("E_CANNOT_FAIL", message, self.policy.source.at(), fix=fix)
        for path in self.suite.files if self.suite else ():
            self._name(path, "referenced")

    def _find_traces(self) -> None:
        request, suite = self.request, self.suite
        if request.traces is not None:
            self.sources = find_sources(request.traces)
        elif request.target is not None or (suite is None and request.suite is not None):
            return
        elif suite is not None and suite.traces:
            self.sources = suite_traces(suite)
        elif (
            suite is not None
            and suite.model.startswith(("openai:", "anthropic:"))
            and not request.replay_strict
        ):
            self.target = suite.model
        elif suite is None or not (self.stubbed or not any(test.checks for test in suite.tests)):
            what = f"`model: {suite.model}` cannot answer by itself" if suite else "a policy needs traces"
            fix = "pass `--trace-file FILE`" + (
                ", name `traces:` in the suite, or pass `--target`" if suite else ""
            )
            raise AssayError.of(
                "E_TRACE_NOT_FOUND",
                f"no traces were given, and {what}",
                suite.source.at("model") if suite else None,
                fix=fix,
            )
        self._files.update(
            {s.path: "trace" for s in self.sources if isinstance(s, TraceFile) and s.path not in self._files}
        )

    @property
    def stubbed(self) -> bool:
        """Whether upstream's stub model answers, for want of traces and a target."""
        model = self.suite.model if self.suite else ""
        return not self.sources and self.target is None and (model == "dummy" or model.startswith("fake"))

    def _load_baseline(self) -> None:
        if self.request.baseline is not None:
            from assay_core.engine.baseline import Baseline

            self._name(self.request.baseline, "baseline")
            if self.suite is not None:
                self.baseline = Baseline(self.request.baseline, self.suite)
                self.notices += self.baseline.notices

    def _select(self) -> None:
        request = self.request
        if self.suite is None:
            if (request.tests or request.tags) and request.suite is None:
                raise AssayError.of(
                    "E_NOTHING_SELECTED",
                    "without a suite there are no tests to select",
                    fix="use `--episode`",
                )
            return
        tests: Sequence[Test] = self.suite.tests
        if request.tests:
            _require_known("test", request.tests, {test.id for test in tests})
            tests = [test for test in tests if test.id in request.tests]
        if request.tags:
            _require_known("tag", request.tags, {tag for test in self.suite.tests for tag in test.tags})
            tests = [test for test in tests if not set(test.tags).isdisjoint(request.tags)]
        if not tests:
            raise AssayError.of(
                "E_NOTHING_SELECTED", "no test has both one of these ids and one of these tags"
            )
        self.selected = (
            tests[request.shard[0] - 1 :: request.shard[1]]
            if request.shard and request.shard[1] > 0
            else tests
        )

    def plan(self) -> Plan:
        request = self.request
        return Plan(
            suite=self.suite.name if self.suite else (self.policy.name if self.policy else "") or "assay",
            inputs=tuple(Input(path, role, source_hash(path)) for path, role in self._files.items()),
            tests=tuple([test.id for test in self.selected]),
            rules=tuple([rule.id for rule in self.policy.rules]) if self.policy else (),
            only_tests=tuple(request.tests),
            only_episodes=tuple(request.episodes),
            only_tags=tuple(request.tags),
            shard=request.shard,
            strict=request.strict,
            live=self.target is not None,
            command=self._command(),
        )

    def _command(self) -> tuple[str, ...]:
        """The command line that repeats the request, if every part of it can be named there."""
        request, words = self.request, ["assay", "run"]
        if STDIN in self._files:
            return ()
        given = {flag: getattr(request, name) for flag, name in _VALUE_FLAGS.items()}
        given["--target-cmd" if isinstance(request.target, list | tuple) else "--target"] = request.target
        given |= {
            f"--{name.replace('_', '-')}": v
            for name, v in (request.provider_options or {}).items()
            if "key" not in name and "url" not in name
        }
        if request.quarantine_mode != "warn":
            given["--quarantine-mode"] = request.quarantine_mode
        traces = (
            request.traces
            if isinstance(request.traces, list | tuple) and request.traces
            else [request.traces]
        )
        for flag, value in (*given.items(), *[("--trace-file", path) for path in traces[:1000]]):
            if flag == "--target-cmd":
                import shlex

                value = shlex.join(value)
            value = (
                getattr(value, "file", value)
                if flag in ("--config", "--policy") and getattr(value, "file", None)
                else value
            )
            if isinstance(value, str | os.PathLike | int | float):
                text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
            elif value is not None:
                return ()
        if len(traces) > 1000:
            return ()
        words += [f"--{name.replace('_', '-')}" for name in _SWITCHES if getattr(request, name)]
        return tuple(words if request.autoload else [*words, "--no-plugins"])


_VALUE_FLAGS = {"--config": "suite"} | {
    f"--{name.replace('_', '-')}": name
    for name in (
        "policy",
        "trace_format",
        "baseline",
        "trials",
        "timeout",
        "embedder",
        "judge",
        "judge_samples",
        "db",
    )
}
_SWITCHES = ("strict", "replay_strict", "allow_no_calls", "allow_ineffective_assertions", "redact_prompts")


def suite_traces(suite: "Suite") -> list[Source]:
    from assay_core.model.errors import Invalid
    from assay_core.parsing.documents import confine

    sources = find_sources(list(suite.traces))
    try:
        # A glob or a link inside a folder can reach further than the name in the suite shows.
        for source in sources:
            if isinstance(source, TraceFile):
                confine(source.path, suite.source.document)
    except Invalid as error:
        raise suite.source.error(error, "traces") from None
    return sources


def _require_known(what: str, wanted: Iterable[str], known: set[str]) -> None:
    errors = [
        diagnostic(
            "E_NOTHING_SELECTED",
            f"the suite has no {what} `{name}`",
            fix=did_you_mean(name, known) if known else None,
        )
        for name in wanted
        if name not in known
    ]
    if errors:
        raise AssayError(errors)
