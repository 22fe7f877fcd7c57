"""OpenAI chat: calls in `tool_calls`, results in messages of the role `tool`."""

from assay_core.traces.envelope import ConversationFormat


class ChatFormat(ConversationFormat):
    dialect = "openai-chat"
