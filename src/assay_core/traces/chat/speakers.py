"""Reading one message, by who speaks in it."""

from types import NoneType
from typing import Any

from assay_core.model.location import Location
from assay_core.traces.chat.blocks import outcome_in
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.chat.gemini import hosted_calls
from assay_core.traces.chat.items import reasoning_of
from assay_core.traces.chat.listed_calls import CALL_LISTS, add_listed, listed_in
from assay_core.traces.chat.replies import ReplyKeeper
from assay_core.traces.endings import STOP_KEYS, has_error
from assay_core.traces.fields import first_of
from assay_core.traces.results import error_flag
from assay_core.traces.shapes import unread_calls

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "toolresult"), "tool"),
}
# A message with no other field, as most are, has nothing more to look for.
_USUAL_KEYS = frozenset({"role", "content", "tool_calls", "function_call", "name", "id", "parts", "finish_reason"})
_TEXT = (str, NoneType)
_LIST = (list, NoneType)
_PLAIN_REPLY_KEYS = frozenset({"role", "content", "tool_calls", "finish_reason", "usage"})
_PLAIN_RESULT_KEYS = frozenset({"role", "content", "tool_call_id", "name"})
_PLAIN_KEYS = _PLAIN_RESULT_KEYS | {"tool_calls"}
_READ_KEYS = _USUAL_KEYS | {*CALL_LISTS, "additional_kwargs", "tool_call_chunks"}
_CONTENT_KEYS = ("content", "parts", "text", "refusal", "audio", "tool_calls")
_BESIDE_CONTENT = _USUAL_KEYS | {*STOP_KEYS, "type", "model", "usage", "added_tools", "removed_tools", "output_config"}
_RESULT_TYPES = ("tool_result", "tool-result", "tool_call_response", "tool-approval-response")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")


