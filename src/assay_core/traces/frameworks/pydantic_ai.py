"""pydantic-ai: a run's result, or its `all_messages()`."""

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.answers import PYDANTIC_AI_ANSWER_TOOL
from assay_core.traces.fields import first_of
from assay_core.traces.frameworks.run import SUMMARISED, Run, words_in
from assay_core.traces.frameworks.shapes import Entries, Record, placed

_CALLS = ("tool-call", "builtin-tool-call")
_RETURNS = ("tool-return", "builtin-tool-return")
# What the framework tells the model, in a voice that is not the user's.
_INSTRUCTIONS = ("system-prompt", "instruction", "instruction-delta", "retry-prompt", "retry-feedback")
_PASSIVE = ("file", "instruction-baseline", "tool-availability-delta", "capability-load-delta", "model-settings-delta")
_OUTPUT_ACCEPTED = "Final result processed."


def read(fields: Record, messages: Entries, location: Location) -> Episode:
    run = _Run()
    for message, place in messages:
        run.read_message(message, place)
    has_ended = messages[-1][0].get("kind") == "response" or run.response is not None or "output" in fields
    # Without its result, a run that waits for approval cannot be told from one that died in the tool.
    if run.is_waiting() and "output" in fields:
        run.pause()
    elif run.is_waiting() or not has_ended or fields.get("is_complete") is False:
        run.cut_short = True
    else:
        run.conclude(fields.get("output"))
    run.drop(run.is_answer)
    return run.close(fields, location, "output", "is_complete", "conversation_messages", "conversation_unsaved")


class _Run(Run):
    def __init__(self) -> None:
        super().__init__()
        self._instructions = None
        self._outputs: set[str | None] = set()

    def is_answer(self, call: ToolCall) -> bool:
        return call.id in self._outputs and call.tool.startswith(PYDANTIC_AI_ANSWER_TOOL)

    def read_message(self, message: Record, place: Location) -> None:
        kind = message.get("kind")
        if kind not in ("request", "response"):
            self.unread("a message", kind, place)
            return
        if message.get("instructions") not in (None, self._instructions):
            self._instructions = message["instructions"]
            self.system(message["instructions"])
        self.end_reply()
        follows_text = False
        for part, at in placed(message["parts"], place.child("parts")):
            self._part(part, at, follows_text)
            follows_text = part.get("part_kind") == "text"
        if kind == "response":
            self.model = message.get("model_name") or self.model
            usage = message.get("usage") or {}
            self.count(
                first_of(usage, "input_tokens", "request_tokens"), first_of(usage, "output_tokens", "response_tokens")
            )
            self.replied(message.get("finish_reason"))
        self.cut_short = message.get("state", "complete") != "complete"

    def _part(self, part: Record, place: Location, follows_text: bool) -> None:
        kind = part.get("part_kind")
        content = part.get("content")
        call_id = part.get("tool_call_id")
        if kind in _CALLS:
            self.call(part["tool_name"], part.get("args") or {}, call_id, place)
            if part.get("tool_kind") == "output":
                self._outputs.add(call_id)
        elif kind in _RETURNS:
            self._return(part)
        elif kind == "retry-prompt" and part.get("tool_name"):
            self.returned(call_id, content, failed=True)
        elif kind == "text":
            self.say(content or "", goes_on=follows_text)
        elif kind == "user-prompt":
            self.user(words_in(content, "content"))
        elif kind == "thinking":
            self.think(content or "")
        elif kind == "speech":
            speak = self.user if part["speaker"] == "user" else self.say
            speak(part.get("transcript") or "")
        elif kind in _INSTRUCTIONS:
            self.system(words_in(content, "msg"))
        elif kind == "compaction":
            self.warn(SUMMARISED, place)
        elif kind not in _PASSIVE:
            self.unread("a part", kind, place)

    def _return(self, part: Record) -> None:
        call_id = part.get("tool_call_id")
        self.returned(call_id, part.get("content"), failed=part.get("outcome", "success") != "success")
        if part.get("content") == _OUTPUT_ACCEPTED:
            self._outputs.add(call_id)
            self.conclude(next((call.args for call in reversed(self.calls) if call.id == call_id), None))
