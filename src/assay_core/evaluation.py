"""`evaluate`: traces or a live agent, against a suite and a policy."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve

from assay_core.engine.events import Events
from assay_core.engine.inputs import Inputs
from assay_core.engine.request import QuarantineMode, Request
from assay_core.engine.runner import Runner
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath
from assay_core.model.finding import Finding
from assay_core.model.run import Run
from assay_core.registry import Registry, get_registry
from assay_core.reporting import Reporters, open_reporters, outputs_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from assay_core.policy.loader import PolicyLike
    from assay_core.providers.protocols import Embedder, Judge
    from assay_core.suite.loader import SuiteLike
    from assay_core.suite.model import Suite


def evaluate(
    suite: SuiteLike | None = None,
    *,
    traces: Any = None,
    policy: PolicyLike | None = None,
    reporters: Reporters | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
    trace_format: str | None = None,
    tests: Sequence[str] = (),
    episodes: Sequence[str] = (),
    tags: Sequence[str] = (),
    shard: tuple[int, int] | str | None = None,
    strict: bool = False,
    allow_no_calls: bool = False,
    allow_ineffective_assertions: bool = False,
    deny_deprecations: bool = False,
    redact_prompts: bool = False,
    quarantine_mode: QuarantineMode = "warn",
    baseline: StrPath | None = None,
    export_baseline: StrPath | None = None,
    target: Callable[..., Any] | str | Sequence[str] | None = None,
    record: StrPath | None = None,
    replay_strict: bool = False,
    allow_suite_model: bool = True,
    trials: int | None = None,
    rerun_failures: int = 0,
    concurrency: int | None = None,
    timeout: float | None = None,
    embedder: Embedder | str | None = None,
    judge: Judge | str | None = None,
    judge_samples: int | None = None,
    provider_options: Mapping[str, Any] | None = None,
    db: StrPath | None = None,
    incremental: bool = False,
    refresh_cache: bool = False,
    executor: Executor | None = None,
) -> Run:
    """Check traces, or a live target, against a suite, a policy or both.

    A suite or policy is a path, a mapping or a loaded object. `traces` is a file, folder, glob, in-memory
    data or a list of these. `reporters` maps names to output paths. docs/library.md has every option.

    A failing test is a `Result`. Only input that cannot be loaded raises `AssayError`, after the
    reporters have recorded it. Nothing is printed, written or sent unless an option asks for it.
    """
    options = locals().copy()
    del options["reporters"], options["plugins"]
    for name in "tests", "episodes", "tags":
        options[name] = (options[name],) if isinstance(options[name], str) else tuple(options[name] or ())
    if isinstance(shard, str):
        index, _, count = shard.partition("/")
        options["shard"] = (int(index), int(count)) if index.isdecimal() and count.isdecimal() else (0, 0)
    run, events, raised = _run(Request(**options), reporters, plugins)
    # By now the suite and the episodes are freed, which leaves their memory to the reports.
    run = events.finished(run)
    if raised is not None:
        raise raised
    return run


def _run(
    request: Request, reporters: Reporters | None, plugins: Sequence[object]
) -> tuple[Run, Events, BaseException | None]:
    """The run, however it ended, and what the caller is to be thrown once the reporters have it."""
    registry, errors = load_plugins(plugins, request.autoload)
    inputs, stopped = Inputs(request), None
    try:
        inputs.load(lambda: registry.checks)
    except BaseException as error:
        # Even so, the reports of an earlier run must not stay.
        stopped = error
    written = [path for path in (request.export_baseline, request.record) if path is not None]
    protected = inputs.protected(outputs_of(reporters), registry.trace_formats)
    events, refused = open_reporters(registry, reporters, protected, written)
    plan = inputs.plan()
    runner = Runner(inputs, plan, registry.trace_formats, events, _narrator)
    shown = _without_excerpts if request.redact_prompts else list
    events.started(plan)
    runner.note(shown(inputs.notices))
    try:
        if stopped is not None:
            raise stopped
        if errors := [*errors, *inputs.errors, *refused]:
            raise AssayError(errors)
        runner.execute()
        runner.export_baseline()
    except AssayError as error:
        runner.note(findings := shown(error.findings))
        wrong_input = error.exit_code == 2
        return runner.run(finished=wrong_input), events, AssayError(findings) if wrong_input else None
    except BaseException as error:
        code = "E_INTERNAL" if isinstance(error, Exception) else "E_INTERRUPTED"
        runner.note([diagnostic(code, f"the run was stopped by {type(error).__name__}")])
        return runner.run(finished=False), events, error
    return runner.run(finished=True), events, None


def load_plugins(plugins: Sequence[object], autoload: bool) -> tuple[Registry, list[Finding]]:
    """The registry; if a plugin is at fault, the built-in one, so that the reports can still say so."""
    try:
        registry = get_registry(plugins, autoload=autoload)
        _ = registry.reporters, registry.checks, registry.trace_formats
    except AssayError as error:
        return get_registry(autoload=False), list(error.findings)
    return registry, []


def _without_excerpts(findings: Sequence[Finding]) -> list[Finding]:
    """A line quoted from a suite or a trace may hold a prompt."""
    return [evolve(f, original=None, fix_patch=None, message=f.message.partition("; saw ")[0]) for f in findings]


def _narrator(policy: Any, drafter: Any) -> Callable[..., Any]:
    from assay_core.explanation import Narrator

    return Narrator(policy, drafter).explain


def _on_a_thread[**P](function: Callable[P, Run]) -> Callable[P, Coroutine[Any, Any, Run]]:
    async def evaluate_async(*args: P.args, **options: P.kwargs) -> Run:
        """As `evaluate`, without blocking the event loop. An async target runs on the caller's loop."""
        from assay_core.engine.calling import off_loop

        return await off_loop(lambda: function(*args, **options))

    return evaluate_async


evaluate_async = _on_a_thread(evaluate)


def load_suite(
    suite: SuiteLike,
    *,
    plugins: Sequence[object] = (),
    autoload: bool = True,
    allow_ineffective_assertions: bool = False,
) -> Suite:
    """Load a suite from a path or a mapping, to use in many runs. Raises `AssayError` with every error."""
    from assay_core.suite.loader import read_suite

    return read_suite(suite, get_registry(plugins, autoload=autoload).checks, allow_ineffective_assertions)
