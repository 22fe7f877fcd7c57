"""Runs that stop for someone's approval. Their spans end as well as any others."""

from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.tree import Node
from assay_core.traces.spans.values import object_in


def is_interrupt(span: Span) -> bool:
    """Whether LangGraph was interrupted in this span."""
    kinds = [span.attributes.get("error.type")]
    kinds += [about.get("exception.type") for _, about in span.events]
    return any(str(kind).endswith("GraphInterrupt") for kind in kinds)


def defers_calls(output: Any) -> bool:
    """Whether this output of pydantic-ai's is its `DeferredToolRequests`."""
    return object_in(output).keys() >= {"calls", "approvals"}


def awaits_approval(node: Node, call: ToolCall) -> bool:
    """The OpenAI Agents SDK writes a span without a result when it asks, and a second one once it may run the call."""
    if call.args is None or call.result is not None or call.is_error:
        return False
    if node.span.attributes.get("gen_ai.agent.description") == "OpenAI Agents instrumentation":
        return True
    return node.parent is not None and node.parent.span.name == "turn"
