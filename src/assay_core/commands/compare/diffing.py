"""How a failing episode of the head differs from the passing episode of the base that is most like it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from assay_core.commands.compare.report import ArgumentChange, BehaviourDiff, CallChange, Conduct
from assay_core.commands.compare.tasks import Attempt
from assay_core.model.finding import Finding
from assay_core.model.trials import Behaviour
from assay_core.parsing.json import dumps

# Pairing by name alone would give up an equal call for two that only share their tool.
_EQUAL_CALL = 3
_SAME_TOOL = 1
_ABSENT = object()


class _Call(NamedTuple):
    tool: str
    args: Any
    text: str
    step: int


class _Conduct(NamedTuple):
    attempt: Attempt
    behaviour: Behaviour
    calls: list[_Call]


def behaviour_diff(good: Sequence[Attempt], bad: Sequence[Attempt]) -> BehaviourDiff | None:
    """None unless the calls of an episode were kept on each side."""
    bases = _conducts(good)
    heads = _conducts(bad)
    if not bases or not heads:
        return None
    head = heads[0]
    base = max(bases, key=lambda base: _likeness(base.calls, head.calls))
    pairs = list(_aligned(base.calls, head.calls))
    changes = []
    for before, after in pairs:
        if before is None or after is None or before.text != after.text:
            changes.append(_change(before, after, bases, heads))
    changes.sort(key=lambda change: _importance(change, len(bases), len(heads)))
    return BehaviourDiff(_shown(base, len(bases)), _shown(head, len(heads)), tuple(changes), len(pairs) - len(changes))


def findings_of(attempt: Attempt) -> list[Finding]:
    """Those of this episode, which may be one of several trials. An older run does not say which."""
    episode = attempt.record.episode
    return [found for found in attempt.result.findings if found.kind != "notice" and episode in ("", found.episode)]


def _conducts(attempts: Sequence[Attempt]) -> list[_Conduct]:
    kept = [(attempt, attempt.record.behaviour) for attempt in attempts]
    return [_Conduct(attempt, behaviour, _calls(behaviour)) for attempt, behaviour in kept if behaviour]


def _calls(behaviour: Behaviour) -> list[_Call]:
    """Parallel calls have no order of their own, so they are given one."""
    calls = [
        _Call(call.tool, call.args, dumps([call.tool, call.args], sort_keys=True), step)
        for step, call in enumerate(behaviour.calls)
    ]
    return sorted(calls, key=lambda call: (behaviour.calls[call.step].reply, call.text))


def _shown(conduct: _Conduct, among: int) -> Conduct:
    behaviour = conduct.behaviour
    return Conduct(conduct.attempt.record.episode, among, len(conduct.calls), behaviour.answer, behaviour.tokens)


def _weight(before: _Call, after: _Call) -> int:
    if before.text == after.text:
        return _EQUAL_CALL
    return _SAME_TOOL if before.tool == after.tool else 0


def _best_weights(base: Sequence[_Call], head: Sequence[_Call]) -> list[list[int]]:
    """At `[i][j]`, the weight of the best alignment of `base[i:]` with `head[j:]`."""
    best = [[0] * (len(head) + 1) for _ in range(len(base) + 1)]
    for i in reversed(range(len(base))):
        for j in reversed(range(len(head))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + _weight(base[i], head[j]))
    return best


def _likeness(base: Sequence[_Call], head: Sequence[_Call]) -> float:
    """The weight for each call, so that neither a long nor a short episode is favoured."""
    count = len(base) + len(head)
    return _best_weights(base, head)[0][0] / count if count else _EQUAL_CALL


def _aligned(base: Sequence[_Call], head: Sequence[_Call]) -> Iterator[tuple[_Call | None, _Call | None]]:
    best = _best_weights(base, head)
    i = j = 0
    while i < len(base) and j < len(head):
        weight = _weight(base[i], head[j])
        if weight and best[i][j] == best[i + 1][j + 1] + weight:
            yield base[i], head[j]
            i += 1
            j += 1
        elif best[i][j] == best[i + 1][j]:
            yield base[i], None
            i += 1
        else:
            yield None, head[j]
            j += 1
    yield from ((call, None) for call in base[i:])
    yield from ((None, call) for call in head[j:])


def _change(
    before: _Call | None, after: _Call | None, bases: Sequence[_Conduct], heads: Sequence[_Conduct]
) -> CallChange:
    call = before or after
    assert call is not None
    kind: Literal["changed", "missing", "added"] = "added" if before is None else "missing"
    arguments: tuple[ArgumentChange, ...] = ()
    if before and after:
        kind = "changed"
        arguments = tuple(_argument_changes("", before.args, after.args))
    blamed = [found for found in findings_of(heads[0].attempt) if after and found.step == after.step]
    return CallChange(
        kind=kind,
        tool=call.tool,
        args=call.args,
        step=(after or call).step,
        arguments=arguments,
        in_base=_making(call, bases),
        in_head=_making(call, heads),
        breaks=tuple(dict.fromkeys(found.rule for found in blamed if found.rule and found.kind != "unverified")),
    )


def _making(call: _Call, conducts: Sequence[_Conduct]) -> int:
    return sum(any(made.text == call.text for made in conduct.calls) for conduct in conducts)


def _importance(change: CallChange, bases: int, heads: int) -> tuple[bool, bool, float, int]:
    """A call that every passing episode makes and no failing one does explains most."""
    contrast = abs(change.in_base / bases - change.in_head / heads)
    return change.kind == "added", not change.breaks, -contrast, change.step


def _argument_changes(path: str, before: Any, after: Any) -> Iterator[ArgumentChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            inner = f"{path}.{key}" if path else key
            yield from _argument_changes(inner, before.get(key, _ABSENT), after.get(key, _ABSENT))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, items in enumerate(zip(before, after, strict=True)):
            yield from _argument_changes(f"{path}[{index}]", *items)
    elif _as_json(before) != _as_json(after):
        yield ArgumentChange(path, _as_json(before), _as_json(after))


def _as_json(value: Any) -> str | None:
    return None if value is _ABSENT else dumps(value, sort_keys=True)
