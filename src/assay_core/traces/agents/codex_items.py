"""What Codex reports having done, as calls under the names that its model uses for the same tools."""

from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.items import result_value
from assay_core.traces.fields import first_of

_NOT_CALLS = ("message", "reasoning", "plan", "todolist", "error", "compaction", "reviewmode", "prompt")
_SHELL_FLAGS = ("-c", "-lc", "-Command")


def kind_of(item: dict[str, Any]) -> str:
    """The item's type, which is `CommandExecution` in a rollout and `command_execution` elsewhere."""
    return str(first_of(item, "type", "item_type")).replace("_", "").lower()


def outcome_of(item: dict[str, Any]) -> bool | None:
    """Whether the activity failed."""
    if type(item.get("exit_code")) is int:
        return bool(item["exit_code"])
    if type(item.get("success")) is bool:
        return not item["success"]
    result = item["result"] if type(item.get("result")) is dict else {}
    if item.get("error") or "Err" in result or (result.get("Ok") or result).get("isError"):
        return True
    return {"failed": True, "declined": True, "completed": False}.get(str(item.get("status")).lower())


def add_activity(
    conversation: EpisodeBuilder, item: dict[str, Any], place: Location, started: ToolCall | None
) -> ToolCall | None:
    """Add the item as a call, or bring up to date the call that its start was."""
    kind = kind_of(item)
    if kind.endswith(_NOT_CALLS):
        return None
    if (found := _tool_and_args(kind, item)) is None:
        conversation.warn(f"an item of the type `{item.get('type')}` may be a tool call, and was not read")
        return None
    if started is None:
        conversation.end_reply()
        started = conversation.call(*found, item.get("id"), place, server=item.get("server"))
        conversation.settle(None, None)
    elif type(found[1]) is dict:
        started.args = found[1]
    if item.get("status") != "in_progress":
        result = first_of(item, "aggregated_output", "stdout", "result", "error")
        if type(result) is dict and "content" in result:
            result = result_value(result["content"])
        started.result, started.is_error = result, outcome_of(item)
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
    if kind.endswith("toolcall"):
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
