"""Langfuse: a trace with its observations, as the UI downloads it and the API returns it, or observations alone."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.fields import first_of, identifier, instant
from assay_core.traces.platforms.formats import PARENT_OBSERVATION, entries_of
from assay_core.traces.spans.collector import SpanCollector
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import object_in

_TRACE_ID = ("traceId", "trace_id")
_ABOUT = ("name", "sessionId", "session_id", "userId", "user_id", "tags", "release", "environment")


class Reader(SpanCollector):
    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        for entry, place in entries_of(record, location, "data"):
            if "observations" in entry:
                self._add_trace(entry, place)
            else:
                self.add(_span(entry, place, identifier(entry, *_TRACE_ID) or ""))
        return iter(())

    def _add_trace(self, record: dict[str, Any], place: Location) -> None:
        trace = record.get("trace") or record
        trace_id = str(trace["id"])
        self.describe(trace_id, {key: trace[key] for key in _ABOUT if trace.get(key)})
        # The API's list of traces has only the ids of their observations.
        listed = [(index, entry) for index, entry in enumerate(record["observations"]) if type(entry) is dict]
        spans = [_span(entry, place.child("observations", index), trace_id) for index, entry in listed]
        if len([span for span in spans if span.parent is None]) != 1:
            start = min((span.start for span in spans if span.start), default=None)
            root = _span({"id": trace_id, "type": "SPAN", "name": trace.get("name")}, place, trace_id)
            root.start = start
            for span in spans:
                span.parent = span.parent or trace_id
            spans.insert(0, root)
        for span in spans:
            if span.parent is None and span.attributes["langfuse.observation.type"] not in ("GENERATION", "TOOL"):
                # The trace's own are encoded twice.
                given = {f"{side}.value": parse_if_json(trace.get(side)) for side in ("input", "output")}
                span.attributes.update({key: value for key, value in given.items() if value is not None})
            self.add(span)


def _span(observation: dict[str, Any], place: Location, trace: str) -> Span:
    metadata = object_in(observation.get("metadata"))
    kind = observation["type"]
    # LangChain's handler for JavaScript files a tool's run as a plain span.
    if (
        kind == "SPAN"
        and "langgraph_node" in metadata
        and "ToolMessage" in str(object_in(observation.get("output")).get("id"))
    ):
        kind = "TOOL"
    usage = first_of(observation, "usageDetails", "usage_details", "usage") or {}
    attributes = {
        "langfuse.observation.type": kind,
        "langfuse.observation.input": observation.get("input"),
        "langfuse.observation.output": observation.get("output"),
        "llm.model_name": observation.get("model"),
        "llm.token_count.prompt": _tokens(usage, "input"),
        "llm.token_count.completion": _tokens(usage, "output"),
        "metadata": metadata,
    }
    if kind == "GENERATION" and type(shown := parse_if_json(observation.get("input"))) is list:
        attributes["langfuse.observation.input"] = _messages(shown)
        if definitions := [message["content"] for message in shown if _is_definition(message)]:
            attributes["gen_ai.tool.definitions"] = definitions
    failed = observation.get("level") == "ERROR"
    return Span(
        trace=trace,
        id=str(observation["id"]),
        parent=identifier(observation, *PARENT_OBSERVATION) or None,
        name=observation.get("name") or "",
        start=instant(first_of(observation, "startTime", "start_time")),
        end=instant(first_of(observation, "endTime", "end_time")),
        attributes=attributes | object_in(metadata.get("attributes")),
        events=[("exception", {"exception.message": first_of(observation, "statusMessage", "status_message")})],
        failed=failed,
        place=place,
    )


def _tokens(usage: dict[str, Any], side: str) -> int | None:
    """Langfuse counts cached and reasoning tokens apart from the others."""
    counts = [count for key, count in usage.items() if side in key.split("_") and type(count) is int]
    return sum(counts) or None


def _messages(shown: list[Any]) -> list[Any]:
    """LangChain's handlers may give a result the name of its tool for a role."""
    messages = []
    tools: list[Any] = []
    for message in shown:
        if type(message) is dict:
            calls = message.get("tool_calls") or object_in(message.get("additional_kwargs")).get("tool_calls") or ()
            tools += [(call.get("function") or call).get("name") for call in calls]
            if "role" in message and message["role"] in tools:
                message = message | {"role": "tool"}
        if not _is_definition(message):
            messages.append(message)
    return messages


def _is_definition(message: Any) -> bool:
    """LangChain's handler lists the tools on offer as messages."""
    if type(message) is not dict or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    return type(content := message.get("content")) is dict and ("function" in content or "input_schema" in content)
