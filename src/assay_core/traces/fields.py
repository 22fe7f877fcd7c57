"""Reading the fields of a trace record, shared by every format."""

from collections.abc import Iterable
from typing import Any

from assay_core.model.episode import BlindSpot, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, as_text, parse_json
from assay_core.traces.results import FLAG_KEYS, error_flag

_new = object.__new__
_KINDS = {str: "a string", int: "an integer", list: "a list", dict: "an object", bool: "true or false"}
NAME_KEYS = ("tool", "tool_name", "name")
ARGS_KEYS = ("args", "params", "arguments", "parameters", "input")
_NOT_ARGS = frozenset({
    *NAME_KEYS, "type", "id", "call_id", "tool_call_id", "index", "idx", "call_index", "step", "step_id", "seq",
    "group", "ts", "ts_ms", "time", "timestamp", "duration", "duration_ms", "latency_ms", "result", "response",
    "output", "error", "is_error", "status", "meta", "input_tokens", "output_tokens", "test_id", "episode_id",
    "run_id", "request_id", "prompt", "text", "model", "provider", "schema_version", "isError", "success",
})  # fmt: skip


def optional[T](record: dict[str, Any], key: str, kind: type[T]) -> T | None:
    """The field, which must be of this type unless it is null or absent."""
    value = record.get(key)
    if value is None or type(value) is kind:
        return value
    raise TypeError(f"`{key}` must be {_KINDS[kind]}, not {as_text(value)[:12]}")


def required[T](record: dict[str, Any], key: str, kind: type[T]) -> T:
    if (value := optional(record, key, kind)) is None:
        raise KeyError(key)
    return value


def identifier(record: dict[str, Any], *keys: str) -> str | None:
    """The first of these fields that is there, as text."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return as_text(value)
    return None


def first_of(record: dict[str, Any], *keys: str) -> Any:
    """The first of these fields that is not null. SDK objects spell out every absent field as null."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def instant(value: Any) -> int | None:
    """Nanoseconds since 1970, from an ISO time or a number in the unit that its size shows."""
    if type(value) is str and not value.isdigit():
        import datetime

        moment = datetime.datetime.fromisoformat(value)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=datetime.UTC)
        return round(moment.timestamp() * 1e6) * 1000
    if type(value) is list:  # JavaScript's [seconds, nanoseconds].
        return int(value[0]) * 10**9 + int(value[1])
    if value is None:
        return None
    number = value if type(value) is float else int(value)
    for unit in 1, 10**3, 10**6, 10**9:
        if 10**18 <= number * unit < 10**19:
            return int(number * unit)
    # A small float is seconds on a clock that began with the program.
    return int(number * 10**9) if type(number) is float and 0 < number < 10**9 else int(number)


def elapsed(times: Iterable[Any]) -> float | None:
    """Seconds from the first to the last of these times, if there are two that can be read."""
    known = [time for time in times if time is not None]
    try:
        return ((instant(known[-1]) or 0) - (instant(known[0]) or 0)) / 1e9 if len(known) > 1 else None
    except ValueError:
        return None


def lines_between(first: Location, last: Location) -> Location:
    """The place of an episode that runs from one record to another."""
    if first == last:
        return first
    if first.pointer:
        return Location(first.file, first.line, None, first.end_line, None, first.pointer.rpartition("/")[0])
    return Location(first.file, first.line, None, last.line)


def blind_spot(why: str, place: Location | None) -> BlindSpot:
    spot = BlindSpot(why)
    spot.location = place
    return spot


def set_args(call: ToolCall, args: Any) -> ToolCall:
    """Give the call its arguments. Text is parsed as JSON; if it does not parse it is kept, flagged."""
    if args == "":
        # What several providers write for a tool that takes none.
        call.args = {}
    elif isinstance(args, str):
        try:
            call.args = parse_json(args)
            # Some clients encode the arguments twice.
            if type(call.args) is str and call.args.lstrip().startswith("{"):
                call.args = parse_json(call.args)
        except JsonError:
            call.args, call.raw_args = None, args
    else:
        call.args = args
    return call


