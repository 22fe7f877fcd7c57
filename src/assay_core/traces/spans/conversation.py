"""From the traces of one conversation to its episode, by telling an `EpisodeBuilder` what happened."""

from collections import deque
from typing import Any

from assay_core.model.episode import Episode, Message, ToolCall
from assay_core.parsing.json import as_text
from assay_core.traces.builder import SUB_AGENT
from assay_core.traces.chat.speakers import Speakers
from assay_core.traces.spans.blind_spots import blind_spots
from assay_core.traces.spans.calls import match_runs, replies_of
from assay_core.traces.spans.conventions import model_of, offer_of, tools_in_offer
from assay_core.traces.spans.excerpts import Excerpt, interleaved
from assay_core.traces.spans.exchanges import Exchange
from assay_core.traces.spans.retellings import Retellings
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.trace import Run, Trace
from assay_core.traces.spans.tree import Node

_META_KEYS = ("session.id", "gen_ai.conversation.id", "gen_ai.agent.name", "user.id", "test_id", "task_id")
# Enough for a few agents that take turns.
_KEPT_OFFERS = 8

# A role, a text, and the agent that was told it.
_Said = tuple[str, str, str | None]


def episode_of(traces: list[Trace]) -> Episode:
    conversation = _Conversation(traces)
    for trace in traces:
        conversation.add(trace)
    # The builder has seen each text a second time, without knowing what followed it.
    conversation.builder.warnings.clear()
    for why, span in blind_spots(traces, conversation.builder.calls):
        conversation.builder.warn(why, span.place)
    first = traces[0]
    opening = (first.root or first.nodes[0]).span
    episode = conversation.builder.episode(opening.trace, _meta_of(traces), opening.place)
    # Suites find their episode by the question that was put, whatever examples or history the model got with it.
    episode.prompt = first.prompt or episode.prompt
    # The time between two traces is the user's.
    durations = [trace.duration() for trace in traces]
    episode.duration = None if None in durations else sum(filter(None, durations))
    return episode


def _meta_of(traces: list[Trace]) -> dict[str, Any]:
    meta: dict[str, Any] = {}
    for trace in reversed(traces):
        for node in reversed(trace.nodes):
            attributes = node.span.attributes
            for key in _META_KEYS:
                if key in attributes:
                    meta[key] = attributes[key]
        meta |= trace.given
        if type(trace.given.get("meta")) is dict:
            meta |= trace.given["meta"]
    return {key: value for key, value in meta.items() if key not in ("meta", "tool_calls")}


