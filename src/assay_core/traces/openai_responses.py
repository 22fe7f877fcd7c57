"""OpenAI Responses: calls and results are typed items beside the messages."""

from assay_core.traces.envelope import ConversationFormat


class ResponsesFormat(ConversationFormat):
    dialect = "openai-responses"
