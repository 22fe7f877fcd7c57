"""Why the spans of a conversation may not show all of its calls."""

from collections.abc import Iterator
from itertools import pairwise

from assay_core.model.episode import ToolCall
from assay_core.traces.endings import is_known_end
from assay_core.traces.spans.conventions import has_model_attributes, kinds_of, mentions_tool, names_a_call
from assay_core.traces.spans.exchanges import Exchange
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.trace import Run, Trace
from assay_core.traces.text_calls import CALLS_IN_TEXT

Spot = tuple[str, Span]

_CALLING = ("tool_call", "tool_calls", "tool-calls", "tool_use", "function_call")


def blind_spots(traces: list[Trace], calls: list[ToolCall]) -> Iterator[Spot]:
    """Each reason, with its span. `calls` is those that were read."""
    if any(trace.exchanges or trace.summaries for trace in traces):
        yield from _Requests(traces, calls).spots()
    if not any(trace.steps for trace in traces):
        yield "a trace has no tool span and no model output, so its calls cannot be seen", traces[0].nodes[0].span
    for trace in traces:
        yield from _unknown_spans(trace)


class _Requests:
    """The requests of a conversation, and what the rest of it has to show for each."""

    def __init__(self, traces: list[Trace], calls: list[ToolCall]) -> None:
        steps = [step for trace in traces for step in trace.steps]
        self._exchanges = [step for step in steps if isinstance(step, Exchange)]
        self._summaries = [summary for trace in traces for summary in trace.summaries]
        self._before_runs = {id(step) for step, following in pairwise(steps) if isinstance(following, Run)}
        self._has_runs = any(trace.runs for trace in traces)
        self._has_calls = bool(calls)
        self._tools = {call.tool for call in calls}.union(*[trace.answer_tools for trace in traces])
        self._call_ids = {call.id for call in calls}
        self._call_ids |= {call.id for exchange in self._exchanges for call in exchange.reply.calls}
        self._response_ids = [exchange.response_id for exchange in self._exchanges]

    def spots(self) -> Iterator[Spot]:
        for exchange in self._exchanges + self._summaries:
            for why in self._unread(exchange):
                yield why, exchange.node.span
        for summary in self._summaries:
            for call in summary.reply.calls:
                if call.tool not in self._tools:
                    yield f"an agent's span shows a call of `{call.tool}` that no other span records", summary.node.span
        for exchange in self._exchanges:
            for why in self._unrecorded(exchange):
                yield why, exchange.node.span

    def _unread(self, exchange: Exchange) -> Iterator[str]:
        # A call that was written as text is seen if a tool's span follows. A history only retells it.
        led_to_run = id(exchange) in self._before_runs and not exchange.reply.calls
        for why in exchange.unread["input"]:
            if why != CALLS_IN_TEXT or not self._has_calls:
                yield why
        for why in exchange.unread["output"]:
            if why != CALLS_IN_TEXT or not led_to_run:
                yield why
        for reason in exchange.reasons + exchange.shown.reasons:
            if not is_known_end(reason):
                yield f"a reply ended for the unknown reason `{reason}`"

    def _unrecorded(self, exchange: Exchange) -> Iterator[str]:
        span = exchange.node.span
        if span.has_dropped:
            yield _dropped(span)
        if exchange.follows and exchange.follows not in self._response_ids:
            yield "a request goes on from a response that the provider keeps"
        # A span need not name its call, so then a result's id proves nothing.
        if None not in self._call_ids and not exchange.shown.loose.keys() <= self._call_ids:
            yield "a tool result answers no recorded call"
        if _lost_its_calls(exchange) and id(exchange) not in self._before_runs:
            yield "the model stopped to call a tool, but no call is recorded"
        if exchange.is_silent and not self._has_runs and not span.failed:
            yield "a model's output was not recorded and there is no tool span, so calls cannot be seen"


def _dropped(span: Span) -> str:
    limits = "`OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT` and `OTEL_SPAN_EVENT_COUNT_LIMIT`"
    return f"attributes or events of the span `{span.name}` were dropped: raise {limits}"


def _lost_its_calls(exchange: Exchange) -> bool:
    return not exchange.reply.calls and any(reason in _CALLING for reason in exchange.reasons)


def _unknown_spans(trace: Trace) -> Iterator[Spot]:
    for node in trace.nodes:
        span = node.span
        if span.unread is not None:
            yield span.unread, span
        if node.role not in ("unknown", "plain") or node.holds_work or node.tool is not None:
            continue
        if node.role == "unknown":
            yield f"the span `{span.name}` is of the unknown kind `{kinds_of(span)[0]}`", span
        elif names_a_call(span) or (not trace.runs and mentions_tool(span)):
            yield f"the span `{span.name}` may be a tool call, but follows no known convention", span
        elif span.has_dropped and has_model_attributes(span):
            yield _dropped(span), span
