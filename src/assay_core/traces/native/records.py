"""Assay's own JSONL, one episode a line. It extends upstream's v1 records and reads the untyped ones."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from assay_core.model.episode import Episode, Message, Role, ToolCall, ToolSpec, Turn
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.endings import has_died, has_error
from assay_core.traces.fields import blind_spot, identifier, optional, plain_call, plain_calls, required
from assay_core.traces.frameworks.shapes import LIST_KEYS, framework_of
from assay_core.traces.shapes import PART_KEYS, conversation_parts, holds_calls, unread_fields
from assay_core.traces.text_calls import CALLS_IN_TEXT, writes_call

_DETAIL_KEYS = frozenset(
    {"user_turns", "tool_specs", "complete", "input_tokens", "output_tokens", "duration", "warnings", "steps"}
    | {"recorded_messages", "recorded_reasoning"}
)
_OWN_KEYS = (
    _DETAIL_KEYS
    | {"type", "schema_version", "id", "request_id", "episode_id", "prompt", "response", "text", "model"}
    | {"meta", "tool_calls", "calls", "tools", "tool", "args", "result"}
)
_OTHER_FORMATS = frozenset({"role", "jsonrpc", "spans", "request"})
_OTHER_PARTS = (PART_KEYS | LIST_KEYS) - {"prompt", "response", "steps"}
_TEXT = (str, type(None))


class NativeFormat:
    def recognises(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        kind = record.get("type")
        if kind != "assay.trace" and (kind is not None or not _has_own_shape(record)):
            return False
        may_hold_more = (
            not _OTHER_PARTS.isdisjoint(record)
            or type(record.get("response")) not in _TEXT
            or type(record.get("prompt")) not in _TEXT
        )
        # A conversation beside the prompt may hold calls, so it goes to the format that can see them.
        return not (may_hold_more and _is_conversation(record))

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        """The record is used up: its lists of calls become the episode's."""
        meta = optional(record, "meta", dict) or {}
        others = None
        if not _OWN_KEYS.issuperset(record):
            others = {key: value for key, value in record.items() if key not in _OWN_KEYS}
            meta = others | meta
        response = record.get("response", record.get("text"))
        calls = _calls(record, meta, location)
        if response is None and "tool" in record:
            response = record.get("result")
        episode = Episode(
            identifier(record, "request_id", "episode_id", "id") or "",
            optional(record, "prompt", str),
            response if response is None or type(response) is str else _answer(response, "tool" in record),
            calls,
            without_calls(meta),
            location,
            tools=tool_definitions(meta),
            model=optional(record, "model", str),
            steps=1,
        )
        if not _DETAIL_KEYS.isdisjoint(record):
            _read_details(record, episode)
        if others:
            episode.warnings = (*episode.warnings, *unread_fields(others, location, calls))
        # Beside a `tool`, an error is that call's.
        if (others or type(response) is dict) and "tool" not in record and _has_failed(record):
            episode.complete = False
        if type(response) is str and "tool" not in record and not episode.warnings and writes_call(response, ()):
            episode.warnings = (blind_spot(CALLS_IN_TEXT, location),)
        yield episode


def _has_failed(record: dict[str, Any]) -> bool:
    """Whether the run died, or the row of a batch holds the API's refusal in place of a reply."""
    response = record.get("response")
    is_http = type(response) is dict and "status_code" in response and "body" in response
    return has_died(record) or (is_http and has_error(record["response"]))


def _has_own_shape(record: dict[str, Any]) -> bool:
    if not _OTHER_FORMATS.isdisjoint(record) and _is_foreign(record):
        return False
    if "prompt" in record or "tool_calls" in record or "calls" in record:
        return type(record.get("steps")) is not list
    # Without a prompt, a line with a tool's name is one call of many.
    is_call = "tool" in record or "tool_name" in record or "name" in record
    return type(record.get("tools")) is list or ("response" in record and not is_call)


def _is_conversation(record: dict[str, Any]) -> bool:
    if framework_of(record) is not None:
        return True
    # What a recorded call returned is not the conversation, even if it is a list of messages.
    is_call = "tool" in record or "tool_name" in record
    return any(not is_call or path[:1] == ("messages",) for path, _ in conversation_parts(record))


def _is_foreign(record: dict[str, Any]) -> bool:
    if "role" in record or "request" in record:
        return "prompt" not in record
    return "jsonrpc" in record or type(record["spans"]) is list


def _answer(response: Any, of_tool: bool) -> str:
    if type(response) is not str and not of_tool and holds_calls(response):
        raise TypeError("`response` holds tool calls that cannot be read: put the conversation under `messages`")
    return as_text(response)


