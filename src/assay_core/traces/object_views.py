"""What to take from the live objects whose public fields are not their data, or hold an agent beside it."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

from assay_core.parsing.json import parse_json

View = Callable[[Any], Any]


@lru_cache(maxsize=1024)
def view_of(kind: type) -> View | None:
    """A class is known by its package and name, so that the package need not be imported."""
    for base in kind.__mro__:
        package = str(base.__module__).partition(".")[0]
        if view := _VIEWS.get((package, base.__name__)):
            return view
    return None


def _pydantic_ai_result(result: Any) -> dict[str, Any]:
    fields = {"messages": result.all_messages()}
    for name in "output", "is_complete":
        if hasattr(result, name):
            fields[name] = getattr(result, name)
    return fields


def _openai_agents_result(result: Any) -> dict[str, Any]:
    # Either id means that the provider keeps the earlier turns.
    kept_by_provider = getattr(result, "_previous_response_id", None) or getattr(result, "_conversation_id", None)
    return {
        "input": result.input,
        "new_items": _with_filtered_calls(result),
        "usage": result.context_wrapper.usage,
        "final_output": getattr(result, "final_output", None),
        "interruptions": getattr(result, "interruptions", []),
        "previous_response_id": kept_by_provider,
    }


def _with_filtered_calls(result: Any) -> list[Any]:
    """A handoff's `input_filter` takes calls out of the items, but the model's replies still show them."""
    items = list(result.new_items)
    places: dict[Any, int] = {}
    for index, item in enumerate(items):
        places.setdefault(_identity(item.raw_item), index)
    place = len(items)
    for response in reversed(result.raw_responses):
        for raw in reversed(response.output):
            if _identity(raw) in places:
                place = min(place, places[_identity(raw)])
            elif str(getattr(raw, "type", None)).endswith("_call"):
                items.insert(place, {"type": "filtered_item", "raw_item": raw})
    return items


def _identity(raw: Any) -> Any:
    fields = raw if isinstance(raw, dict) else vars(raw)
    return fields.get("call_id") or fields.get("id")


def _openai_agents_item(item: Any) -> dict[str, Any]:
    """The item as a saved `RunState` has it."""
    return {
        "type": item.type,
        "agent": {"name": getattr(item.agent, "name", None)},
        "raw_item": item.raw_item,
        "tool_origin": getattr(item, "tool_origin", None),
    }


def _langgraph_output(output: Any) -> dict[str, Any]:
    return {"values": output.value, "next": [], "interrupts": output.interrupts}


def _strands_result(result: Any) -> dict[str, Any]:
    return {
        "type": "agent_result",
        "messages": list(_traced_messages(result.metrics.traces)),
        "message": result.message,
        "stop_reason": result.stop_reason,
        "structured_output": getattr(result, "structured_output", None),
    }


def _strands_team_result(team: Any) -> dict[str, Any]:
    """A graph's or a swarm's: what each node did and said, in the order of the time."""
    timed = []
    latest = 0.0
    for name, result in _strands_nodes(team):
        traces = result.metrics.traces if result.metrics else []
        for trace in traces:
            latest = max(latest, trace.start_time)
            timed += [(trace.start_time, message | {"agent": name}) for message in _traced_messages([trace])]
        # A node that is a function has only its answer, and no time.
        if not traces:
            timed.append((latest, result.message))
    messages = [message for _, message in sorted(timed, key=itemgetter(0))]
    return {"type": "agent_result", "messages": messages, "message": None, "status": team.status}


def _strands_nodes(team: Any) -> Iterator[tuple[str, Any]]:
    for name, node in team.results.items():
        if hasattr(node.result, "results"):
            yield from _strands_nodes(node.result)
        elif not isinstance(node.result, Exception):
            yield name, node.result


def _traced_messages(traces: list[Any]) -> Iterator[Any]:
    for trace in traces:
        if trace.message is not None:
            yield trace.message
        yield from _traced_messages(trace.children)


def _span(span: Any) -> dict[str, Any]:
    """Its own dump does not say what went over the SDK's limits."""
    dumped: dict[str, Any] = parse_json(span.to_json(indent=None))
    dumped["dropped_attributes_count"] = getattr(span, "dropped_attributes", 0)
    dumped["dropped_events_count"] = getattr(span, "dropped_events", 0)
    return dumped


def _llama_index_output(output: Any) -> dict[str, Any]:
    """Its own dump cuts each call down to the declared type, which has no result."""
    names = ("response", "structured_response", "current_agent_name", "tool_calls", "raw")
    return {name: getattr(output, name, None) for name in names}


_VIEWS: dict[tuple[str, str], View] = {
    ("pydantic_ai", "AgentRunResult"): _pydantic_ai_result,
    ("pydantic_ai", "StreamedRunResult"): _pydantic_ai_result,
    ("pydantic_ai", "StreamedRunResultSync"): _pydantic_ai_result,
    ("agents", "RunResultBase"): _openai_agents_result,
    ("agents", "RunErrorDetails"): _openai_agents_result,
    ("agents", "RunItemBase"): _openai_agents_item,
    ("langgraph", "GraphOutput"): _langgraph_output,
    ("strands", "AgentResult"): _strands_result,
    ("strands", "MultiAgentResult"): _strands_team_result,
    ("llama_index", "AgentOutput"): _llama_index_output,
    ("opentelemetry", "ReadableSpan"): _span,
    ("opentelemetry", "InMemorySpanExporter"): lambda exporter: list(exporter.get_finished_spans()),
}
