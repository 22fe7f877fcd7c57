"""The calls of a conversation. The model's replies give their order and groups, and tool spans what came of them."""

from assay_core.model.episode import ToolCall
from assay_core.traces.spans.exchanges import Exchange
from assay_core.traces.spans.pairing import merge, pair
from assay_core.traces.spans.pauses import awaits_approval
from assay_core.traces.spans.trace import Run, Trace


def match_runs(traces: list[Trace]) -> dict[int, Exchange]:
    """Merge each run into the call that asked for it. Returns, by the `id()` of such a run's call, who asked."""
    if not any(trace.exchanges for trace in traces):
        return {}
    steps = [step for trace in traces for step in trace.steps]
    # A call that waited for approval runs in a later trace, so both of its spans pair with the one request.
    waiting = {id(step) for step in steps if isinstance(step, Run) and awaits_approval(step.node, step.call)}
    partners = _partners([step for step in steps if id(step) not in waiting])
    if waiting:
        partners |= _partners([step for step in steps if id(step) in waiting or isinstance(step, Exchange)])
    asked_by = {id(call): each for trace in traces for each in trace.exchanges for call in each.reply.calls}
    matched = {}
    for trace in traces:
        for run in trace.runs:
            if (asked := partners.get(id(run.call))) is not None:
                _merge_run(asked, run.call)
                matched[id(run.call)] = asked_by[id(asked)]
    return matched


def _partners(steps: list[Exchange | Run]) -> dict[int, ToolCall]:
    return pair([step.call if isinstance(step, Run) else step.reply.calls for step in steps])


def _merge_run(asked: ToolCall, ran: ToolCall) -> None:
    merge(asked, ran)
    asked.place = ran.place


def replies_of(trace: Trace, matched: dict[int, Exchange]) -> list[Exchange | list[Run]]:
    """The replies in the order in which they took effect. Runs that no recorded reply asked for are in lists."""
    ordered: dict[int, Exchange | list[Run]] = {}
    begun: set[Exchange] = set()
    latest: dict[int, Exchange | list[Run]] = {}
    unseen_reply: dict[int, bool] = {}
    has_replies = any(not exchange.is_silent for exchange in trace.exchanges)
    for step in trace.steps:
        scope = id(step.node.tool)
        if isinstance(step, Exchange):
            ordered[id(step)] = latest[scope] = step
            unseen_reply[scope] = step.is_silent and step is not trace.exchanges[-1]
        elif (asker := matched.get(id(step.call))) is not None:
            # Of agents that work side by side, the one that asked first need not be the one that acted first.
            if asker not in begun and id(asker) in ordered:
                ordered[id(asker)] = ordered.pop(id(asker))
            begun.add(asker)
        elif step.node.role == "handoff" and has_replies:
            continue  # The reply has this call, under its real name.
        elif isinstance(runs := latest.get(scope), list) and (unseen_reply.get(scope) or _in_flight(runs, step)):
            runs.append(step)
        else:
            ordered[id(step)] = latest[scope] = [step]
    return list(ordered.values())


def _in_flight(runs: list[Run], run: Run) -> bool:
    return any(earlier.node.overlaps(run.node) for earlier in reversed(runs))
