"""The Claude Agent SDK for Python. Its messages are Claude Code's stream with the types taken off."""

from typing import Any

from attrs import evolve

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.agents.claude_code import ClaudeCodeFormat
from assay_core.traces.endings import has_died
from assay_core.traces.frameworks.run import Run
from assay_core.traces.frameworks.shapes import Entries, Record

# A block's type, by a key that only it has.
_BLOCKS = {"text": "text", "thinking": "thinking", "input": "tool_use", "tool_use_id": "tool_result"}
_PASSIVE = frozenset({"event", "rate_limit_info", "new_conversation_id"})


def read(fields: Record, messages: Entries, location: Location) -> Episode:
    session = ClaudeCodeFormat()
    run = Run()
    episodes: list[Episode] = []
    for message, place in messages:
        if (line := _line(message)) is not None:
            episodes += session.read(line, place)
        elif _PASSIVE.isdisjoint(message):
            run.warn("a message of an unknown shape was not read", place)
    episodes += session.finish()
    if not episodes:
        raise ValueError("it holds no message of the model's: keep every message that the SDK yields")
    (episode,) = episodes
    for call in episode.calls:
        if call.place is not None:
            call.place = evolve(call.place, pointer=call.place.pointer.replace("/message/content", "/content"))
    rest = run.close(fields, location)
    # The SDK does not repeat the prompt, so it may stand beside the messages.
    if episode.prompt is None:
        episode.prompt = rest.prompt
        episode.user_turns = rest.user_turns
        episode.recorded_messages = [*rest.recorded_messages, *episode.recorded_messages]
    episode.id = rest.id or episode.id
    episode.meta = episode.meta | rest.meta
    episode.warnings = (*episode.warnings, *rest.warnings)
    episode.complete = episode.complete and not has_died(fields)
    episode.location = location
    return episode


def _line(message: Record) -> Record | None:
    """The line that the SDK made this message of, without the session's id: the list is one episode."""
    if "num_turns" in message:
        return message | {"type": "result"}
    if "subtype" in message:
        return (message.get("data") or {}) | {"type": "system", "subtype": message["subtype"], "session_id": None}
    if "content" not in message:
        return None
    role = "assistant" if "model" in message else "user"
    content = message["content"]
    inner = {key: message.get(key) for key in ("model", "usage", "stop_reason")}
    inner["id"] = message.get("message_id")
    inner["role"] = role
    inner["content"] = list(map(_typed, content)) if type(content) is list else content
    return {
        "type": role,
        "message": inner,
        "uuid": message.get("uuid"),
        "parent_tool_use_id": message.get("parent_tool_use_id"),
        "isApiErrorMessage": bool(message.get("error")),
    }


def _typed(block: Record) -> dict[str, Any]:
    kind = next((kind for key, kind in _BLOCKS.items() if key in block), "unknown")
    return {"type": kind} | block
