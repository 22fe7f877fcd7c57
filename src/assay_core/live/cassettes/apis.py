"""The model APIs that the server stands in for, and how their clients are pointed at it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

LOOPBACK = "127.0.0.1"
VERSION = re.compile(r"/v\d+(?:alpha|beta)?(?=/|$)")

_DUMMY_KEY = "assay-replay"


class Api(NamedTuple):
    """`url_variables` has the official one first. `version` goes ahead of a path that a client sends without one."""

    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    version: str
    conversations: str
    other_paths: str


APIS = {
    "openai": Api(
        url="https://api.openai.com/v1",
        url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        key_variables=("OPENAI_API_KEY",),
        version="",
        conversations=r"/chat/completions|/responses",
        other_paths=r"/embeddings|/moderations|/responses/input_tokens",
    ),
    "anthropic": Api(
        url="https://api.anthropic.com",
        url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        key_variables=("ANTHROPIC_API_KEY",),
        version="/v1",
        conversations=r"/v1/messages",
        other_paths=r"/v1/messages/count_tokens",
    ),
    "gemini": Api(
        url="https://generativelanguage.googleapis.com",
        url_variables=("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        version="/v1beta",
        conversations=r"/v\w+/models/[\w.-]+:(generateContent|streamGenerateContent)",
        other_paths=r"/v\w+/models/[\w.-]+:(countTokens|embedContent|batchEmbedContents)",
    ),
}


def known_path(api: str, path: str) -> str | None:
    """The path with its version, if it is one that a cassette can hold."""
    known = APIS[api]
    if not VERSION.match(path):
        path = known.version + path
    return path if re.fullmatch(f"{known.conversations}|{known.other_paths}", path, re.ASCII) else None


def is_conversation(api: str, path: str) -> bool:
    return re.fullmatch(APIS[api].conversations, path.partition("?")[0]) is not None


def variables_for(url: str, environment: Mapping[str, str], *, keep_keys: bool) -> dict[str, str]:
    """What to set in this environment so that its clients talk to the server at `url`."""
    variables = {
        # These two reach their vendors whatever the base URL is.
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    for name, api in APIS.items():
        # Every alias, since a client may prefer one that was left over.
        variables |= dict.fromkeys(api.url_variables, f"{url}/{name}")
        if not keep_keys:
            variables |= dict.fromkeys(api.key_variables, _DUMMY_KEY)
    if not keep_keys and "ANTHROPIC_AUTH_TOKEN" in environment:
        variables["ANTHROPIC_AUTH_TOKEN"] = _DUMMY_KEY
    return variables | _unproxied(environment)


def _unproxied(environment: Mapping[str, str]) -> dict[str, str]:
    """Otherwise a client sends its request to the proxy, key and all."""
    hosts = environment.get("no_proxy") or environment.get("NO_PROXY")
    if hosts != "*":
        hosts = f"{hosts},{LOOPBACK}" if hosts else LOOPBACK
    return dict.fromkeys(("NO_PROXY", "no_proxy"), hosts)
