"""Telling messages, conversations and calls by their shape, without reading them."""

from typing import Any

Path = tuple[str | int, ...]

# Fields that hold a conversation or a part of one, in the order in which the parts were said.
_PART_KEYS = (
    *("request", "body", "values", "state", "channel_values", "history", "chat_history", "prompt"),
    *("inputs", "input", "messages", "contents", "traj", "trajectory", "conversation", "transcript"),
    *("items", "chunks", "events", "message", "outputs", "output", "completion", "response", "result"),
)
PART_KEYS = frozenset(_PART_KEYS) | {"choices", "candidates"}
LANGCHAIN_ROLES = {
    "human": "user",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "HumanMessage": "user",
    "AIMessage": "assistant",
    "ToolMessage": "tool",
    "FunctionMessage": "tool",
    "SystemMessage": "system",
    "AIMessageChunk": "assistant",
    "HumanMessageChunk": "user",
}
ANTHROPIC_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_", "ping")
CALL_KEYS = frozenset(
    {"tool_calls", "toolCalls", "tool_call", "function_call", "functionCall", "function_calls"}
    | {"tool_use", "tool_uses", "toolUse", "toolInvocations", "invalid_tool_calls", "intermediate_steps"}
)
_CALL_TYPES = ("_call", "-call", "tool_use", "toolCall", "call_tool")
_ITEM_TYPES = ("_call", "_output", "tool_use", "tool_result")
_PLAIN_ITEMS = ("reasoning", "mcp_list_tools", "mcp_approval_request", "item_reference", "compaction")


def is_message(value: Any) -> bool:
    """Whether this is an entry of a conversation, in any dialect, or a piece of a streamed reply."""
    if type(value) is not dict:
        return False
    if type(value.get("role")) is str:
        return "messages" not in value
    kind = value.get("type")
    if type(kind) is not str:
        return is_chunk(value)
    if kind in LANGCHAIN_ROLES:
        return "content" in value or type(value.get("data")) is dict
    if kind == "constructor":
        return "kwargs" in value and "Message" in str(value.get("id"))
    if kind.endswith(_ITEM_TYPES):
        return kind != "tool_call" and "tool" not in value and "tool_name" not in value
    return kind in _PLAIN_ITEMS or is_chunk(value)


def is_chunk(value: dict[str, Any]) -> bool:
    kind = value.get("type")
    if type(kind) is str:
        return kind.startswith(ANTHROPIC_EVENTS) or kind.startswith("response.")
    choices = value.get("choices")
    return type(choices) is list and (
        value.get("object") == "chat.completion.chunk"
        or any(type(choice) is dict and choice.get("delta") is not None for choice in choices)
    )


def is_reply(value: dict[str, Any]) -> bool:
    """Whether this is a model's whole reply as its API returned it."""
    if value.get("object") == "response":
        return type(value.get("output")) is list
    if value.get("type") == "message":
        return "stop_reason" in value or "usage" in value
    choices = value.get("choices") or value.get("candidates")
    return (
        type(choices) is list
        and type(choices[0]) is dict
        and type(choices[0].get("message", choices[0].get("content"))) is dict
    )


def is_conversation(value: Any) -> bool:
    if type(value) is not list or not value:
        return False
    # The content of a reply may open with text, and hold its calls further on.
    return is_message(value[0]) or (
        type(value[0]) is dict and value[0].get("type") in ("text", "thinking") and holds_calls(value)
    )


def conversation_parts(record: dict[str, Any], path: Path = ()) -> list[tuple[Path, Any]]:
    """The lists of messages, single messages and replies in a record, each with its path."""
    parts: list[tuple[Path, Any]] = []
    whole_reply = is_reply(record)
    for key in _PART_KEYS:
        value = record.get(key)
        if value is None or (whole_reply and key == "output"):
            continue
        if is_conversation(value) or is_message(value):
            parts.append(((*path, key), value))
        elif type(value) is dict and len(path) < 3:
            parts += conversation_parts(value, (*path, key))
    return [*parts, (path, record)] if whole_reply else parts


def holds_calls(value: Any) -> bool:
    """Whether anything inside the value looks like a tool call."""
    stack = [value]
    while stack:
        item = stack.pop()
        if type(item) is dict:
            kind = item.get("type")
            if type(kind) is str and kind.endswith(_CALL_TYPES):
                return True
            if not CALL_KEYS.isdisjoint(item) and any(
                item[key] and type(item[key]) in (list, dict) for key in CALL_KEYS.intersection(item)
            ):
                return True
            if ("args" in item or "arguments" in item) and ("tool" in item or "tool_name" in item or "name" in item):
                return True
            stack += item.values()
        elif type(item) is list:
            stack += item
    return False


def unread_calls(fields: dict[str, Any]) -> list[str]:
    """A warning for each of these fields, which no reader takes calls from, that seems to hold some."""
    return [
        f"`{key}` holds what look like tool calls, which were not read"
        for key, value in fields.items()
        if type(value) in (list, dict)
        and not str(key).startswith(("expected", "reference", "ground_truth"))
        and holds_calls({key: value})
    ]
