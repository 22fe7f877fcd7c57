"""The events of Bedrock's ConverseStream API."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.chat.streams.base import Stream


class BedrockStream(Stream):
    def __init__(self, place: Location) -> None:
        super().__init__(place)
        self._starts: dict[tuple[Any, str], Any] = {}
        self._deltas: dict[tuple[Any, str], list[Any]] = {}
        self._reason: Any = None
        self._usage: Any = None

    def is_over_at(self, piece: dict[str, Any]) -> bool:
        return "messageStart" in piece

    def add(self, piece: dict[str, Any]) -> str | None:
        if event := piece.get("contentBlockStart"):
            for kind, start in event["start"].items():
                self._starts[event.get("contentBlockIndex"), kind] = start
                self._deltas[event.get("contentBlockIndex"), kind] = []
        elif event := piece.get("contentBlockDelta"):
            for kind, delta in event["delta"].items():
                if kind != "citation":
                    self._deltas.setdefault((event.get("contentBlockIndex"), kind), []).append(delta)
        elif "messageStop" in piece:
            self.ended = True
            self._reason = piece["messageStop"].get("stopReason")
        elif "metadata" in piece:
            self._usage = piece["metadata"].get("usage")
        return None

    def reply(self) -> dict[str, Any]:
        content = [{key[1]: self._block(key, deltas)} for key, deltas in self._deltas.items()]
        return {"output": {"message": {"content": content}}, "stopReason": self._reason, "usage": self._usage}

    def _block(self, key: tuple[Any, str], deltas: list[Any]) -> Any:
        kind = key[1]
        start = self._starts.get(key) or {}
        if kind == "text":
            return "".join(deltas)
        if kind == "reasoningContent":
            return {"text": "".join(delta.get("text") or "" for delta in deltas)}
        if kind == "toolUse":
            return start | {"input": self.arguments([delta["input"] for delta in deltas], self._reason)}
        if kind == "toolResult":
            return start | {"content": [block for delta in deltas for block in delta]}
        return start
