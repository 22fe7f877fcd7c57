"""The calls that a message lists beside its content, as OpenAI's chat API and LangChain do."""

from typing import Any, NamedTuple

from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.fields import ARGS_KEYS, NAME_KEYS, first_of, optional

CALL_LISTS = ("tool_calls", "toolCalls", "invalid_tool_calls")
_TYPES = (None, "function", "custom", "tool_call", "invalid_tool_call", "builtin_function", "tool_use", "tool-call")


class Listed(NamedTuple):
    """A call's entry, which is item `item` of the list at `path` in its message."""

    entry: dict[str, Any]
    path: tuple[str, ...]
    item: int | None


def listed_in(message: dict[str, Any]) -> list[Listed]:
    found: list[Listed] = []
    for key in CALL_LISTS:
        if key not in message:
            continue
        for item, entry in enumerate(optional(message, key, list) or ()):
            if key == "invalid_tool_calls" and not entry.get("name"):
                entry = entry | {"name": "invalid_tool_call"}
            found.append(Listed(entry, (key,), item))
    if message.get("function_call"):
        found.append(Listed(message["function_call"], ("function_call",), None))
    if message.get("additional_kwargs"):
        # LangChain keeps the provider's own copy of the calls here.
        known = {None, *(each.entry.get("id") for each in found)} if found else set()
        for copy in listed_in(message["additional_kwargs"]):
            if copy.entry.get("id") not in known:
                found.append(copy._replace(path=("additional_kwargs", *copy.path)))
    return found


def add_listed(
    conversation: EpisodeBuilder, entry: dict[str, Any], place: Location, item: int | None, *, by: str | None = None
) -> None:
    """Add a call from a message `by` this speaker, unless it is the user's own."""
    if entry.get("requestor", by) == "user":
        conversation.disown(entry.get("id"))
        return
    named = entry.get("function") or entry.get("custom") or entry
    if type(named) is str:
        named = entry | {"name": named}
    tool = named.get("name") or first_of(named, *NAME_KEYS, "toolName")
    if (kind := entry.get("type")) not in _TYPES:
        where = place if item is None else place.child(item)
        conversation.warn(f"a call of the unknown type `{kind}` was not read in full", where)
        tool = tool or str(kind)
    args = named.get("arguments")
    if args is None:
        args = first_of(named, *ARGS_KEYS)
    call_id = entry["id"] if "id" in entry else entry.get("toolCallId")
    call = conversation.call(tool, args, call_id, place, item)
    if entry.get("custom"):
        call.args = named.get("input")
        call.raw_args = None
