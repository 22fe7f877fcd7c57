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
    exchanges = [exchange for trace in traces for exchange in trace.exchanges]
    summaries = [summary for trace in traces for summary in trace.summaries]
    has_runs = any(trace.runs for trace in traces)
    tools = {call.tool for call in calls}.union(*[trace.answer_tools for trace in traces])
    call_ids = {call.id for call in calls} | {call.id for each in exchanges for call in each.reply.calls}
    response_ids = [exchange.response_id for exchange in exchanges]
    steps = [step for trace in traces for step in trace.steps]
    before_runs = {id(step) for step, following in pairwise(steps) if isinstance(following, Run)}
    for exchange in exchanges + summaries:
        led_to_run = id(exchange) in before_runs and not exchange.reply.calls
        for why in _unread(exchange, led_to_run=led_to_run, has_calls=bool(calls)):
            yield why, exchange.node.span
    for summary in summaries:
        for call in summary.reply.calls:
            if call.tool not in tools:
                yield f"an agent's span shows a call of `{call.tool}` that no other span records", summary.node.span
    for exchange in exchanges:
        span = exchange.node.span
        if span.has_dropped:
            yield _dropped(span), span
        if exchange.follows and exchange.follows not in response_ids:
            yield "a request goes on from a response that the provider keeps", span
        # A span need not name its call, so then a result's id proves nothing.
        if None not in call_ids and not exchange.shown.loose.keys() <= call_ids:
            yield "a tool result answers no recorded call", span
        if _lost_its_calls(exchange) and id(exchange) not in before_runs:
            yield "the model stopped to call a tool, but no call is recorded", span
        if exchange.is_silent and not has_runs and not span.failed:
            yield "a model's output was not recorded and there is no tool span, so calls cannot be seen", span
    if not has_runs and not exchanges:
        yield "a trace has no tool span and no model output, so its calls cannot be seen", traces[0].nodes[0].span
    for trace in traces:
        yield from _unknown_spans(trace)


def _dropped(span: Span) -> str:
    limits = "`OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT` and `OTEL_SPAN_EVENT_COUNT_LIMIT`"
    return f"attributes or events of the span `{span.name}` were dropped: raise {limits}"


def _lost_its_calls(exchange: Exchange) -> bool:
    return not exchange.reply.calls and any(reason in _CALLING for reason in exchange.reasons)


def _unread(exchange: Exchange, *, led_to_run: bool, has_calls: bool) -> Iterator[str]:
    # A call that was written as text is seen if a tool's span follows. A history only retells it.
    yield from (why for why in exchange.unread["input"] if why != CALLS_IN_TEXT or not has_calls)
    yield from (why for why in exchange.unread["output"] if why != CALLS_IN_TEXT or not led_to_run)
    for reason in exchange.reasons + exchange.shown.reasons:
        if not is_known_end(reason):
            yield f"a reply ended for the unknown reason `{reason}`"


def _unknown_spans(trace: Trace) -> Iterator[Spot]:
    for node in trace.nodes:
        span = node.span
        if span.unread is not None:
            yield span.unread, span
        if node.holds_work or node.tool is not None:
            continue
        if node.role == "unknown":
            yield f"the span `{span.name}` is of the unknown kind `{kinds_of(span)[0]}`", span
        elif node.role == "plain" and (names_a_call(span) or (mentions_tool(span) and not trace.runs)):
            yield f"the span `{span.name}` may be a tool call, but follows no known convention", span
        elif node.role == "plain" and span.has_dropped and has_model_attributes(span):
            yield _dropped(span), span
