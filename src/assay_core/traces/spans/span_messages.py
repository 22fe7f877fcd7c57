"""The messages that a span records, in the shapes that the message reader knows."""

from collections.abc import Iterator
from typing import Any, Literal

from assay_core.model.episode import Message
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.fields import first_of
from assay_core.traces.shapes import holds_calls, is_message, is_reply
from assay_core.traces.spans.flat_messages import FlatMessages
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import field_in, object_in, recorded

Side = Literal["input", "output"]

_SPEAKERS = {"input": "user", "output": "assistant"}
_FLAT_LISTS = {"input": ("llm.input_messages", "gen_ai.prompt"), "output": ("llm.output_messages", "gen_ai.completion")}
_WHOLE_LISTS = {"input": ("gen_ai.input.messages", "ai.prompt.messages"), "output": ("gen_ai.output.messages",)}
_VENDOR_OUTPUTS = (
    *("gcp.vertex.agent.llm_response", "gen_ai.output"),
    *("ai.response.text", "ai.response.object", "ai.response.toolCalls"),
)
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
# Where a request, a reply or the wrapper of a traced function keeps its messages.
_HOLDERS = {
    "input": ("messages", "contents", "input", "prompt", "prompts", "inputs", "kwargs"),
    "output": ("generations", "message", "messages", "output", "outputs"),
}


def input_copies(span: Span, request: Any, flat: FlatMessages) -> list[list[Any]]:
    """Each copy of the input that the span keeps under a convention; failing that, the messages of its `request`."""
    attributes = _with_events(span)
    found = _copies(span, attributes, "input", flat)
    if contents := field_in(attributes.get("gcp.vertex.agent.llm_request"), "contents"):
        found.append([{"role": "model"} | message for message in contents])
    if not found and request is not None and (messages := messages_in(request, "input")):
        found.append(messages)
    return found


def output_copies(span: Span, response: Any, flat: FlatMessages) -> list[list[Any]]:
    """Each copy of the output. The provider's own `response` may have calls that the others leave out."""
    attributes = _with_events(span)
    found = _copies(span, attributes, "output", flat)
    if not attributes.keys().isdisjoint(_VENDOR_OUTPUTS):
        found += _vendor_outputs(attributes)
    if type(response) is dict and is_reply(response):
        # A streamed reply is put together, but keeps the label of its pieces.
        reply = {key: value for key, value in response.items() if value != "chat.completion.chunk"}
        return [[reply], *map(_without_nameless_calls, found)]
    if response is None or (found and type(response) is not dict):
        return found
    messages = messages_in(response, "output")
    if not messages and not found:
        messages = _structured_answer(response)
    return [*found, messages] if messages else found


def _copies(span: Span, attributes: dict[str, Any], side: Side, flat: FlatMessages) -> list[list[Any]]:
    """Most spans have one copy, or none."""
    found = []
    if (given := recorded(attributes, *_WHOLE_LISTS[side])) is not None:
        found.append(_whole_list(given))
    # One search of all the names is quicker than a look at each, and most lists are not there.
    names = " ".join(attributes)
    for prefix in _FLAT_LISTS[side]:
        if prefix not in names:
            continue
        if messages := flat.read(attributes, prefix, _SPEAKERS[side]):
            found.append(messages)
        elif (text := recorded(attributes, prefix)) and type(text) is str:
            found.append(messages_in(text, side) or [_said(side, text)])
    if span.events and (from_events := _from_events(span, side)):
        found.append(from_events)
    return found


def instructions_of(span: Span) -> list[Message]:
    """The instructions that a request has apart from its messages."""
    given = recorded(_with_events(span), "gen_ai.system_instructions")
    if given is None:
        return []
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


def _structured_answer(raw: Any) -> list[Any] | None:
    """An output that a platform has parsed. With nothing nested in it, it has no room for a call's arguments."""
    fields = object_in(raw)
    if not fields or holds_calls(fields) or any(type(v) in (dict, list) for v in fields.values()):
        return None
    return [{"role": "assistant", "content": as_text(raw)}]


def _without_nameless_calls(messages: list[Any]) -> list[Any]:
    """OpenInference keeps only the id of a call that is not a function's. The provider's reply has all of it."""
    kept = []
    for message in messages:
        if message.get("tool_calls"):
            message = message | {"tool_calls": [call for call in message["tool_calls"] if call.get("name", True)]}
        kept.append(message)
    return kept
