"""A record that holds one conversation: a bare list of messages, a request, a reply or a saved state."""

from collections.abc import Iterable
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.items import result_value
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import first_of, identifier, plain_calls
from assay_core.traces.shapes import Path, conversation_parts, is_reply, unread_calls

ID_KEYS = ("episode_id", "request_id", "id", "custom_id", "thread_id", "conversation_id", "session_id")
NO_HISTORY = "the request continues an earlier response that is not recorded here, so calls may be missing"
_REPLY_KEYS = ("choices", "candidates", "output", "content")
_TAKEN = ("tools", "functions", "meta", "tool_calls", "calls")


def read_conversation(record: Any, location: Location) -> Episode:
    reader = MessageReader()
    if type(record) is list:
        reader.add_all(record, location)
        return reader.episode(None, {}, location)
    meta = read_record(reader, record, location)
    return reader.episode(identifier(record, *ID_KEYS), meta, location)


def read_record(reader: MessageReader, record: dict[str, Any], location: Location) -> dict[str, Any]:
    """Add the record's conversation to the reader. Returns the other fields, for `Episode.meta`."""
    parts = conversation_parts(record)
    holders = {path[:n]: _follow(record, path[:n]) for path, _ in parts for n in range(len(path) or 1)}
    holders.update((path, part) for path, part in parts if type(part) is dict and is_reply(part))
    # A request that only asks a question holds no list.
    if type(request := record.get("request")) is dict:
        holders.setdefault(("request",), request)
        if type(request.get("body")) is dict:
            holders.setdefault(("request", "body"), request["body"])
    asked = [holder.get(key) for holder in holders.values() for key in ("prompt", "input")]
    question = next((text for text in asked if type(text) is str), None)
    first_turn = len(reader.turns)
    if not reader.messages:
        _read_instructions(reader, holders.values())
    first_message = len(reader.messages)
    step = len(reader.calls)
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
    if question is not None and len(reader.turns) == first_turn:
        reader.asked(question, step, first_message)
    counted = reader.input_tokens is not None
    for path, holder in holders.items():
        reader.offer(first_of(holder, "tools", "functions"))
        reader.model = reader.model or holder.get("model")
        if holder.get("previous_response_id"):
            reader.warn(NO_HISTORY)
        if not counted and not is_reply(holder):
            reader.use(holder.get("usage"))
        if holder.get("status") == "incomplete":
            reader.complete = False
        if path:
            for warning in unread_calls(_other_fields(holder, path, parts)):
                reader.warn(warning)
    if type(answer := first_of(record, "response", "output", "final_output")) is str:
        reader.answer(answer)
    return _meta(reader, record, parts, location)


def _read_instructions(reader: MessageReader, holders: Iterable[dict[str, Any]]) -> None:
    """The system prompt, where an API takes it apart from the messages."""
    for holder in holders:
        given = first_of(holder, "system", "instructions", "systemInstruction", "system_instruction")
        text = result_value(given.get("parts") if type(given) is dict else given)
        if text and type(text) is str:
            reader.system(text)
            return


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
    for warning in unread_calls(meta):
        reader.warn(warning)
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
