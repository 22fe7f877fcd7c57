"""Telling the frameworks apart by a few keys. A framework's reader is imported only once its data is met."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.fields import identifier, lines_between

Record = dict[str, Any]
Entries = list[tuple[Record, Location]]

_OWNER_KEYS = ("episode_id", "conversation_id", "session_id", "thread_id")


class FrameworkFormat:
    """A run is a list of entries, bare or under one of `lists`, or else a result of another shape.

    `module` has the function `read(fields, entries, location)`, where `fields` is what stands beside the list.
    """

    module: str
    lists: tuple[str, ...] = ("messages",)
    # A line with one of these goes on with an open run, though it could not begin one.
    later_keys: frozenset[str] = frozenset()
    companions = ("framework-lines",)

    def is_entry(self, entry: Record) -> bool:
        return False

    def is_result(self, record: Record) -> bool:
        return False

    def owner(self, entry: Record) -> str | None:
        """The conversation that a line says it is part of."""
        return identifier(entry, *_OWNER_KEYS)

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict:
            return self._is_history(record)
        for key in self.lists:
            if key in record and self._is_history(record[key]):
                # What a recorded call was given or returned is not a run.
                return "tool" not in record and "tool_name" not in record
        return self.is_result(record)

    def _is_history(self, value: Any) -> bool:
        return type(value) is list and value != [] and type(value[0]) is dict and self.is_entry(value[0])

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        if type(record) is list:
            yield self.episode({}, placed(record, location), location)
            return
        fields = dict(record)
        entries: Entries = []
        for key in self.lists:
            if type(fields.get(key)) is list:
                entries = placed(fields.pop(key), location.child(key))
                break
        yield self.episode(fields, entries, location)

    def episode(self, fields: Record, entries: Entries, location: Location) -> Episode:
        episode: Episode = import_module(f"{__package__}.{self.module}").read(fields, entries, location)
        return episode


def placed(entries: list[Any] | None, place: Location) -> Entries:
    """Each entry of the list at `place`, with its own place."""
    for entry in entries or ():
        if type(entry) is not dict:
            raise TypeError(f"a list holds a {type(entry).__name__} where an object belongs")
    return [(entry, place.child(index)) for index, entry in enumerate(entries or ())]


class PydanticAiFormat(FrameworkFormat):
    module = "pydantic_ai"

    def is_entry(self, entry: Record) -> bool:
        return "parts" in entry and entry.get("kind") in ("request", "response")


class OpenAiAgentsFormat(FrameworkFormat):
    module = "openai_agents"
    lists = ("new_items", "session_items", "generated_items")

    def is_entry(self, entry: Record) -> bool:
        return "raw_item" in entry

    def is_result(self, record: Record) -> bool:
        return record.get("new_items") == [] and "input" in record


class LangGraphStateFormat(FrameworkFormat):
    """A state with a structured response. Any other is in the format `langgraph`."""

    module = "langgraph"
    lists = ()

    def is_result(self, record: Record) -> bool:
        state = record["values"] if type(record.get("values")) is dict else record
        return "structured_response" in state and "messages" in state


class GoogleAdkFormat(FrameworkFormat):
    module = "google_adk"
    lists = ("events",)

    def is_entry(self, entry: Record) -> bool:
        return "author" in entry and ("invocationId" in entry or "invocation_id" in entry or "actions" in entry)


class StrandsFormat(FrameworkFormat):
    module = "strands"
    later_keys = frozenset({"role"})

    def is_entry(self, entry: Record) -> bool:
        return ("tracking_id" in entry and "role" in entry) or ("redact_message" in entry and "message" in entry)

    def is_result(self, record: Record) -> bool:
        return record.get("type") == "agent_result" and "message" in record


class LlamaIndexFormat(FrameworkFormat):
    module = "llama_index"
    later_keys = frozenset({"role", "current_agent_name", "tool_id", "result"})
    lists = ("messages", "chat_history")

    def is_entry(self, entry: Record) -> bool:
        if "blocks" in entry:
            return "role" in entry and "content" not in entry
        return "current_agent_name" in entry and "input" in entry

    def is_result(self, record: Record) -> bool:
        return "current_agent_name" in record and "tool_calls" in record and type(record.get("response")) is dict


class AutoGenFormat(FrameworkFormat):
    module = "autogen"
    later_keys = frozenset({"stop_reason"})
    lists = ("messages", "inner_messages")

    def is_entry(self, entry: Record) -> bool:
        return "source" in entry and str(entry.get("type")).partition("[")[0].endswith(("Message", "Event"))

    def is_result(self, record: Record) -> bool:
        return "inner_messages" in record and "chat_message" in record


class CrewAiFormat(FrameworkFormat):
    module = "crewai"
    lists = ("tasks_output",)

    def is_result(self, record: Record) -> bool:
        return "raw" in record and ("tasks_output" in record or "agent_role" in record or "output_format" in record)


class SmolagentsFormat(FrameworkFormat):
    module = "smolagents"
    lists = ("steps",)

    def is_entry(self, entry: Record) -> bool:
        return "task_images" in entry or "model_output_message" in entry


class ClaudeAgentSdkFormat(FrameworkFormat):
    """The Python SDK's dataclasses, which have no `type`. What the TypeScript SDK yields is `claude-code`."""

    module = "claude_agent_sdk"
    later_keys = frozenset({"new_conversation_id"})

    def owner(self, entry: Record) -> str | None:
        return super().owner(entry) or super().owner(entry.get("data") or {})

    def is_entry(self, entry: Record) -> bool:
        if "type" in entry or "role" in entry:
            return False
        if "subtype" in entry:
            return "data" in entry or "num_turns" in entry
        return "parent_tool_use_id" in entry or "rate_limit_info" in entry


