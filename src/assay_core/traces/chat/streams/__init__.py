"""Joining the pieces of a streamed reply into the reply that the API would have returned whole."""

from assay_core.model.lazy import LazyMapping

STREAMS = LazyMapping(
    {
        "chat": f"{__name__}.openai:ChatStream",
        "responses": f"{__name__}.openai:ResponsesStream",
        "anthropic": f"{__name__}.anthropic:AnthropicStream",
        "gemini": f"{__name__}.gemini:GeminiStream",
        "bedrock": f"{__name__}.bedrock:BedrockStream",
    }
)
