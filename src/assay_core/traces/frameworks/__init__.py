"""The results and histories of agent frameworks. None of them is imported."""

FORMATS: dict[str, str] = {
    "pydantic-ai": "frameworks.formats:PydanticAiFormat",
    "openai-agents": "frameworks.formats:OpenAiAgentsFormat",
    "langgraph-state": "frameworks.formats:LangGraphStateFormat",
    "google-adk": "frameworks.formats:GoogleAdkFormat",
    "strands": "frameworks.formats:StrandsFormat",
    "llama-index": "frameworks.formats:LlamaIndexFormat",
    "autogen": "frameworks.formats:AutoGenFormat",
    "crewai": "frameworks.formats:CrewAiFormat",
    "smolagents": "frameworks.formats:SmolagentsFormat",
    "claude-agent-sdk": "frameworks.formats:ClaudeAgentSdkFormat",
    "vercel-ai": "frameworks.formats:VercelAiFormat",
    "framework-lines": "frameworks.formats:LinesFormat",
}
