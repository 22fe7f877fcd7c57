"""What Codex reports having done, as calls under the names that its model uses for the same tools."""

from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.fields import first_of
from assay_core.traces.results import either, error_flag, unwrap

# The events that report an activity, and the type of item that the same activity has.
ACTIVITY_EVENTS = {
    **dict.fromkeys(("exec_command_begin", "exec_command_end"), "command_execution"),
    **dict.fromkeys(("patch_apply_begin", "patch_apply_end"), "file_change"),
    **dict.fromkeys(("mcp_tool_call_begin", "mcp_tool_call_end"), "mcp_tool_call"),
    **dict.fromkeys(("dynamic_tool_call_request", "dynamic_tool_call_response"), "dynamic_tool_call"),
    "web_search_end": "web_search",
    "image_generation_end": "image_generation",
    "view_image_tool_call": "image_view",
}
# The events of Codex 0.169 that hold no call which its items and activities lack.
PLAIN_EVENTS = frozenset({
    "agent_message", "agent_message_delta", "agent_message_content_delta", "agent_reasoning", "agent_reasoning_delta",
    "agent_reasoning_raw_content", "agent_reasoning_section_break", "reasoning_content_delta", "plan_update",
    "reasoning_raw_content_delta", "plan_delta", "raw_response_item", "raw_response_completed", "turn_diff",
    "session_configured", "thread_settings_applied", "thread_goal_updated", "thread_name_updated", "undo_started",
    "undo_completed", "thread_queue_changed", "thread_rolled_back", "context_compacted", "shutdown_complete",
    "entered_review_mode", "exited_review_mode", "environment_connected", "environment_disconnected", "warning",
    "stream_error", "background_event", "deprecation_notice", "model_reroute", "model_verification", "hook_started",
    "hook_completed", "turn_moderation_metadata", "safety_buffering", "guardian_assessment", "guardian_warning",
    "mcp_startup_update", "mcp_startup_complete", "mcp_tool_call_progress", "exec_command_output_delta",
    "terminal_interaction", "patch_apply_updated", "web_search_begin", "image_generation_begin", "request_user_input",
    "exec_approval_request", "apply_patch_approval_request", "request_permissions", "elicitation_request",
    "elicitation_abandoned", "collab_agent_interaction_begin", "collab_agent_interaction_end", "collab_waiting_begin",
    "collab_waiting_end", "collab_close_begin", "collab_close_end", "collab_resume_begin", "collab_resume_end",
})  # fmt: skip
_NOT_CALLS = (
    *("plan", "todolist", "error", "hookprompt", "sleep", "functioncalloutput"),
    *("contextcompaction", "enteredreviewmode", "exitedreviewmode"),
)
_NAMED_CALLS = ("mcptoolcall", "dynamictoolcall", "collabtoolcall", "collabagenttoolcall")
_BLOCKS = ("text", "image", "localimage", "audio", "localaudio", "skill", "mention")
_SHELL_FLAGS = ("-c", "-lc", "-Command")


def kind_of(item: dict[str, Any]) -> str:
    """The item's type, which is `CommandExecution` in a rollout and `command_execution` elsewhere."""
    return str(first_of(item, "type", "item_type")).replace("_", "").lower()


def item_of(event: dict[str, Any]) -> dict[str, Any]:
    """The activity that one of the `ACTIVITY_EVENTS` reports, as an item."""
    about = {"type": ACTIVITY_EVENTS[event["type"]], "id": first_of(event, "call_id", "callId")}
    return event | (event.get("invocation") or {}) | about


def text_of(conversation: EpisodeBuilder, message: dict[str, Any], place: Location) -> str:
    """The text in the `content` of a message that Codex reports."""
    texts = []
    for index, block in enumerate(message.get("content") or ()):
        if kind_of(block) not in _BLOCKS:
            conversation.warn(f"a block of the type `{block.get('type')}` was not read", place.child("content", index))
        texts.append(block.get("text") or "")
    return "".join(texts)


def outcome_of(item: dict[str, Any]) -> bool | None:
    """Whether the activity failed."""
    if type(item.get("exit_code")) is int:
        return bool(item["exit_code"])
    result = item["result"] if type(item.get("result")) is dict else {}
    if "Err" in result:
        return True
    completed = False if item.get("status") == "completed" else None
    return either(error_flag(item), error_flag(result.get("Ok") or result), completed)


def add_activity(
    conversation: EpisodeBuilder, item: dict[str, Any], place: Location, started: ToolCall | None
) -> ToolCall | None:
    """Add the item as a call, or bring up to date the call that its start was."""
    kind = kind_of(item)
    if kind in _NOT_CALLS:
        return None
    if (found := _tool_and_args(kind, item)) is None:
        conversation.warn(f"an item of the type `{item.get('type')}` was not read", place)
        return None
    if started is None:
        conversation.end_reply()
        started = conversation.call(*found, item.get("id"), place, server=first_of(item, "server", "namespace"))
        conversation.settle(None, None)
    elif type(found[1]) is dict:
        started.args = found[1]
    if item.get("status") != "in_progress":
        result = first_of(item, "aggregated_output", "stdout", "result", "error")
        if type(result) is dict and "Ok" in result:
            result = result["Ok"]
        started.result, started.is_error = unwrap(result, outcome_of(item))
    return started


def _tool_and_args(kind: str, item: dict[str, Any]) -> tuple[Any, Any] | None:
    if kind == "commandexecution":
        command = item.get("command")
        return "exec_command", None if command is None else {"cmd": _script(command)}
    if kind == "filechange":
        return "apply_patch", {"changes": item.get("changes")}
    if kind == "websearch":
        return "web_search_call", item.get("action") or {"query": item.get("query")}
    if kind == "imageview":
        return "view_image", {"path": item.get("path")}
    if kind == "imagegeneration":
        return "image_generation_call", {"revised_prompt": item.get("revised_prompt")}
    if kind in _NAMED_CALLS:
        return first_of(item, "tool", "name"), item.get("arguments")
    return None


def _script(command: Any) -> str:
    """The command as the model wrote it, without the shell that Codex wraps it in."""
    import shlex

    words = parse_if_json(command)
    if type(words) is not list:
        try:
            words = shlex.split(command)
        except ValueError:
            words = []
    if len(words) == 3 and words[1] in _SHELL_FLAGS and words[0].removesuffix(".exe").endswith(("sh", "shell")):
        return str(words[2])
    return command if type(command) is str else shlex.join(words)
