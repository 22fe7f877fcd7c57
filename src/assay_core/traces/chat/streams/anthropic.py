"""The events of Anthropic's messages API."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.chat.streams.base import Stream
from assay_core.traces.fields import first_of

DELTAS = (
    *("text_delta", "input_json_delta", "thinking_delta"),
    *("citations_delta", "signature_delta", "compaction_delta"),
)


class AnthropicStream(Stream):
    def __init__(self, place: Location) -> None:
        super().__init__(place)
        self._message: dict[str, Any] = {}
        self._blocks: list[tuple[dict[str, Any], list[str]]] = []
        self._pieces: dict[Any, list[str]] = {}
        self._reason: Any = None

    def is_over_at(self, piece: dict[str, Any]) -> bool:
        return piece["type"] == "message_start" and bool(self._message)

    def add(self, piece: dict[str, Any]) -> str | None:
        kind: str = piece["type"]
        if kind == "message_start":
            self._message = dict(piece["message"])
            self._reason = self._message.get("stop_reason")
            self._blocks += [(block, []) for block in self._message.get("content") or ()]
        elif kind == "content_block_start":
            self._pieces[piece["index"]] = []
            self._blocks.append((piece["content_block"], self._pieces[piece["index"]]))
        elif kind == "content_block_delta":
            return self._delta(piece["index"], piece["delta"])
        elif kind == "message_delta":
            counts = {key: value for key, value in (piece.get("usage") or {}).items() if value is not None}
            self._message["usage"] = (self._message.get("usage") or {}) | counts
            self._reason = self.graver(self._reason, piece["delta"].get("stop_reason"))
        elif kind == "message_stop":
            self.ended = True
        elif kind not in ("content_block_stop", "ping"):
            return kind
        return None

    def _delta(self, index: int, delta: dict[str, Any]) -> str | None:
        if index not in self._pieces:
            raise ValueError("the stream lacks the start of a content block")
        if delta.get("type") not in (None, *DELTAS):
            return str(delta["type"])
        self._pieces[index].append(first_of(delta, "text", "partial_json", "thinking") or "")
        return None

    def reply(self) -> dict[str, Any]:
        content = [self._block(block, pieces) for block, pieces in self._blocks]
        return self._message | {"role": "assistant", "content": content, "stop_reason": self._reason}

    def _block(self, block: dict[str, Any], pieces: list[str]) -> dict[str, Any]:
        kind = block.get("type")
        if kind in ("text", "thinking"):
            return block | {kind: (block.get(kind) or "") + "".join(pieces)}
        # A call opens with an empty `input`, unless it comes whole.
        if "input" in block and (any(pieces) or not block["input"]):
            return block | {"input": self.arguments(pieces, self._reason)}
        return block
