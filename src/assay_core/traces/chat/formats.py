"""The message formats. They share one reader, and differ only in the dialect that they answer to."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.envelope import read_conversation
from assay_core.traces.fields import identifier
from assay_core.traces.shapes import LANGCHAIN_ROLES, conversation_parts, is_conversation


class ConversationFormat:
    dialect: str
    companions: tuple[str, ...] = ("messages", "api-log")

    def recognises(self, record: Any) -> bool:
        if type(record) is list:
            return is_conversation(record) and dialect_of(record) in (self.dialect, None)
        # What a recorded call was given or returned is not a conversation, even if it holds messages.
        if type(record) is not dict or ("messages" not in record and _is_call(record)):
            return False
        if not (parts := conversation_parts(record)):
            return False
        found = (dialect_of(part if type(part) is list else [part]) for _, part in parts)
        return next(filter(None, found), None) in (self.dialect, None)

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        yield read_conversation(record, location)


class ChatFormat(ConversationFormat):
    """Calls are in `tool_calls`, and results in messages of the role `tool`."""

    dialect = "openai-chat"


class ResponsesFormat(ConversationFormat):
    """Calls and results are typed items beside the messages."""

    dialect = "openai-responses"


class AnthropicFormat(ConversationFormat):
    """Calls and results are blocks of `content`."""

    dialect = "anthropic"


class LangGraphFormat(ConversationFormat):
    """LangChain's messages in any of their serialised forms, and the LangGraph states that hold them."""

    dialect = "langgraph"
    companions = (*ConversationFormat.companions, "framework")

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        episode = read_conversation(record, location)
        if not episode.id and type(about := episode.meta.get("metadata")) is dict:
            episode.id = identifier(about, "thread_id") or ""
        yield episode


def _is_call(record: dict[str, Any]) -> bool:
    return (
        "tool" in record or "tool_name" in record or "jsonrpc" in record or ("method" in record and "params" in record)
    )


def dialect_of(entries: list[Any]) -> str | None:
    """The dialect of the first entry that shows one. Plain text looks the same in all of them."""
    for entry in entries:
        if type(entry) is not dict:
            continue
        kind, role, content = entry.get("type"), entry.get("role"), entry.get("content")
        if type(kind) is str and (kind in LANGCHAIN_ROLES or kind == "constructor"):
            return "langgraph"
        if role in ("tool", "function") or entry.get("tool_calls") or entry.get("function_call"):
            return "openai-chat"
        if "choices" in entry:
            return "openai-chat"
        if "stop_reason" in entry or str(kind).startswith(("tool_", "message_start")):
            return "anthropic"
        if entry.get("object") == "response" or (role is None and kind not in (None, "text", "thinking")):
            return "openai-responses"
        for block in content if type(content) is list else ():
            if type(block) is dict and str(block.get("type")).endswith(("tool_use", "tool_result")):
                return "anthropic"
    return None
