"""The built-in trace formats, in the order in which they are tried."""

from assay_core.hookspecs import hookimpl
from assay_core.model.lazy import LazyMapping

_FORMATS = {
    "assay": "native:NativeFormat",
    "assay-events": "events:EventFormat",
    "claude-code": "claude_code:ClaudeCodeFormat",
    "codex": "codex:CodexFormat",
    "tau-bench": "tau_bench:TauBenchFormat",
    "atif": "atif:AtifFormat",
    "api-log": "api_log:ApiLogFormat",
    "messages": "message_lines:MessageLinesFormat",
    "openai-chat": "openai_chat:ChatFormat",
    "anthropic": "anthropic:AnthropicFormat",
    "openai-responses": "openai_responses:ResponsesFormat",
    "langgraph": "langgraph:LangGraphFormat",
    "mcp": "mcp:McpFormat",
    "spans": "span_list:SpanListFormat",
    "otel-genai": "otel_genai:GenAiFormat",
    "openinference": "openinference:OpenInferenceFormat",
    "calls": "call_list:CallListFormat",
}


@hookimpl
def assay_register_trace_formats() -> LazyMapping:
    return LazyMapping({name: f"assay_core.traces.{target}" for name, target in _FORMATS.items()})