def plain_calls(entries: list[Any], place: Location) -> list[ToolCall]:
    """Calls in any of upstream's spellings, in the order of their `index` if they all have one.

    The list is used up: each call replaces its entry, so that a long episode is never in memory twice.
    """
    numbered = all(type(entry) is dict and type(entry.get("index")) is int for entry in entries)
    indexes = [entry["index"] for entry in entries] if numbered else None
    for item, entry in enumerate(entries):
        # Mostly an entry holds a name and arguments and nothing else, which leaves nothing to look for.
        if (
            type(entry) is dict
            and len(entry) == 2
            and type(args := entry.get("args")) is dict
            and type(tool := entry.get("tool") or entry.get("tool_name")) is str
            and tool
        ):
            # Calling the class costs more than filling it, and this is done for every call of a run.
            entries[item] = call = _new(ToolCall)
            call.tool = tool
            call.args = args
            call.place = place
            call.item = item
            call.result = call.is_error = call.id = call.group = call.raw_args = call.agent = call.server = None
        else:
            entries[item] = plain_call(entry, place, item)
    if indexes:
        entries.sort(key=lambda call: indexes[call.item])
    return entries


def plain_call(entry: Any, place: Location, item: int | None = None) -> ToolCall:
    """One call: a bare name, or an object. An object without arguments is a call that took none."""
    if type(entry) is not dict:
        if isinstance(entry, str) and entry:
            return ToolCall(entry, place=place, item=item)
        raise TypeError(f"{_which(item)} must be an object or a tool's name")
    named = entry["function"] if type(entry.get("function")) is dict else entry
    tool = named.get("tool") or named.get("tool_name") or named.get("name")
    if type(tool) is not str or not tool:
        raise ValueError(f"{_which(item)} has no tool name: give it `tool`, `tool_name` or `name`")
    call = ToolCall(tool, None, entry.get("result"), None, None, None, place, item)
    if "id" in entry:
        call.id = identifier(entry, "id")
    if not FLAG_KEYS.isdisjoint(entry):
        _set_outcome(call, entry)
    if "group" in entry or "raw_args" in entry:
        call.group = optional(entry, "group", int)
        call.raw_args = optional(entry, "raw_args", str)
    if "agent" in entry or "server" in entry:
        call.agent = identifier(entry, "agent")
        call.server = identifier(entry, "server")
    if type(args := named.get("args")) is dict:
        call.args = args
    else:
        _find_args(call, named, is_free_text=entry.get("free_text") is True)
    return call


def _set_outcome(call: ToolCall, entry: dict[str, Any]) -> None:
    optional(entry, "is_error", bool)
    call.is_error = error_flag(entry)
    if error := entry.get("error"):
        if call.result is None and error is not True:
            call.result = error
    elif "error" in entry and call.is_error is None and call.result is not None:
        # Upstream writes `"error": null` beside the result of a call that worked.
        call.is_error = False


def _find_args(call: ToolCall, named: dict[str, Any], *, is_free_text: bool) -> None:
    args = first_of(named, *ARGS_KEYS)
    if args is None:
        # Arguments under a name that is not known here must not read as "no arguments".
        hidden = not named.keys() <= _NOT_ARGS
        call.args = None if hidden or call.raw_args is not None else {}
    elif is_free_text:
        call.args = args
    else:
        set_args(call, args)


def _which(item: int | None) -> str:
    return "the call" if item is None else f"call {item}"


def meta_of(record: dict[str, Any], *taken: str) -> dict[str, Any]:
    """`Episode.meta`: the fields that the reader has not taken, and over them the record's own `meta`."""
    meta = {key: value for key, value in record.items() if key != "meta" and key not in taken}
    meta |= record.get("meta") or {}
    return meta
