"""From the spans of one trace to an episode. A trace may mix conventions, so one reader knows all."""

from bisect import bisect_left
from collections import deque
from functools import cached_property
from typing import Any, get_args

from assay_core.model.episode import Episode, Message, Role, ToolCall, Turn
from assay_core.parsing.json import as_text, dumps, parse_if_json
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import first_of, identifier
from assay_core.traces.shapes import holds_calls
from assay_core.traces.spans.conventions import agent_name, messages_of, role_of, tokens_of, tool_call, tools_of
from assay_core.traces.spans.envelopes import Span

_MODEL_KEYS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
_META_KEYS = ("session.id", "gen_ai.conversation.id", "gen_ai.agent.name", "user.id", "test_id", "task_id")


class Trace:
    def __init__(self, spans: list[Span]) -> None:
        self.spans = spans
        self.by_id = {span.id: span for span in spans if span.id}
        self.roles = [role_of(span) for span in spans]
        self.models = [span for span, role in zip(spans, self.roles, strict=True) if role == "model"]
        self.conversation = EpisodeBuilder()
        # What the models said and thought, each with the time by which it is put among the calls.
        self.said: list[tuple[int, Message]] = []
        self.thought: list[tuple[int, Message]] = []

    def episode(self, given: dict[str, Any]) -> Episode:
        conversation, spans = self.conversation, self.spans
        made = self._tool_spans()
        shown = self._inputs()
        asked = self._asked()
        self._take_results(asked, shown)
        if made:
            self._match([call for _, call in made], [call for _, call in asked])
        timed = made or asked
        conversation.calls = [call for _, call in timed]
        self._take_turns(shown, [start for start, _ in timed])
        self._warn_of_unread([call for _, call in asked], [call for _, seen in shown for call in seen.calls])
        for span in self._innermost([span for span in self.models if tokens_of(span) != (None, None)]):
            conversation.count(*tokens_of(span))
        for span in self.models:
            conversation.model = conversation.model or identifier(span.attributes, *_MODEL_KEYS)
            conversation.offer(tools_of(span))
        root = next((s for s, role in zip(spans, self.roles, strict=True) if not s.parent and role == "agent"), None)
        if root is not None:
            self._take_root(root)
        if type(given.get("final_output")) is str:
            conversation.response = given["final_output"]
        self._take_messages([start for start, _ in timed])
        place = (root or spans[0]).place
        episode = conversation.episode(spans[0].trace, self._about(given), place)
        if spans[0].start is not None and (ends := [span.end for span in spans if span.end]):
            episode.duration = (max(ends) - spans[0].start) / 1e9
        return episode

    def _about(self, given: dict[str, Any]) -> dict[str, Any]:
        meta = {key: s.attributes[key] for s in self.spans[::-1] for key in _META_KEYS if key in s.attributes}
        own = given["meta"] if type(given.get("meta")) is dict else {}
        return {key: value for key, value in (meta | given | own).items() if key not in ("meta", "tool_calls")}

    def _innermost(self, spans: list[Span]) -> list[Span]:
        """Those with none of the others below them: each layer of an SDK may record the same request."""
        above: set[str | None] = {None}
        for span in spans:
            parent = span.parent
            while parent not in above and parent in self.by_id and role_of(self.by_id[parent]) != "tool":
                above.add(parent)
                parent = self.by_id[parent].parent
        return [span for span in spans if span.id is None or span.id not in above]

    def _agent_of(self, span: Span) -> str | None:
        """The nearest agent that the span lies in, unless that is the one which the trace began with."""
        seen = set()
        while span.id not in seen:
            seen.add(span.id)
            if name := agent_name(span):
                return None if name == self._main_agent else name
            span = self.by_id.get(span.parent or "", span)
        return None

    @cached_property
    def _main_agent(self) -> str | None:
        return next(filter(None, map(agent_name, self.spans)), None)

    def _take_messages(self, starts: list[int]) -> None:
        def among_calls(timed: list[tuple[int, Message]]) -> list[Message]:
            in_order = sorted(timed, key=lambda entry: (entry[0], get_args(Role).index(entry[1].role)))
            return [message._replace(step=bisect_left(starts, time)) for time, message in in_order]

        conversation = self.conversation
        messages = among_calls(self.said)
        # The root span has the last word on the prompt and the answer.
        turns = [n for n, message in enumerate(messages) if message.role == "user" and message.agent is None]
        if turns:
            messages[turns[0]] = Message("user", *conversation.turns[0])
        elif conversation.turns:
            messages.insert(0, Message("user", *conversation.turns[0]))
        if conversation.response and not (messages and messages[-1].text == conversation.response):
            messages.append(Message("assistant", conversation.response, len(starts)))
        conversation.messages = messages
        conversation.reasoning = among_calls(self.thought)

    def _tool_spans(self) -> list[tuple[int, ToolCall]]:
        made = [(s, tool_call(s)) for s, role in zip(self.spans, self.roles, strict=True) if role == "tool"]
        for span, call in made:
            call.agent = self._agent_of(span)
        outer = {span.id: (call.tool, call.id) for span, call in made if span.id and call.id}
        # Two instrumentations may wrap the same call.
        return [(s.start or 0, call) for s, call in made if outer.get(s.parent or "") != (call.tool, call.id)]

    def _asked(self) -> list[tuple[int, ToolCall]]:
        """The calls in the model's outputs. The output that ends last gives the answer."""
        outputs = {id(span): messages_of(span, "output") for span in self.models}
        asked: list[tuple[int, ToolCall]] = []
        latest = 0
        for span in self.models:
            if not outputs[id(span)] and holds_calls(raw := parse_if_json(span.attributes.get("output.value"))):
                self.conversation.warn(f"the output of `{span.name}` holds calls that are not read: {list(raw)[:3]}")
        for span in self._innermost([span for span in self.models if outputs[id(span)]]):
            reply = MessageReader()
            reply.reply_id = "reply"
            reply.add_all(outputs[id(span)], span.place)
            agent = self._agent_of(span)
            self.said += [(span.start or 0, message._replace(agent=agent)) for message in reply.messages]
            self.thought += [(span.start or 0, message._replace(agent=agent)) for message in reply.reasoning]
            for call in reply.calls:
                call.place = span.place
                call.item = None
                call.agent = agent
                call.group = len(asked) if len(reply.calls) > 1 else None
            asked += [(span.start or 0, call) for call in reply.calls]
            self.conversation.warnings |= reply.warnings
            if (span.end or 0) >= latest:
                latest, self.conversation.response = span.end or 0, reply.response
                reasons = span.attributes.get("gen_ai.response.finish_reasons")
                self.conversation.stopped(reasons[0] if type(reasons) is list and reasons else None)
                self.conversation.complete &= reply.complete
        return asked

    def _inputs(self) -> list[tuple[int, MessageReader]]:
        shown = []
        instructions: dict[Message, int] = {}
        for span in self.models:
            history = MessageReader()
            history.add_all(messages_of(span, "input"), span.place)
            shown.append((span.start or 0, history))
            for message in history.messages:
                if message.role == "system":
                    instructions.setdefault(Message("system", message.text, 0, self._agent_of(span)), span.start or 0)
        self.said += [(start, message) for message, start in instructions.items()]
        return shown

    def _take_results(self, asked: list[tuple[int, ToolCall]], shown: list[tuple[int, MessageReader]]) -> None:
        """A call's result is in the first later input that repeats the call."""
        coming = deque(asked)
        waiting: dict[tuple[Any, ...], list[ToolCall]] = {}
        for start, history in shown:
            while coming and coming[0][0] < start:
                call = coming.popleft()[1]
                waiting.setdefault((call.id, *_signature(call)), []).append(call)
            for seen in reversed(history.calls if waiting else ()):
                key = (seen.id, *_signature(seen))
                if seen.result is not None and key in waiting:
                    call = waiting[key].pop()
                    call.result, call.is_error = seen.result, seen.is_error
                    if not waiting[key]:
                        del waiting[key]

    def _match(self, made: list[ToolCall], asked: list[ToolCall]) -> None:
        """Give tool spans what only the model's output knows: which of them came in one reply."""
        queues: dict[tuple[Any, ...], deque[ToolCall]] = {}
        key: tuple[Any, ...]
        for call in asked:
            for key in ("id", call.tool, call.id), ("args", *_signature(call)), ("name", call.tool):
                queues.setdefault(key, deque()).append(call)
        taken: set[int] = set()
        groups: dict[int | None, list[ToolCall]] = {}
        for call in made:
            for key in ("id", call.tool, call.id or 0), ("args", *_signature(call)), ("name", call.tool):
                queue = queues.get(key)
                while queue and id(queue[0]) in taken:
                    queue.popleft()
                if queue:
                    taken.add(id(request := queue.popleft()))
                    groups.setdefault(request.group, []).append(call)
                    if key[0] == "id" and call.args is None and request.args is not None:
                        call.args, call.raw_args = request.args, None
                    if key[0] == "id" and call.result is None:
                        call.result = request.result
                    break
        for group, calls in groups.items():
            for call in calls if len(calls) > 1 else ():
                call.group = group
        for call in asked:
            if id(call) not in taken:
                self.conversation.warn(f"the model asked for `{call.tool}`, but no tool span shows that call")

    def _take_turns(self, shown: list[tuple[int, MessageReader]], starts: list[int]) -> None:
        turns = self.conversation.turns
        for start, history in shown:
            # A sub-agent's input opens with another text, which is not the user's.
            if history.turns and (not turns or history.turns[0].text == turns[0].text):
                for turn in history.turns[len(turns) :]:
                    turns.append(Turn(turn.text, bisect_left(starts, start)))
                    self.said.append((start, Message("user", turn.text)))

    def _warn_of_unread(self, asked: list[ToolCall], shown: list[ToolCall]) -> None:
        conversation = self.conversation
        known = {call.tool for call in conversation.calls}
        accounted_for = known.union(call.tool for call in asked)
        for tool in dict.fromkeys(call.tool for call in shown):
            if tool not in accounted_for:
                conversation.warn(f"a model's input shows a call of `{tool}` that no span of the trace records")
        if known:
            return
        for span, role in zip(self.spans, self.roles, strict=True):
            if role is None and mentions_tool(span):
                conversation.warn(f"the span `{span.name}` may be a tool call, but follows no known convention")
        if not any(messages_of(span, "output") for span in self.models):
            conversation.warn("a trace has no tool span and no model output, so its calls cannot be seen")

    def _take_root(self, root: Span) -> None:
        conversation, attributes = self.conversation, root.attributes
        said = MessageReader()
        said.add_all(messages_of(root, "input") + messages_of(root, "output"), root.place)
        prompt = _text(attributes.get("input.value"), not conversation.turns, "input", "query", "question", "task")
        prompt = prompt or (said.turns[0].text if said.turns else None)
        if prompt is not None:
            conversation.turns[:1] = [Turn(prompt, 0)]
        output = first_of(attributes, "output.value", "final_result")
        answer = _text(output, conversation.response is None, "output", "answer", "response") or said.response
        conversation.response = conversation.response if answer is None else answer


def _text(value: Any, or_whole: bool, *keys: str) -> str | None:
    """The words in a root span's input or output, which is often a framework's whole state."""
    state = parse_if_json(value)
    if type(state) is dict and type(text := first_of(state, *keys)) is str:
        return text
    if value in (None, "", "__REDACTED__") or (type(state) in (dict, list) and not or_whole):
        return None
    return None if type(state) is dict and "messages" in state else as_text(value)


def _signature(call: ToolCall) -> tuple[str, str]:
    return call.tool, dumps(call.args, sort_keys=True)


def mentions_tool(span: Span) -> bool:
    return "tool" in span.name.lower() or any("tool" in key.lower() for key in span.attributes)
