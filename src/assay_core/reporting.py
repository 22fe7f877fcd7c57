"""Setting up the reporters of a run."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from assay_core.engine.events import Events
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import (
    ReporterConfig,
    StrPath,
    display_path,
    is_other_file,
    is_stream,
    project_root,
    refuse_overwrite,
)
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.run import Run
from assay_core.parsing.spelling import did_you_mean
from assay_core.registry import PluginManager, Registry, get_registry

# By name: a path, None for the reporter's default, a mapping of `output` and options, or a list of these.
Reporters = Mapping[str, Any] | Sequence[str]


def _requested(reporters: Reporters | None) -> Iterable[tuple[str, Path | None, dict[str, Any]]]:
    named = (
        reporters
        if isinstance(reporters, Mapping)
        else dict.fromkeys([reporters] if isinstance(reporters, str) else reporters or ())
    )
    for name, given in named.items():
        for entry in given if isinstance(given, list | tuple) else [given]:
            options = dict(entry) if isinstance(entry, Mapping) else {"output": entry}
            output = options.pop("output", None)
            yield name, None if output is None else Path(output), options


def outputs_of(reporters: Reporters | None) -> list[Path]:
    return [output for _, output, _ in _requested(reporters) if output is not None]


def open_reporters(
    registry: Registry, reporters: Reporters | None, inputs: Sequence[StrPath], other_outputs: Sequence[StrPath] = ()
) -> tuple[Events, list[Finding]]:
    """The events of a run, and what is wrong with the reporters asked for. Old reports are removed."""
    requested, errors = list(_requested(reporters)), list[Finding]()
    try:
        refuse_overwrite([*outputs_of(reporters), *other_outputs], inputs)
    except AssayError as error:
        errors += error.findings
        # The reports that are safe to write still record the error.
        requested = [entry for entry in requested if entry[1] is None or _is_safe(entry[1], [*inputs, *other_outputs])]
    if not requested:
        return Events(registry.manager.hook), errors
    manager, crashes, root = PluginManager(), [], project_root()
    for name, plugin in registry.plugins.items():
        if any(attribute.startswith("assay_") and "register" not in attribute for attribute in dir(plugin)):
            manager.add(plugin, name)
    order = {name: n for n, name in enumerate(registry.reporters)}
    for name, output, options in sorted(requested, key=lambda entry: order.get(entry[0], 0)):
        if name not in order:
            errors.append(diagnostic("E_INVALID_ARGS", f"unknown reporter `{name}`", fix=did_you_mean(name, order)))
            continue
        is_report = options.pop("replace_if", None)
        if output is not None and is_report is not None and is_other_file(output, is_report):
            message = f"{output} exists and is not a `{name}` report of Assay, so writing one there would destroy it"
            fix = f"move the file, or name another path with `--report {name}=PATH`"
            errors.append(diagnostic("E_INVALID_ARGS", message, Location(display_path(output)), fix=fix))
            continue
        label = f"the reporter `{name}`"
        label += f" ({output})" if manager.has_plugin(label) else ""
        try:
            if output is not None and not is_stream(output):
                # A run that is killed must not leave the verdict of an earlier one.
                output.parent.mkdir(parents=True, exist_ok=True)
                output.resolve().unlink(missing_ok=True)
            manager.add(registry.reporters[name](ReporterConfig(output, root, options)), label)
        except Exception as error:
            crashes.append((label, error))
    events = Events(manager.hook)
    for label, crash in crashes:
        events.crashed(label, crash)
    return events, errors


def _is_safe(output: Path, inputs: Sequence[StrPath]) -> bool:
    try:
        refuse_overwrite([output], inputs)
    except AssayError:
        return False
    return all(os.path.realpath(path) != os.path.realpath(output) for path in inputs)


def report(
    run: Run,
    *,
    reporters: Reporters,
    inputs: Sequence[StrPath] = (),
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> Run:
    """Send a finished run through reporters, as if it were happening. `inputs` must not be overwritten.

    Returns the run, with a diagnostic for each reporter that failed.
    """
    protected = [*inputs, *(given.path for given in run.plan.inputs)]
    events, errors = open_reporters(get_registry(plugins, autoload=autoload), reporters, protected)
    if errors:
        raise AssayError(errors)
    events.started(run.plan, run.diagnostics)
    for result in run.results:
        for finding in result.findings:
            events.finding(finding)
        events.result(result)
    return events.finished(run)
