"""Telling plugins what happens. pluggy stops at the first exception, so each one is called by itself."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from attrs import evolve

from assay_core.model.finding import Finding
from assay_core.model.run import Plan, Result, Run
from assay_core.safety.diagnostics import AssayError, diagnostic

if TYPE_CHECKING:
    from assay_core.model.explanation import EpisodeExplanation

_EVENTS = ("run_started", "finding", "timeline", "result", "run_finished")


class Events:
    """`hook` is a plugin manager's. Listeners hear each event in the order they were registered.

    `reporters` has the names of the listeners that are reporters, by their names in the manager.
    """

    def __init__(self, hook: Any, reporters: Mapping[str, str] | None = None) -> None:
        self._reporters = reporters or {}
        self._listeners: dict[str, list[Any]] = {
            event: getattr(hook, f"assay_{event}").get_hookimpls() for event in _EVENTS
        }
        self._unreported: list[Finding] = []

    def listens(self, event: str) -> bool:
        return bool(self._listeners[event])

    def crashed(self, name: str, error: BaseException) -> None:
        self._listeners = {
            event: [listener for listener in listeners if listener.plugin_name != name]
            for event, listeners in self._listeners.items()
        }
        why = error.findings[0].message if isinstance(error, AssayError) else f"it raised {error!r}"
        self._unreported.append(
            diagnostic("E_REPORTER_CRASHED", f"{name} failed: {why}", rule=self._reporters.get(name))
        )

    def _emit(self, listeners: Iterable[Any], argument: Any) -> None:
        for listener in listeners:
            try:
                listener.function(argument) if listener.argnames else listener.function()
            except (Exception, SystemExit) as error:
                self.crashed(listener.plugin_name, error)

    def started(self, plan: Plan, notices: Iterable[Finding] = ()) -> None:
        self._emit(self._listeners["run_started"], plan)
        for notice in notices:
            self.finding(notice)

    def finding(self, finding: Finding) -> None:
        self._emit(self._listeners["finding"], finding)

    def timeline(self, episode: EpisodeExplanation) -> None:
        self._emit(self._listeners["timeline"], episode)

    def result(self, result: Result) -> None:
        self._emit(self._listeners["result"], result)

    def finished(self, run: Run) -> Run:
        """Finish each listener with the run as it stands by then, and return the run as it ends."""

        def current() -> Run:
            nonlocal run
            while self._unreported:
                crash = self._unreported.pop(0)
                run = evolve(run, diagnostics=(*run.diagnostics, crash))
                self.finding(crash)
            return run

        current()
        for listener in self._listeners["run_finished"]:
            self._emit([listener], current())
        return current()
