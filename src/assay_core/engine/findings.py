"""From a `Problem` to a `Finding`: places, masked text, and what goes into the key."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from assay_core.engine.grading import kind_of_breach, kind_of_problem
from assay_core.engine.hiding import Hider
from assay_core.model.codes import CODES
from assay_core.model.episode import CALLS_HIDDEN, Episode, ToolCall
from assay_core.model.finding import Finding, KeyCounter, Kind, Problem, content_key
from assay_core.model.location import Location
from assay_core.parsing.json import as_text, dumps
from assay_core.safety.masking import Hidden, presentable
from assay_core.traces.lines import with_line
from assay_core.traces.sources import MEMORY, STDIN

if TYPE_CHECKING:
    from assay_core.policy.monitor import Breach
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import BoundCheck, Suite, Test


class Draft(NamedTuple):
    """A finding whose owner and final kind are still open. `identity` is its part of the key.

    A timeline needs two more things: the step that is its `cause`, and for a violation the `breach`'s rule's
    place and whether it showed only at the end.
    """

    identity: str
    kind: Kind
    fields: dict[str, Any]
    cause: int | None = None
    breach: tuple[Location | None, bool] | None = None

    def finding(self, subject: str, keys: KeyCounter, test: str | None = None) -> Finding:
        return Finding(key=keys.unique(content_key(subject, self.identity)), kind=self.kind, test=test, **self.fields)

    def excused(self, kind: Kind, prefix: str = "") -> Draft:
        softened = {"severity": "warning", "message": prefix + self.fields["message"]}
        return self._replace(kind=kind, fields=self.fields | softened)


def subject_of(episode: Episode) -> str:
    """What stands for an episode in keys: something that recording it again does not change."""
    if (task := episode.meta.get("task_id")) is not None:
        return f"task {as_text(task)}"
    return episode.prompt or (os.path.basename(episode.location.file) if episode.location else "")


def lines_of(episode: Episode) -> Location | None:
    """The lines of a file that hold the whole episode."""
    place = episode.location
    if place is None or place.file in (MEMORY, STDIN):
        return None
    return Location(place.file, place.line, None, place.end_line) if place.end_line else Location(place.file)


def _call_at(episode: Episode | None, step: int | None) -> ToolCall | None:
    """A plugin may name any step."""
    if episode is None or step is None or not 0 <= step < len(episode.calls):
        return None
    return episode.calls[step]


def place_of(episode: Episode, step: int | None) -> Location | None:
    """Where the call at this step stands in the trace; failing that, where the episode does."""
    call = _call_at(episode, step)
    return with_line(call.location if call and call.place else episode.location)


class _Setting(NamedTuple):
    """Where a problem stands: its places, the chief one first; the text there; and the lines it follows from."""

    places: list[Location | None]
    original: str | None
    rests_on: Sequence[Location | None]


class Drafter:
    """Drafts the findings of one run."""

    def __init__(self, suite: Suite | None, policy: Policy | None, hider: Hider) -> None:
        self._suite = suite
        self._policy = policy
        self._hider = hider

    def violation(self, breach: Breach, episode: Episode) -> Draft:
        assert self._policy is not None
        rule, problem, at_end = breach
        hidden = self._hider.hidden(episode)
        in_trace = place_of(episode, problem.step)
        in_policy = problem.related or self._policy.location
        if problem.code == CALLS_HIDDEN:
            in_trace = with_line(problem.related) or in_trace
            in_policy = self._policy.location
        original = None
        if in_trace is not None and (call := _call_at(episode, problem.step)):
            original = _shown_call(call, hidden)
        rests_on: Sequence[Location | None] = ()
        if rule and rule.origin.rests_on and (self._suite is None or self._suite.file is not None):
            frame = self._suite.frame if self._suite else ()
            rests_on = (lines_of(episode), *frame, *rule.origin.rests_on)
        setting = _Setting([in_trace, in_policy] if in_trace else [in_policy], original, rests_on)
        kind = kind_of_breach(breach, self._policy)
        identity = _identity(problem, rule.origin.own_id if rule else None, problem.value, episode)
        fields = _fields(problem, kind, episode, setting, hidden)
        return Draft(identity, kind, fields | {"rule": problem.rule}, problem.cause, (problem.related, at_end))

    def failure(self, problem: Problem, test: Test, check: BoundCheck | None, episode: Episode | None) -> Draft:
        assert self._suite is not None
        node = test.node if check is None else check.node
        hidden = self._hider.hidden(episode, test)
        in_trace = None if episode is None else place_of(episode, problem.step)
        rests_on: list[Location | None] = [*self._suite.frame, test.node.span() if self._suite.file else None]
        if check is not None:
            rests_on += map(Location, check.files)
        if episode is not None or check is None:
            # Which trials count, and how many, depends on every episode of every file.
            rests_on.append(lines_of(episode) if episode and not test.min_pass_rate else None)
        original = None if self._hider.redacts else presentable(node.document.line(node.line), hidden)
        setting = _Setting(
            [node.at(), in_trace, with_line(problem.related) if problem.code == CALLS_HIDDEN else problem.related],
            original,
            rests_on,
        )
        rule = problem.rule or (check.type if check else None)
        kind = kind_of_problem(problem, test)
        identity = _identity(problem, rule, [problem.expected, problem.value], episode)
        fields = _fields(problem, kind, episode, setting, hidden)
        return Draft(identity, kind, fields | {"rule": rule}, problem.cause)


def _shown_call(call: ToolCall, hidden: Hidden) -> str:
    tool: str = presentable(call.tool)
    args = presentable(call.recorded_args, hidden)
    return tool if args is None else f"{tool} {presentable(dumps(args))}"


def _default_code(problem: Problem) -> str:
    return "E_UNMEASURED" if problem.unmeasured else "E_TEST_FAILED"


def _identity(problem: Problem, rule: str | None, value: Any, episode: Episode | None) -> str:
    call = _call_at(episode, problem.step)
    code = problem.code or _default_code(problem)
    return f"{rule}\0{code}\0{call.tool if call else ''}\0{dumps(value, sort_keys=True)}"


def _fields(problem: Problem, kind: Kind, episode: Episode | None, setting: _Setting, hidden: Hidden) -> dict[str, Any]:
    location, *related = setting.places
    for earlier in problem.cause, *problem.other_causes:
        if earlier != problem.step and (cause := _call_at(episode, earlier)):
            related.append(with_line(cause.location))
    code = problem.code or _default_code(problem)
    return {
        "code": code,
        "severity": "warning" if kind in ("ignored", "warning") else problem.severity,
        "message": presentable(problem.message, hidden),
        "location": location,
        "related": tuple([place for place in related if place is not None]),
        "episode": episode and presentable(episode.id),
        "step": problem.step,
        "expected": presentable(problem.expected, hidden),
        "actual": presentable(problem.actual, hidden),
        "original": setting.original,
        "fix": presentable(problem.fix, hidden) or CODES[code if code in CODES else _default_code(problem)].fix,
        "rests_on": tuple(setting.rests_on) if all(setting.rests_on) else (),
    }
