"""The chunks of OpenAI's chat API, and the events of its Responses API."""

from typing import Any

from attrs import Factory, define

from assay_core.model.location import Location
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.chat.streams.base import Stream
from assay_core.traces.shapes import OPEN_CALLS, SETTLED_CALLS

_ENDS = ("response.completed", "response.incomplete", "response.failed")
_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")
_CALL_KEYS = frozenset({"index", "id", "type", "function", "custom", "extra_content"})
# The second word of each event's type. The item or the response that follows repeats what these say.
RESPONSE_EVENTS = frozenset(
    {*OPEN_CALLS, *SETTLED_CALLS, "created", "queued", "in_progress", "completed", "incomplete", "failed"}
    | {"output_item", "content_part", "output_text", "refusal", "audio", "compaction", "mcp_list_tools"}
    | {"reasoning", "reasoning_text", "reasoning_summary_part", "reasoning_summary_text"}
    | {"function_call_arguments", "mcp_call_arguments", "custom_tool_call_input", "code_interpreter_call_code"}
    | {"shell_call_command", "shell_call_output_content", "apply_patch_call_operation_diff"}
)


@define
class _Call:
    id: str | None
    type: str | None
    name: str = ""
    pieces: list[str] = Factory(list)

    def is_over_at(self, call_id: str | None, name: str | None, text: str) -> bool:
        """Some providers give every call the index 0, and others repeat the name in every piece."""
        if not name or not self.name:
            return False
        if call_id and self.id and call_id != self.id:
            return True
        so_far = "".join(self.pieces)
        if name != self.name:
            is_rest_of_name = bool(self.id) and not call_id and not so_far
            return not is_rest_of_name
        return bool(text) and type(parse_if_json(so_far)) is dict


@define
class _Choice:
    texts: dict[str, list[str]] = Factory(dict)
    blocks: list[Any] = Factory(list)
    others: dict[str, list[Any]] = Factory(dict)
    calls: list[_Call] = Factory(list)
    by_index: dict[Any, _Call] = Factory(dict)
    reason: Any = None

    def add(self, delta: dict[str, Any]) -> None:
        for key, value in delta.items():
            if not value or key == "role":
                continue
            if key in _TEXT_FIELDS and type(value) is str:
                self.texts.setdefault(key, []).append(value)
            elif key == "content":
                self.blocks += value
            elif key == "function_call":
                self._call({"function": value})
            elif key == "tool_calls":
                for part in value:
                    self._call(part)
            elif key == "audio":
                self.texts.setdefault("content", []).append(value.get("transcript") or "")
            else:
                self.others.setdefault(key, []).append(value)

    def _call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or part.get("custom") or {}
        name = function.get("name")
        text = as_text(function.get("arguments") or function.get("input") or "")
        kind = part.get("type") or None
        if not function and not part.keys() <= _CALL_KEYS:
            kind = kind or min(part.keys() - _CALL_KEYS)
        if kind not in (None, "function", "custom"):
            # It is flagged where the reply is read.
            self.calls.append(_Call(part.get("id"), kind, name or "", [text]))
            return
        call = self.by_index.get(part.get("index"))
        if call is None or call.is_over_at(part.get("id"), name, text):
            call = self.by_index[part.get("index")] = _Call(part.get("id"), kind)
            self.calls.append(call)
        if name and name != call.name:
            call.name += name
        call.pieces.append(text)


class ChatStream(Stream):
    def __init__(self, place: Location) -> None:
        super().__init__(place)
        self._about: dict[str, Any] = {}
        self._choices: dict[Any, _Choice] = {}

    def is_over_at(self, piece: dict[str, Any]) -> bool:
        opens = any((choice.get("delta") or {}).get("role") for choice in piece["choices"])
        if piece.get("id") and self._about.get("id") and piece["id"] != self._about["id"]:
            return self.ended
        # Some providers repeat the role in every piece, even in the last, which holds only the usage.
        return self.ended and opens and not piece.get("usage")

    def add(self, piece: dict[str, Any]) -> str | None:
        self._about |= {key: piece[key] for key in ("id", "model", "usage", "error") if piece.get(key)}
        for given in piece["choices"]:
            choice = self._choices.setdefault(given.get("index") or 0, _Choice())
            choice.add(given.get("delta") or {})
            choice.reason = self.graver(choice.reason, given.get("finish_reason"))
        self.ended = bool(self._choices) and all(choice.reason for choice in self._choices.values())
        return None

    def reply(self) -> dict[str, Any]:
        choices = [{"message": self._message(each), "finish_reason": each.reason} for each in self._choices.values()]
        return self._about | {"choices": choices}

    def _message(self, choice: _Choice) -> dict[str, Any]:
        message: dict[str, Any] = choice.others | {key: "".join(pieces) for key, pieces in choice.texts.items()}
        if choice.blocks:
            message["content"] = [*choice.blocks, message.get("content", "")]
        message["tool_calls"] = []
        for call in choice.calls:
            text = self.arguments(call.pieces, choice.reason)
            entry: dict[str, Any] = {"id": call.id, "type": call.type}
            if call.type == "custom":
                entry["custom"] = {"name": call.name, "input": text}
            else:
                entry["function"] = {"name": call.name, "arguments": text}
            message["tool_calls"].append(entry)
        return message


class ResponsesStream(Stream):
    def __init__(self, place: Location) -> None:
        super().__init__(place)
        self._response: dict[str, Any] = {}
        self._items: list[dict[str, Any]] = []
        self._open: dict[Any, dict[str, Any]] = {}

    def is_over_at(self, piece: dict[str, Any]) -> bool:
        return piece["type"] == "response.created" and bool(self._response)

    def add(self, piece: dict[str, Any]) -> str | None:
        kind: str = piece["type"]
        index = piece.get("output_index")
        if kind.split(".")[1] not in RESPONSE_EVENTS:
            return kind
        if type(piece.get("response")) is dict:
            self._response = piece["response"]
            self.ended = kind in _ENDS
        elif kind == "response.output_item.done" and index in self._open:
            item = self._open.pop(index)
            item.clear()
            item.update(piece["item"])
        elif kind == "response.output_item.done":
            self._items.append(piece["item"])
        elif kind == "response.output_item.added":
            self._open[index] = piece["item"] | {"status": "in_progress"}
            self._items.append(self._open[index])
        elif kind.endswith("arguments.delta") and index in self._open:
            self._open[index]["arguments"] = (self._open[index].get("arguments") or "") + piece["delta"]
        elif kind == "response.output_text.delta" and index in self._open:
            self._open[index]["content"] = [*(self._open[index].get("content") or ()), piece["delta"]]
        return None

    def reply(self) -> dict[str, Any]:
        # The last event repeats the items, except from servers that keep nothing.
        output = list(self._response.get("output") or ())
        repeated = {(item.get("type"), item.get("call_id")) for item in output}
        output += [item for item in self._items if (item.get("type"), item.get("call_id")) not in repeated]
        return self._response | {"object": "response", "output": output}
