"""Reading messages. Each is read by its own shape, so a list that mixes dialects loses nothing."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.chat.items import add_item
from assay_core.traces.chat.streams import Stream
from assay_core.traces.fields import ARGS_KEYS, NAME_KEYS, first_of, optional
from assay_core.traces.results import error_flag, unwrap
from assay_core.traces.shapes import LANGCHAIN_ROLES, is_chunk, is_reply, unread_calls

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "toolresult"), "tool"),
}
_CALL_LISTS = ("tool_calls", "toolCalls", "invalid_tool_calls")
_USUAL_KEYS = frozenset({"role", "content", "tool_calls", "function_call", "name", "type", "id", "refusal"})
_READ_KEYS = _USUAL_KEYS | {*_CALL_LISTS, "parts", "additional_kwargs", "tool_call_chunks"}
_BLOCKS = ("text", "thinking", "tool_use", "tool_result")


class MessageReader(EpisodeBuilder):
    """A conversation that takes messages, Responses items, whole replies and pieces of streamed ones."""

    _stream: Stream | None = None

    def add_all(self, entries: list[Any], place: Location, start: int = 0) -> None:
        for index in range(start, len(entries)):
            self.add(entries[index], place, index)
        self.flush()

    def add(self, entry: Any, place: Location, index: int | None = None) -> None:
        """Add the entry at `place`, or at `index` of the list there."""
        if type(entry) is not dict:
            raise TypeError(f"a message must be an object, not a {type(entry).__name__}")
        role, kind = entry.get("role"), entry.get("type")
        if role is None and is_chunk(entry):
            if self._stream is not None and self._stream.is_over_at(entry):
                self.flush()
            self._stream = self._stream or Stream(_at(place, index))
            self._stream.add(entry)
            return
        if self._stream is not None:
            self.flush()
        if role is not None:
            self._message(role, entry, place, index)
        elif is_reply(entry):
            self._reply(entry, _at(place, index))
        elif type(kind) is not str:
            raise ValueError("a message has no `role` or `type`")
        elif kind == "constructor":
            role = LANGCHAIN_ROLES.get(entry["id"][-1]) or entry["kwargs"].get("role", "system")
            self._message(role, entry["kwargs"], _at(place, index, "kwargs"), None)
        elif kind in LANGCHAIN_ROLES and type(entry.get("data")) is dict:
            self._message(LANGCHAIN_ROLES[kind], entry["data"], _at(place, index, "data"), None)
        elif kind in LANGCHAIN_ROLES and "function" not in entry:
            self._message(LANGCHAIN_ROLES[kind], entry, place, index)
        elif kind in ("function", "tool_call"):
            self._listed_call(entry, place, index)
        elif kind.endswith(_BLOCKS):
            before = len(self.calls)
            if text := read_blocks(self, [entry], place):
                self.say(text)
            for call in self.calls[before:]:
                call.item = index
        else:
            add_item(self, entry, place, index)

    def flush(self) -> None:
        """Take in the reply that is being streamed, whether or not its end was seen."""
        stream, self._stream = self._stream, None
        if stream is not None:
            before = len(self.calls)
            self.add(stream.reply(), stream.place)
            self.complete = self.complete and stream.ended
            for call in self.calls[before:]:
                call.place, call.item = stream.place, None

    def _reply(self, reply: dict[str, Any], place: Location) -> None:
        self.end_reply()
        self.model = reply.get("model") or self.model
        self.use(reply.get("usage"))
        if reply.get("object") == "response":
            self.offer(reply.get("tools"))
            self.add_all(reply["output"], place.child("output"))
            self.complete = reply.get("status") in (None, "completed")
            return
        key, inner = ("choices", "message") if reply.get("choices") else ("candidates", "content")
        if len(reply[key]) > 1:
            self.warn("a reply has several choices: the calls of all are read, and the text of the last")
        for index, choice in enumerate(reply[key]):
            calls_before = len(self.calls)
            self._message("assistant", choice[inner], place.child(key, index, inner), None)
            self._ends_for(first_of(choice, "finish_reason", "finishReason"), calls_before)

    def _ends_for(self, reason: Any, calls_before: int) -> None:
        """Take in why a reply ended, unless the reply itself has shown that it was cut short."""
        if self.complete:
            self.stopped(reason)
        if reason in ("tool_calls", "tool_use") and len(self.calls) == calls_before:
            self.complete = False

    def _message(self, role: str, message: dict[str, Any], place: Location, index: int | None) -> None:
        if role not in _ROLES and role.lower() not in _ROLES:
            self.warn(f"the text of messages with the unknown role `{role}` was not read")
        role = _ROLES.get(role) or _ROLES.get(role.lower(), "unknown")
        key = "parts" if message.get("parts") is not None else "content"
        content = message.get(key)
        if role == "tool" and not _holds_results(content):
            if message.get("requestor") != "user":
                call_id = first_of(message, "tool_call_id", "toolCallId", "id" if "requestor" in message else "")
                self.result(call_id, *unwrap(content, error_flag(message)))
            return
        usual = _USUAL_KEYS.issuperset(message)
        calls_before = len(self.calls)
        bare = len(message) == 2 and "role" in message and content is not None
        listed = [] if bare else self._listed(message, usual)
        if type(content) is dict:
            content = [content]
        if listed or (type(content) is list and message.get("type") != "message") or "stop_reason" in message:
            self.end_reply()
        if type(content) is list:
            repeated = {entry.get("id") for _, _, entry in listed} - {None, ""}
            content = read_blocks(self, content, _at(place, index, key), repeated)
        elif content is not None and type(content) is not str:
            raise TypeError("`content` must be text or a list of blocks")
        if role == "user" and content is not None:
            self.user(content)
        elif role == "system" and content:
            self.system(content)
        elif role == "assistant":
            self._reply_text(message, content)
        for path, item, entry in listed:
            if entry.get("requestor") != "user":
                self._listed_call(entry, _at(place, index, *path), item)
        if not usual:
            self._details(role, message, calls_before)

    def _reply_text(self, message: dict[str, Any], text: str | None) -> None:
        self.complete = True
        if type(thought := first_of(message, "reasoning_content", "reasoning")) is str:
            self.think(thought)
        if text and not text.isspace():
            self.say(text)
        if type(refusal := message.get("refusal")) is str and refusal:
            self.refuse(refusal)

    def _listed(self, message: dict[str, Any], usual: bool) -> list[tuple[tuple[str, ...], int | None, dict[str, Any]]]:
        """The calls that stand beside the content, each with its path and index."""
        found: list[tuple[tuple[str, ...], int | None, dict[str, Any]]] = []
        for key in _CALL_LISTS[:1] if usual else _CALL_LISTS:
            for item, entry in enumerate(optional(message, key, list) or ()):
                unnamed = key == "invalid_tool_calls" and not entry.get("name")
                found.append(((key,), item, entry | {"name": "invalid_tool_call"} if unnamed else entry))
        if message.get("function_call"):
            found.append((("function_call",), None, message["function_call"]))
        if not usual and message.get("additional_kwargs"):
            # LangChain keeps the provider's own copy of the calls here.
            known = {None, *(entry.get("id") for _, _, entry in found)} if found else set()
            found += [
                (("additional_kwargs", *path), item, entry)
                for path, item, entry in self._listed(message["additional_kwargs"], True)
                if entry.get("id") not in known
            ]
        return found

    def _listed_call(self, entry: dict[str, Any], place: Location, item: int | None) -> None:
        named: Any = entry.get("function") or entry.get("custom") or entry
        if type(named) is str:
            named = entry | {"name": named}
        call = self.call(first_of(named, *NAME_KEYS), first_of(named, *ARGS_KEYS), entry.get("id"), place, item)
        if entry.get("custom"):
            call.args, call.raw_args = named.get("input"), None

    def _details(self, role: str, message: dict[str, Any], calls_before: int) -> None:
        for warning in unread_calls({k: v for k, v in message.items() if k not in _READ_KEYS}):
            self.warn(warning)
        if role == "assistant":
            about = message.get("response_metadata") or message
            self.model = first_of(about, "model_name", "model") or self.model
            self._ends_for(first_of(about, "stop_reason", "finish_reason"), calls_before)
            self.use(first_of(message, "usage_metadata", "usage") or about.get("token_usage"))


def _holds_results(content: Any) -> bool:
    """Whether a tool message wraps its results in blocks that name their calls."""
    if type(content) is not list or not content or type(block := content[0]) is not dict:
        return False
    return block.get("type") in ("tool_result", "tool-result", "tool_call_response") or any(
        block.get(key) for key in ("functionResponse", "function_response", "toolResult")
    )


def _at(place: Location, index: int | None, *path: str) -> Location:
    if index is None:
        return place.child(*path) if path else place
    return place.child(index, *path)
