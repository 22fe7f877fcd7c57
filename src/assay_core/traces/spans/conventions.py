"""What kind of span this is and what it says of itself, under GenAI, OpenInference and their common variants."""

import re
from collections.abc import Collection
from typing import Any, Literal

from assay_core.parsing.json import parse_if_json
from assay_core.traces.answers import PYDANTIC_AI_ANSWER_TOOL
from assay_core.traces.fields import first_of, identifier
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import field_in, listed, object_in

# An `agent` span stands for one agent and a `step` for any other part of a run. An `aside`, such as an embedding,
# is no call and no sign of a run. A `plain` span follows no convention.
SpanRole = Literal["tool", "handoff", "model", "agent", "step", "aside", "unknown", "plain"]

TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_KIND_KEYS = (
    *("ai.operationId", "gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind"),
    *("langfuse.observation.type", "mlflow.spanType", "langsmith.span.kind"),
)
_KINDS: dict[SpanRole, str] = {
    "tool": "execute_tool tool ai.toolcall",
    "handoff": "agent_handoff handoff",
    "model": """chat text_completion generate_content call_llm llm generation chat_model completion response responses
        ai.generatetext.dogenerate ai.streamtext.dostream ai.generateobject.dogenerate ai.streamobject.dostream""",
    "agent": "invoke_agent agent",
    "step": """invoke_workflow workflow execute_task task chain span event custom unknown plan speech_group session
        execute_event_loop_cycle invoke_swarm invoke_graph agent_step ai.generatetext ai.streamtext
        ai.generateobject ai.streamobject""",
    "aside": """create_agent prompt parser embedding embeddings retrieval retriever vector_db_retrieve rerank reranker
        decision evaluator guardrail guardrail_check memory create_memory search_memory update_memory upsert_memory
        delete_memory create_memory_store delete_memory_store transcription speech speech_generation mcp_tools
        ai.embed ai.embed.doembed ai.embedmany ai.embedmany.doembed""",
}
_ROLES = {kind: role for role, kinds in _KINDS.items() for kind in kinds.split()}
_AGENT_NAMES = ("gen_ai.agent.name", "agent.name")
_NAMES_A_CALL = re.compile(r"tool[._]?(name|call|arg|input)")
_GEN_AI_NAMES = ("gen_ai.", "ai.toolCall.", "mcp.method.")
_WHOLE_OFFERS = ("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools")
_OFFERS = (*_WHOLE_OFFERS, "llm.tools", "llm.request.functions")
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "input_tokens")
_OUTPUT_TOKENS = (
    *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "output_tokens",
)


def convention_of(names: Collection[str]) -> str | None:
    """The convention of a span whose attributes have these names."""
    if "openinference.span.kind" in names:
        return "openinference"
    known = any(name.startswith(_GEN_AI_NAMES) or name in _KIND_KEYS for name in names)
    return "otel-genai" if known else None


def kinds_of(span: Span) -> list[str]:
    """What the span calls itself, under each convention that it follows."""
    attributes = span.attributes
    return [str(attributes[key]).lower() for key in _KIND_KEYS if attributes.get(key)]


def role_of(span: Span) -> SpanRole:
    attributes = span.attributes
    kinds = kinds_of(span)
    roles = [_ROLES[kind] for kind in kinds if kind in _ROLES]
    tool = first_of(attributes, *TOOL_NAMES)
    # Google's ADK sums up the calls of a reply in one more span, and LlamaIndex files a helper under `LLM`.
    if tool == "(merged tools)" or span.name.endswith("._prepare_chat_with_tools"):
        return "aside"
    if roles and roles[0] in ("model", "agent", "handoff"):
        return roles[0]
    if tool or attributes.get("mcp.method.name") == "tools/call":
        return "tool"
    if "tool" in roles:
        return "handoff" if span.name.startswith("handoff to ") else "tool"
    if roles:
        return roles[0]
    if "gen_ai.request.model" in attributes or "gen_ai.output.messages" in attributes:
        return "model"
    return "unknown" if kinds else "plain"


def names_a_call(span: Span) -> bool:
    names = " ".join(span.attributes).lower()
    return "tool" in names and _NAMES_A_CALL.search(names) is not None


def has_model_attributes(span: Span) -> bool:
    return any(key.startswith(("llm.", "gen_ai.")) for key in span.attributes)


def mentions_tool(span: Span) -> bool:
    if "mcp.method.name" in span.attributes:
        return False
    return "tool" in span.name.lower() or names_a_call(span)


def agent_of(span: Span, role: SpanRole, around: str | None) -> str | None:
    """The agent that a span belongs to, given the one `around` it."""
    attributes = span.attributes
    if by_langchain := attributes.get("traceloop.association.properties.lc_agent_name"):
        return str(by_langchain)
    if "metadata" in attributes and (by_langchain := field_in(attributes["metadata"], "lc_agent_name")):
        return str(by_langchain)
    if role != "agent":
        # Some instrumentations put a stock name on every span but the agent's own.
        return around or identifier(attributes, *_AGENT_NAMES)
    return identifier(attributes, *_AGENT_NAMES, "graph.node.id") or span.name.removesuffix(".run")


def model_of(span: Span) -> str | None:
    keys = ("gen_ai.response.model", "llm.response.model_name", "llm.model_name", "gen_ai.request.model")
    return identifier(span.attributes, *keys, "mlflow.llm.model")


def stop_reasons_of(span: Span) -> list[Any]:
    reasons = []
    for key in "gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason":
        if given := span.attributes.get(key):
            parsed = parse_if_json(given)
            reasons += parsed if type(parsed) is list else [parsed]
    return [reason for reason in reasons if reason]


def offer_of(span: Span) -> dict[str, Any]:
    """The attributes that list the tools on offer. Most requests repeat them, so they are read by `tools_in_offer`."""
    return {key: value for key, value in span.attributes.items() if key.startswith(_OFFERS)}


def tools_in_offer(offer: dict[str, Any]) -> list[Any]:
    for key in _WHOLE_OFFERS:
        if type(given := parse_if_json(offer.get(key))) is list:
            return [parse_if_json(entry) for entry in given]
    schemas = [parse_if_json(entry.get("tool", {}).get("json_schema")) for entry in listed(offer, "llm.tools")]
    return schemas or listed(offer, "llm.request.functions")


def answer_tools_of(span: Span) -> set[str]:
    """The tools through which pydantic-ai has the model give a structured answer."""
    offered = field_in(span.attributes.get("model_request_parameters"), "output_tools")
    return {tool["name"] for tool in offered or () if tool["name"].startswith(PYDANTIC_AI_ANSWER_TOOL)}


def tokens_of(span: Span) -> tuple[int | None, int | None]:
    attributes = span.attributes
    if usage := object_in(attributes.get("mlflow.chat.tokenUsage")):
        attributes = attributes | usage
    return _count(first_of(attributes, *_INPUT_TOKENS)), _count(first_of(attributes, *_OUTPUT_TOKENS))


def _count(given: Any) -> int | None:
    count = parse_if_json(given)
    return count if type(count) is int else None
