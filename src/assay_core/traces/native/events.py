"""Upstream's v2 traces: start, step, call and end events, which may interleave between episodes."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, Message, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.endings import has_died
from assay_core.traces.fields import identifier, optional, plain_call, plain_calls, required
from assay_core.traces.native.records import tool_definitions, without_calls

_TYPES = ("episode_start", "step", "tool_call", "episode_end")


class _Open:
    """An episode whose end has not been read yet."""

    def __init__(self, episode_id: str, start: dict[str, Any], location: Location) -> None:
        given = start.get("input")
        meta = optional(start, "meta", dict) or {}
        self.episode = Episode(
            episode_id,
            optional(given, "prompt", str) if isinstance(given, dict) else optional(start, "input", str),
            calls=plain_calls(optional(meta, "tool_calls", list) or [], location.child("meta", "tool_calls")),
            meta=without_calls(meta),
            location=Location(location.file, location.line, pointer=location.pointer),
            tools=tool_definitions(meta),
            steps=0,
            complete=False,
        )
        self.started = required(start, "timestamp", int)
        self.step_order: dict[str | None, int] = {}
        self.calls: list[tuple[str | None, int, ToolCall]] = []
        self.unanswered: dict[tuple[str | None, int, str | None], ToolCall] = {}
        self.prompts: dict[bool, str] = {}
        self.said: list[Message] = []

    def step(self, event: dict[str, Any]) -> None:
        episode, meta = self.episode, optional(event, "meta", dict) or {}
        text = optional(event, "content", str)
        content = parse_if_json(text)
        content = content if isinstance(content, dict) else {}
        self.step_order[required(event, "step_id", str)] = optional(event, "idx", int) or 0
        episode.steps = (episode.steps or 0) + 1
        from_model = required(event, "kind", str) == "model"
        if isinstance(prompt := content.get("prompt", meta.get("gen_ai.prompt")), str):
            self.prompts.setdefault(from_model, prompt)
        outputs = meta.get("gen_ai.completion"), content.get("completion"), text
        episode.response = next((output for output in outputs if isinstance(output, str)), episode.response)
        if from_model and episode.response and any(isinstance(output, str) for output in outputs):
            self.said.append(Message("assistant", episode.response, len(self.calls)))
        model = identifier(meta, "gen_ai.request.model", "gen_ai.response.model")
        episode.model = model or ("completion" in content and identifier(content, "model")) or episode.model

    def call(self, event: dict[str, Any], location: Location) -> None:
        required(event, "tool_name", str)
        call = plain_call({"args": None} | event, location)
        step, index = identifier(event, "step_id"), optional(event, "call_index", int) or 0
        call_id = identifier(optional(event, "meta", dict) or {}, "tool_call_id")
        # Upstream's SDK writes a call when the model asks for it, and again with its result.
        asked = self.unanswered.pop((step, index, call_id), None)
        if asked is not None and (asked.tool, asked.args) == (call.tool, call.args) and call.result is not None:
            asked.result, asked.is_error = call.result, call.is_error
            return
        if call_id is not None and call.result is None:
            self.unanswered[step, index, call_id] = call
        self.calls.append((step, index, call))

    def close(self, final_output: Any = None) -> Episode:
        episode = self.episode
        if final_output is not None:
            episode.response = as_text(final_output)
        if episode.prompt is None:
            episode.prompt = self.prompts.get(True, self.prompts.get(False))
        if self.calls:
            # A step's `idx` orders its calls even when they were written late; without it, the file does.
            order = [self.step_order.get(step) for step, _, _ in self.calls]
            if None not in order:
                first = {step: n for n, (step, _, _) in reversed(list(enumerate(self.calls)))}
                distinct = len(set(self.step_order.values())) > 1
                if distinct or len(first) == 1:
                    self.calls.sort(key=lambda entry: (self.step_order[entry[0]], first[entry[0]], entry[1]))
            episode.calls = [call for _, _, call in self.calls]
        if self.said and self.said[-1].text == episode.response:
            self.said.pop()
        if self.said:
            ends = episode.messages
            episode.recorded_messages = sorted([*self.said, *ends], key=lambda said: said.role != "user")
        return episode


class EventFormat:
    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or record.get("type") not in _TYPES:
            return False
        # LangChain's bare calls have the type `tool_call` too.
        return record["type"] != "tool_call" or "episode_id" in record or bool(self._open) or "name" not in record

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        kind, episode_id = record["type"], required(record, "episode_id", str)
        if kind == "episode_start":
            if (unended := self._open.pop(episode_id, None)) is not None:
                yield unended.close()
            self._open[episode_id] = _Open(episode_id, record, location)
            return
        if (current := self._open.get(episode_id)) is None:
            raise ValueError(f"this `{kind}` belongs to episode `{episode_id}`, which is not open here")
        ended = required(record, "timestamp", int)
        if kind == "step":
            current.step(record)
        elif kind == "tool_call":
            current.call(record, location)
        else:
            episode = self._open.pop(episode_id).close(record.get("final_output"))
            episode.complete = not has_died(record) and record.get("outcome") != "error"
            episode.duration = (ended - current.started) / 1000
            if (start := episode.location) and start.line and location.line:
                episode.location = Location(start.file, start.line, None, location.line, None, start.pointer)
            yield episode

    def finish(self) -> Iterator[Episode]:
        return (unended.close() for unended in self._open.values())
