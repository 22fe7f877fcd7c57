"""Anthropic messages: calls and results are blocks of `content`."""

from assay_core.traces.envelope import ConversationFormat


class AnthropicFormat(ConversationFormat):
    dialect = "anthropic"
