"""The content blocks of Anthropic, Bedrock, LangChain, the Vercel AI SDK and the GenAI conventions."""

from typing import Any

from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat.items import PartReader, offer, pass_over, think
from assay_core.traces.fields import first_of
from assay_core.traces.results import Outcome, either, error_flag, unwrap

ID_KEYS = ("tool_use_id", "tool_call_id", "toolCallId", "toolUseId", "call_id", "id")
_VALUE_KEYS = ("content", "response", "result", "output", "server_tool_call_response")
# A result with no other field has no value that could be in an unknown place.
_BESIDE_A_RESULT = frozenset({*ID_KEYS, *_VALUE_KEYS, "type", "role", "name", "is_error", "status", "cache_control"})
_HOSTED_TOOLS = (
    *("web_search", "web_fetch", "advisor", "tool_search", "mcp"),
    *("code_execution", "bash_code_execution", "text_editor_code_execution"),
)
_MEDIA = (
    *("image", "image_url", "input_image", "audio", "audio_url", "input_audio", "video", "video_url", "input_video"),
    *("file", "input_file", "document", "text-plain", "media", "blob", "uri", "resource", "resource_link"),
    *("search_result", "source", "source-url", "source-document", "container_upload", "computer_screenshot"),
)
_MARKERS = (
    *("redacted_thinking", "redacted-reasoning", "fallback", "reference", "tool_reference", "tool_removal"),
    *("tool-approval-request", "tool-approval-response"),
)


def outcome_in(holder: dict[str, Any], failed: bool | None = None) -> Outcome:
    """The result that a block or a tool's message holds."""
    value = first_of(holder, *_VALUE_KEYS)
    if value is None and holder.keys() <= _BESIDE_A_RESULT:
        value = ""
    elif value is None and type(holder.get("error")) in (str, dict):
        value = holder["error"]
    return unwrap(value, either(failed, error_flag(holder)))


def call(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    args = first_of(block, "input", "arguments", "args", "server_tool_call")
    server = first_of(block, "server_name", "toolset_name")
    conversation.call(first_of(block, "name", "toolName"), args, first_of(block, *ID_KEYS), server=server)


def result(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    conversation.result(first_of(block, *ID_KEYS), *outcome_in(block))


def _anthropic_result(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    status = block.get("status")
    # Anthropic's API defines a result without a flag as a success. Other formats borrow the name of the block.
    worked = "tool_use_id" in block and status in (None, "completed")
    value, failed = outcome_in(block, False if worked else None)
    if type(value) is dict and block["type"] != "tool_result" and value.get("return_code"):
        failed = True
    conversation.result(first_of(block, *ID_KEYS), value, failed, more=status == "running")


def _hosted_call(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    """LangChain gives every call to an MCP server one name, and shows a listing of tools as a call."""
    extras = block.get("extras") or {}
    if block.get("name") == "mcp_list_tools":
        conversation.disown(block.get("id"))
    elif block.get("name") == "remote_mcp":
        if not extras.get("tool_name"):
            conversation.warn("a call to an MCP server does not name its tool")
        tool = extras.get("tool_name") or "remote_mcp"
        args = first_of(block, "args") or extras.get("arguments") or block.get("args")
        conversation.call(tool, args, block.get("id"), server=first_of(extras, "server_label", "server_name"))
    else:
        call(conversation, block)


def _invalid_call(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    call(conversation, block | {"name": block.get("name") or "invalid_tool_call"})


def _addition(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    conversation.offer([(block.get("tool") or {}).get("definition")])


def _refusal(conversation: EpisodeBuilder, block: dict[str, Any]) -> None:
    conversation.refuse(first_of(block, "refusal", "text") or "")


def ui_call(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    """A part of the Vercel AI SDK's UI messages, which is a call and its result in one."""
    fields = part.get("toolInvocation") or part
    tool = fields.get("toolName") or part["type"].removeprefix("tool-")
    conversation.call(tool, first_of(fields, "input", "args", "rawInput"), fields.get("toolCallId"))
    failed = False if fields.get("state") == "output-available" else error_flag(fields)
    outcome = unwrap(first_of(fields, "output", "result", "errorText"), failed)
    # The calls of one step are parallel, so this result does not end the reply.
    conversation.settle(*outcome, step=len(conversation.calls) - 1)


def _next_step(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    conversation.end_reply()


CALL_READERS = (call, ui_call, _hosted_call, _invalid_call)
BLOCKS: dict[str, PartReader] = {
    **dict.fromkeys(("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", "toolCall"), call),
    **dict.fromkeys(("server_tool_call", "server_tool_call_chunk"), _hosted_call),
    **dict.fromkeys(("invalid_tool_call", "tool_call_chunk"), _invalid_call),
    **dict.fromkeys(("tool_result", *[f"{tool}_tool_result" for tool in _HOSTED_TOOLS]), _anthropic_result),
    **dict.fromkeys(("tool-result", "tool_call_result", "tool_call_response"), result),
    **dict.fromkeys(("server_tool_result", "server_tool_call_response", "tool-error"), result),
    **dict.fromkeys(("dynamic-tool", "tool-invocation"), ui_call),
    **dict.fromkeys(("thinking", "reasoning_content", "reasoning_text", "summary_text"), think),
    "refusal": _refusal,
    "mcp_tool_listing": offer,
    "tool_addition": _addition,
    "step-start": _next_step,
    **dict.fromkeys((*_MEDIA, *_MARKERS), pass_over),
}
# Bedrock names a block by its only key.
BEDROCK_BLOCKS: dict[str, PartReader] = {
    "toolUse": call,
    "toolResult": result,
    "reasoningContent": think,
    **dict.fromkeys(("image", "document", "video", "audio", "searchResult", "guardContent", "cachePoint"), pass_over),
    **dict.fromkeys(("toolAddition", "toolRemoval"), pass_over),
}
