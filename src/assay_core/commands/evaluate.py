"""`evaluate`: traces or a live agent, against a suite and a policy."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from attrs import evolve

from assay_core.engine.evaluation import Evaluation
from assay_core.engine.garbage import rare_collections
from assay_core.engine.inputs import Inputs
from assay_core.engine.options import Options
from assay_core.engine.protection import protected_files
from assay_core.model.exit_codes import WRONG_INPUT
from assay_core.model.finding import Finding
from assay_core.model.run import Run
from assay_core.plugins.events import Events
from assay_core.plugins.registry import Registry, load_plugins
from assay_core.plugins.reporting import open_reporters, outputs_of
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.limits import TIMELINES


def _evaluate(options: Options) -> Run:
    """Check traces, or a live target, against a suite, a policy or both.

    A suite or policy is a path, a mapping or a loaded object. `traces` is a file, folder, glob, in-memory
    data or a list of these. `reporters` maps names to output paths. docs/library.md has every option.

    A failing test is a `Result`. Only input that cannot be loaded raises `AssayError`, after the
    reporters have recorded it. Nothing is printed, written or sent unless an option asks for it.
    """
    registry, errors = load_plugins(options.plugins, options.autoload)
    with rare_collections(unless=registry.has_own_plugins or options.runs_user_code):
        run, events, raised = _run(options, registry, errors)
        # By now the suite and most episodes are freed, which leaves their memory to the reports.
        run = events.finished(run)
    if raised is not None:
        raise raised
    return run


def _with_keywords[**P](
    declared: Callable[P, Options],
) -> tuple[Callable[P, Run], Callable[P, Coroutine[Any, Any, Run]]]:
    """The two functions, whose parameters are the fields of `Options` to a type checker and to `help` alike."""

    def evaluate(*args: P.args, **keywords: P.kwargs) -> Run:
        return _evaluate(declared(*args, **keywords))

    async def evaluate_async(*args: P.args, **keywords: P.kwargs) -> Run:
        """As `evaluate`, without blocking the event loop. An async target runs on the caller's loop."""
        from assay_core.live.calling import off_loop

        return await off_loop(lambda: evaluate(*args, **keywords))

    evaluate.__doc__ = _evaluate.__doc__
    for function in evaluate, evaluate_async:
        function.__qualname__ = function.__name__
        vars(function)["__signature__"] = inspect.signature(declared).replace(return_annotation=Run)
    return evaluate, evaluate_async


evaluate, evaluate_async = _with_keywords(Options)


def _run(options: Options, registry: Registry, errors: list[Finding]) -> tuple[Run, Events, BaseException | None]:
    """The run, however it ended, and what the caller is to be thrown once the reporters have it."""
    inputs = Inputs(options, registry.extensions)
    stopped = None
    try:
        inputs.load()
    except BaseException as error:
        # Even so, the reports of an earlier run must not stay.
        stopped = error
    written = [path for path in (options.export_baseline, options.record) if path is not None]
    protected = protected_files(inputs, outputs_of(options.reporters))
    events, refused = open_reporters(registry, options.reporters, protected, written)
    evaluation = Evaluation(inputs, events, keep=TIMELINES if events.listens("timeline") else 0)
    shown = _without_excerpts if options.redact_prompts else list
    events.started(evaluation.plan)
    evaluation.note(shown(inputs.notices))
    try:
        if stopped is not None:
            raise stopped
        if errors := [*errors, *inputs.errors, *refused]:
            raise AssayError(errors)
        return _to_the_end(evaluation, events), events, None
    except AssayError as error:
        findings = shown(error.findings)
        evaluation.note(findings)
        if error.exit_code == WRONG_INPUT:
            return evaluation.run(finished=True), events, AssayError(findings)
        return evaluation.run(finished=False), events, None
    except BaseException as error:
        code = "E_INTERNAL" if isinstance(error, Exception) else "E_INTERRUPTED"
        evaluation.note([diagnostic(code, f"the run was stopped by {type(error).__name__}")])
        return evaluation.run(finished=False), events, error


def _to_the_end(evaluation: Evaluation, events: Events) -> Run:
    with evaluation.running():
        _judge_all(evaluation)
        if evaluation.troubled:
            _send_timelines(evaluation, events)
    run = evaluation.conclude()
    path = evaluation.inputs.options.export_baseline
    if path is None or evaluation.inputs.suite is None:
        return run
    from assay_core.engine.baseline import export_baseline

    evaluation.note(export_baseline(path, evaluation.inputs.suite, run))
    return evaluation.run(finished=True)


def _judge_all(evaluation: Evaluation) -> None:
    inputs = evaluation.inputs
    if inputs.target is not None or inputs.options.uses_providers:
        from assay_core.live.calling import printing_aside
        from assay_core.live.running import run_with_providers

        with printing_aside() if Path("-") in outputs_of(inputs.options.reporters) else nullcontext():
            run_with_providers(evaluation)
        return
    if inputs.options.executor is not None and inputs.sources:
        from assay_core.engine.workers import Workers

        for judged in Workers(evaluation, inputs.options.executor).judged():
            evaluation.collect(judged)
    else:
        evaluation.add_all()
    evaluation.finish()


def _send_timelines(evaluation: Evaluation, events: Events) -> None:
    from assay_core.engine.timeline import Narrator

    narrator = Narrator(evaluation.inputs.policy, evaluation.judge.hider)
    for judged in evaluation.troubled:
        if judged.reported and judged.episode is not None:
            steps, _ = narrator.step_through(judged.episode)
            events.timeline(narrator.explanation(judged.episode, steps, judged.reported))


def _without_excerpts(findings: Sequence[Finding]) -> list[Finding]:
    """A line quoted from a suite or a trace may hold a prompt."""
    return [evolve(finding, original=None, actual=None, fix_patch=None, replacement=None) for finding in findings]
