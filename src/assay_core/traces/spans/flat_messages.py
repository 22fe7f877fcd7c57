"""Messages that are spread over numbered attributes, such as `llm.input_messages.0.message.role`."""

from collections import deque
from typing import Any, NamedTuple

from assay_core.parsing.json import as_text
from assay_core.parsing.reprs import from_repr
from assay_core.traces.spans.values import REDACTED, in_order, nested, recorded, under, whole_list

# Enough for the inputs and outputs of a few agents that take turns.
_KEPT_LISTS = 8
_PLAIN_KEYS = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})


class _Known(NamedTuple):
    """Some attributes, and the messages in them by their numbers."""

    attributes: dict[str, Any]
    messages: dict[str, dict[str, Any]]


class FlatMessages:
    """Puts the messages of a trace's spans together. An input repeats an earlier one, so only its end is new work."""

    def __init__(self) -> None:
        self._latest: deque[_Known] = deque(maxlen=_KEPT_LISTS)

    def read(self, attributes: dict[str, Any], prefix: str, speaker: str) -> list[dict[str, Any]]:
        """The messages under the prefix. One without a role is the `speaker`'s."""
        if (entries := whole_list(attributes, prefix)) is not None:
            messages = [_unflattened(entry, speaker) for entry in entries]
        else:
            messages = in_order(self._by_number(under(attributes, prefix), prefix, speaker))
        return _without_retelling(messages)

    def _by_number(self, flat: dict[str, Any], prefix: str, speaker: str) -> dict[str, dict[str, Any]]:
        known = next((each for each in self._latest if each.attributes.items() <= flat.items()), _Known({}, {}))
        rest = {key: value for key, value in flat.items() if key not in known.attributes}
        entries = nested(rest, prefix + ".")
        if not known.messages.keys().isdisjoint(entries):
            # A known message has gained a field, so it is another message.
            entries = nested(flat, prefix + ".")
        new = {number: _unflattened(entry, speaker) for number, entry in entries.items() if number.isdigit()}
        messages = known.messages | new
        if messages:
            self._latest.appendleft(_Known(flat, messages))
        return messages


def _unflattened(entry: dict[str, Any], speaker: str) -> dict[str, Any]:
    flat = entry.get("message", entry)
    role = "tool" if flat.get("tool_call_id") else flat.get("role") or speaker
    content = recorded(flat, "content")
    calls = [_flat_call(call) for call in in_order(flat.get("tool_calls"))]
    # Most messages are plain text or calls, which the message reader has a short way for.
    if _PLAIN_KEYS.issuperset(flat):
        text = None if content is None else as_text(content)
        if role == "assistant":
            return {"role": role, "content": text, "tool_calls": calls}
        if role in ("system", "user") and not calls:
            return {"role": role, "content": text}
        if role == "tool" and text is not None and not calls:
            return {"role": role, "content": text, "tool_call_id": flat.get("tool_call_id")}
    if flat.get("function_call_name"):
        calls.append({"name": flat["function_call_name"], "args": flat.get("function_call_arguments_json")})
    message = {key: flat[key] for key in ("tool_call_id", "function_call", "finish_reason") if key in flat}
    blocks = _blocks(flat, has_calls=bool(calls))
    if role == "tool":
        text, others = _parted(blocks)
        response = text if blocks else REDACTED
        blocks = [{"type": "tool_call_response", "id": flat.get("tool_call_id"), "response": response}, *others]
    return message | {"role": role, "content": blocks or None, "tool_calls": calls}


def _blocks(flat: dict[str, Any], *, has_calls: bool) -> list[dict[str, Any]]:
    blocks = [_flat_block(part) for part in in_order(flat.get("contents"))]
    if has_calls:
        # Some instrumentations list a call both among the contents and beside them.
        blocks = [block for block in blocks if block.get("type") != "tool_use"]
    content = recorded(flat, "content")
    if content is not None and not _parted(blocks)[0]:
        blocks.insert(0, {"type": "text", "text": as_text(content)})
    return blocks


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
