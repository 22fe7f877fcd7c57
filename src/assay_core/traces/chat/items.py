"""The typed items of OpenAI's Responses API that are not messages."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.fields import first_of
from assay_core.traces.shapes import holds_calls

_ARGS = ("arguments", "action", "actions", "operation")
_NOT_ARGS = ("type", "id", "call_id", "status", "results", "result", "outputs", "output", "error")
_RUN_BY_CLIENT = (
    *("function_call", "custom_tool_call", "computer_call"),
    *("local_shell_call", "shell_call", "apply_patch_call", "tool_search_call"),
)


def is_call_item(kind: str) -> bool:
    return kind.endswith("_call")


def add_item(conversation: EpisodeBuilder, item: dict[str, Any], place: Location, index: int | None) -> None:
    kind = item["type"]
    if is_call_item(kind):
        _call(conversation, item, place, index)
    elif kind.endswith("_output"):
        failed = True if item.get("status") == "failed" else None
        conversation.result(first_of(item, "call_id", "id"), result_value(item.get("output")), failed)
    elif kind == "mcp_list_tools":
        conversation.offer(item.get("tools"), item.get("server_label"))
    elif kind == "mcp_approval_request":
        conversation.warn(f"`{item.get('name')}` was put up for approval; it counts only if it then ran")
    elif kind in ("item_reference", "compaction"):
        conversation.warn(f"an `{kind}` item stands for history that is not recorded, so calls may be missing")
    elif kind == "reasoning":
        conversation.think(reasoning_of(item))
    elif "tool" in kind or holds_calls(item):
        conversation.warn(f"an item of the type `{kind}` may be a tool call, and was not read")


def _call(conversation: EpisodeBuilder, item: dict[str, Any], place: Location, index: int | None) -> None:
    kind, args = item["type"], first_of(item, *_ARGS)
    named = kind in ("function_call", "custom_tool_call", "mcp_call")
    if args is None and not named:
        args = {key: value for key, value in item.items() if key not in _NOT_ARGS and value is not None} or None
    tool = item.get("name") if named else item.get("name") or kind
    server = first_of(item, "server_label", "namespace")
    call = conversation.call(tool, args, first_of(item, "call_id", "id"), place, index, server=server)
    if kind == "custom_tool_call":
        call.args = item.get("input")
    elif kind not in _RUN_BY_CLIENT:
        failed = {"failed": True, "completed": False}.get(item.get("status") or "")
        value = first_of(item, "output", "results", "result", "outputs", "error")
        conversation.settle(value, True if item.get("error") else failed)


def reasoning_of(block: dict[str, Any]) -> str:
    """The text of a block or item of reasoning. One that is encrypted has none."""
    parts = [block.get(key) for key in ("thinking", "reasoning", "text", "summary", "content")]
    listed = [entry for part in parts for entry in (part if type(part) is list else [part])]
    texts = [entry.get("text") if type(entry) is dict else entry for entry in listed]
    return "\n".join(text for text in texts if type(text) is str)


def result_value(content: Any) -> Any:
    """A result that is only text blocks as its text. One with no content did arrive, so it is not None."""
    if type(content) is list and content:
        texts = [block.get("text") if _is_text(block) else None for block in content]
        if all(type(text) is str for text in texts):
            return "\n".join(map(str, texts))
    return "" if content is None else content


def _is_text(block: Any) -> bool:
    return type(block) is dict and (block.get("type") in ("text", "input_text", "output_text") or len(block) == 1)
