"""Telling messages, conversations and calls by their shape, without reading them."""

from collections.abc import Iterator, Sequence
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.model.location import Location
from assay_core.traces.fields import blind_spot, first_of, set_args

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
    "ToolMessageChunk": "tool",
    "FunctionMessageChunk": "tool",
    "SystemMessageChunk": "system",
}
# The fields whose lists are the conversation even when every entry is of an unknown type.
_ITEM_LISTS = ("messages", "contents", "input", "output")
_ANTHROPIC_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_", "ping")
_BEDROCK_EVENTS = frozenset(
    {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop"}
)
_GEMINI_KEYS = frozenset({"candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata"})
_BESIDE_CANDIDATES = frozenset({"usagemetadata", "modelversion", "responseid", "createtime", "sdkhttpresponse"})
# The steps of Gemini's Interactions API that are messages.
STEP_ROLES = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
CALL_KEYS = frozenset(
    {"tool_calls", "toolCalls", "tool_call", "function_call", "functionCall", "function_calls", "executed_tools"}
    | {"tool_use", "tool_uses", "toolUse", "toolInvocations", "invalid_tool_calls", "intermediate_steps"}
)
# The calls of OpenAI's Responses API: those that hold their own result, and those whose result is a later item.
SETTLED_CALLS = ("mcp_call", "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
OPEN_CALLS = (
    *("function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call"),
    *("tool_search_call", "clock_call", "video_metadata_call", "video_read_call"),
)
_CALL_TYPES = (*SETTLED_CALLS, *OPEN_CALLS, "tool_call", "tool-call", "tool_use", "toolCall", "call_tool")
_ITEM_TYPES = ("_call", "_output", "tool_use", "tool_result", "function_result")
_PLAIN_ITEMS = (
    *("reasoning", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "item_reference"),
    *("compaction", "program", "reasoning_deadline", "current_time_reminder", "configuration_update"),
)
# What should have happened, or how it was scored, is not what happened.
_ANSWER_KEYS = ("expected", "reference", "ground_truth", "groundtruth", "gold", "ideal", "reward", "evaluation")
_TOOL_KEYS = ("tool", "tool_name", "toolName")
_ARGS_KEYS = ("args", "arguments", "input", "tool_input")


def is_message(value: Any) -> bool:
    """Whether this is an entry of a conversation, in any dialect, or a piece of a streamed reply."""
    if type(value) is not dict:
        return False
    if type(value.get("role")) is str:
        return "messages" not in value
    kind = value.get("type")
    if type(kind) is not str:
        return is_roleless_content(value) or is_chunk(value)
    if kind in LANGCHAIN_ROLES:
        return "content" in value or type(value.get("data")) is dict
    if kind == "constructor":
        return "kwargs" in value and "Message" in str(value.get("id"))
    if kind.endswith(_ITEM_TYPES):
        return kind != "tool_call" and "tool" not in value and "tool_name" not in value
    return kind in _PLAIN_ITEMS or kind in STEP_ROLES or is_chunk(value)


def is_roleless_content(value: dict[str, Any]) -> bool:
    """Gemini lets the user's message leave out its role."""
    return type(value.get("parts")) is list and value.keys() <= {"parts", "role"}


def is_chunk(value: dict[str, Any]) -> bool:
    """Whether this can only be a piece of a streamed reply. Gemini's last piece looks like a whole reply."""
    dialect = stream_dialect(value)
    if dialect == "gemini":
        candidates = value.get("candidates")
        ended = not candidates or any(first_of(each, "finishReason", "finish_reason") for each in candidates)
        return not ended and "contents" not in value
    return dialect is not None


def stream_dialect(value: dict[str, Any]) -> str | None:
    """The API of whose streams this may be a piece."""
    kind = value.get("type")
    if type(kind) is str:
        if kind.startswith(_ANTHROPIC_EVENTS):
            return "anthropic"
        return "responses" if kind.startswith("response.") else None
    if type(choices := value.get("choices")) is list:
        has_delta = any(type(choice) is dict and choice.get("delta") is not None for choice in choices)
        # Azure opens a stream with a piece that holds only the verdict of its filter.
        opens = not choices and "prompt_filter_results" in value
        return "chat" if has_delta or opens or value.get("object") == "chat.completion.chunk" else None
    if _is_geminis(value):
        return "gemini"
    if not _BEDROCK_EVENTS.isdisjoint(value):
        return "bedrock"
    about = value.get("metadata")
    return "bedrock" if len(value) == 1 and type(about) is dict and "usage" in about else None


def _is_geminis(value: dict[str, Any]) -> bool:
    if _GEMINI_KEYS.isdisjoint(value):
        return False
    candidates = value.get("candidates")
    if not candidates:
        given = {key.replace("_", "").lower() for key, inner in value.items() if inner}
        return "promptfeedback" in given or ("usagemetadata" in given and given <= _BESIDE_CANDIDATES)
    if type(candidates) is not list or type(first := candidates[0]) is not dict:
        return False
    content = first.get("content")
    if type(content) is dict and ("parts" in content or "role" in content):
        return True
    return "finishReason" in first or ("finish_reason" in first and "safety_ratings" in first)


def is_reply(value: dict[str, Any]) -> bool:
    """Whether this is a model's whole reply as its API returned it."""
    if value.get("object") == "response":
        return type(value.get("output")) is list
    if value.get("type") == "message":
        return "stop_reason" in value or "usage" in value
    if is_interaction(value):
        return True
    if "stopReason" in value and type(value.get("output")) is dict:
        return type(value["output"].get("message")) is dict
    if choices := value.get("choices"):
        return type(choices) is list and type(choices[0]) is dict and type(choices[0].get("message")) is dict
    return _is_geminis(value) and not is_chunk(value)


def is_interaction(value: dict[str, Any]) -> bool:
    """Whether this is a reply of Gemini's Interactions API."""
    steps = value.get("steps")
    if type(steps) is not list or "status" not in value:
        return False
    kinds = [step.get("type") for step in steps if type(step) is dict]
    return value.get("object") == "interaction" or any(kind in ("model_output", "function_call") for kind in kinds)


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
    for key in filter(record.__contains__, _PART_KEYS):
        value = record[key]
        if value is None or (whole_reply and key == "output"):
            continue
        if type(value) is list:
            if _is_part(key, value, beside_others=bool(parts or path) or "prompt" in record):
                parts.append(((*path, key), value))
        elif is_message(value):
            parts.append(((*path, key), value))
        elif type(value) is dict and len(path) < 3:
            parts += conversation_parts(value, (*path, key))
    return [*parts, (path, record)] if whole_reply else parts


def _is_part(key: str, entries: list[Any], *, beside_others: bool) -> bool:
    if is_conversation(entries):
        return True
    if not entries:
        return False
    first = entries[0] if type(entries[0]) is dict else {}
    is_typed = type(first.get("type")) is str
    if is_reply(first) or (is_typed and beside_others and key in _ITEM_LISTS):
        return True
    return (is_typed or key in (*_ITEM_LISTS, "response")) and any(map(is_message, entries))


def _calls_in(value: Any) -> Iterator[Any]:
    """Whatever inside the value looks like a tool call."""
    stack = [value]
    while stack:
        item = stack.pop()
        if type(item) is list:
            stack += item
        elif type(item) is dict and _looks_like_call(item):
            yield item
        elif type(item) is dict:
            for key, inner in item.items():
                if type(inner) is list and _lists_calls(key):
                    yield from inner
                elif key in CALL_KEYS and type(inner) is dict and "name" in inner and len(inner) > 1:
                    yield inner
                elif type(inner) in (list, dict) and not str(key).lower().startswith(_ANSWER_KEYS):
                    stack.append(inner)


def _lists_calls(key: Any) -> bool:
    return key in CALL_KEYS or (str(key).endswith("_tool_calls") and not key.startswith(_ANSWER_KEYS))


def _looks_like_call(item: dict[str, Any]) -> bool:
    kind = item.get("type")
    if type(kind) is str and kind.endswith(_CALL_TYPES):
        return True
    if any(key in item for key in _TOOL_KEYS):
        return any(key in item for key in _ARGS_KEYS)
    if "name" not in item:
        return "action" in item and "action_input" in item
    # A list of `args` is a command line, as in the settings of a server.
    return type(first_of(item, "args", "input")) is dict or type(item.get("arguments")) in (dict, str)


def holds_calls(value: Any) -> bool:
    """Whether anything inside the value looks like a tool call."""
    return any(True for _ in _calls_in(value))


def _repeats(found: Any, read: Sequence[ToolCall]) -> bool:
    if type(found) is not dict:
        return any(call.tool == found for call in read)
    named = found["function"] if type(found.get("function")) is dict else found
    copy = set_args(ToolCall(first_of(named, *_TOOL_KEYS, "name")), first_of(named, *_ARGS_KEYS))
    return any(call.tool == copy.tool and call.args == copy.args for call in read)


def unread_fields(fields: dict[str, Any], place: Location, read: Sequence[ToolCall]) -> list[str]:
    """A warning for each of a record's other fields that holds calls, or messages in an unknown shape."""
    spots = unread_calls(fields, place, read)
    for key in "messages", "contents":
        if type(entries := fields.get(key)) is list and any(type(entry) in (dict, list) for entry in entries):
            spots.append(blind_spot(f"the entries of `{key}` are no known kind of message", place.child(key)))
    return spots


def unread_calls(fields: dict[str, Any], place: Location | None = None, read: Sequence[ToolCall] = ()) -> list[str]:
    """A warning for each of these fields, which no reader takes calls from, that holds others than those `read`."""
    spots: list[str] = []
    for key, value in fields.items():
        if (
            value
            and type(value) in (list, dict)
            and not all(_repeats(found, read) for found in _calls_in({key: value}))
        ):
            why = f"`{key}` holds what look like tool calls, which were not read"
            spots.append(blind_spot(why, place and place.child(key)))
    return spots
