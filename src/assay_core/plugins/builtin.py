"""What Assay itself registers, through the hooks that any plugin uses. Each entry is imported when it is used."""

from collections.abc import Mapping

from assay_core.hookspecs import hookimpl
from assay_core.model.lazy import LazyMapping
from assay_core.traces import agents, chat, frameworks, platforms, spans

_CHECKS = {
    "must_contain": "text:MustContain",
    "must_not_contain": "text:MustNotContain",
    "regex_match": "text:RegexMatch",
    "regex_not_match": "text:RegexNotMatch",
    "equals": "wording:Equals",
    "contains_any": "wording:ContainsAny",
    "starts_with": "wording:StartsWith",
    "length": "wording:Length",
    "edit_distance": "wording:EditDistance",
    "number": "numeric:Number",
    "no_secrets": "secrets:NoSecrets",
    "json_schema": "json_schema:JsonSchema",
    "is_json": "structured:IsJson",
    "contains_json": "structured:ContainsJson",
    "json_path": "structured:JsonPathValue",
    "semantic_similarity_to": "graded:SemanticSimilarity",
    "faithfulness": "graded:Faithfulness",
    "relevance": "graded:Relevance",
    "rubric": "graded:Rubric",
    "args_valid": "policies:ArgsValid",
    "sequence_valid": "policies:SequenceValid",
    "tool_blocklist": "policies:ToolBlocklist",
    "tool_output_valid": "tools:ToolOutputValid",
    "tool_description_integrity": "tools:ToolDescriptionIntegrity",
    "tool_collision_detect": "tools:ToolCollisionDetect",
    "no_tool_errors": "calls:NoToolErrors",
    "args_match_tool_schemas": "calls:ArgsMatchToolSchemas",
    "trajectory": "trajectory:Trajectory",
    "assert": "condition:Assert",
    "max_tokens": "budgets:MaxTokens",
    "max_latency": "budgets:MaxLatency",
    "max_calls": "budgets:MaxCalls",
    "trace_must_call_tool": "assertions:MustCallTool",
    "trace_must_not_call_tool": "assertions:MustNotCallTool",
    "trace_tool_sequence": "assertions:ToolSequence",
    "trace_max_steps": "assertions:MaxSteps",
}
_RULES = {
    "require": "count:Require",
    "eventually": "count:Eventually",
    "max_calls": "count:MaxCalls",
    "max_repeats": "count:MaxRepeats",
    "blocklist": "access:Blocklist",
    "before": "order:Before",
    "after": "order:After",
    "never_after": "order:NeverAfter",
    "sequence": "sequence:InOrder",
    "args": "access:Args",
    "grounded": "grounding:Grounded",
    "assert": "conditions:Assert",
    "never_flows": "flow:NeverFlows",
}
# In the order in which they are tried.
_FORMATS = {
    "assay": "native.records:NativeFormat",
    "assay-events": "native.events:EventFormat",
    **frameworks.FORMATS,
    **platforms.FORMATS,
    **agents.FORMATS,
    **chat.FORMATS,
    "mcp": "agents.mcp:McpFormat",
    **spans.FORMATS,
    "calls": "native.call_list:CallListFormat",
}
_TARGETS = {"openai": "targets:openai_target", "anthropic": "targets:anthropic_target"}


def _lazy(package: str, entries: Mapping[str, str]) -> LazyMapping:
    return LazyMapping({name: f"assay_core.{package}.{home}" for name, home in entries.items()})


@hookimpl
def assay_register_checks() -> LazyMapping:
    return _lazy("checks", _CHECKS)


@hookimpl
def assay_register_rules() -> LazyMapping:
    return _lazy("policy.rules", _RULES)


@hookimpl
def assay_register_trace_formats() -> LazyMapping:
    return _lazy("traces", _FORMATS)


@hookimpl
def assay_register_targets() -> LazyMapping:
    return _lazy("live", _TARGETS)
