"""Reading the entries of a conversation. Each is read by its own shape, so a list that mixes dialects loses nothing."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.chat.content import TYPED_PARTS, read_item
from assay_core.traces.chat.gemini import field, hosted_parts
from assay_core.traces.chat.history import carry_on
from assay_core.traces.chat.listed_calls import add_listed
from assay_core.traces.chat.speakers import Speakers, at
from assay_core.traces.chat.streams import STREAMS
from assay_core.traces.chat.streams.base import Stream
from assay_core.traces.endings import STOP_KEYS, has_error
from assay_core.traces.fields import first_of
from assay_core.traces.shapes import (
    LANGCHAIN_ROLES,
    STEP_ROLES,
    is_interaction,
    is_reply,
    is_roleless_content,
    stream_dialect,
)


def is_failure(entry: dict[str, Any]) -> bool:
    """Whether this is what an API sends in place of a reply, or of the rest of one."""
    if entry.get("type") == "error":
        return True
    return len(entry) == 1 and (has_error(entry) or str(next(iter(entry))).endswith("Exception"))


class MessageReader(Speakers):
    """A conversation that takes messages, Responses items, whole replies and pieces of streamed ones."""

    _stream: Stream | None = None

    def add_all(self, entries: list[Any], place: Location, start: int = 0) -> None:
        for index in range(start, len(entries)):
            entry = entries[index]
            known = len(self.warnings)
            if type(entry) is not dict or self._stream is not None or not self.plain_message(entry, place, index):
                self.add(entry, place, index)
            elif len(self.warnings) > known:
                self.locate(known, place.child(index))
        self.flush()

    def add(self, entry: Any, place: Location, index: int | None = None) -> None:
        """Add the entry at `place`, or at `index` of the list there."""
        if type(entry) is not dict:
            raise TypeError(f"a message must be an object, not a {type(entry).__name__}")
        role = entry.get("role")
        if role is None and (dialect := stream_dialect(entry)):
            self._piece(STREAMS[dialect], entry, at(place, index))
            return
        if self._stream is not None and not self._is_foreign_event(entry):
            self.flush()
        known = len(self.warnings)
        if role is None or ("type" in entry and _is_item(entry)):
            self._without_role(entry, place, index)
        # Of a list, `add_all` has tried the short way already.
        elif index is not None or not self.plain_message(entry, place, index):
            self.message(role, entry, place, index)
        if len(self.warnings) > known:
            self.locate(known, at(place, index))

    def _without_role(self, entry: dict[str, Any], place: Location, index: int | None) -> None:
        kind = entry.get("type")
        if is_reply(entry):
            self._reply(entry, at(place, index))
        elif is_failure(entry):
            self.complete = False
        elif is_roleless_content(entry):
            self.message("user", entry, place, index)
        elif type(kind) is not str:
            raise ValueError("a message has no `role` or `type`")
        elif kind == "constructor":
            role = LANGCHAIN_ROLES.get(entry["id"][-1]) or entry["kwargs"].get("role") or entry["id"][-1]
            self.message(role, entry["kwargs"], at(place, index, "kwargs"))
        elif (kind in LANGCHAIN_ROLES or kind == "chat") and type(entry.get("data")) is dict:
            self.message(LANGCHAIN_ROLES.get(kind) or entry["data"]["role"], entry["data"], at(place, index, "data"))
        elif kind in STEP_ROLES:
            self.offer(entry.get("added_tools"))
            self.message(STEP_ROLES[kind], entry, place, index)
        elif kind in LANGCHAIN_ROLES and "function" not in entry:
            self.message(LANGCHAIN_ROLES[kind], entry, place, index)
        else:
            self._item(entry, place, index)

    def _item(self, item: dict[str, Any], place: Location, index: int | None) -> None:
        known_calls = len(self.calls)
        if item["type"] in ("function", "tool_call"):
            add_listed(self, item, place, index)
        else:
            read_item(self, item, place, index)
        if len(self.calls) > known_calls:
            self.spent(None)

    def _is_foreign_event(self, entry: dict[str, Any]) -> bool:
        """Whether this comes in mid-stream and opens nothing else, so that the stream goes on."""
        if self._stream is None or self._stream.ended or "role" in entry or type(kind := entry.get("type")) is not str:
            return False
        if kind == "keepalive":
            return True
        return not (kind in TYPED_PARTS or kind in LANGCHAIN_ROLES or kind in ("constructor", "error"))

    def _piece(self, kind: type[Stream], piece: dict[str, Any], place: Location) -> None:
        if self._stream is not None and (type(self._stream) is not kind or self._stream.is_over_at(piece)):
            self.flush()
        if self._stream is None:
            # Anthropic's API may send one of these at any time.
            if piece.get("type") == "ping":
                return
            self._stream = kind(place)
        if unknown := self._stream.add(piece):
            self.warn(f"a streamed piece of the unknown type `{unknown}` was not read", place)

    def flush(self) -> None:
        """Take in the reply that is being streamed, whether or not its end was seen."""
        stream = self._stream
        if stream is None:
            return
        self._stream = None
        known_calls = len(self.calls)
        known_warnings = len(self.warnings)
        reply = stream.reply()
        if "role" in reply:
            self.message("assistant", reply, stream.place)
        else:
            self._reply(reply, stream.place)
        self.complete = self.complete and stream.ended
        self.locate(known_warnings, stream.place)
        if not stream.is_whole():
            # The reply that was put together is nowhere in the file.
            for call in self.calls[known_calls:]:
                call.place = stream.place
                call.item = None
            for spot in list(self.warnings)[known_warnings:]:
                del self.warnings[spot]
                self.warn(spot, stream.place)

    def _reply(self, reply: dict[str, Any], place: Location) -> None:
        if rounds := field(reply, "automaticFunctionCallingHistory"):
            # Google's SDKs run the tools themselves, and return the earlier rounds with the last reply.
            earlier = MessageReader()
            earlier.add_all(rounds, place.child("automatic_function_calling_history"))
            carry_on(self, earlier)
        self.end_reply()
        self.begin_reply()
        self.model = reply.get("model") or field(reply, "modelVersion") or self.model
        known_calls = len(self.calls)
        self.in_reply = True
        if reply.get("object") == "response":
            self.offer(reply.get("tools"))
            self.add_all(reply["output"], place.child("output"))
            self.ends_for(reply.get("status"), known_calls)
        elif is_interaction(reply):
            self.add_all(reply["steps"], place.child("steps"))
            self.ends_for(reply["status"], known_calls)
        elif "stopReason" in reply:
            self.message("assistant", reply["output"]["message"], place.child("output", "message"))
            self.ends_for(reply["stopReason"], known_calls)
        else:
            self._choices(reply, place)
        self.in_reply = False
        self.spent(first_of(reply, "usage", "usageMetadata", "usage_metadata"), surely=True)
        if has_error(reply):
            self.complete = False

    def _choices(self, reply: dict[str, Any], place: Location) -> None:
        key = "choices" if "choices" in reply else "candidates"
        inner = "message" if "choices" in reply else "content"
        choices = reply.get(key) or []
        if not choices:
            self.stopped(field(field(reply, "promptFeedback") or {}, "blockReason") or "no reply")
        if len(choices) > 1:
            self.warn("a reply has several choices: the calls of all are read, and the text of the last", place)
        for index, choice in enumerate(choices):
            known_calls = len(self.calls)
            message = choice.get(inner) or {}
            if not hosted_parts(message):
                self.add_hosted(choice, place.child(key, index))
            self.message("assistant", {"content": None} | message, place.child(key, index, inner))
            self.ends_for(first_of(choice, *STOP_KEYS[2:]), known_calls)
            if has_error(choice):
                self.complete = False


def _is_item(entry: dict[str, Any]) -> bool:
    """Whether an entry with a role is a typed item all the same, as one that offers tools is."""
    return entry["type"] not in (None, "message") and entry.keys().isdisjoint(
        ("content", "parts", "tool_calls", "text")
    )
