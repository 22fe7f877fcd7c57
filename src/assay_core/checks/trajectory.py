"""The calls of an episode against a list of expected ones."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from attrs import evolve, field, frozen

from assay_core.checks.comparison import ABSENT, Difference, differences, is_cut, require_comparable, show
from assay_core.checks.matching import Wanted, leftovers
from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.model.replies import Replies
from assay_core.parsing.errors import unknown, wrong_type
from assay_core.parsing.json import leaves
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.structure import structure
from assay_core.policy.names import Names, require_possible
from assay_core.safety.credentials import stand_ins

ArgsMode = Literal["exact", "subset", "ignore"]
_Calls = Sequence[ToolCall]


@frozen(eq=False)
class ExpectedCall:
    tool: str
    args: Any = None

    def __attrs_post_init__(self) -> None:
        if not self.tool:
            raise Invalid("`tool` is empty", key="tool", fix="name a tool")
        require_possible(self.tool)
        require_comparable(self.args, "args")


_CALL_SCHEMA = {
    "type": ["string", "object"],
    "properties": {"tool": {"type": "string"}, "args": {}},
    "required": ["tool"],
    "additionalProperties": False,
}


class Stage(tuple[ExpectedCall, ...]):
    """An entry of `calls`: one call, or a list of calls that may come in any order or at once."""

    config_schema: ClassVar[Any] = {"anyOf": [_CALL_SCHEMA, {"type": "array", "items": _CALL_SCHEMA}]}

    @classmethod
    def from_config(cls, value: Any) -> Stage:
        entries = value if isinstance(value, Seq) else [value]
        if not entries:
            raise Invalid("a group of calls is empty", fix="remove it")
        for entry in entries:
            if not isinstance(entry, str | Map):
                raise wrong_type("a tool's name or `{tool: NAME, args: {...}}`", entry)
        return cls(ExpectedCall(e) if isinstance(e, str) else structure(e, ExpectedCall) for e in entries)


class _Divergence(NamedTuple):
    """The call at `step` is not `wanted`. Either may be missing. `after` is the last call that did fit."""

    wanted: Wanted | None = None
    step: int | None = None
    after: int | None = None
    parallel: bool = False


def _of_tool(wanted: Wanted, calls: _Calls, steps: Sequence[int]) -> int | None:
    return next((step for step in steps if calls[step].tool == wanted.tool), None)


def _at_extra(step: int, missing: Sequence[Wanted], calls: _Calls) -> _Divergence:
    return _Divergence(next((w for w in missing if w.tool == calls[step].tool), None), step)


def _strict(stages: Sequence[Sequence[Wanted]], calls: _Calls, hopeful: bool) -> _Divergence | None:
    replies = iter(Replies(calls).steps())
    after = None
    for stage in stages:
        steps: list[int] = []
        while len(steps) < len(stage) and (reply := next(replies, None)):
            steps += reply
        missing, extra = leftovers(stage, calls, steps, hopeful)
        if missing and extra:
            found = _at_extra(extra[0], missing, calls)
            return found if found.wanted else found._replace(wanted=missing[0])
        if extra:
            return _Divergence(None, extra[0], next(s for s in reversed(steps) if s not in extra), True)
        after = steps[-1] if steps else after
        if missing:
            return _Divergence(missing[0], after=after)
    return next((_Divergence(step=reply[0]) for reply in replies), None)


def _in_order(stages: Sequence[Sequence[Wanted]], calls: _Calls, hopeful: bool) -> _Divergence | None:
    replies = Replies(calls).steps()
    start = 0
    used: Sequence[Wanted] = ()
    for stage in stages:
        # Ending each stage as early as possible leaves the most for those that follow.
        end = _earliest_end(stage, calls, replies, start, hopeful)
        if end is None:
            rest = [step for reply in replies[start:] for step in reply]
            missing, extra = leftovers(stage, calls, rest, hopeful)
            last = replies[start - 1] if start else ()
            after = next((s for s in last if any(w.fits(calls[s], hopeful) for w in used)), None)
            beside = next((s for s in last if s != after and missing[0].fits(calls[s], hopeful)), None)
            if beside is not None:
                return _Divergence(missing[0], beside, after, True)
            return _Divergence(missing[0], _of_tool(missing[0], calls, extra), after)
        used = stage
        # The calls of a reply need not be adjacent, and a reply that began among them does not follow them.
        tools = {wanted.tool for wanted in stage}
        latest = max(step for reply in replies[start:end] for step in reply if calls[step].tool in tools)
        start = bisect_left(replies, latest + 1, lo=end, key=lambda reply: reply[0])
    return None


def _earliest_end(
    stage: Sequence[Wanted], calls: _Calls, replies: list[Sequence[int]], start: int, hopeful: bool
) -> int | None:
    """The least `end` for which the replies from `start` up to it hold the whole stage."""
    if len(stage) == 1:
        for n in range(start, len(replies)):
            for step in replies[n]:
                if stage[0].fits(calls[step], hopeful):
                    return n + 1
        return None

    def holds(end: int) -> bool:
        return not leftovers(stage, calls, [s for reply in replies[start:end] for s in reply], hopeful)[0]

    size = len(stage)
    while not holds(start + size):
        if start + size >= len(replies):
            return None
        size *= 2
    return start + bisect_left(range(start, start + size), True, key=holds)


@check_class
class Trajectory:
    """The calls match `calls`, in the way that `mode` says; arguments as `args` and `args_by_tool` say."""

    calls: tuple[Stage, ...]
    mode: Literal["strict", "in_order", "unordered", "subset", "superset"] = "strict"
    args: ArgsMode = "exact"
    args_by_tool: dict[str, ArgsMode] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        if not self.calls and self.holds_when_cut_short:
            raise Ineffective("any episode holds an empty list of calls", key="calls", fix="list the calls")
        tools = {call.tool for stage in self.calls for call in stage}
        for tool in sorted(self.args_by_tool.keys() - tools):
            error = unknown("tool", tool, tools, " under `args_by_tool`")
            raise Invalid(str(error), key="args_by_tool", fix=error.fix)

    @property
    def holds_when_cut_short(self) -> bool:
        """True of the modes that allow other calls."""
        return self.mode in ("in_order", "superset")

    @cached_property
    def _as_written(self) -> _Reference:
        return self._reference(lambda args: args)

    @property
    def awaited_tools(self) -> Sequence[str]:
        return [call.tool for stage in self.calls for call in stage]

    @cached_property
    def _names(self) -> Names:
        # In the mode `subset`, the list is one of what is allowed.
        return Names(self.awaited_tools, exact=self.mode == "subset")

    def _reference(self, change: Callable[[Any], Any]) -> _Reference:
        def wanted(call: ExpectedCall) -> Wanted:
            how = self.args_by_tool.get(call.tool, self.args)
            return Wanted(call.tool, None if how == "ignore" else change(call.args), how == "subset")

        stages = [[wanted(call) for call in stage] for stage in self.calls]
        return _Reference(self.mode, stages, [entry for stage in stages for entry in stage])

    def check(self, episode: Episode) -> Iterator[Problem]:
        reference = self._as_written
        calls = self._names.renamed(episode.calls)
        if known := stand_ins.current():
            reference = self._reference(known.swapped)
            calls = [evolve(call, args=known.swapped(call.args)) for call in calls]
        if reference.fits_as_listed(calls) or (found := reference.divergence(calls, False)) is None:
            return
        doubts = [step for step, call in enumerate(calls) if reference.doubts(call)]
        if doubts:
            if (certain := reference.divergence(calls, True)) is None:
                step = found.step if found.step in doubts else doubts[0]
                assert step is not None
                message = f"the arguments of call {step} (`{calls[step].tool}`) are missing or cut"
                yield Unmeasured(message, fix="record the call's whole arguments as JSON").problem(step)
                return
            found = certain
        if found.wanted is not None and (found.step is None or self.holds_when_cut_short):
            # The call that is missing may have come after the recording stopped.
            episode.require_all_calls()
        yield reference.problem(found, calls, self.holds_when_cut_short)


class _Reference:
    def __init__(self, mode: str, stages: list[list[Wanted]], wanted: list[Wanted]) -> None:
        self._mode, self._stages, self._wanted = mode, stages, wanted
        self._compared = {entry.tool for entry in wanted if entry.args is not None}

    def fits_as_listed(self, calls: _Calls) -> bool:
        """The usual pass, in any mode: the very calls, one after another."""
        if len(calls) != len(self._wanted):
            return False
        for entry, call in zip(self._wanted, calls, strict=True):
            if not entry.fits(call, False):
                return False
        return all(call.group is None for call in calls)

    def doubts(self, call: ToolCall) -> bool:
        return call.tool in self._compared and (call.args is None or any(map(is_cut, leaves(call.args))))

    def divergence(self, calls: _Calls, hopeful: bool) -> _Divergence | None:
        if self._mode in ("strict", "in_order"):
            return (_strict if self._mode == "strict" else _in_order)(self._stages, calls, hopeful)
        missing, extra = leftovers(self._wanted, calls, range(len(calls)), hopeful)
        if extra and self._mode != "superset":
            return _at_extra(extra[0], missing, calls)
        if missing and self._mode != "subset":
            return _Divergence(missing[0], _of_tool(missing[0], calls, extra))
        return None

    def problem(self, found: _Divergence, calls: _Calls, allows_others: bool) -> Problem:
        wanted, call = found.wanted, None if found.step is None else calls[found.step]
        return Problem(
            self._message(found, calls),
            code="E_TRACE_ASSERT_FAIL",
            step=found.step,
            cause=found.after,
            expected="no such call" if wanted is None else _as_data(wanted),
            actual=[c.tool for c in calls] if call is None else _as_data(call),
            value=self._offences(calls, allows_others),
        )

    def _message(self, found: _Divergence, calls: _Calls) -> str:
        wanted, step, after = found.wanted, found.step, found.after
        earlier = None if after is None else f"the `{calls[after].tool}` at index {after}"
        if step is None:
            assert wanted is not None
            label = f"`{wanted.tool}`" + ("" if wanted.args is None else f" with {show(wanted.args)}")
            if earlier:
                return f"no {label} follows {earlier}"
            needed = sum(entry.tool == wanted.tool for entry in self._wanted)
            made = sum(call.tool == wanted.tool for call in calls)
            return f"a call of {label} is missing: the tool was called {made} times, and {needed} are listed"
        call = calls[step]
        if found.parallel:
            return f"call {step} (`{call.tool}`) came in one reply with {earlier}, so it does not follow it"
        if wanted is None:
            args = f" with {show(call.args)}" if call.tool in self._compared else ""
            return f"call {step} (`{call.tool}`){args} is beyond the expected calls"
        if wanted.tool != call.tool:
            return f"call {step} is `{call.tool}`, where `{wanted.tool}` was expected"
        first = _known_differences(wanted, call)[0]
        where = f"argument {first.pointer}" if first.path else "arguments"
        return f"call {step} (`{call.tool}`), {where}: {first.sides()}"

    def _offences(self, calls: _Calls, allows_others: bool) -> list[Any]:
        """All that is wrong apart from order, so that a known first divergence does not hide a new one."""
        missing, extra = leftovers(self._wanted, calls, range(len(calls)), True)
        spare: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
        for step in extra:
            spare[calls[step].tool].append(calls[step])
        offences: list[Any] = []
        for entry in missing:
            if spare[entry.tool]:
                wrong = _known_differences(entry, spare[entry.tool].popleft())
                offences.append([entry.tool, [[d.pointer, d.actual is ABSENT, d.actual] for d in wrong]])
            elif self._mode != "subset":
                offences.append(["missing", _as_data(entry)])
        others = [] if allows_others else [_as_data(call) for rest in spare.values() for call in rest]
        return offences + others


def _known_differences(wanted: Wanted, call: ToolCall) -> list[Difference]:
    return [d for d in differences(wanted.args, call.args, wanted.subset) if d.certain]


def _as_data(call: Wanted | ToolCall) -> dict[str, Any]:
    return {"tool": call.tool} | ({} if call.args is None else {"args": call.args})
