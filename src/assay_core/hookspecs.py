"""The plugin API.

A plugin is a module or object with some of the hooks below, each marked `@assay.hookimpl`. Pass it as
`evaluate(plugins=[...])`, or publish it under the entry-point group `assay`. A reporter is an object
with event hooks, made by a registered factory.

Text in every event is already masked. A hook that raises gets no further events; the others go on, and
the run exits 3 and names it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

if TYPE_CHECKING:
    from assay_core.model.episode import Episode
    from assay_core.model.explanation import EpisodeExplanation
    from assay_core.model.files import ReporterConfig
    from assay_core.model.finding import Finding, Problem, Score
    from assay_core.model.location import Location
    from assay_core.model.run import Plan, Result, Run

hookimpl = pluggy.HookimplMarker("assay")
_hookspec = pluggy.HookspecMarker("assay")


class Check(Protocol):
    """An attrs class whose fields are its YAML keys.

    To refuse its settings, it raises `Invalid` (or any `ValueError`) when it is built. One that reads
    files instead has `prepare(context)`, which is called once at load and returns the check to run.
    """

    def check(self, episode: Episode) -> Iterable[Problem | Score]:
        """Yield what is wrong. Raise `Unmeasured` if the episode lacks what is needed to tell."""


class TraceFormat(Protocol):
    """Turns JSON records into episodes. A new one is made for each file.

    A record is a line of JSONL or a whole JSON document. If no format recognises a list as a whole, its
    entries are the records. A format whose episodes span records also has `finish()`, which yields the
    episodes still open at the end. `KeyError`, `TypeError`, `ValueError`, `IndexError` and
    `AttributeError` from `read` are reported as a broken record, with its place.

    Two more members are optional. `continues(record)` claims a record for an open episode before other
    formats are asked, and `companions` names the formats that `--trace-format` allows beside this one.
    """

    def recognises(self, record: Any) -> bool:
        """Whether the record, by its structure, is of this format."""

    def read(self, record: Any, location: Location) -> Iterable[Episode]:
        """The episodes that this record completes. One left without id or location is given them."""


# Registries. A name that two plugins register is an error.


@_hookspec
def assay_register_reporters() -> Mapping[str, Callable[[ReporterConfig], object]]:
    """Reporter factories by the name used in `--report NAME=PATH`."""
    raise NotImplementedError


@_hookspec
def assay_register_checks() -> Mapping[str, type[Any]]:
    """`Check` classes by the name used as `type` in a suite."""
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
def assay_timeline(episode: EpisodeExplanation) -> None:
    """Called with the steps of the first 200 episodes that have findings. Built only if a plugin asks."""


@_hookspec
def assay_result(result: Result) -> None:
    """Called once for each result, when it is final."""


@_hookspec
def assay_run_finished(run: Run) -> None:
    """Called last, also when the run stops early; `run.finished` tells which."""
