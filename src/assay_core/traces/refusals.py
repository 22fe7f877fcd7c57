"""What to say of a file or record that is not read: what it is, what comes closest, and what to do."""

import os
import re
from collections.abc import Container
from typing import Any

from assay_core.model.location import Location
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.traces.lines import with_line
from assay_core.traces.sources import MEMORY

_WRITE_A_READER = "write a reader for it with the hook `assay_register_trace_formats` (docs/plugins.md)"
_UNPACK = "unpack it first, or pack it with gzip and name it `.gz`"
_CONVERT = 'save it as JSON, such as `{"messages": [...]}` (`openai-chat`) or one call a line (`calls`)'
# How a file begins, what it is then, and what to do.
_OPENINGS = (
    (rb"PK[\3\5]", "a zip", "unpack it first; Inspect's logs (`inspect`) are read if their names end in `.eval`"),
    (rb"\x1f\x8b", "packed with gzip", "give it a name that ends in `.gz`"),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"BZh\d", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "packed with xz", _UNPACK),
    (rb"(?s).{257}ustar", "a tar archive", "unpack it first"),
    (rb"SQLite format", "an SQLite database", _CONVERT),
    (rb"PAR1", "a Parquet table", _CONVERT),
    (rb"\x80[\2-\5]", "a pickle", _CONVERT),
    (rb"\s*<[!?a-zA-Z]", "HTML or XML", _CONVERT),
    (rb"(event|data): ", "a stream of server-sent events", "keep only the JSON of each `data:` line (`messages`)"),
    (rb"---|%YAML|- |[\w-]+:\s", "YAML", _CONVERT),
    (rb"[\w ]+(,[\w ]+)+\s*$", "CSV", _CONVERT),
)
# Keys that a record of each format has. They only choose what to suggest.
_TELLTALE_KEYS = {
    "openai-chat": {"messages", "role", "choices", "history", "conversation", "chat", "turns", "message"},
    "openai-responses": {"input", "output", "items"},
    "assay": {"prompt", "response", "tool_calls", "question", "answer"},
    "calls": {"tool", "tool_name", "name", "args", "arguments", "action", "function"},
    "atif": {"steps", "trajectory", "agent", "observation", "schema_version"},
    "mcp": {"method", "params", "jsonrpc"},
    "otel-genai": {"spans", "attributes", "trace_id", "traceId", "span_id", "spanId"},
    "inspect": {"eval", "samples", "epoch"},
    "claude-code": {"sessionId", "session_id", "uuid", "parentId", "cwd"},
    "codex": {"payload", "thread_id", "item"},
}


def not_json(path: str, first_line: bytes) -> AssayError | None:
    """The error for a file whose first bytes show it to be something else."""
    for opening, what, fix in _OPENINGS:
        if re.match(opening, first_line[:1000]):
            return AssayError.of("E_TRACE_INVALID", f"the file is {what}, not JSON", Location(path), fix=fix)
    return None


def unknown_record(record: Any, location: Location, formats: Container[str], only: str | None) -> AssayError:
    """The error for a record that no format recognises."""
    seen = f"an object of the type `{type(record).__name__}`"
    keys = getattr(record, "__dict__", {}).keys()
    if isinstance(record, dict):
        keys = record.keys()
        seen = f"an object with the keys {list(keys)[:12]}"
    if only:
        message = f"this record is not in the format `{only}`"
        fix = "leave out `--trace-format`, so that the format is recognised"
    elif isinstance(record, dict) and str(record.get("format")).startswith("assay.cassette/"):
        message = "this is a cassette, which holds the model's replies and is no trace"
        fix = "replay it with `assay run --cassettes DIR --record FILE` and your target, then pass that file"
    else:
        message = f"{'this record' if isinstance(record, dict) else seen} is in no known trace format"
        closest = " or ".join(f"`{name}`" for name in _closest(set(keys)) if name in formats)
        fix = f"leave it out, convert it to {closest} (docs/traces.md), or {_WRITE_A_READER}"
    return AssayError([diagnostic("E_TRACE_INVALID", message, with_line(location), fix=fix, actual=seen)])


def _closest(keys: set[Any]) -> list[str]:
    shared = {name: len(keys & telltale) for name, telltale in _TELLTALE_KEYS.items() if keys & telltale}
    return sorted(shared, key=lambda name: -shared[name])[:2] or ["openai-chat", "calls"]


def most_inflated(path: str) -> int:
    """The bytes to which a packed file may inflate."""
    return max(limits.GZIP_FREE_BYTES, os.path.getsize(path) * limits.GZIP_RATIO)


def inflates(path: str) -> AssayError:
    message = f"the file inflates to more than {limits.GZIP_RATIO} times its size"
    return AssayError.of("E_LIMIT", message, Location(path), fix="decompress it first, if it is what you meant")


def too_large(location: Location) -> AssayError:
    message = f"one JSON record is larger than {limits.JSON_RECORD_BYTES // limits.MIB} MiB"
    return AssayError.of("E_LIMIT", message, location, fix="write one episode per line (JSONL)")


def no_episode_in(file: str) -> AssayError:
    return no_episode("the data" if file == MEMORY else file, Location(file, 1))


def no_episode(what: str, location: Location) -> AssayError:
    fix = "record the trace again; an empty trace proves nothing"
    return AssayError.of("E_TRACE_INVALID", f"{what} holds no episode", with_line(location), fix=fix)


def wrong_shape(name: str | None, error: Exception, location: Location) -> AssayError:
    why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    if isinstance(error, AttributeError | IndexError):
        why = f"a value has the wrong type ({error})"
    if isinstance(error, RecursionError):
        why = "it is nested too deeply"
    message = f"broken {name or 'trace'} record: {why}"
    return AssayError.of("E_TRACE_INVALID", message, with_line(location))
