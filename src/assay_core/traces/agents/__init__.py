"""The logs of coding agents and of MCP sessions."""

FORMATS: dict[str, str] = {
    "claude-code": "agents.claude_code:ClaudeCodeFormat",
    "codex": "agents.codex:CodexFormat",
    "atif": "agents.atif:AtifFormat",
    "inspect": "agents.inspect_ai:InspectFormat",
    "swe-agent": "agents.swe_agent:SweAgentFormat",
}
