"""Joining the pieces of a streamed reply into the reply that the API would have returned whole."""

from assay_core.traces.chat.streams.anthropic import AnthropicStream
from assay_core.traces.chat.streams.base import Stream as Stream
from assay_core.traces.chat.streams.bedrock import BedrockStream
from assay_core.traces.chat.streams.gemini import GeminiStream
from assay_core.traces.chat.streams.openai import ChatStream, ResponsesStream

STREAMS: dict[str, type[Stream]] = {
    "chat": ChatStream,
    "responses": ResponsesStream,
    "anthropic": AnthropicStream,
    "gemini": GeminiStream,
    "bedrock": BedrockStream,
}