class Speakers(ReplyKeeper):
    """A conversation that takes messages with roles."""

    _chunk_id: Any = None

    def plain_message(self, message: dict[str, Any], place: Location, index: int | None) -> bool:
        """Add the message if it is as plain as nearly all of a chat are. That takes a third of the time."""
        if not _PLAIN_KEYS.issuperset(message):
            # An SDK spells out every field that a message lacks.
            message = {key: value for key, value in message.items() if value is not None and value != []}
        role = message.get("role")
        text = message.get("content")
        if role == "assistant":
            return self._plain_reply(message, place, index)
        if type(text) is not str:
            return False
        if role == "tool" and _PLAIN_RESULT_KEYS.issuperset(message):
            self.result(message.get("tool_call_id"), text)
        elif role == "user" and len(message) == 2:
            self.user(text, closes=self.closes(text))
        elif role == "system" and len(message) == 2 and text:
            self.system(text)
        else:
            return False
        return True

    def _plain_reply(self, message: dict[str, Any], place: Location, index: int | None) -> bool:
        text = message.get("content")
        calls = message.get("tool_calls")
        if self.in_reply or not _PLAIN_REPLY_KEYS.issuperset(message):
            return False
        if type(text) not in _TEXT or type(calls) not in _LIST:
            return False
        known_calls = len(self.calls)
        self.begin_reply()
        if text and not text.isspace():
            self.say(text)
        if calls:
            self.end_reply()
            where = at(place, index, "tool_calls")
            for item, entry in enumerate(calls):
                add_listed(self, entry, where, item)
        if "finish_reason" in message:
            self.ends_for(message["finish_reason"], known_calls)
        self.spent(message.get("usage"))
        return True

    def message(self, role: str, message: dict[str, Any], place: Location, index: int | None = None) -> None:
        """Add the message at `place`, or at `index` of the list there."""
        speaker = _ROLES.get(role) or _ROLES.get(role.lower())
        key = "content" if message.get("parts") is None else "parts"
        content = message.get(key)
        if speaker == "tool" and not _holds_results(content):
            self._result(message, content)
            return
        if speaker is None:
            self.warn(f"the text of messages with the unknown role `{role}` was not read")
        usual = _USUAL_KEYS.issuperset(message)
        known_calls = len(self.calls)
        listed = listed_in(message)
        if speaker == "assistant" and not self.in_reply:
            self.begin_reply()
        if listed or (type(content) is list and message.get("type") != "message") or "stop_reason" in message:
            self.end_reply()
        if speaker == "assistant" and not usual:
            self._before_text(message, at(place, index))
        if content is not None and type(content) is not str:
            repeated = {each.entry.get("id") for each in listed} - {None, ""}
            content = read_blocks(self, _as_blocks(content), at(place, index, key), repeated)
        elif content is None and type(message.get("text")) is str:
            content = message["text"]
        self._words(speaker, content, message)
        for entry, path, item in listed:
            add_listed(self, entry, at(place, index, *path), item, by=speaker)
        if not usual:
            self._other_fields(message, content, known_calls, at(place, index))
        if speaker == "assistant" and usual:
            self.ends_for(message.get("finish_reason"), known_calls)
            self.spent(None)
        elif speaker == "assistant":
            self._after_text(message, known_calls)

    def _result(self, message: dict[str, Any], content: Any) -> None:
        if message.get("requestor") == "user":
            return
        call_id = first_of(message, "tool_call_id", "toolCallId", "tool_use_id", "call_id")
        # A message's own `id` is mostly not that of its call.
        if call_id is None and any(call.id == message.get("id") for call in reversed(self.calls)):
            call_id = message.get("id")
        self.result(call_id, *outcome_in(message | {"content": content} if content is not None else message))

    def _words(self, speaker: str | None, text: str | None, message: dict[str, Any]) -> None:
        if speaker == "assistant":
            chunk_id = message.get("id") if message.get("type") == "AIMessageChunk" else None
            goes_on = chunk_id is not None and chunk_id == self._chunk_id
            self._chunk_id = chunk_id
            if text and (goes_on or not text.isspace()):
                self.say(text, goes_on=goes_on)
        elif speaker == "user":
            if text is not None:
                self.user(text, closes=self.closes(text))
            elif self.agent is None and not message.get("tool_calls"):
                self._wordless(message)
        elif speaker == "system" and text:
            self.system(text)

    def _wordless(self, message: dict[str, Any]) -> None:
        """A picture is a question too. In answer to the agent it is a turn; after a call it is the tool's."""
        if self.response is not None and self.turns and not _holds_results(first_of(message, "parts", "content")):
            self.user("")
        self.response = None

    def closes(self, text: str) -> bool:
        """Whether the format marks this turn of the user's as the end of the chat."""
        return False

    def _before_text(self, message: dict[str, Any], place: Location) -> None:
        """What the model did before it wrote: its reasoning, and the tools that the provider ran for it."""
        extra = message.get("additional_kwargs") or {}
        for holder in message, extra:
            thought = first_of(holder, "reasoning_content", "reasoning", "thinking")
            if type(thought) is dict:
                thought = reasoning_of(thought)
            if type(thought) is str:
                self.think(thought)
            # OpenRouter's and LiteLLM's.
            for block in holder.get("reasoning_details") or holder.get("thinking_blocks") or ():
                if type(block) is dict and (text := reasoning_of(block)) != thought:
                    self.think(text)
        if extra.get("tool_outputs"):
            read_blocks(self, extra["tool_outputs"], place.child("additional_kwargs", "tool_outputs"))
        # The sources that it cites are all that OpenAI's chat API shows of a search.
        cited = [each["url_citation"] for each in message.get("annotations") or () if _cites_url(each)]
        if cited:
            self.call("web_search", place=place.child("annotations"))
            self.settle(cited, False)
        if about := message.get("response_metadata"):
            self.add_hosted(about, place.child("response_metadata"))

    def add_hosted(self, about: dict[str, Any], place: Location) -> None:
        """The calls that show only in what Gemini says about a reply."""
        for tool, args, result in hosted_calls(about):
            self.call(tool, args, place=place)
            self.settle(result, False)

    def _other_fields(self, message: dict[str, Any], text: str | None, known_calls: int, place: Location) -> None:
        others = {key: value for key, value in message.items() if key not in _READ_KEYS}
        extra = message.get("additional_kwargs") or {}
        others["additional_kwargs"] = {key: extra[key] for key in extra.keys() - _READ_KEYS - {"tool_outputs"}}
        self.warnings |= dict.fromkeys(unread_calls(others, place, self.calls))
        if extra.get("lc_source") == "summarization":
            self.warn("earlier messages were replaced by a summary")
        if any(not chunk.get("name") for chunk in message.get("tool_call_chunks") or ()):
            self.warn("a call is in pieces: add up LangChain's chunks before they are saved")
        if len(self.calls) > known_calls:
            return
        if type(message.get("action")) is str and message["action"] in (text or ""):
            self.warn("the agent's `action` is a command in its text, which no rule sees")
        elif message.keys().isdisjoint(_CONTENT_KEYS) and not message.keys() <= _BESIDE_CONTENT:
            self.warn("a message keeps its content in an unknown place")

    def _after_text(self, message: dict[str, Any], known_calls: int) -> None:
        """Take in how the model's message ended, and what it cost."""
        extra = message.get("additional_kwargs") or {}
        about = message.get("response_metadata") or {}
        spoken = message.get("audio") or extra.get("audio")
        if type(spoken) is dict and spoken.get("transcript"):
            self.say(spoken["transcript"])
        if type(refusal := message.get("refusal") or extra.get("refusal")) is str and refusal:
            self.refuse(refusal)
        if message.get("phase") == "commentary" and self.agent is None:
            self.response = None
        for holder in message, about:
            self.model = first_of(holder, "model_name", "model") or self.model
            self.ends_for(first_of(holder, *STOP_KEYS), known_calls)
            if holder.get("type") == "message" or holder.get("object") == "response":
                self.ends_for(holder.get("status"), known_calls)
            if has_error(holder) or error_flag(holder):
                self.complete = False
        self.spent(first_of(message, "usage_metadata", "usage") or about.get("token_usage"))


def _cites_url(annotation: Any) -> bool:
    return type(annotation) is dict and "url_citation" in annotation


def _as_blocks(content: Any) -> list[Any]:
    if type(content) is dict:
        return [content]
    if type(content) is not list:
        raise TypeError("`content` must be text or a list of blocks")
    return content


def _holds_results(content: Any) -> bool:
    """Whether a tool message wraps its results in blocks that name their calls."""
    return type(content) is list and any(
        type(block) is dict and (block.get("type") in _RESULT_TYPES or first_of(block, *_RESULT_KEYS))
        for block in content
    )


def at(place: Location, index: int | None, *path: str) -> Location:
    """The place of a field of the entry at `place`, or at `index` of the list there. No key needs escaping."""
    if index is None and not path:
        return place
    entry = place.pointer if index is None else f"{place.pointer}/{index}"
    return Location(place.file, place.line, None, None, None, "/".join((entry, *path)))