class VercelAiFormat(FrameworkFormat):
    """Steps and UI messages. Model messages are a dialect of the chat formats."""

    module = "vercel_ai"
    later_keys = frozenset({"role"})
    lists = ("steps", "messages")

    def is_entry(self, entry: Record) -> bool:
        if "finishReason" in entry:
            return type(entry.get("content")) is list
        if "parts" not in entry or "role" not in entry or type(parts := entry["parts"]) is not list:
            return False
        return any(map(_is_ui_part, parts))


def _is_ui_part(part: Any) -> bool:
    if type(part) is not dict or "type" not in part:
        return False
    return "text" in part or "toolCallId" in part or "mediaType" in part or part["type"] == "step-start"


FRAMEWORKS = tuple(kind() for kind in FrameworkFormat.__subclasses__())
LIST_KEYS = frozenset(key for framework in FRAMEWORKS for key in framework.lists)


def is_run(record: Record) -> bool:
    return any(framework.recognises(record) for framework in FRAMEWORKS)


class LinesFormat:
    """A framework's entries one to a line, or as an iterator yields them."""

    def __init__(self) -> None:
        self._open: dict[tuple[FrameworkFormat, str], Entries] = {}
        self._owner = ""
        self._format = FRAMEWORKS[0]

    def recognises(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        for candidate in FRAMEWORKS:
            if candidate.is_entry(record):
                self._format = candidate
                return True
        return False

    def continues(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        return self._format.is_entry(record) or not self._format.later_keys.isdisjoint(record)

    def read(self, record: Record, location: Location) -> Iterator[Episode]:
        self._owner = self._format.owner(record) or self._owner
        self._open.setdefault((self._format, self._owner), []).append((record, location))
        return iter(())

    def finish(self) -> Iterator[Episode]:
        for (framework, owner), entries in self._open.items():
            fields = {"episode_id": owner} if owner else {}
            yield framework.episode(fields, entries, lines_between(entries[0][1], entries[-1][1]))
