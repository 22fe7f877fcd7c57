"""The types of line and attachment that Claude Code writes beside a conversation, up to its version 2.1.361."""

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
# None of these holds a call of the agent's.
ATTACHMENTS = frozenset({
    # Files, selections and memories that the model is shown.
    "file", "directory", "already_read_file", "compact_file_reference", "edited_text_file", "edited_image_file",
    "pdf_reference", "audio_transcript", "inlined_image_paths", "at_mention_reference", "mcp_resource",
    "opened_file_in_ide", "selected_lines_in_ide", "selected_lines_in_diff", "diagnostics", "nested_memory",
    "relevant_memories", "memory_update", "memory_location_notice", "withheld_memory", "account_memory_recall",
    "cowork_memory_context", "current_session_memory", "ultramemory",
    # Instructions and settings.
    "instructions", "environment", "model", "date", "date_change", "language", "session_context", "prompt_snapshot",
    "prefix_delta", "output_style", "output_style_instructions", "sandbox_instructions", "command_permissions",
    "credential_org", "remote_session_change", "proactivity", "companion_intro", "fork_briefing", "auto_mode",
    "auto_mode_exit", "plan_mode", "plan_mode_reentry", "plan_mode_exit", "plan_file_reference", "pen_mode_enter",
    "pen_mode_exit", "ultra_effort", "ultra_effort_enter", "ultra_effort_exit", "ultrathink_effort",
    "ultrawork_request", "workflow_keyword_request", "workflow_size_guideline_change",
    # Tools, skills and agents on offer.
    "deferred_tools_delta", "deferred_tools_record", "mcp_instructions_delta", "mcp_dropped_tools_delta",
    "skill_listing", "skill_discovery", "dynamic_skill", "invoked_skills", "agent_listing_delta", "agent_mention",
    "peer_mention", "team_context", "tool_hosts_notice", "tool_hosts_correction",
    # Reminders and tallies.
    "todo", "todo_reminder", "task_reminder", "critical_system_reminder", "compaction_reminder", "thinking_reminder",
    "verify_plan_reminder", "silent_turn_reminder", "tool_search_usage_reminder", "total_tokens_reminder",
    "batching_reminder", "batching_reminder_sent", "secondary_reminder", "secondary_reminder_sent",
    "progress_reminder_sent", "token_usage", "output_token_usage", "budget_usd", "attention_budget",
    "context_efficiency", "goal_status", "thread_state", "thinking_drop", "thinking_stripped", "advisor_stripped",
    "whole_texts_withdrawn", "autocheckpointing", "max_turns_reached",
    # What the user's hooks did.
    "hook_success", "hook_additional_context", "hook_blocking_error", "hook_non_blocking_error",
    "hook_error_during_execution", "hook_cancelled", "hook_stopped_continuation", "hook_system_message",
    "hook_permission_decision", "hook_deferred_tool", "hook_plugin_listing", "async_hook_response",
    "async_hook_response_batch",
    # Notes on calls and tasks that other lines hold, and messages that arrive meanwhile.
    "structured_output", "read_truncation_notice", "bash_output_audience_note", "tool_host_result_lines", "task_status",
    "task_progress", "background_task_status", "queued_command", "poll_events", "teammate_mailbox",
    "teammate_shutdown_batch",
})  # fmt: skip