def _calls(record: dict[str, Any], meta: dict[str, Any], location: Location) -> list[ToolCall]:
    found = [plain_call(record, location)] if record.get("tool") or record.get("tool_name") else []
    for key in "tool_calls", "calls", "tools":
        entries = optional(record, key, list) if key in record else None
        # Beside a prompt or other calls, `tools` lists what the model was offered.
        if entries and not (key == "tools" and _offers_tools(record, entries)):
            found += plain_calls(entries, location.child(key))
    if "tool_calls" in meta and (entries := optional(meta, "tool_calls", list)):
        more = plain_calls(entries, location.child("meta", "tool_calls"))
        # Some writers put the same list in both places.
        if [(call.tool, call.args) for call in more] == [(call.tool, call.args) for call in found]:
            return more if any(call.result is not None for call in more) else found
        found += more
    return found


def _offers_tools(record: dict[str, Any], entries: list[Any]) -> bool:
    first = entries[0]
    named = (first.get("function") or first) if type(first) is dict else {}
    if type(named) is dict and not {"args", "arguments", "params", "tool", "tool_name"}.isdisjoint(named):
        return False
    schema = named.get("parameters") if type(named) is dict else None
    definition = type(first) is dict and (
        not {"description", "function", "input_schema", "inputSchema"}.isdisjoint(first)
        or (type(schema) is dict and schema.get("type") == "object" and "properties" in schema)
    )
    return definition or "tool_calls" in record or "calls" in record


def without_calls(meta: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in meta.items() if key != "tool_calls"} if "tool_calls" in meta else meta


def tool_definitions(meta: dict[str, Any]) -> tuple[ToolSpec, ...]:
    if "tool_definitions" not in meta:
        return ()
    return tuple(
        ToolSpec(
            required(entry, "name", str),
            entry.get("description"),
            entry.get("input_schema"),
            identifier(entry.get("tool_identity") or entry, "server_id"),
        )
        for entry in optional(meta, "tool_definitions", list) or ()
    )


def _read_details(record: dict[str, Any], episode: Episode) -> None:
    episode.recorded_messages = _messages(record, "recorded_messages")
    episode.reasoning = _messages(record, "recorded_reasoning")
    turns = optional(record, "user_turns", list)
    if turns is None:
        episode.user_turns = _turns_in(episode.recorded_messages)
    else:
        episode.user_turns = tuple(Turn(str(turn["text"]), int(turn["step"])) for turn in turns)
    episode.tools = tuple(ToolSpec(**spec) for spec in optional(record, "tool_specs", list) or ()) or episode.tools
    episode.input_tokens = optional(record, "input_tokens", int)
    episode.output_tokens = optional(record, "output_tokens", int)
    episode.duration = None if record.get("duration") is None else float(record["duration"])
    episode.steps = optional(record, "steps", int) if "steps" in record else 1
    episode.complete = optional(record, "complete", bool) is not False
    episode.warnings = tuple(map(str, optional(record, "warnings", list) or ()))


def _messages(record: dict[str, Any], key: str) -> tuple[Message, ...]:
    return tuple(map(_message, optional(record, key, list) or ()))


def _message(entry: dict[str, Any]) -> Message:
    if entry["role"] not in get_args(Role):
        raise ValueError("the `role` of a message must be `system`, `user` or `assistant`")
    step = optional(entry, "step", int) or 0
    return Message(entry["role"], required(entry, "text", str), step, optional(entry, "agent", str))


def _turns_in(messages: Sequence[Message]) -> tuple[Turn, ...]:
    return tuple(Turn(said.text, said.step) for said in messages if said.role == "user" and said.agent is None)


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def to_record(episode: Episode) -> dict[str, Any]:
    """The episode as one line of Assay's JSONL. Reading it back gives an equal episode."""
    turns_are_said = tuple(episode.user_turns) == _turns_in(episode.recorded_messages)
    details = {
        "prompt": episode.prompt,
        "response": episode.response,
        "model": episode.model,
        "tool_calls": [_call_record(call) for call in episode.calls] or None,
        "user_turns": None if turns_are_said else [turn._asdict() for turn in episode.user_turns],
        "recorded_messages": [_known(message._asdict()) for message in episode.recorded_messages] or None,
        "recorded_reasoning": [_known(message._asdict()) for message in episode.reasoning] or None,
        "tool_specs": [spec._asdict() for spec in episode.tools] or None,
        "input_tokens": episode.input_tokens,
        "output_tokens": episode.output_tokens,
        "duration": episode.duration,
        "complete": None if episode.complete else False,
        "warnings": list(episode.warnings) or None,
        "meta": without_calls(episode.meta) or None,
    }
    head = {"schema_version": 1, "type": "assay.trace", "request_id": episode.id}
    steps = {} if episode.steps == 1 else {"steps": episode.steps}
    return head | _known(details) | steps


def _call_record(call: ToolCall) -> dict[str, Any]:
    known = {
        "raw_args": call.raw_args,
        "free_text": isinstance(call.args, str) or None,
        "result": call.result,
        "is_error": call.is_error,
        "id": call.id,
        "group": call.group,
        "agent": call.agent,
        "server": call.server,
    }
    return {"tool_name": call.tool, "args": call.args} | _known(known)
