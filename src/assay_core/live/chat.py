"""One question to a chat model, and its whole reply or `Unmeasured`."""

from collections.abc import Mapping, Sequence
from typing import Any

from assay_core.live.sdk import Connection
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.shapes import is_reply
from assay_core.traces.sources import MEMORY

# The earlier messages of a conversation, as `{role, content}`.
type History = Sequence[Mapping[str, str]]

# Anthropic's API has no default.
_ANTHROPIC_MAX_TOKENS = 8192


def ask(
    connection: Connection,
    user: str,
    *,
    history: History = (),
    system: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
) -> Episode:
    """The reply as an episode that has text or calls. Anthropic's API takes no temperature."""
    messages = [*history, {"role": "user", "content": user}]
    if connection.vendor == "openai":
        create = connection.client.chat.completions.with_raw_response.create
        messages = [{"role": "system", "content": system}, *messages] if system else messages
        options: dict[str, Any] = {"max_completion_tokens": max_tokens, "temperature": temperature}
    else:
        create = connection.client.messages.with_raw_response.create
        options = {"max_tokens": max_tokens or _ANTHROPIC_MAX_TOKENS, "system": system}
    given = {name: value for name, value in options.items() if value is not None}
    body = connection.request(create, messages=messages, **given)
    reader = MessageReader()
    try:
        if not is_reply(body):
            raise connection.malformed()
        reader.add(body, Location(MEMORY))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise connection.malformed() from error
    if problem := _what_is_missing(connection, reader):
        raise Unmeasured(f"{connection.label} {problem}", code="E_PROVIDER_REFUSED")
    episode = reader.episode()
    episode.model = episode.model or connection.model
    return episode


def _what_is_missing(connection: Connection, reply: MessageReader) -> str | None:
    if reply.stop_reason in ("refusal", "content_filter"):
        return f"refused to answer: {connection.quote(reply.response or reply.stop_reason)}"
    if not reply.complete:
        return f"was cut off before the end of its answer ({connection.quote(reply.stop_reason)})"
    if not reply.calls and reply.response is None:
        return "gave an empty answer"
    return None
