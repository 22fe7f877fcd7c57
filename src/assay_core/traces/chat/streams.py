"""Joining the pieces of a streamed reply into the reply that the API would have returned whole."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.fields import first_of

_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


class Stream:
    """One reply in the making, from OpenAI chat chunks, Anthropic events or Responses events."""

    def __init__(self, place: Location) -> None:
        self.place, self.ended = place, False
        self._reply: dict[str, Any] = {}
        self._dialect = "chat"
        self._blocks: list[tuple[dict[str, Any], list[str]]] = []
        self._open: dict[Any, tuple[dict[str, Any], list[str]]] = {}
        self._text: list[str] = []
        self._reason: str | None = None

    def is_over_at(self, piece: dict[str, Any]) -> bool:
        """Whether the piece belongs to the next reply."""
        if piece.get("type") is not None:
            return piece["type"] in ("message_start", "response.created") and bool(self._reply)
        if piece.get("id") and self._reply.get("id"):
            return bool(piece["id"] != self._reply["id"]) and self.ended
        return self.ended and any((choice.get("delta") or {}).get("role") for choice in piece["choices"])

    def add(self, piece: dict[str, Any]) -> None:
        kind = piece.get("type")
        if kind is None:
            self._chat(piece)
        elif kind.startswith("response."):
            self._responses(kind, piece)
        else:
            self._anthropic(kind, piece)

    def _start(self, key: Any, block: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        self._open[key] = entry = dict(block), list[str]()
        self._blocks.append(entry)
        return entry

    def _chat(self, chunk: dict[str, Any]) -> None:
        self._reply |= {key: chunk[key] for key in ("id", "model", "usage") if chunk.get(key)}
        for choice in chunk["choices"]:
            delta = choice.get("delta") or {}
            if delta.get("content") and not choice.get("index"):
                self._text.append(delta["content"])
            old_style = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for part in delta.get("tool_calls") or old_style:
                key, function = (choice.get("index"), part.get("index")), part.get("function") or {}
                entry = self._open.get(key)
                # Some providers give every call the index 0; a second name then starts a second call.
                same_id = entry and part.get("id") and part["id"] == entry[0]["id"]
                renamed = entry and function.get("name") and entry[0]["name"]
                if entry is None or (renamed and not (same_id and function["name"] == entry[0]["name"])):
                    entry = self._start(key, {"id": part.get("id"), "name": None})
                entry[0]["name"] = function.get("name") or entry[0]["name"]
                entry[1].append(function.get("arguments") or "")
            if choice.get("finish_reason"):
                self.ended, self._reason = True, choice["finish_reason"]

    def _anthropic(self, kind: str, event: dict[str, Any]) -> None:
        self._dialect = "anthropic"
        if kind == "message_start":
            self._reply = dict(event["message"])
            for block in self._reply.get("content") or ():
                self._start(None, block)
        elif kind == "content_block_start":
            self._start(event["index"], event["content_block"])
        elif kind == "content_block_delta":
            if event["index"] not in self._open:
                raise ValueError("the stream lacks the start of a content block")
            self._open[event["index"]][1].append(first_of(event["delta"], "text", "partial_json") or "")
        elif kind == "message_delta":
            counts = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
            self._reply["usage"] = (self._reply.get("usage") or {}) | counts
            self._reason = event["delta"].get("stop_reason")
        elif kind == "message_stop":
            self.ended = True

    def _responses(self, kind: str, event: dict[str, Any]) -> None:
        self._dialect, key = "responses", event.get("output_index")
        if type(event.get("response")) is dict:
            self._reply, self.ended = event["response"], kind in _RESPONSE_ENDS
        elif kind == "response.output_item.done" and key is not None and key in self._open:
            self._open[key][0].update(event["item"])
            self._open.pop(key)[1].clear()
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._start(key, event["item"])
        elif kind.endswith("arguments.delta") and key in self._open:
            self._open[key][1].append(event["delta"])

    def reply(self) -> dict[str, Any]:
        joined = [(block, "".join(pieces)) for block, pieces in self._blocks]
        if self._dialect == "responses":
            items = [block | {"arguments": text} if text else block for block, text in joined]
            return self._reply | {"object": "response", "output": self._reply.get("output") or items}
        if self._dialect == "anthropic":
            content = [self._block(block, text) for block, text in joined]
            return self._reply | {"role": "assistant", "content": content, "stop_reason": self._reason}
        calls = [block | {"arguments": text} for block, text in joined]
        message = {"role": "assistant", "content": "".join(self._text), "tool_calls": calls}
        return self._reply | {"choices": [{"message": message, "finish_reason": self._reason}]}

    def _block(self, block: dict[str, Any], text: str) -> dict[str, Any]:
        if block.get("type") == "text":
            return block | {"text": (block.get("text") or "") + text}
        # A block opens with an empty `input`, which is the real one only if the reply went on to its end.
        whole = self.ended and self._reason != "max_tokens"
        return block | {"input": text} if text or not (whole or block.get("input")) else block
