"""Which traces are one conversation. Most frameworks begin a trace for each turn, and a bare SDK for each request."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from assay_core.model.episode import ToolCall
from assay_core.traces.spans.excerpts import Excerpt
from assay_core.traces.spans.pairing import signature
from assay_core.traces.spans.trace import Trace


class _Conversation:
    """`ends` is the marks by which a later trace shows that it goes on from here."""

    def __init__(self, conversation_id: str | None) -> None:
        self.id = conversation_id
        self.traces: list[Trace] = []
        self.call_ids: set[str | None] = {None}
        self.ends: set[Hashable] = set()


class _Opening(NamedTuple):
    """The ends that a trace would go on from, the latest first, and the ids of the earlier calls that it retells."""

    marks: list[Hashable]
    call_ids: set[str | None]


def conversations(traces: list[Trace]) -> list[list[Trace]]:
    """The traces by conversation. Conversations keep the order of the file, and their traces that of time."""
    openings = {trace: _opening_of(trace) for trace in traces}
    # Mostly each trace is a whole run, and then how they end is of no interest.
    if not any(opening.marks for opening in openings.values()):
        return [[trace] for trace in traces]
    by_end: dict[Hashable, dict[_Conversation, None]] = {}
    of_trace: dict[Trace, _Conversation] = {}
    for trace in sorted(traces, key=lambda trace: trace.start):
        conversation = _continued(trace, openings[trace], by_end) or _Conversation(trace.conversation_id)
        of_trace[trace] = conversation
        conversation.traces.append(trace)
        for exchange in trace.exchanges:
            conversation.call_ids.update(call.id for call in exchange.shown.calls + exchange.reply.calls)
        conversation.call_ids.update(run.call.id for run in trace.runs)
        ends = set(_ends(trace))
        # A reply is continued once. A second trace that goes on from it is a conversation of its own.
        if any(not exchange.is_silent for exchange in trace.outer_exchanges):
            for end in conversation.ends:
                del by_end[end][conversation]
            conversation.ends.clear()
        conversation.ends |= ends
        for end in ends:
            by_end.setdefault(end, {})[conversation] = None
    return [conversation.traces for conversation in dict.fromkeys(of_trace[trace] for trace in traces)]


def _continued(
    trace: Trace, opening: _Opening, by_end: dict[Hashable, dict[_Conversation, None]]
) -> _Conversation | None:
    for mark in opening.marks:
        latest = None
        for conversation in reversed(by_end.get(mark, {})):
            # Trials of one task may say the same words, but their calls have other ids.
            if opening.call_ids <= conversation.call_ids:
                if conversation.id == trace.conversation_id:
                    return conversation
                latest = latest or conversation
        if latest is not None:
            return latest
    return None


def _ends(trace: Trace) -> Iterator[Hashable]:
    if conversation_id := trace.conversation_id:
        yield "conversation", conversation_id
    for exchange in trace.outer_exchanges:
        questions = _questions(exchange.shown)
        if exchange.response_id:
            yield "response", str(exchange.response_id)
        for call in exchange.reply.calls:
            yield questions[-1], signature(call)
            if call.id:
                yield _asked(call)
        for message in exchange.reply.messages:
            yield questions[-1], message.text.strip()


def _history_of(trace: Trace) -> Excerpt | None:
    """The first input that retells what came before the trace. A guardrail or a router may be asked earlier."""
    asked: set[int] = set()
    for exchange in trace.outer_exchanges:
        questions = _questions(exchange.shown)
        if asked.isdisjoint(questions) and _retold(exchange.shown):
            return exchange.shown
        asked.add(questions[-1])
    return None


def _opening_of(trace: Trace) -> _Opening:
    marks: list[Hashable] = []
    call_ids: set[str | None] = set()
    if not trace.exchanges and trace.runs and trace.runs[0].call.id:
        marks.append(_asked(trace.runs[0].call))
    if trace.outer_exchanges and (follows := trace.outer_exchanges[0].follows):
        marks.append(("response", str(follows)))
    if (history := _history_of(trace)) is not None:
        marks += reversed(_retold(history))
        call_ids = {call.id for call in history.calls}
    if trace.conversation_id and not any(exchange.shown.messages for exchange in trace.outer_exchanges):
        marks.append(("conversation", trace.conversation_id))
    return _Opening(marks, call_ids)


def _retold(history: Excerpt) -> list[Hashable]:
    """What the model said and called in a history, each under the user's turns before it."""
    questions = _questions(history)
    marks: list[Hashable] = []
    turn = 0
    for entry in history.in_order():
        if isinstance(entry, ToolCall):
            marks.append((questions[turn], signature(entry)))
        elif entry.role == "user":
            turn += 1
        elif entry.role == "assistant":
            marks.append((questions[turn], entry.text.strip()))
    return marks


def _questions(history: Excerpt) -> list[int]:
    """A hash of the user's turns: of none, of the first, of the first two and so on."""
    hashes = [0]
    for turn in history.turns:
        hashes.append(hash((hashes[-1], turn.text.strip())))
    return hashes


def _asked(call: ToolCall) -> Hashable:
    return "call", call.tool, call.id
