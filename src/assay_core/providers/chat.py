"""One question to a chat model, and its whole reply or `Unmeasured`."""

from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.providers.sdk import Connection

# Anthropic's API has no default.
_ANTHROPIC_MAX_TOKENS = 8192

# Any other reason may mean that part of the reply is missing. Some compatible servers give none.
_FINISHED = {None, "stop", "eos", "eos_token", "tool_calls", "end_turn", "stop_sequence", "tool_use"}
_REFUSED = {"refusal", "content_filter"}


def ask(
    connection: Connection,
    user: str,
    *,
    system: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
) -> Episode:
    """The reply as an episode that has text or calls. Anthropic's API takes no temperature."""
    messages = [{"role": "user", "content": user}]
    if connection.vendor == "openai":
        create, read = connection.client.chat.completions.with_raw_response.create, _read_openai
        messages = [{"role": "system", "content": system}, *messages] if system else messages
        options: dict[str, Any] = {"max_completion_tokens": max_tokens, "temperature": temperature}
    else:
        create, read = connection.client.messages.with_raw_response.create, _read_anthropic
        options = {"max_tokens": max_tokens or _ANTHROPIC_MAX_TOKENS, "system": system}
    given = {name: value for name, value in options.items() if value is not None}
    body = connection.request(create, messages=messages, **given)
    try:
        episode, reason = read(body)
        episode.model = _text(body.get("model") or connection.model)
        _require_whole(connection, episode, reason)
    except (LookupError, TypeError, AttributeError) as error:
        raise connection.malformed() from error
    # What a model says ahead of a call is not its final answer.
    if episode.calls:
        episode.response = None
    return episode


def _require_whole(connection: Connection, episode: Episode, reason: str | None) -> None:
    if reason in _REFUSED:
        problem = f"refused to answer: {connection.quote(episode.response or reason)}"
    elif reason not in _FINISHED:
        problem = f"was cut off before the end of its answer ({connection.quote(reason)})"
    elif not episode.calls and not (episode.response or "").strip():
        problem = "gave an empty answer"
    elif not episode.calls and reason in ("tool_calls", "tool_use"):
        problem = "stopped to call a tool, but the reply holds no call"
    else:
        return
    raise Unmeasured(f"{connection.label} {problem}", code="E_PROVIDER_REFUSED")


def _read_openai(body: Any) -> tuple[Episode, str | None]:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    if message.get("refusal"):
        return Episode(response=_text(message["refusal"])), "refusal"
    content = message.get("content")
    episode = Episode(
        response=_joined(content) if isinstance(content, list) else _text(content or "") or None,
        calls=[_openai_call(call) for call in message.get("tool_calls") or ()],
        input_tokens=_count(usage, "prompt_tokens"),
        output_tokens=_count(usage, "completion_tokens"),
    )
    return episode, choice.get("finish_reason")


def _openai_call(call: Any) -> ToolCall:
    function = call.get("function") or call["custom"]
    raw = function.get("arguments", function.get("input"))
    args = parse_if_json(raw)
    if isinstance(args, dict) or raw is None:
        return ToolCall(_text(function["name"]), args, id=call.get("id"), group=0)
    return ToolCall(_text(function["name"]), id=call.get("id"), group=0, raw_args=as_text(raw))


def _read_anthropic(body: Any) -> tuple[Episode, str | None]:
    usage = body.get("usage") or {}
    fresh = _count(usage, "input_tokens")
    cached = sum(_count(usage, f"cache_{use}_input_tokens") or 0 for use in ("read", "creation"))
    episode = Episode(
        response=_joined(body["content"]),
        calls=[
            ToolCall(_text(block["name"]), block.get("input"), id=block.get("id"), group=0)
            for block in body["content"]
            if block["type"].endswith("tool_use")
        ],
        input_tokens=None if fresh is None else fresh + cached,
        output_tokens=_count(usage, "output_tokens"),
    )
    return episode, body.get("stop_reason")


def _joined(blocks: Any) -> str | None:
    return "".join(block["text"] for block in blocks if block["type"] == "text") or None


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def _count(usage: Any, name: str) -> int | None:
    value = usage.get(name)
    return value if type(value) is int else None