class _Conversation:
    def __init__(self, traces: list[Trace]) -> None:
        self.builder = Speakers()
        self._matched = match_runs(traces)
        self._answer_tools = {tool for trace in traces for tool in trace.answer_tools}
        self._main_agent = next((step.node.agent for trace in traces for step in trace.steps), None)
        self._heard: dict[_Said, int] = {}
        self._retellings = Retellings(self.builder.calls, self._answer_tools)
        self._offers: deque[dict[str, Any]] = deque(maxlen=_KEPT_OFFERS)
        self._replies = 0

    def add(self, trace: Trace) -> None:
        builder = self.builder
        opening = next(iter(trace.outer_exchanges), None)
        prompt = trace.prompt
        if opening is not None:
            self._take_history(opening, None, prompt, is_opening=True)
        elif prompt is not None:
            builder.user(prompt)
        for summary in trace.summaries:
            self._take_offer(summary.node.span)
        delegated = self._delegated(trace)
        for reply in replies_of(trace, self._matched):
            if isinstance(reply, list):
                self._take_runs(reply)
                continue
            speaker = (reply.node.agent or SUB_AGENT) if reply in delegated else None
            if reply is not opening:
                self._take_history(reply, speaker, None, is_opening=False)
            self._take_reply(reply, speaker)
        builder.agent = None
        if (answer := trace.answer(builder.response)) is not None:
            builder.answer(answer)
        builder.complete = builder.complete and not trace.has_died()

    def _delegated(self, trace: Trace) -> set[Exchange]:
        """The requests of sub-agents, which answer to another agent. One that is handed the user answers the user."""
        delegated = set()
        main_speaks_later = False
        for exchange in reversed(trace.exchanges):
            is_main = self._sub_agent(exchange.node) is None
            if exchange.node.tool is not None or (main_speaks_later and not is_main):
                delegated.add(exchange)
            elif is_main:
                main_speaks_later = True
        return delegated

    def _sub_agent(self, node: Node) -> str | None:
        return None if node.agent == self._main_agent else node.agent

    def _take_history(self, exchange: Exchange, speaker: str | None, prompt: str | None, *, is_opening: bool) -> None:
        """Add what only the model's input shows: instructions, the user's turns, results, and what came before."""
        builder = self.builder
        history = exchange.shown
        is_users = is_opening or any(("user", turn.text, None) in self._heard for turn in history.turns)
        asker = None if is_users else exchange.node.agent or SUB_AGENT
        # The prompt stands for the last question, which is the same with what a framework puts around it.
        replaced = set() if prompt is None else set(map(id, _last_question(history)))
        entries = interleaved(self._messages_of(exchange), self._retellings.take(history))
        counts: dict[_Said, int] = {}
        self._replies += 1
        for entry in entries:
            if isinstance(entry, ToolCall):
                self._take_call(entry, speaker, entry.group)
                continue
            builder.agent = asker if entry.role == "user" else speaker
            is_new = self._hear((entry.role, entry.text, builder.agent), counts)
            if entry.role == "assistant":
                builder.say(entry.text)
            elif entry.role == "system" and is_new:
                builder.system(entry.text)
            # Where the provider keeps the history, an input holds nothing but what is new.
            elif entry.role == "user" and (is_new or exchange.follows) and id(entry) not in replaced:
                builder.user(entry.text)
        if prompt is not None:
            builder.agent = None
            builder.user(prompt)

    def _messages_of(self, exchange: Exchange) -> list[Message]:
        """What an input may add. After the first, the model's words in it are those of replies that were read."""
        messages = exchange.shown.messages
        if self._replies:
            messages = [message for message in messages if message.role != "assistant"]
        if exchange.instructions and not any(message.role == "system" for message in messages):
            return exchange.instructions + messages
        return messages

    def _hear(self, said: _Said, counts: dict[_Said, int]) -> bool:
        """Count a message of one input. It is new if no earlier input had it as many times."""
        count = counts[said] = counts.get(said, 0) + 1
        if count <= self._heard.get(said, 0):
            return False
        self._heard[said] = count
        return True

    def _take_offer(self, span: Span) -> None:
        if (offer := offer_of(span)) and offer not in self._offers:
            self._offers.appendleft(offer)
            self.builder.offer(tools_in_offer(offer))

    def _take_reply(self, exchange: Exchange, speaker: str | None) -> None:
        builder = self.builder
        span = exchange.node.span
        self._replies += 1
        builder.agent = speaker
        # A request that failed has no tokens to count.
        if not (span.failed and exchange.is_silent):
            builder.spent(exchange.usage(), surely=True)
        builder.model = builder.model or model_of(span) or exchange.reply.model
        self._take_offer(span)
        if speaker is None:
            builder.response = None
        self._take_output(exchange.reply, exchange.node, speaker)
        if speaker is None:
            self._take_ending(exchange)

    def _take_output(self, reply: Excerpt, node: Node, speaker: str | None) -> None:
        builder = self.builder
        for thought in reply.reasoning:
            builder.think(thought.text)
        for entry in reply.in_order():
            if isinstance(entry, Message):
                if entry.role == "assistant":
                    builder.say(entry.text)
            elif entry.tool in self._answer_tools:
                builder.say(as_text(entry.args))
            else:
                # A call that a framework refuses has no span, and its step fails in its place.
                if entry.result is None and entry.is_error is None and _is_in_failed_step(node):
                    entry.is_error = True
                self._take_call(entry, speaker or self._sub_agent(node), entry.group)
                builder.agent = speaker
        # smolagents gives its answer through a tool.
        if reply.calls and reply.calls[-1].tool == "final_answer" and type(args := reply.calls[-1].args) is dict:
            builder.say(as_text(args.get("answer", args)))

    def _take_ending(self, exchange: Exchange) -> None:
        builder = self.builder
        builder.stopped("stop")
        for reason in exchange.reasons:
            if builder.complete:
                builder.stopped(reason)
        builder.complete = builder.complete and exchange.is_whole

    def _take_runs(self, runs: list[Run]) -> None:
        self._replies += 1
        for run in runs:
            if run.call.tool in self._answer_tools:
                continue
            agent = self._sub_agent(run.node)
            if run.node.agent is None and run.node.tool is not None and "model" in run.node.tool.holds:
                agent = SUB_AGENT
            self._take_call(run.call, agent, 0)

    def _take_call(self, given: ToolCall, agent: str | None, group: int | None) -> None:
        builder = self.builder
        builder.agent = agent
        builder.reply_id = f"{len(builder.calls)}" if group is None else f"{self._replies}:{group}"
        call = builder.call(given.tool, None, given.id, given.place, server=given.server)
        call.args = given.args
        call.raw_args = given.raw_args
        call.result = given.result
        call.is_error = given.is_error
        self._retellings.note(given, call)


def _is_in_failed_step(node: Node) -> bool:
    step = node.parent
    return step is not None and step.role == "step" and step.parent is not None and bool(step.span.failed)


def _last_question(history: Excerpt) -> list[Message]:
    """The messages that follow all that the model said and called."""
    messages = history.messages
    start = len(messages)
    while start and messages[start - 1].step == len(history.calls) and messages[start - 1].role != "assistant":
        start -= 1
    return messages[start:]
