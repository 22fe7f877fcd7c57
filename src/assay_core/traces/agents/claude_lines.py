"""The types of line that Claude Code writes beside a conversation, up to its version 2.1.361."""

# None of these holds a call that the `assistant` lines lack.
BOOKKEEPING = frozenset({
    # Names and summaries.
    "summary", "task-summary", "ai-title", "custom-title", "tag", "last-prompt", "agent-name", "agent-color",
    "pr-link", "frame-link", "continued-in", "derived-from", "fork-context-ref",
    # Settings and state.
    "mode", "permission-mode", "memory-mode", "repl-mode", "agent-setting", "session-rules", "session-owner",
    "hybrid-organization", "bridge-session", "worktree-state", "relocated", "cost-state", "atis-latch", "dev-mods",
    "isolation-latch", "curious-sprout", "history-suppression", "ended-by-model", "queue-operation", "queued-prompt",
    "file-history-snapshot", "file-history-delta", "attribution-snapshot", "artifact-autoreact-ledger",
    "artifact-comment-monitor", "marble-origami-commit", "marble-origami-snapshot", "speculation-accept",
    # Copies and tallies of what other lines hold.
    "api-request", "api-request-blob", "api-request-route", "api-request-shape", "content-replacement", "tools-used",
    "call-started", "declined-call", "denial-counts", "data-flow-records", "data-flow-incomplete",
    # Only in `--output-format stream-json`.
    "stream_event", "tool_progress", "tool_use_summary", "auth_status", "rate_limit_event", "prompt_suggestion",
    "conversation_reset", "active_goal", "control_request", "control_response", "control_cancel_request", "keep_alive",
})  # fmt: skip
