"""The built-in checks, by the `type` that a suite gives them."""

from assay_core.hookspecs import hookimpl
from assay_core.model.lazy import LazyMapping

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
    "max_tokens": "budgets:MaxTokens",
    "max_latency": "budgets:MaxLatency",
    "max_calls": "budgets:MaxCalls",
    "trace_must_call_tool": "assertions:MustCallTool",
    "trace_must_not_call_tool": "assertions:MustNotCallTool",
    "trace_tool_sequence": "assertions:ToolSequence",
    "trace_max_steps": "assertions:MaxSteps",
}


@hookimpl
def assay_register_checks() -> LazyMapping:
    return LazyMapping({name: f"assay_core.checks.{target}" for name, target in _CHECKS.items()})
