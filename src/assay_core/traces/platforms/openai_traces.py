"""The OpenAI Agents SDK's own traces: what `export()` gives for each trace and span."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.fields import instant
from assay_core.traces.platforms.formats import entries_of
from assay_core.traces.spans.collector import SpanCollector
from assay_core.traces.spans.span import Span

# These run at OpenAI, inside a response, whose span holds only its id.
_HOSTED_TOOLS = frozenset(
    {
        "web_search",
        "web_search_preview",
        "file_search",
        "code_interpreter",
        "image_generation",
        "hosted_mcp",
        "tool_search",
        "programmatic_tool_calling",
    }
)


class Reader(SpanCollector):
    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        for item, place in entries_of(record, location, "data"):
            if item["object"] != "trace":
                self.add(_span(item, place))
                continue
            given = {"workflow_name": item.get("workflow_name"), "gen_ai.conversation.id": item.get("group_id")}
            given |= item.get("metadata") or {}
            self.describe(item["id"], {key: value for key, value in given.items() if value is not None})
        return iter(())


def _span(item: dict[str, Any], place: Location) -> Span:
    data = item["span_data"]
    kind = data["type"]
    usage = data.get("usage") or {}
    attributes = {
        "gen_ai.operation.name": "execute_tool" if kind == "function" else kind,
        "input.value": data.get("input"),
        "output.value": data.get("output"),
        "llm.model_name": data.get("model"),
        "gen_ai.usage.input_tokens": usage.get("input_tokens"),
        "gen_ai.usage.output_tokens": usage.get("output_tokens"),
        "gen_ai.handoff.to_agent": data.get("to_agent"),
        "mcp.server.name": (data.get("mcp_data") or {}).get("server"),
    }
    unread = None
    if kind == "agent" and (hosted := _HOSTED_TOOLS.intersection(data.get("tools") or ())):
        unread = f"the agent has the hosted tool `{min(hosted)}`, whose calls the SDK's traces leave out"
    return Span(
        trace=item["trace_id"],
        id=item["id"],
        parent=item.get("parent_id"),
        name=data.get("name") or kind,
        start=instant(item.get("started_at")),
        end=instant(item.get("ended_at")),
        attributes=attributes,
        events=[("exception", {"exception.message": (item.get("error") or {}).get("message")})],
        failed=bool(item.get("error")),
        place=place,
        unread=unread,
    )
