"""Gemini's streams, whose every piece is shaped like a whole reply."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.chat.gemini import field
from assay_core.traces.chat.streams.base import Stream


class GeminiStream(Stream):
    def __init__(self, place: Location) -> None:
        super().__init__(place)
        self._pieces = 0
        self._about: dict[str, Any] = {}
        self._candidates: dict[int, dict[str, Any]] = {}

    def is_over_at(self, piece: dict[str, Any]) -> bool:
        own_id = field(self._about, "responseId")
        if own_id and field(piece, "responseId"):
            return bool(own_id != field(piece, "responseId"))
        return self.ended and bool(piece.get("candidates") or field(piece, "promptFeedback"))

    def add(self, piece: dict[str, Any]) -> str | None:
        self._pieces += 1
        # The counts of tokens are running totals.
        self._about |= {key: value for key, value in piece.items() if value}
        for position, given in enumerate(piece.get("candidates") or ()):
            candidate = self._candidates.setdefault(given.get("index") or position, {"content": {"parts": []}})
            reason = self.graver(candidate.get("finishReason"), field(given, "finishReason"))
            candidate |= {
                key: value for key, value in given.items() if value and key not in ("content", "finish_reason")
            }
            candidate["finishReason"] = reason
            for part in (given.get("content") or {}).get("parts") or ():
                self._add_part(candidate["content"]["parts"], part)
        self.ended = bool(self._candidates) and all(each["finishReason"] for each in self._candidates.values())
        return None

    def _add_part(self, parts: list[Any], part: dict[str, Any]) -> None:
        if self._pieces > 1 and parts and _is_thought(parts[-1]) and _is_thought(part):
            parts[-1] = parts[-1] | {"text": parts[-1]["text"] + part["text"]}
        else:
            parts.append(part)

    def is_whole(self) -> bool:
        return self._pieces == 1

    def reply(self) -> dict[str, Any]:
        return self._about | {"candidates": list(self._candidates.values())}


def _is_thought(part: dict[str, Any]) -> bool:
    return bool(part.get("thought")) and type(part.get("text")) is str
