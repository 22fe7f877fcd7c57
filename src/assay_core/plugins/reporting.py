"""Setting up the reporters of a run."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from assay_core.engine.options import Reporters, as_names
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.spelling import did_you_mean
from assay_core.plugins.events import Events
from assay_core.plugins.registry import PluginManager, Registry
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import ReporterConfig, StrPath, display_path, is_other_file, is_stream, refuse_overwrite


class _Requested(NamedTuple):
    name: str
    output: Path | None
    options: dict[str, Any]


def _requested(reporters: Reporters | None) -> Iterator[_Requested]:
    named = reporters if isinstance(reporters, Mapping) else dict.fromkeys(as_names(reporters))
    for name, given in named.items():
        for entry in given if isinstance(given, list | tuple) else [given]:
            options = dict(entry) if isinstance(entry, Mapping) else {"output": entry}
            output = options.pop("output", None)
            yield _Requested(name, None if output is None else Path(output), options)


def outputs_of(reporters: Reporters | None) -> list[Path]:
    return [entry.output for entry in _requested(reporters) if entry.output is not None]


def open_reporters(
    registry: Registry, reporters: Reporters | None, inputs: Sequence[StrPath], other_outputs: Sequence[StrPath] = ()
) -> tuple[Events, list[Finding]]:
    """The events of a run, and what is wrong with the reporters asked for. Old reports are removed."""
    requested = list(_requested(reporters))
    errors: list[Finding] = []
    try:
        refuse_overwrite([*outputs_of(reporters), *other_outputs], inputs)
    except AssayError as error:
        errors += error.findings
        # The reports that are safe to write still record the error.
        others = [*inputs, *other_outputs]
        requested = [entry for entry in requested if entry.output is None or _is_safe(entry.output, others)]
    if not requested:
        return Events(registry.manager.hook), errors
    manager = _listeners_of(registry)
    order = {name: n for n, name in enumerate(registry.reporters)}
    names: dict[str, str] = {}
    crashes = []
    for entry in sorted(requested, key=lambda entry: order.get(entry.name, 0)):
        if refusal := _refusal(entry, order):
            errors.append(refusal)
            continue
        label = f"the reporter `{entry.name}`"
        if manager.has_plugin(label):
            label += f" ({entry.output})"
        names[label] = entry.name
        try:
            _clear(entry.output)
            manager.add(registry.reporters[entry.name](ReporterConfig(entry.output, options=entry.options)), label)
        except Exception as error:
            crashes.append((label, error))
    events = Events(manager.hook, names)
    for label, crash in crashes:
        events.crashed(label, crash)
    return events, errors


def _listeners_of(registry: Registry) -> PluginManager:
    """A manager of this run's own, with the plugins that listen to events."""
    manager = PluginManager()
    for name, plugin in registry.plugins.items():
        if any(attribute.startswith("assay_") and "register" not in attribute for attribute in dir(plugin)):
            manager.add(plugin, name)
    return manager


def _refusal(entry: _Requested, known: Collection[str]) -> Finding | None:
    name, output, options = entry
    if name not in known:
        return diagnostic("E_INVALID_ARGS", f"unknown reporter `{name}`", fix=did_you_mean(name, known))
    is_report = options.pop("replace_if", None)
    if output is None or is_report is None or not is_other_file(output, is_report):
        return None
    message = f"{output} exists and is not a `{name}` report of Assay, so writing one there would destroy it"
    fix = f"move the file, or name another path with `--report {name}=PATH`"
    return diagnostic("E_INVALID_ARGS", message, Location(display_path(output)), fix=fix)


def _clear(output: Path | None) -> None:
    """A run that is killed must not leave the verdict of an earlier one."""
    if output is not None and not is_stream(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        output.resolve().unlink(missing_ok=True)


def _is_safe(output: Path, inputs: Sequence[StrPath]) -> bool:
    try:
        refuse_overwrite([output], inputs)
    except AssayError:
        return False
    return all(os.path.realpath(path) != os.path.realpath(output) for path in inputs)
