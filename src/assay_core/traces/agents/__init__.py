"""The logs of coding agents and of MCP sessions."""
