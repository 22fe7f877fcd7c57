"""Joining each text of a stream into the event that starts it, so that it can be read, and masked, whole."""

from collections.abc import Hashable
from typing import Any

_ANTHROPIC_TEXTS = ("text", "partial_json", "thinking")
_RESPONSES_PLACE = ("type", "item_id", "output_index", "content_index", "summary_index")


def merged(events: list[Any]) -> list[Any]:
    """A stream that gives a client the same reply. The events are changed in place."""
    merger = _Merger()
    return [event for event in events if not isinstance(event, dict) or merger.keeps(event)]


class _Merger:
    def __init__(self) -> None:
        # The object that holds each text so far, by what tells the texts of one reply apart.
        self._holders: dict[Hashable, dict[str, Any]] = {}
        self._call_ids: dict[Hashable, Any] = {}

    def keeps(self, event: dict[str, Any]) -> bool:
        """Move the event's texts to where they began. Says whether it has anything left to tell."""
        kind = event.get("type") or ""
        if kind == "content_block_delta":
            delta = event.get("delta") or {}
            return not any(self._moved(delta, name, event.get("index")) for name in _ANTHROPIC_TEXTS)
        if kind.endswith(".delta") and kind != "response.audio.delta":
            return not self._moved(event, "delta", tuple(map(event.get, _RESPONSES_PLACE)))
        if event.get("choices"):
            kept = [self._keeps_choice(choice) for choice in event["choices"]]
            return any(kept) or bool(event.get("usage"))
        if event.get("candidates"):
            kept = [self._keeps_candidate(candidate) for candidate in event["candidates"]]
            return any(kept)
        return kind != "ping"

    def _moved(self, holder: dict[str, Any], name: str, place: Hashable) -> bool:
        if not isinstance(holder.get(name), str):
            return False
        first = self._holders.setdefault((place, name), holder)
        if first is holder:
            return False
        first[name] += holder[name]
        holder[name] = ""
        return True

    def _keeps_choice(self, choice: dict[str, Any]) -> bool:
        delta = choice.get("delta") or {}
        index = choice.get("index")
        left = [name for name, value in delta.items() if value and name not in ("role", "tool_calls")]
        left = [name for name in left if not self._moved(delta, name, index)]
        calls = [call for call in delta.get("tool_calls") or () if self._keeps_call(call, index)]
        opens = self._holders.setdefault((index, "role"), delta) is delta
        return bool(opens or left or calls or choice.get("finish_reason") or choice.get("logprobs"))

    def _keeps_call(self, call: dict[str, Any], choice: Any) -> bool:
        function = call.get("function") or {}
        place = (choice, call.get("index"))
        # Some providers give every call the index 0, and some repeat the id in every piece.
        starts = call["id"] != self._call_ids.get(place) if call.get("id") else bool(function.get("name"))
        if starts:
            self._call_ids[place] = call.get("id")
            self._holders.pop((place, "arguments"), None)
        is_moved = self._moved(function, "arguments", place)
        return not is_moved or bool(function.get("name")) or not call.keys() <= {"index", "id", "type", "function"}

    def _keeps_candidate(self, candidate: dict[str, Any]) -> bool:
        has_more = not candidate.keys() <= {"content", "index", "safetyRatings"}
        for part in (candidate.get("content") or {}).get("parts") or ():
            place = (candidate.get("index"), bool(part.get("thought")))
            if not self._moved(part, "text", place) or not part.keys() <= {"text", "thought"}:
                has_more = True
            if "text" not in part:
                self._holders.pop((place, "text"), None)
        return has_more
