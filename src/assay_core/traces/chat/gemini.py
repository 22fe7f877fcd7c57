"""Gemini's parts and hosted tools. Its API writes field names in camel case, and its Python SDK in snake case."""

import re
from functools import cache
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat import blocks
from assay_core.traces.chat.items import PartReader, pass_over, think
from assay_core.traces.endings import name_of
from assay_core.traces.results import Outcome, error_flag, unwrap

_HOSTED_NAMES = {"google_search_web": "google_search", "google_search_image": "google_search"}
_HOSTED_STEPS = ("code_execution", "google_maps", "google_search", "processing", "retrieval", "url_context")
_BESIDE_CONTENT = (
    *("thought", "thoughtSignature", "inlineData", "fileData", "mediaResolution", "mediaProcessing"),
    *("audioTranscription", "partMetadata", "videoMetadata", "speechMetadata", "documentMetadata"),
    *("spreadsheetMetadata", "audioMetadata", "imageMetadata"),
)


@cache
def _snake(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def field(holder: dict[str, Any], name: str) -> Any:
    """The field with this camel-case name, under either spelling."""
    value = holder.get(name)
    return holder.get(_snake(name)) if value is None else value


def _function_call(conversation: EpisodeBuilder, call: dict[str, Any]) -> None:
    if not call.get("name") and call.get("args") is None:
        # A later piece of a call whose arguments are streamed. They are not put together, so they stay unknown.
        if not conversation.calls:
            conversation.warn("a piece of a function call follows no call")
        return
    args = call.get("args")
    if args is None and not field(call, "willContinue") and not field(call, "partialArgs"):
        args = call.get("arguments", {})
    conversation.call(call.get("name"), args, call.get("id"))


def outcome_of_response(answer: dict[str, Any], failed: bool | None = None) -> Outcome:
    value = answer.get("response")
    # The API reserves `output` and `error` in the response; its SDKs write `result` too.
    if type(value) is dict and value.get("error"):
        failed = True
    elif type(value) is dict and len(value) == 1 and value.keys() <= {"output", "result"}:
        (value,) = value.values()
    return unwrap(value, failed)


def _function_response(conversation: EpisodeBuilder, answer: dict[str, Any]) -> None:
    step = _step_by_name(conversation.calls, answer)
    if step is None:
        conversation.result(answer.get("id"), *outcome_of_response(answer))
    else:
        conversation.end_reply()
        conversation.settle(*outcome_of_response(answer), step=step)


def _step_by_name(calls: list[ToolCall], answer: dict[str, Any]) -> int | None:
    """Without ids, only its name says which call of the latest reply a response answers."""
    if not calls:
        return None
    first = len(calls) - 1 if calls[-1].group is None else calls[-1].group
    for step in range(first, len(calls)):
        call = calls[step]
        if call.result is None and call.tool == answer.get("name") and not (call.id and answer.get("id")):
            return step
    return None


def _code(conversation: EpisodeBuilder, code: dict[str, Any]) -> None:
    args = {"language": name_of(code.get("language")), "code": code.get("code")}
    conversation.call("code_execution", args, code.get("id"))


def _code_result(conversation: EpisodeBuilder, answer: dict[str, Any]) -> None:
    calls = conversation.calls
    if calls and calls[-1].tool == "code_execution" and calls[-1].result is None:
        conversation.settle(answer.get("output") or "", error_flag(answer))
    else:
        conversation.result(answer.get("id"), answer.get("output") or "", error_flag(answer))


def _hosted_call(conversation: EpisodeBuilder, call: dict[str, Any]) -> None:
    kind = name_of(field(call, "toolType") or "").lower()
    tool = field(call, "toolName") or _HOSTED_NAMES.get(kind, kind)
    conversation.call(tool, call.get("args"), call.get("id"))


def _hosted_result(conversation: EpisodeBuilder, answer: dict[str, Any]) -> None:
    conversation.result(answer.get("id"), answer.get("response"))


_PARTS: dict[str, PartReader] = {
    "functionCall": _function_call,
    "functionResponse": _function_response,
    "executableCode": _code,
    "codeExecutionResult": _code_result,
    "toolCall": _hosted_call,
    "toolResponse": _hosted_result,
    **dict.fromkeys(_BESIDE_CONTENT, pass_over),
}
GEMINI_PARTS = _PARTS | {_snake(name): reader for name, reader in _PARTS.items()}


def _hosted_step(conversation: EpisodeBuilder, step: dict[str, Any]) -> None:
    conversation.call(step["type"].removesuffix("_call"), step.get("arguments"), step.get("id"))


GEMINI_CALL_READERS = (_function_call, _code, _hosted_call, _hosted_step)
# The steps of the Interactions API. Its other calls have the types and fields of OpenAI's.
GEMINI_STEPS: dict[str, PartReader] = {
    **{f"{tool}_call": _hosted_step for tool in _HOSTED_STEPS},
    **{f"{tool}_result": blocks.result for tool in (*_HOSTED_STEPS, "function", "mcp_server_tool", "tool_search")},
    "file_search_result": blocks.result,
    "mcp_server_tool_call": blocks.call,
    "thought": think,
}


def hosted_calls(candidate: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """Tool, arguments and result of each hosted call that shows only in what Gemini says about a reply."""
    found: list[tuple[str, Any, Any]] = []
    grounding = field(candidate, "groundingMetadata") or {}
    chunks = field(grounding, "groundingChunks") or []
    searches = (field(grounding, "webSearchQueries") or []) + (field(grounding, "imageSearchQueries") or [])
    sources = (
        ("google_search", "web", searches),
        ("file_search", "retrievedContext", field(grounding, "retrievalQueries")),
        ("google_maps", "maps", None),
    )
    for tool, source, queries in sources:
        hits = [hit for chunk in chunks if (hit := field(chunk, source))]
        if queries or hits:
            found.append((tool, {"queries": queries} if queries else None, hits or None))
    if pages := field(field(candidate, "urlContextMetadata") or {}, "urlMetadata"):
        found.append(("url_context", {"urls": [field(page, "retrievedUrl") for page in pages]}, None))
    return found


def hosted_parts(content: dict[str, Any]) -> bool:
    """Whether a reply shows its hosted calls as parts, so that what Gemini says about it only repeats them."""
    return any(type(part) is dict and field(part, "toolCall") for part in content.get("parts") or ())
