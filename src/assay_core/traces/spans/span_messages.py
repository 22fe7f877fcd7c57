"""The messages that a span records, in the shapes that the message reader knows."""

from collections.abc import Iterator
from typing import Any, Literal

from assay_core.model.episode import Message
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.parsing.reprs import from_repr
from assay_core.traces.fields import first_of
from assay_core.traces.shapes import is_message, is_reply
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import REDACTED, in_order, listed, object_in, recorded

Side = Literal["input", "output"]

_SPEAKERS = {"input": "user", "output": "assistant"}
_PLAIN_KEYS = {"role", "content"}
_PLAIN_ROLES = ("system", "user", "assistant")
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
# Where a request, a reply or the wrapper of a traced function keeps its messages.
_HOLDERS = {
    "input": ("messages", "contents", "input", "prompt", "prompts", "inputs", "kwargs"),
    "output": ("generations", "message", "messages", "output", "outputs"),
}


def copies(span: Span, side: Side) -> Iterator[list[Any]]:
    """Each copy of one side's messages that the span keeps under a convention. Most spans have one, or none."""
    attributes = _with_events(span)
    keys = [f"gen_ai.{side}.messages"]
    if side == "input":
        keys.append("ai.prompt.messages")
    if (given := recorded(attributes, *keys)) is not None:
        yield _whole_list(given)
    for prefix in f"llm.{side}_messages", "gen_ai.prompt" if side == "input" else "gen_ai.completion":
        if entries := listed(attributes, prefix):
            yield _without_retelling([_unflattened(entry.get("message", entry), side) for entry in entries])
        elif (text := recorded(attributes, prefix)) and type(text) is str:
            yield messages_in(text, side) or [_said(side, text)]
    if from_events := _from_events(span, side):
        yield from_events
    yield from _vendor_inputs(attributes) if side == "input" else _vendor_outputs(attributes)


def instructions_of(span: Span) -> list[Message]:
    """The instructions that a request has apart from its messages."""
    given = recorded(_with_events(span), "gen_ai.system_instructions")
    if type(parts := parse_if_json(given)) is list:
        texts = [first_of(part, "content", "text") if type(part) is dict else part for part in parts]
        given = "\n".join(text for text in texts if type(text) is str)
    return [Message("system", as_text(given))] if given else []


def messages_in(given: Any, side: Side) -> list[Any] | None:
    """The messages in a request, a reply or a framework's state; None if it is none of them."""
    value = parse_if_json(given)
    if type(value) is dict:
        if is_message(value) or is_reply(value):
            return [value]
        if value.get("type") in ("Generation", "GenerationChunk"):
            return [_said(side, value["text"])]
        holder = next((key for key in _HOLDERS[side] if value.get(key)), None)
        return None if holder is None else messages_in(value[holder], side)
    if type(value) is not list:
        return [_said(side, as_text(value))] if value not in (None, "") else None
    if value and all(type(entry) is dict and "toolName" in entry for entry in value):
        return [_said(side, [call | {"type": "tool-call"} for call in value])]
    parts = [messages_in(entry, side) if type(entry) in (dict, list) else None for entry in value]
    if not any(parts):
        return None
    return [message for part, entry in zip(parts, value, strict=True) for message in part or [entry]]


def _with_events(span: Span) -> dict[str, Any]:
    attributes = span.attributes
    for _, about in span.events:
        attributes = about | attributes
    return attributes


def _said(side: Side, content: Any) -> dict[str, Any]:
    return {"role": _SPEAKERS[side], "content": content}


def _whole_list(given: Any) -> list[Any]:
    messages = parse_if_json(given)
    if type(messages) is not list:
        raise ValueError("they are not a whole JSON list")
    return messages


def _vendor_inputs(attributes: dict[str, Any]) -> Iterator[list[Any]]:
    if contents := object_in(attributes.get("gcp.vertex.agent.llm_request")).get("contents"):
        yield [{"role": "model"} | message for message in contents]


def _vendor_outputs(attributes: dict[str, Any]) -> Iterator[list[Any]]:
    vertex = object_in(attributes.get("gcp.vertex.agent.llm_response"))
    if vertex.get("content"):
        yield [{"role": "model", "finish_reason": vertex.get("finish_reason")} | vertex["content"]]
    text = first_of(attributes, "ai.response.text", "ai.response.object")
    calls = _whole_list(attributes.get("ai.response.toolCalls") or [])
    if text is not None or calls:
        blocks = [{"type": "reasoning", "text": attributes.get("ai.response.reasoning") or ""}]
        blocks.append({"type": "text", "text": as_text(text or "")})
        yield [_said("output", blocks + [call | {"type": "tool-call"} for call in calls])]
    if (text := attributes.get("gen_ai.output")) is not None:
        asked = parse_if_json(text)
        if type(asked) is list and all(type(call) is dict and "tool.name" in call for call in asked):
            calls = [{"name": call["tool.name"], "args": call.get("tool.args")} for call in asked]
            yield [{"role": "assistant", "tool_calls": calls}]
        else:
            yield [_said("output", as_text(text))]


