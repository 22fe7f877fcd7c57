"""AutoGen AgentChat: a `TaskResult`, a `Response`, or what `run_stream` yields."""

import re

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.frameworks.run import Run, words_in
from assay_core.traces.frameworks.shapes import Entries, Record, placed

_SAID = ("TextMessage", "MultiModalMessage", "StopMessage", "HandoffMessage", "UserMessage", "AssistantMessage")
_RESULTS = ("ToolCallExecutionEvent", "FunctionExecutionResultMessage")
_PASSIVE = ("ModelClientStreamingChunkEvent", "MemoryQueryEvent", "SelectSpeakerEvent", "SelectorEvent")
# The words of the termination conditions that are neither a limit nor a stop from outside.
_NORMAL_END = re.compile(
    "Stop message received|Text '.*' mentioned|Functional termination condition met|Handoff to .* detected"
    "|'.*' answered|Text message received from|Function '.*' was executed|Digraph execution is complete"
)


def read(fields: Record, messages: Entries, location: Location) -> Episode:
    run = _Run()
    if "chat_message" in fields:
        messages = [*messages, (fields["chat_message"], location.child("chat_message"))]
    reason = fields.get("stop_reason")
    for message, place in messages:
        # A stream ends with the result, which repeats it.
        if "messages" in message and "stop_reason" in message:
            reason = message["stop_reason"]
        else:
            run.read_message(message, place)
    if reason:
        run.cut_short = not _NORMAL_END.search(reason)
    else:
        run.cut_short = run.is_waiting() or run.lacks_answer()
    return run.close(fields, location, "chat_message", "stop_reason")


class _Run(Run):
    def __init__(self) -> None:
        super().__init__()
        self._people = {"user"}
        self._caller: str | None = None
        self._requested: set[str] = set()
        self._has_just_thought = False

    def read_message(self, message: Record, place: Location) -> None:
        source = message.get("source")
        kind = str(message.get("type")).partition("[")[0]
        if kind == "UserInputRequestedEvent":
            self._people.add(message["source"])
            return
        is_user = source in self._people
        # Whoever speaks while an agent waits for its tools is an agent that was called as a tool.
        if self._caller is None or source in (None, self._caller):
            self.agent = None
        elif is_user:
            self.agent = self.calls[-1].tool
        else:
            self.agent = source
        thoughts = len(self.reasoning)
        with self.acting(None if is_user else source):
            self._content(kind, message, place)
        self._has_just_thought = len(self.reasoning) > thoughts
        self.use(message.get("models_usage"))
        self.agent = None

    def _content(self, kind: str, message: Record, place: Location) -> None:
        content = message.get("content")
        speak = self.user if message.get("source") in self._people else self.say
        if kind in ("ToolCallRequestEvent", "AssistantMessage") and type(content) is list:
            self._calls(content, place.child("content"))
            self._caller = self._caller or message["source"]
        elif kind in _RESULTS:
            self._results(message["content"])
            if self.agent is None:
                self._caller = None
        elif kind == "ToolCallSummaryMessage":
            # The events are missing where only an agent's last message was kept.
            if any(call["id"] not in self._requested for call in message.get("tool_calls") or ()):
                self._calls(message["tool_calls"], place.child("tool_calls"))
                self._results(message["results"])
            self.say(words_in(content))
        elif kind in _SAID:
            speak(words_in(content))
        elif kind == "StructuredMessage":
            speak(as_text(content))
        elif kind == "ThoughtEvent":
            self.think(words_in(content))
        elif kind == "CodeGenerationEvent":
            self.say(words_in(content))
            self.call("code_execution", {"code": words_in(message["code_blocks"], "code")}, "code", place)
        elif kind == "CodeExecutionEvent":
            self.returned("code", message["result"]["output"], message["result"]["exit_code"] != 0)
        elif kind not in _PASSIVE:
            self.unread("a message", kind, place)

    def _calls(self, calls: list[Record], place: Location) -> None:
        self.end_reply()
        # What a model writes beside its calls is filed as a thought too.
        if self._has_just_thought:
            self.say(self.reasoning.pop().text)
        for call, at in placed(calls, place):
            self.call(call["name"], call["arguments"], call["id"], at)
            self._requested.add(call["id"])

    def _results(self, results: list[Record]) -> None:
        for result in results:
            self.returned(result["call_id"], result["content"], result.get("is_error"))
