"""Telling which records are of one call: the model's request, the tool's span, and the history that retells it."""

from collections.abc import Callable, Hashable, Sequence
from itertools import islice

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import as_text, dumps
from assay_core.traces.results import either

# How many unpaired calls of one tool are compared with a record that fits none exactly. It keeps pairing linear.
_REACH = 100


def signature(call: ToolCall) -> tuple[str, str]:
    args = call.args
    # LangChain's tool spans give a lone argument without its name.
    if type(args) is dict and len(args) == 1:
        (args,) = args.values()
    return call.tool, args if type(args) is str else dumps(args, sort_keys=True)


def agree(one: ToolCall, other: ToolCall) -> bool:
    """Whether nothing that both records hold tells them apart."""
    if one.tool != other.tool:
        return False
    if one.id and other.id:
        return one.id == other.id
    if type(one.args) is not dict or type(other.args) is not dict:
        return True
    shared = [(one.args[key], other.args[key]) for key in one.args.keys() & other.args.keys()]
    return all(ours == theirs or as_text(ours) == as_text(theirs) for ours, theirs in shared)


def merge(call: ToolCall, other: ToolCall) -> None:
    """Give the call what another record of it holds. Where their arguments differ, the other's are what ran."""
    if type(call.args) is dict and type(other.args) is dict:
        call.args = call.args | other.args
    elif other.args is not None and (call.args is None or type(other.args) is dict):
        call.args = other.args
    call.raw_args = (call.raw_args or other.raw_args) if call.args is None else None
    call.id = call.id or other.id
    call.server = call.server or other.server
    call.is_error = either(call.is_error, other.is_error)
    if call.result is None:
        call.result = other.result


def pair(records: Sequence[list[ToolCall] | ToolCall]) -> dict[int, ToolCall]:
    """For each lone record, by its `id()`, the same call in the nearest list before it."""
    partners: dict[int, ToolCall] = {}
    taken: set[int] = set()
    wanted = sum(isinstance(record, ToolCall) for record in records)
    keys: list[Callable[[ToolCall], Hashable]] = [_call_id, signature, _tool]
    for key in keys:
        if len(partners) == wanted:
            break
        waiting: dict[Hashable, list[ToolCall]] = {}
        for record in records:
            if isinstance(record, list):
                for call in reversed(record):
                    if id(call) not in taken:
                        waiting.setdefault(key(call), []).append(call)
            elif id(record) not in partners:
                partner = _take(waiting.get(key(record), []), record, exact=key is not _tool)
                if partner is not None:
                    partners[id(record)] = partner
                    taken.add(id(partner))
    return partners


def _take(waiting: list[ToolCall], record: ToolCall, *, exact: bool) -> ToolCall | None:
    for index in islice(reversed(range(len(waiting))), _REACH):
        if exact or agree(waiting[index], record):
            return waiting.pop(index)
    return None


def _call_id(call: ToolCall) -> Hashable:
    return call.tool, call.id or id(call)


def _tool(call: ToolCall) -> Hashable:
    return call.tool
