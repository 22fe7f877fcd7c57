"""The typed items of OpenAI's Responses API that are not messages."""

from collections.abc import Callable
from typing import Any

from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.fields import first_of
from assay_core.traces.results import either, error_flag, unwrap
from assay_core.traces.shapes import OPEN_CALLS, SETTLED_CALLS

PartReader = Callable[[EpisodeBuilder, dict[str, Any]], None]

_NAMED = ("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request")
# The OpenAI Agents SDK records no failure. These are its words to the model instead.
_AGENTS_SDK_FAILURES = ("An error occurred while running the tool", "Tool execution was not approved")
_NOT_ARGS = frozenset(
    {"type", "id", "call_id", "status", "results", "result", "outputs", "output", "error"}
    | {"execution", "caller", "created_by", "fingerprint", "signature", "index"}
)


def _call_id(item: dict[str, Any]) -> Any:
    # A search that the server ran has no `call_id`, and its two items have different ids.
    if item["type"].startswith("tool_search_") and "execution" in item:
        return item.get("call_id")
    return first_of(item, "call_id", "id")


def _args(item: dict[str, Any]) -> Any:
    args = first_of(item, "arguments", "action", "actions", "operation")
    if item["type"] in _NAMED:
        unfinished = item.get("status") in ("in_progress", "incomplete")
        return None if unfinished and args == "" else args
    if args is not None and (type(args) is not str or "arguments" in item):
        return args
    own = {key: value for key, value in item.items() if key not in _NOT_ARGS and value is not None}
    # The clock alone takes none. Any other call without them has not recorded them.
    return own if own or item["type"] == "clock_call" else None


def open_call(conversation: EpisodeBuilder, item: dict[str, Any]) -> None:
    kind = item["type"]
    tool = item.get("name") if kind in _NAMED else item.get("name") or kind
    server = first_of(item, "server_label", "namespace")
    call = conversation.call(tool, _args(item), _call_id(item), server=server)
    if kind == "custom_tool_call":
        call.args = item.get("input")


def settled_call(conversation: EpisodeBuilder, item: dict[str, Any]) -> None:
    value = first_of(item, "output", "results", "result", "outputs", "error")
    failed = either(error_flag(item), False if item.get("status") == "completed" else None)
    request = item.get("approval_request_id")
    if request is not None and any(call.id == request for call in conversation.calls):
        conversation.result(request, value, failed)
    else:
        open_call(conversation, item)
        # Gemini has a `file_search_call` too, without a status, whose result follows.
        if "status" in item or value is not None:
            conversation.settle(value, failed)


def _output(conversation: EpisodeBuilder, item: dict[str, Any]) -> None:
    # `completed` says that the item is whole, not that the tool worked. A patch's status alone says that.
    failed = error_flag(item)
    value = first_of(item, "output", "result", "tools")
    if item["type"] == "apply_patch_call_output":
        failed = item.get("status") != "completed"
    elif item["type"] == "shell_call_output" and type(value) is list:
        failed = any((each.get("outcome") or {}).get("exit_code") != 0 for each in value)
    elif type(value) is str and value.startswith(_AGENTS_SDK_FAILURES):
        failed = True
    conversation.offer(item.get("tools"))
    conversation.result(_call_id(item), *unwrap(value, failed))


def _approval_request(conversation: EpisodeBuilder, item: dict[str, Any]) -> None:
    open_call(conversation, item)
    # The run is paused until the model's next reply.
    conversation.complete = False


def _approval_response(conversation: EpisodeBuilder, item: dict[str, Any]) -> None:
    if not item.get("approve"):
        conversation.result(item.get("approval_request_id"), item.get("reason"), True)


def offer(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    conversation.offer(part.get("tools"), first_of(part, "server_label", "mcp_server_name"))


def _stands_for_history(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    conversation.warn(f"a part of the type `{part['type']}` stands for history that is not recorded here")


def think(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    conversation.think(reasoning_of(part))


def pass_over(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    """For a part that is known to hold neither a call nor the agent's words."""


ITEMS: dict[str, PartReader] = {
    **dict.fromkeys((*OPEN_CALLS, "program"), open_call),
    **dict.fromkeys(SETTLED_CALLS, settled_call),
    **{f"{kind}_output": _output for kind in OPEN_CALLS if kind != "tool_search_call"},
    **dict.fromkeys(("tool_search_output", "program_output"), _output),
    "mcp_approval_request": _approval_request,
    "mcp_approval_response": _approval_response,
    **dict.fromkeys(("mcp_list_tools", "additional_tools", "configuration_update"), offer),
    **dict.fromkeys(("item_reference", "compaction"), _stands_for_history),
    "reasoning": think,
    **dict.fromkeys(("reasoning_deadline", "current_time_reminder", "compaction_trigger", "keepalive"), pass_over),
}


def reasoning_of(block: dict[str, Any]) -> str:
    """The text of a block or item of reasoning. One that is encrypted has none."""
    keys = ("thinking", "reasoning", "text", "summary", "content", "reasoningText", "reasoning_content")
    parts = [block.get(key) for key in keys]
    listed = [entry for part in parts for entry in (part if type(part) is list else [part])]
    texts = [entry.get("text") if type(entry) is dict else entry for entry in listed]
    return "\n".join(text for text in texts if type(text) is str)
