"""From the traces of one conversation to its episode, by telling an `EpisodeBuilder` what happened."""

from collections import Counter
from typing import Any

from assay_core.model.episode import Episode, Message, ToolCall
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.builder import SUB_AGENT
from assay_core.traces.chat.speakers import Speakers
from assay_core.traces.results import either
from assay_core.traces.spans.blind_spots import blind_spots
from assay_core.traces.spans.calls import match_runs, replies_of
from assay_core.traces.spans.conventions import model_of, tools_of
from assay_core.traces.spans.excerpts import Excerpt
from assay_core.traces.spans.exchanges import Exchange
from assay_core.traces.spans.pairing import pair
from assay_core.traces.spans.trace import Run, Trace
from assay_core.traces.spans.tree import Node

_META_KEYS = ("session.id", "gen_ai.conversation.id", "gen_ai.agent.name", "user.id", "test_id", "task_id")
# How many calls beyond its own length a history is compared with. It keeps a long run with a short window linear.
_REACH = 1000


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
    episode.prompt = first.prompt() or episode.prompt
    # The time between two traces is the user's.
    durations = [trace.duration() for trace in traces]
    episode.duration = None if None in durations else sum(filter(None, durations))
    return episode


def _meta_of(traces: list[Trace]) -> dict[str, Any]:
    meta: dict[str, Any] = {}
    for trace in reversed(traces):
        for node in reversed(trace.nodes):
            meta |= {key: node.span.attributes[key] for key in _META_KEYS if key in node.span.attributes}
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
        self._heard: Counter[tuple[str, str, str | None]] = Counter()
        self._by_id: dict[str | None, ToolCall] = {}
        self._replies = 0

    def add(self, trace: Trace) -> None:
        builder = self.builder
        opening = next(iter(trace.outer_exchanges), None)
        prompt = trace.prompt()
        if opening is not None:
            self._take_history(opening, None, prompt, is_opening=True)
        elif prompt is not None:
            builder.user(prompt)
        for summary in trace.summaries:
            builder.offer(tools_of(summary.node.span))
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
        is_first = not self._replies
        entries = history.in_order()
        if not any(message.role == "system" for message in history.messages):
            entries[:0] = exchange.instructions
        is_users = is_opening or any(self._heard["user", turn.text, None] for turn in history.turns)
        asker = None if is_users else exchange.node.agent or SUB_AGENT
        unknown = self._take_results(history)
        question = _last_question(entries)
        counts: Counter[tuple[str, str, str | None]] = Counter()
        self._replies += 1
        for index, entry in enumerate(entries):
            if isinstance(entry, ToolCall):
                if id(entry) in unknown:
                    self._take_call(entry, speaker, entry.group)
                continue
            builder.agent = asker if entry.role == "user" else speaker
            key = entry.role, entry.text, builder.agent
            counts[key] += 1
            # Where the provider keeps the history, an input holds nothing but what is new.
            is_new = counts[key] > self._heard[key] or (entry.role == "user" and bool(exchange.follows))
            self._heard[key] = max(counts[key], self._heard[key])
            if entry.role == "system" and is_new:
                builder.system(entry.text)
            elif entry.role == "user" and is_new and (prompt is None or index < question):
                builder.user(entry.text)
            elif entry.role == "assistant" and is_first:
                builder.say(entry.text)
        if prompt is not None:
            builder.agent = None
            builder.user(prompt)

    def _take_results(self, history: Excerpt) -> set[int]:
        """Give known calls the results that the model was shown. Returns the `id()` of each call that is not known."""
        retold = [call for call in history.calls if call.tool not in self._answer_tools]
        known = self.builder.calls[-len(retold) - _REACH :] if retold else []
        partners = pair([known[::-1], *reversed(retold)])
        for call in retold:
            if id(call) in partners:
                _complete(partners[id(call)], call)
                self._by_id[call.id] = partners[id(call)]
        for call_id, (value, failed) in history.loose.items():
            if call_id in self._by_id:
                _complete(self._by_id[call_id], ToolCall("", result=value, is_error=failed))
        return {id(call) for call in retold if id(call) not in partners}

    def _take_reply(self, exchange: Exchange, speaker: str | None) -> None:
        builder = self.builder
        reply = exchange.reply
        self._replies += 1
        builder.agent = speaker
        # A request that failed has no tokens to count.
        if not (exchange.node.span.failed and exchange.is_silent):
            builder.spent(exchange.usage(), surely=True)
        builder.model = builder.model or model_of(exchange.node.span) or reply.model
        builder.offer(tools_of(exchange.node.span))
        if speaker is None:
            builder.response = None
        for thought in reply.reasoning:
            builder.think(thought.text)
        for entry in reply.in_order():
            builder.agent = speaker
            if isinstance(entry, Message):
                if entry.role == "assistant":
                    builder.say(entry.text)
            elif entry.tool in self._answer_tools:
                builder.say(as_text(entry.args))
            else:
                # A call that a framework refuses has no span, and its step fails in its place.
                if entry.result is None and entry.is_error is None and _is_in_failed_step(exchange.node):
                    entry.is_error = True
                self._take_call(entry, speaker or self._sub_agent(exchange.node), entry.group)
        builder.agent = speaker
        # smolagents gives its answer through a tool.
        if reply.calls and reply.calls[-1].tool == "final_answer" and type(args := reply.calls[-1].args) is dict:
            builder.say(as_text(args.get("answer", args)))
        if speaker is None:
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
        self._by_id[call.id] = call


def _is_in_failed_step(node: Node) -> bool:
    step = node.parent
    return step is not None and step.role == "step" and step.parent is not None and bool(step.span.failed)


def _complete(call: ToolCall, retold: ToolCall) -> None:
    call.is_error = either(call.is_error, retold.is_error)
    if call.args is None and retold.args is not None:
        call.args = retold.args
        call.raw_args = None
    # A span has the result as JSON text. The history has it as the conversation's own messages would.
    if call.result is None or (type(retold.result) is not str and parse_if_json(call.result) == retold.result):
        call.result = retold.result


def _last_question(entries: list[Message | ToolCall]) -> int:
    """Where the messages begin that follow all that the model said and called."""
    start = len(entries)
    while start and isinstance(entry := entries[start - 1], Message) and entry.role != "assistant":
        start -= 1
    return start