def _from_events(span: Span, side: Side) -> list[Any]:
    messages = []
    for name, about in span.events:
        body = object_in(about.get("gen_ai.event.content")) or about
        if side == "input" and name in _EVENT_ROLES:
            messages.append(_event_message(_EVENT_ROLES[name], body, recorded(body, "content")))
        elif side == "output" and name == "gen_ai.choice":
            messages.append(_event_message("assistant", body, recorded(body, "message", "content")))
    return [message for message in messages if message.get("content") is not None or message.get("tool_calls")]


def _event_message(role: str, body: dict[str, Any], given: Any) -> dict[str, Any]:
    message = {"role": role, "finish_reason": body.get("finish_reason"), "tool_call_id": body.get("id")}
    content = parse_if_json(given)
    if role != "tool" and type(content) is dict and ("tool_calls" in content or "content" in content):
        return content | message
    are_blocks = type(content) is list and all(type(block) is dict for block in content)
    if not are_blocks and given is not None:
        content = as_text(given)
    return message | {"content": content, "tool_calls": parse_if_json(body.get("tool_calls"))}


def _unflattened(flat: dict[str, Any], side: Side) -> dict[str, Any]:
    # Most messages are plain text, which the message reader has a short way for.
    if flat.keys() == _PLAIN_KEYS and flat["role"] in _PLAIN_ROLES and type(recorded(flat, "content")) is str:
        return flat
    blocks = [_flat_block(part) for part in in_order(flat.get("contents"))]
    content = recorded(flat, "content")
    calls = [_flat_call(call) for call in in_order(flat.get("tool_calls"))]
    if flat.get("function_call_name"):
        calls.append({"name": flat["function_call_name"], "args": flat.get("function_call_arguments_json")})
    # Some instrumentations list a call both among the contents and beside them.
    blocks = [block for block in blocks if block.get("type") != "tool_use" or not calls]
    if content is not None and not _parted(blocks)[0]:
        blocks.insert(0, {"type": "text", "text": as_text(content)})
    role = flat.get("role") or _SPEAKERS[side]
    if flat.get("tool_call_id"):
        role = "tool"
    if role == "tool":
        text, others = _parted(blocks)
        response = text if blocks else REDACTED
        blocks = [{"type": "tool_call_response", "id": flat.get("tool_call_id"), "response": response}, *others]
    message = {key: flat[key] for key in ("tool_call_id", "function_call", "finish_reason") if key in flat}
    return message | {"role": role, "content": blocks or None, "tool_calls": calls}


def _parted(blocks: list[dict[str, Any]]) -> tuple[str, list[dict[str, Any]]]:
    """The text of these blocks, and those that are not text."""
    text = "\n".join(block.get("text", "") for block in blocks if block.get("type") == "text")
    return text, [block for block in blocks if block.get("type") != "text"]


def _without_retelling(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """smolagents retells calls and results as text. The results of one reply are run together, and cannot be parted."""
    plain = []
    calls: list[dict[str, Any]] = []
    for message in messages:
        if message["role"] not in ("tool-call", "tool-response"):
            plain.append(message)
            continue
        text, others = _parted(message["content"] or [])
        if others:
            plain.append({"role": "user", "content": others})
        if message["role"] == "tool-call":
            retold = from_repr(text.removeprefix("Calling tools:")) or []
            calls = [call for call in retold if call["function"]["name"] != "python_interpreter"]
            plain.append({"role": "assistant", "tool_calls": calls})
        elif len(calls) == 1 and text.startswith("Observation:\n"):
            plain.append({"role": "tool", "tool_call_id": calls.pop()["id"], "content": text.partition("\n")[2]})
    return plain


def _flat_block(part: dict[str, Any]) -> dict[str, Any]:
    block: dict[str, Any] = part.get("message_content", part)
    if "tool_call" in part:
        return {"type": "tool_use", "id": part["tool_call"].get("id")} | _flat_call(part)
    if block.get("type", "text") == "text" and block.keys() <= {"type", "text", "id", "signature"}:
        return {"type": "text", "text": as_text(recorded(block, "text") or "")}
    return block


def _flat_call(entry: dict[str, Any]) -> dict[str, Any]:
    call = entry.get("tool_call", entry)
    function = call.get("function") or call
    return {"id": call.get("id"), "name": function.get("name"), "arguments": recorded(function, "arguments", "args")}
