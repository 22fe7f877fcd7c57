"""The first difference between a request and the nearest recorded one, in the words of an agent's author."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from assay_core.live.cassettes.exchanges import Request, objects_in
from assay_core.live.cassettes.matching import ID_FIELDS
from assay_core.live.cassettes.packing import SYSTEM_FIELDS, SYSTEM_ROLES
from assay_core.parsing.json import as_text, dumps

_ABSENT = "(nothing)"
_CHARS_BEFORE = 80
_CHARS_SHOWN = 240
_RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")

Path = tuple[str | int, ...]


class Difference(NamedTuple):
    """`what` is a clause, such as "the system prompt differs from the recording at line 2"."""

    what: str
    recorded: str | None = None
    sent: str | None = None


class _Change(NamedTuple):
    path: Path
    recorded: Any
    sent: Any


def nearest(sent: Request, recorded: list[Request]) -> Request:
    def distance(other: Request) -> tuple[bool, int, int]:
        is_elsewhere = (other.api, other.path) != (sent.api, sent.path)
        changes = len(list(_changes(other.body, sent.body, ())))
        return is_elsewhere, abs(len(other.history) - len(sent.history)), changes

    return min(recorded, key=distance)


def first_difference(recorded: Request, sent: Request, conceal: Callable[[str], str]) -> Difference:
    """Texts are concealed before they are cut, because part of a credential is no longer recognised."""
    if (recorded.api, recorded.path) != (sent.api, sent.path):
        what = "the endpoint"
        change = _Change((), f"{recorded.api} {recorded.path}", f"{sent.api} {sent.path}")
    elif recorded.headers != sent.headers:
        what = "a header"
        change = _Change((), recorded.headers, sent.headers)
    elif _tool_names(recorded) != _tool_names(sent):
        what = "the list of tools"
        change = _Change((), *_unshared(_tool_names(recorded), _tool_names(sent)))
    else:
        change = next(_changes(recorded.body, sent.body, ()))
        what = _name(change.path, sent)
    return _excerpt(what, conceal(as_text(change.recorded)), conceal(as_text(change.sent)))


def last_message(request: Request, conceal: Callable[[str], str]) -> str:
    """Enough of a request to know it by."""
    return conceal(as_text(request.history[-1] if request.history else request.body))[:_CHARS_SHOWN]


def _changes(recorded: Any, sent: Any, path: Path) -> Iterator[_Change]:
    if isinstance(recorded, dict) and isinstance(sent, dict):
        for key in sent | recorded:
            if key in recorded and key in sent:
                yield from _changes(recorded[key], sent[key], (*path, key))
            else:
                yield _Change((*path, key), recorded.get(key, _ABSENT), sent.get(key, _ABSENT))
    elif isinstance(recorded, list) and isinstance(sent, list):
        for index, pair in enumerate(zip(recorded, sent, strict=False)):
            yield from _changes(*pair, (*path, index))
        if len(recorded) < len(sent):
            yield _Change((*path, len(recorded)), _ABSENT, sent[len(recorded)])
        elif len(recorded) > len(sent):
            yield _Change((*path, len(sent)), recorded[len(sent)], _ABSENT)
    elif dumps(recorded) != dumps(sent):
        yield _Change(path, recorded, sent)


def _excerpt(what: str, recorded: str, sent: str) -> Difference:
    what = f"{what} differs from the recording"
    pairs = list(zip_longest(recorded.split("\n"), sent.split("\n"), fillvalue=_ABSENT))
    number = next((n for n, (old, new) in enumerate(pairs) if old != new), None)
    if number is None:
        return Difference(f"{what} in a credential, or in the type of a value", pairs[0][0][:_CHARS_SHOWN])
    if len(pairs) > 1:
        what += f" at line {number + 1}"
    old, new = pairs[number]
    column = next(n for n, (first, second) in enumerate(zip_longest(old, new)) if first != second)
    start = max(0, column - _CHARS_BEFORE)
    return Difference(what, _window(old, start), _window(new, start))


def _window(line: str, start: int) -> str:
    end = start + _CHARS_SHOWN
    return ("…" if start else "") + line[start:end] + ("…" if len(line) > end else "")


def _name(path: Path, sent: Request) -> str:
    holders = list(_objects_along(path, sent.body))[1:]
    if path[0] in SYSTEM_FIELDS or (holders and holders[0].get("role") in SYSTEM_ROLES):
        return "the system prompt"
    if path[0] == "tools" and (tool := next(filter(None, map(_own_name, holders)), None)):
        is_description = path[-1] == "description" and _own_name(holders[-1]) == tool
        return f"the {'description' if is_description else 'definition'} of the tool `{tool}`"
    for holder in holders:
        if holder.get("role") == "tool" or holder.get("type") in _RESULT_TYPES or "functionResponse" in holder:
            tool = _tool_behind(holder.get("functionResponse") or holder, sent.history)
            return f"the result of the tool `{tool}`" if tool else "a tool's result"
    if holders and holders[0].get("role") == "user":
        return "the user's message"
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in path]
    return f"`{''.join(steps).removeprefix('.')}`"


def _objects_along(path: Path, value: Any) -> Iterator[dict[str, Any]]:
    for step in path:
        if isinstance(value, dict):
            yield value
            value = value.get(step)
        elif isinstance(step, int) and step < len(value):
            value = value[step]


def _own_name(holder: Any) -> str | None:
    match holder:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    return None


def _tool_behind(result: Any, history: list[Any]) -> str | None:
    if not isinstance(result, dict) or _own_name(result):
        return _own_name(result)
    ids = [result[name] for name in ID_FIELDS if name in result]
    calls = [holder for holder in objects_in(history) if holder.get("call_id", holder.get("id")) in ids]
    return next(filter(None, map(_own_name, calls)), None)


def _tool_names(request: Request) -> list[str]:
    tools = request.body.get("tools")
    names: list[str | None] = []
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"functionDeclarations": list(declared)} | {"function_declarations": list(declared)}:
                names += map(_own_name, declared)
            case _:
                names.append(_own_name(tool))
    return list(filter(None, names))


def _unshared(recorded: list[str], sent: list[str]) -> list[str]:
    """The names that only one side has, or all of them if it is their order that differs."""
    shared = set(recorded) & set(sent) if set(recorded) != set(sent) else set()
    return [", ".join(name for name in names if name not in shared) or _ABSENT for names in (recorded, sent)]
