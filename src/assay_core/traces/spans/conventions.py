"""What kind of span this is and what it says of itself, under GenAI, OpenInference and their common variants."""

import re
from typing import Any, Literal

from assay_core.parsing.json import parse_if_json
from assay_core.traces.answers import PYDANTIC_AI_ANSWER_TOOL
from assay_core.traces.fields import first_of, identifier
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import listed, object_in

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
_NAMES_A_CALL = re.compile(r"tool[._]?(name|call|arg|input)", re.IGNORECASE)


def convention_of(attributes: dict[str, Any]) -> str | None:
    if "openinference.span.kind" in attributes:
        return "openinference"
    known = any(key.startswith(("gen_ai.", "ai.toolCall.", "mcp.method.")) or key in _KIND_KEYS for key in attributes)
    return "otel-genai" if known else None


def kinds_of(span: Span) -> list[str]:
    """What the span calls itself, under each convention that it follows."""
    return [str(span.attributes[key]).lower() for key in _KIND_KEYS if span.attributes.get(key)]


def role_of(span: Span) -> SpanRole:
    attributes = span.attributes
    kinds = kinds_of(span)
    roles = [_ROLES[kind] for kind in kinds if kind in _ROLES]
    tool = first_of(attributes, *TOOL_NAMES)
    # Google's ADK sums up the calls of a reply in one more span, and LlamaIndex files a helper under `LLM`.
    if tool == "(merged tools)" or span.name.endswith("._prepare_chat_with_tools"):
        return "aside"
    if roles[:1] in (["model"], ["agent"], ["handoff"]):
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
    return any(_NAMES_A_CALL.search(key) for key in span.attributes)


def has_model_attributes(span: Span) -> bool:
    return any(key.startswith(("llm.", "gen_ai.")) for key in span.attributes)


def mentions_tool(span: Span) -> bool:
    if "mcp.method.name" in span.attributes:
        return False
    return "tool" in span.name.lower() or names_a_call(span)


def agent_of(span: Span, role: SpanRole, around: str | None) -> str | None:
    """The agent that a span belongs to, given the one `around` it."""
    attributes = span.attributes
    by_langchain = attributes.get("traceloop.association.properties.lc_agent_name")
    if by_langchain := by_langchain or object_in(attributes.get("metadata")).get("lc_agent_name"):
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
        given = parse_if_json(span.attributes.get(key))
        reasons += given if type(given) is list else [given]
    return [reason for reason in reasons if reason]


def tools_of(span: Span) -> list[Any]:
    attributes = span.attributes
    for key in "gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools":
        if type(given := parse_if_json(attributes.get(key))) is list:
            return [parse_if_json(entry) for entry in given]
    schemas = [parse_if_json(entry.get("tool", {}).get("json_schema")) for entry in listed(attributes, "llm.tools")]
    return schemas or listed(attributes, "llm.request.functions")


def answer_tools_of(span: Span) -> set[str]:
    """The tools through which pydantic-ai has the model give a structured answer."""
    offered = object_in(span.attributes.get("model_request_parameters")).get("output_tools")
    return {tool["name"] for tool in offered or () if tool["name"].startswith(PYDANTIC_AI_ANSWER_TOOL)}


def tokens_of(span: Span) -> tuple[int | None, int | None]:
    attributes = span.attributes
    if usage := object_in(attributes.get("mlflow.chat.tokenUsage")):
        attributes = attributes | usage
    counts = []
    for side, old_name in ("input", "prompt"), ("output", "completion"):
        keys = f"gen_ai.usage.{side}_tokens", f"gen_ai.usage.{old_name}_tokens", f"llm.token_count.{old_name}"
        count = parse_if_json(first_of(attributes, *keys, f"{side}_tokens"))
        counts.append(count if type(count) is int else None)
    return counts[0], counts[1]
