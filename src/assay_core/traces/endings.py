"""Whether a reply or a run came to its end. Only what is listed here counts as an end."""

from typing import Any

# Each list is in lower case, without separators.
_NORMAL_ENDS = frozenset(
    {"stop", "stopsequence", "endturn", "eos", "eostoken", "complete", "completed"}
    | {"toolcall", "toolcalls", "tooluse", "functioncall", "requiresaction"}
)
# A reply that ends for one of these lacks nothing that was done, so a later reply makes the conversation whole.
_EARLY_ENDS = frozenset(
    {"length", "maxtokens", "maxoutputtokens", "modelcontextwindowexceeded", "incomplete", "inprogress"}
    | {"pauseturn", "compaction", "continuation", "error", "failed", "aborted", "cancelled", "servertimeout"}
    | {"refusal", "contentfilter", "contentfiltered", "guardrailintervened", "safety", "recitation"}
    | {"malformedfunctioncall", "malformedtooluse", "malformedmodeloutput"}
)
_NORMAL_STATUSES = _NORMAL_ENDS | {
    *("ok", "success", "successful", "succeeded", "done", "finished", "ended", "closed", "idle"),
    *("pass", "passed", "resolved", "submitted", "answered"),
}
STOP_KEYS = ("stop_reason", "stopReason", "finish_reason", "finishReason", "done_reason")
END_KEYS = frozenset({*STOP_KEYS, "error", "exception", "is_error", "status", "status_code", "statusCode"})


def name_of(reason: Any) -> str:
    """A reason as its API spells it: an SDK may hold it as a member of an enum."""
    return str(getattr(reason, "value", reason))


def _folded(reason: Any) -> str:
    name = reason if type(reason) is str else name_of(reason)
    return name.lower().replace("_", "").replace("-", "")


def is_normal_end(reason: Any) -> bool:
    return _folded(reason) in _NORMAL_ENDS


def is_known_end(reason: Any) -> bool:
    """Whether the conversation can be trusted to be whole if it goes on after a reply that ended so."""
    return is_normal_end(reason) or _folded(reason) in _EARLY_ENDS


def has_error(record: dict[str, Any]) -> bool:
    """Whether the record holds an error, or the status of an HTTP request that failed."""
    if END_KEYS.isdisjoint(record):
        return False
    for key in "error", "exception", "is_error":
        # A number under this name is a measurement.
        if record.get(key) and type(record[key]) not in (int, float):
            return True
    codes = [record.get(key) for key in ("status", "status_code", "statusCode")]
    return any(type(code) is int and code >= 400 for code in codes)


def has_died(record: dict[str, Any]) -> bool:
    """Whether the record of a run has an error, or a status or stop reason not known to be a normal end."""
    if END_KEYS.isdisjoint(record):
        return False
    words = [record.get(key) for key in (*STOP_KEYS, "status")]
    said = [_folded(word) for word in words if isinstance(word, str) and word]
    return has_error(record) or any(word not in _NORMAL_STATUSES and word != "200" for word in said)


def is_paused(state: dict[str, Any], *, answered: bool) -> bool:
    """Whether a LangGraph state, or a snapshot of one, waits to go on."""
    if state.get("__interrupt__"):
        return True
    # A snapshot may name a next node even after the agent's answer.
    return "values" in state and bool(state.get("interrupts") or (state.get("next") and not answered))
