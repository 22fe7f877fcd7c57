"""The plugin API.

A plugin is a module or object with some of the hooks below, each marked `@assay.hookimpl`. Pass it as
`evaluate(plugins=[...])`, or publish it under the entry-point group `assay`. A reporter is an object
with event hooks, made by a registered factory.

Text in every event is already masked. A hook that raises gets no further events; the others go on, and
the run exits 3 and names it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from assay_core.model.explanation import EpisodeExplanation
    from assay_core.model.finding import Finding
    from assay_core.model.providers import TargetRequest
    from assay_core.model.run import Plan, Result, Run
    from assay_core.policy.rules.base import Rule
    from assay_core.safety.files import ReporterConfig
    from assay_core.traces.protocol import TraceFormat

hookimpl = pluggy.HookimplMarker("assay")
_hookspec = pluggy.HookspecMarker("assay")


# Registries. A name that two plugins register is an error.


@_hookspec
def assay_register_reporters() -> Mapping[str, Callable[[ReporterConfig], object]]:
    """Reporter factories by the name used in `--report NAME=PATH`."""
    raise NotImplementedError


@_hookspec
def assay_register_checks() -> Mapping[str, type[Any]]:
    """`Check` classes by the name used as `type` in a suite. `CheckExtras` declares their optional members."""
    raise NotImplementedError


@_hookspec
def assay_register_rules() -> Mapping[str, type[Rule]]:
    """Subclasses of `Rule` by the name used as `type` under a policy's `sequences`."""
    raise NotImplementedError


@_hookspec
def assay_register_targets() -> Mapping[str, Callable[[TargetRequest], Callable[..., Any]]]:
    """Factories of live targets by the prefix used in `--target PREFIX:NAME`."""
    raise NotImplementedError


@_hookspec
def assay_register_trace_formats() -> Mapping[str, Callable[[], TraceFormat]]:
    """`TraceFormat` factories by name. Plugins' formats are tried before the built-in ones."""
    raise NotImplementedError


# Events, in the order of a run.


@_hookspec
def assay_run_started(plan: Plan) -> None:
    """Called first, also when the input could not be loaded."""


@_hookspec
def assay_finding(finding: Finding) -> None:
    """Called once for each finding, as soon as it is certain."""


@_hookspec
def assay_result(result: Result) -> None:
    """Called once for each result, when it is final."""


@_hookspec
def assay_timeline(episode: EpisodeExplanation) -> None:
    """Called with the steps of the first 200 episodes that have findings. Built only if a plugin asks."""


@_hookspec
def assay_run_finished(run: Run) -> None:
    """Called last, also when the run stops early; `run.finished` tells which."""
