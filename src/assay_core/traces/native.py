"""Assay's own JSONL, one episode a line. It extends upstream's v1 records and reads the untyped ones."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall, ToolSpec, Turn
from assay_core.model.location import Location
from assay_core.parsing.json import as_text
from assay_core.traces.fields import identifier, optional, plain_call, plain_calls

_OWN_KEYS = frozenset(
    {
        "type",
        "schema_version",
        "id",
        "request_id",
        "episode_id",
        "prompt",
        "response",
        "text",
        "model",
        "meta",
    }
    | {
        "tool_calls",
        "calls",
        "tools",
        "tool",
        "args",
        "result",
        "user_turns",
        "tool_specs",
        "steps",
        "complete",
    }
    | {"input_tokens", "output_tokens", "duration", "warnings"}
)
_DETAIL_KEYS = frozenset(
    {"user_turns", "tool_specs", "complete", "input_tokens", "output_tokens", "duration", "warnings", "steps"}
)
_OUTSIDE_LISTS = ("messages", "traj", "spans", "input", "output", "choices")


class NativeFormat:
    def recognises(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        if (kind := record.get("type")) is not None:
            return bool(kind == "assay.trace")
        # A conversation beside the prompt may hold calls, so it goes to the format that can see them.
        if (
            "role" in record
            or "jsonrpc" in record
            or any(type(record.get(key)) is list for key in _OUTSIDE_LISTS)
        ):
            return False
        if "prompt" in record or "tool_calls" in record or "calls" in record:
            return type(record.get("steps")) is not list
        return type(record.get("tools")) is list or ("response" in record and "request" not in record)

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        meta = optional(record, "meta", dict) or {}
        if not _OWN_KEYS.issuperset(record):
            meta = {key: value for key, value in record.items() if key not in _OWN_KEYS} | meta
        response = record.get("response", record.get("text"))
        calls = _calls(record, meta, location)
        if response is None and "tool" in record:
            response = record.get("result")
        episode = Episode(
            identifier(record, "request_id", "episode_id", "id") or "",
            optional(record, "prompt", str),
            None if response is None else _answer(response),
            calls,
            without_calls(meta),
            location,
            tools=tool_definitions(meta),
            model=optional(record, "model", str),
            steps=1,
        )
        if not _DETAIL_KEYS.isdisjoint(record):
            _read_details(record, episode)
        yield episode


def _answer(response: Any) -> str:
    if isinstance(response, dict) and not {"choices", "output", "tool_calls", "role"}.isdisjoint(response):
        raise TypeError("`response` holds a model's whole reply: put the conversation under `messages`")
    return as_text(response)


def _calls(record: dict[str, Any], meta: dict[str, Any], location: Location) -> list[ToolCall]:
    found = [plain_call(record, location)] if record.get("tool") or record.get("tool_name") else []
    for key in "tool_calls", "calls", "tools":
        entries = optional(record, key, list)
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
    definition = isinstance(entries[0], dict) and not {"description", "function", "input_schema"}.isdisjoint(
        entries[0]
    )
    return definition or "tool_calls" in record or "calls" in record


def without_calls(meta: dict[str, Any]) -> dict[str, Any]:
    return (
        {key: value for key, value in meta.items() if key != "tool_calls"} if "tool_calls" in meta else meta
    )


def tool_definitions(meta: dict[str, Any]) -> tuple[ToolSpec, ...]:
    if "tool_definitions" not in meta:
        return ()
    return tuple(
        ToolSpec(
            entry["name"],
            entry.get("description"),
            entry.get("input_schema"),
            (entry.get("tool_identity") or entry).get("server_id"),
        )
        for entry in optional(meta, "tool_definitions", list) or ()
    )


def _read_details(record: dict[str, Any], episode: Episode) -> None:
    episode.user_turns = tuple(
        Turn(str(t["text"]), int(t["step"])) for t in optional(record, "user_turns", list) or ()
    )
    episode.tools = (
        tuple(ToolSpec(**spec) for spec in optional(record, "tool_specs", list) or ()) or episode.tools
    )
    episode.input_tokens = optional(record, "input_tokens", int)
    episode.output_tokens = optional(record, "output_tokens", int)
    episode.duration = None if record.get("duration") is None else float(record["duration"])
    episode.steps = optional(record, "steps", int) if "steps" in record else 1
    episode.complete = optional(record, "complete", bool) is not False
    episode.warnings = tuple(map(str, optional(record, "warnings", list) or ()))


def to_record(episode: Episode) -> dict[str, Any]:
    """The episode as one line of Assay's JSONL. Reading it back gives an equal episode."""
    details = {
        "prompt": episode.prompt,
        "response": episode.response,
        "model": episode.model,
        "tool_calls": [_call_record(call) for call in episode.calls] or None,
        "user_turns": [turn._asdict() for turn in episode.user_turns] or None,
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
    return head | {key: value for key, value in details.items() if value is not None} | steps


def _call_record(call: ToolCall) -> dict[str, Any]:
    known = {
        "raw_args": call.raw_args,
        "free_text": isinstance(call.args, str) or None,
        "result": call.result,
        "is_error": call.is_error,
        "id": call.id,
        "group": call.group,
    }
    return {"tool_name": call.tool, "args": call.args} | {k: v for k, v in known.items() if v is not None}
