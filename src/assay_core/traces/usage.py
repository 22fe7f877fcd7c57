"""The tokens of a reply, in any provider's spelling."""

from typing import Any, NamedTuple

# Anthropic, Bedrock, Gemini and pi count some tokens apart. Each row is a count and what must be added to it.
_INPUT = (
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("prompt_tokens",),
    ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    ("promptTokenCount", "toolUsePromptTokenCount"),
    ("prompt_token_count", "tool_use_prompt_token_count"),
    ("total_input_tokens", "total_tool_use_tokens"),
    ("promptTokens",),
    ("input", "cacheRead", "cacheWrite"),
)
_OUTPUT = (
    ("output_tokens",),
    ("completion_tokens",),
    ("outputTokens",),
    ("candidatesTokenCount", "thoughtsTokenCount"),
    ("candidates_token_count", "thoughts_token_count"),
    ("total_output_tokens", "total_thought_tokens"),
    ("completionTokens",),
    ("output",),
)


class Tokens(NamedTuple):
    """Input tokens include cached ones, and output tokens those of reasoning."""

    input: int | None = None
    output: int | None = None


def tokens_in(usage: Any) -> Tokens:
    if type(usage) is not dict:
        return Tokens()
    usages = [usage]
    # Anthropic leaves what a compaction cost out of the reply's own counts.
    if type(rounds := usage.get("iterations")) is list:
        usages += [each for each in rounds if type(each) is dict and each.get("type") == "compaction"]
    return Tokens(_total(usages, _INPUT), _total(usages, _OUTPUT))


def _total(usages: list[dict[str, Any]], spellings: tuple[tuple[str, ...], ...]) -> int | None:
    for keys in spellings:
        if type(usages[0].get(keys[0])) is int:
            return sum([count for usage in usages for key in keys if type(count := usage.get(key)) is int])
    return None
