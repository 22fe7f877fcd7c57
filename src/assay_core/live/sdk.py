"""The official model SDKs: making a client, and reading its errors as "could not measure"."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from assay_core.live.extras import require_extra, setup_error
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import content_key
from assay_core.parsing.json import JsonError, as_text, parse_json
from assay_core.safety.masking import MASK, mask

_DETAIL_CHARS = 300


class _Vendor(NamedTuple):
    client: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]


VENDORS = {
    "openai": _Vendor("OpenAI", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": _Vendor(
        "Anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    ),
}


class Connection:
    """One model on one server. Threads may share it. `timeout` holds for each of the SDK's attempts."""

    def __init__(
        self, vendor: str, model: str, *, base_url: str | None, timeout: float, api_key: str | None = None
    ) -> None:
        require_extra(vendor, vendor)
        known = VENDORS[vendor]
        url = (base_url or os.environ.get(known.url_variable) or known.url).rstrip("/")
        keys = (api_key, *map(os.environ.get, known.key_variables))
        self._key = next((key.strip() for key in keys if key and key.strip()), None)
        self._host = _host(url, known.url_variable)
        if self._key is None and url == known.url:
            raise setup_error(
                f"there is no API key for `{vendor}:{model}`",
                f"set {known.key_variables[0]}; for a local server, set {known.url_variable} instead",
            )
        if self._key and not (self._key.isascii() and self._key.isprintable()):
            message = f"the API key for `{vendor}:{model}` holds characters that no key has"
            raise setup_error(message, f"copy the key into {known.key_variables[0]} again")
        self.vendor, self.model, self._timeout = vendor, model, timeout
        self.label = f"{vendor}:{model}"
        # Two servers may give one name to different models. The URL itself may hold a password.
        self.identity = self.label if url == known.url else f"{self.label}@{content_key(url)}"
        self._sdk = import_module(vendor)
        self.client = getattr(self._sdk, known.client)(
            api_key=self._key or "none",
            base_url=url,
            timeout=timeout,
            http_client=self._sdk.DefaultHttpxClient(event_hooks={"response": [_stop_at_spent_quota]}),
        )

    def request(self, create: Callable[..., Any], **body: Any) -> Any:
        """Call one of the client's `with_raw_response` methods and return the JSON of the reply.

        The SDKs do not validate replies, so their typed objects would promise what a server may not send.
        """
        try:
            return parse_json(create(model=self.model, **body).http_response.read())
        except self._sdk.APITimeoutError as error:
            message = f"{self.label} did not answer within {self._timeout:g} s"
            raise Unmeasured(message, code="E_TIMEOUT") from error
        except self._sdk.APIConnectionError as error:
            message = f"{self.label} cannot be reached at {self._host}: {self.quote(error.__cause__ or error)}"
            raise Unmeasured(message, code="E_NETWORK_ERROR") from error
        except self._sdk.APIStatusError as error:
            raise self._rejected(error.response) from error
        except JsonError as error:
            raise self.malformed() from error

    def malformed(self) -> Unmeasured:
        return Unmeasured(
            f"the reply of {self.label} at {self._host} is not in the form of the {self.vendor} API",
            code="E_PROVIDER_REFUSED",
            fix="check that the base URL is the root of a compatible API",
        )

    def quote(self, said: object) -> str:
        """The start of what a server said, without the key, which some servers repeat."""
        text = str(said)
        if self._key and len(self._key) >= 8:
            text = text.replace(self._key, MASK)
        text = " ".join(mask(text).split())
        return text if len(text) <= _DETAIL_CHARS else text[:_DETAIL_CHARS] + "…"

    def _rejected(self, response: Any) -> Unmeasured:
        status, error = response.status_code, _error_in(response)
        detail = f"HTTP {status}: {self.quote(as_text(error.get('message') or response.text))}"
        if _is_spent(error):
            fix = "add credit or raise the spending limit; waiting will not help"
            return Unmeasured(f"the quota for {self.label} is spent ({detail})", code="E_RATE_LIMIT", fix=fix)
        codes = {408: "E_TIMEOUT", 429: "E_RATE_LIMIT"}
        code = codes.get(status, "E_PROVIDER_5XX" if status >= 500 else "E_PROVIDER_REFUSED")
        return Unmeasured(f"{self.label} answered {detail}", code=code)


def _host(url: str, variable: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    fix = f"write it like http://localhost:8080/v1, in the option or in {variable}"
    raise setup_error(f"the base URL {url!r} is not an http or https URL", fix)


def _error_in(response: Any) -> dict[str, Any]:
    try:
        body = parse_json(response.read())
    except JsonError:
        return {}
    error = body.get("error") if isinstance(body, dict) else None
    return error if isinstance(error, dict) else {}


def _is_spent(error: dict[str, Any]) -> bool:
    match error:
        case {"type": "insufficient_quota"} | {"code": "insufficient_quota"}:
            return True
        case {"details": {"error_code": "enforced_spend_limit_reached"}}:
            return True
    return False


def _stop_at_spent_quota(response: Any) -> None:
    # Both SDKs retry every 429 unless this header says otherwise.
    if response.status_code == 429 and _is_spent(_error_in(response)):
        response.headers["x-should-retry"] = "false"
