"""Conversations as the model APIs write them, and the formats that hold them."""

FORMATS: dict[str, str] = {
    "tau-bench": "chat.tau_bench:TauBenchFormat",
    "tau2-bench": "chat.tau2_bench:Tau2BenchFormat",
    "pi": "chat.pi:PiFormat",
    "api-log": "chat.api_log:ApiLogFormat",
    "messages": "chat.message_lines:MessageLinesFormat",
    "openai-chat": "chat.formats:ChatFormat",
    "anthropic": "chat.formats:AnthropicFormat",
    "openai-responses": "chat.formats:ResponsesFormat",
    "langgraph": "chat.formats:LangGraphFormat",
}
