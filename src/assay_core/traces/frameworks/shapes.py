"""Telling the frameworks apart by a few keys. A framework's reader is imported only once its data is met."""

from typing import Any

from assay_core.model.location import Location
from assay_core.traces.fields import identifier

Record = dict[str, Any]
Entries = list[tuple[Record, Location]]

_OWNER_KEYS = ("episode_id", "conversation_id", "session_id", "thread_id")


class Framework:
    """A run is a list of entries, bare or under one of `lists`, or else a result of another shape.

    `module` has the function `read(fields, entries, location)`, where `fields` is what stands beside the list.
    """

    module: str
    # Each first entry and each other result has one of these keys, and no other framework claims it.
    marks: tuple[str, ...]
    lists: tuple[str, ...] = ("messages",)
    # A line with one of these goes on with an open run, though it could not begin one.
    later_keys: tuple[str, ...] = ()

    def is_entry(self, entry: Record) -> bool:
        return False

    def is_result(self, record: Record) -> bool:
        return False

    def list_in(self, record: Record) -> str | None:
        """The key of the run's entries. Of several lists, it is the first that opens as one of them does."""
        keys = [key for key in self.lists if type(record.get(key)) is list]
        own = [key for key in keys if _framework_of_history(record[key]) is self]
        return next(iter(own or keys), None)

    def owner(self, entry: Record) -> str | None:
        """The conversation that a line says it is part of."""
        return identifier(entry, *_OWNER_KEYS)


def placed(entries: list[Any] | None, place: Location) -> Entries:
    """Each entry of the list at `place`, with its own place."""
    for entry in entries or ():
        if type(entry) is not dict:
            raise TypeError(f"a list holds a {type(entry).__name__} where an object belongs")
    return [(entry, place.child(index)) for index, entry in enumerate(entries or ())]


class PydanticAi(Framework):
    module = "pydantic_ai"
    marks = ("kind",)

    def is_entry(self, entry: Record) -> bool:
        return "parts" in entry and entry.get("kind") in ("request", "response")


class OpenAiAgents(Framework):
    module = "openai_agents"
    marks = ("raw_item", "new_items")
    lists = ("new_items", "session_items", "generated_items")

    def is_entry(self, entry: Record) -> bool:
        return "raw_item" in entry

    def is_result(self, record: Record) -> bool:
        return record.get("new_items") == [] and "input" in record


class LangGraph(Framework):
    """A state with a structured response. Any other is in the format `langgraph`."""

    module = "langgraph"
    marks = ("structured_response", "values")
    lists = ()

    def is_result(self, record: Record) -> bool:
        state = record["values"] if type(record.get("values")) is dict else record
        return "structured_response" in state and "messages" in state


class GoogleAdk(Framework):
    module = "google_adk"
    marks = ("author",)
    lists = ("events",)

    def is_entry(self, entry: Record) -> bool:
        return "author" in entry and ("invocationId" in entry or "invocation_id" in entry or "actions" in entry)


class Strands(Framework):
    module = "strands"
    marks = ("tracking_id", "redact_message", "stop_reason")
    later_keys = ("role",)

    def is_entry(self, entry: Record) -> bool:
        return ("tracking_id" in entry and "role" in entry) or ("redact_message" in entry and "message" in entry)

    def is_result(self, record: Record) -> bool:
        return record.get("type") == "agent_result" and "message" in record


class LlamaIndex(Framework):
    module = "llama_index"
    marks = ("blocks", "current_agent_name")
    later_keys = ("role", "current_agent_name", "tool_id", "result")
    lists = ("messages", "chat_history")

    def is_entry(self, entry: Record) -> bool:
        if "blocks" in entry:
            return "role" in entry and "content" not in entry
        return "current_agent_name" in entry and "input" in entry

    def is_result(self, record: Record) -> bool:
        return "current_agent_name" in record and "tool_calls" in record and type(record.get("response")) is dict


class AutoGen(Framework):
    module = "autogen"
    marks = ("source", "chat_message")
    later_keys = ("stop_reason",)
    lists = ("messages", "inner_messages")

    def is_entry(self, entry: Record) -> bool:
        return "source" in entry and str(entry.get("type")).partition("[")[0].endswith(("Message", "Event"))

    def is_result(self, record: Record) -> bool:
        return "inner_messages" in record and "chat_message" in record


class CrewAi(Framework):
    module = "crewai"
    marks = ("raw",)
    lists = ("tasks_output",)

    def is_result(self, record: Record) -> bool:
        return "raw" in record and ("tasks_output" in record or "agent_role" in record or "output_format" in record)


class Smolagents(Framework):
    module = "smolagents"
    marks = ("task_images", "model_output_message")
    lists = ("steps",)

    def is_entry(self, entry: Record) -> bool:
        return "task_images" in entry or "model_output_message" in entry


class ClaudeAgentSdk(Framework):
    """The Python SDK's dataclasses, which have no `type`. What the TypeScript SDK yields is `claude-code`."""

    module = "claude_agent_sdk"
    marks = ("subtype", "parent_tool_use_id", "rate_limit_info")
    later_keys = ("new_conversation_id",)

    def owner(self, entry: Record) -> str | None:
        return super().owner(entry) or super().owner(entry.get("data") or {})

    def is_entry(self, entry: Record) -> bool:
        if "type" in entry or "role" in entry:
            return False
        if "subtype" in entry:
            return "data" in entry or "num_turns" in entry
        return "parent_tool_use_id" in entry or "rate_limit_info" in entry


class VercelAi(Framework):
    """Steps and UI messages. Model messages are a dialect of the chat formats."""

    module = "vercel_ai"
    marks = ("finishReason", "parts")
    later_keys = ("role",)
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


_FRAMEWORKS = [kind() for kind in Framework.__subclasses__()]
_BY_MARK = {mark: framework for framework in _FRAMEWORKS for mark in framework.marks}
_MARKS = frozenset(_BY_MARK)
LIST_KEYS = frozenset(key for framework in _FRAMEWORKS for key in framework.lists)
_RECORD_KEYS = _MARKS | LIST_KEYS


def framework_of(record: Any) -> Framework | None:
    """The framework whose run this record holds."""
    if type(record) is not dict:
        return _framework_of_history(record)
    # What a recorded call was given or returned is not a run.
    if _RECORD_KEYS.isdisjoint(record) or "tool" in record or "tool_name" in record:
        return None
    for key in record:
        if key in LIST_KEYS and (framework := _framework_of_history(record[key])) and key in framework.lists:
            return framework
        if key in _MARKS and _BY_MARK[key].is_result(record):
            return _BY_MARK[key]
    return None


def framework_of_entry(entry: Any) -> Framework | None:
    if type(entry) is not dict or _MARKS.isdisjoint(entry):
        return None
    for mark, framework in _BY_MARK.items():
        if mark in entry and framework.is_entry(entry):
            return framework
    return None


def _framework_of_history(value: Any) -> Framework | None:
    if type(value) is not list or not value:
        return None
    return framework_of_entry(value[0])
