"""A record that holds one conversation: a bare list of messages, a request, a reply or a saved state."""

from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.endings import has_died, has_error, is_paused
from assay_core.traces.fields import first_of, identifier, plain_calls
from assay_core.traces.shapes import Path, conversation_parts, is_message, is_reply, unread_fields

ID_KEYS = ("episode_id", "request_id", "id", "custom_id", "thread_id", "conversation_id", "session_id")
NO_HISTORY = "the request continues a history that the provider keeps, and that is not recorded here"
_HISTORY_KEYS = ("previous_response_id", "conversation", "previous_interaction_id", "cachedContent", "cached_content")
_STATE_KEYS = ("values", "state", "channel_values")
_REPLY_KEYS = ("choices", "candidates", "output", "content", "steps", "automatic_function_calling_history")
_TAKEN = ("tools", "functions", "meta", "tool_calls", "calls")
# What a paused graph waits to do has not been done.
_PENDING_KEYS = ("__interrupt__", "interrupts")


def read_conversation(record: Any, location: Location) -> Episode:
    reader = MessageReader()
    if type(record) is list:
        reader.add_all(record, location)
        return reader.episode(None, {}, location)
    meta = read_record(reader, record, location)
    return reader.episode(identifier(record, *ID_KEYS), meta, location)


def read_record(reader: MessageReader, record: dict[str, Any], location: Location) -> dict[str, Any]:
    """Add the record's conversation to the reader. Returns the other fields, for `Episode.meta`."""
    known_warnings = len(reader.warnings)
    parts = conversation_parts(record)
    holders = _holders(record, parts)
    for holder in holders.values():
        _read_settings(reader, holder)
    question = next(filter(None, map(question_in, holders.values())), None)
    first_turn = len(reader.turns)
    first_message = len(reader.messages)
    step = len(reader.calls)
    _read_parts(reader, parts, location)
    if question is not None and len(reader.turns) == first_turn:
        reader.asked(question, step, first_message)
    if type(answer := first_of(record, "response", "output", "final_output")) is str:
        reader.answer(answer)
    for path, holder in holders.items():
        place = location.child(*path) if path else location
        _read_outcome(reader, holder, path, place)
        if path:
            reader.warnings |= dict.fromkeys(unread_fields(_other_fields(holder, path, parts), place, reader.calls))
    meta = _meta(reader, record, parts, location)
    reader.locate(known_warnings, location)
    return meta


def question_in(holder: dict[str, Any]) -> str | None:
    """The user's turn, where a request or a record gives it as bare text."""
    # Google's SDKs take the parts of one turn as a list of texts.
    texts = holder.get("contents")
    if type(texts) is list and texts and all(type(text) is str for text in texts):
        return "".join(texts)
    return next((text for key in ("prompt", "input", "contents") if type(text := holder.get(key)) is str), None)


def _holders(record: dict[str, Any], parts: list[tuple[Path, Any]]) -> dict[Path, dict[str, Any]]:
    """The objects around the conversation, by their paths: the record, requests, replies and states."""
    holders: dict[Path, dict[str, Any]] = {(): record}
    for path, part in parts:
        for depth in range(1, len(path)):
            holders[path[:depth]] = _follow(record, path[:depth])
        if type(part) is dict and is_reply(part):
            holders[path] = part
    # A request that only asks a question holds no list, and a response that is an error holds no reply.
    for key in "request", "response":
        if type(side := record.get(key)) is dict and not is_message(side):
            holders.setdefault((key,), side)
            if type(side.get("body")) is dict:
                holders.setdefault((key, "body"), side["body"])
    return holders


def _read_settings(reader: MessageReader, holder: dict[str, Any]) -> None:
    """The system prompt and the tools, which an API takes apart from the messages."""
    for settings in holder, holder.get("config"), holder.get("toolConfig"):
        if type(settings) is not dict:
            continue
        reader.offer(first_of(settings, "tools", "functions"))
        given = first_of(settings, "system", "instructions", "systemInstruction", "system_instruction")
        if type(given) is dict:
            given = given.get("parts")
        if type(given) is list:
            given = "\n".join(each["text"] for each in given if type(each) is dict and type(each.get("text")) is str)
        if given and type(given) is str and not reader.messages:
            reader.system(given)


def _read_parts(reader: MessageReader, parts: list[tuple[Path, Any]], location: Location) -> None:
    earlier: list[Any] = []
    for path, part in parts:
        place = location.child(*path) if path else location
        if type(part) is list:
            # A graph's output repeats its input.
            reader.add_all(part, place, len(earlier) if part[: len(earlier)] == earlier else 0)
            earlier = part
        elif not earlier or part != earlier[-1]:
            reader.add(part, place)
            reader.flush()


def _read_outcome(reader: MessageReader, holder: dict[str, Any], path: Path, place: Location) -> None:
    reader.model = reader.model or holder.get("model")
    for key in _HISTORY_KEYS:
        if _names_history(key, holder):
            reader.warn(NO_HISTORY, place.child(key))
    if is_reply(holder):
        return
    reader.total(holder.get("usage"))
    # In a graph's state, `status` is the application's own.
    is_state = bool(path) and path[-1] in _STATE_KEYS
    if has_error(holder) or (not is_state and has_died(holder)):
        reader.complete = False
    if is_paused(holder, answered=reader.response is not None):
        reader.pause()


def _names_history(key: str, holder: dict[str, Any]) -> bool:
    value = holder.get(key)
    if key != "conversation":
        return bool(value)
    # Outside the Responses API, this is a common name for a label or for the messages themselves.
    is_responses = "input" in holder or holder.get("object") == "response"
    return is_responses and (type(value) is str or (type(value) is dict and value.keys() == {"id"}))


def _meta(
    reader: MessageReader, record: dict[str, Any], parts: list[tuple[Path, Any]], location: Location
) -> dict[str, Any]:
    own = record["meta"] if type(record.get("meta")) is dict else {}
    for path, holder, key in (((), record, "tool_calls"), ((), record, "calls"), (("meta",), own, "tool_calls")):
        if type(entries := holder.get(key)) is list and entries:
            # A list beside the conversation mostly repeats its calls, but may know of more.
            left: dict[str, int] = {}
            for call in reader.calls:
                left[call.tool] = left.get(call.tool, 0) + 1
            for call in plain_calls(list(entries), location.child(*path, key)):
                left[call.tool] = left.get(call.tool, 0) - 1
                if left[call.tool] < 0:
                    reader.calls.append(call)
    meta = {key: value for key, value in _other_fields(record, (), parts).items() if key not in _TAKEN}
    searched = {key: value for key, value in meta.items() if key not in _PENDING_KEYS}
    reader.warnings |= dict.fromkeys(unread_fields(searched, location, reader.calls))
    return meta | {key: value for key, value in own.items() if key != "tool_calls"}


def _other_fields(holder: dict[str, Any], at: Path, parts: list[tuple[Path, Any]]) -> dict[str, Any]:
    read = {path[len(at)] for path, _ in parts if len(path) > len(at) and path[: len(at)] == at}
    if is_reply(holder):
        read.update(_REPLY_KEYS)
    return {key: value for key, value in holder.items() if key not in read}


def _follow(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value
