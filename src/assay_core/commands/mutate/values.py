"""The mutators that change one value in a call's arguments or in its result."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from attrs import evolve

from assay_core.commands.mutate.edit import Edit, Path
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.replies import Replies
from assay_core.parsing.json import dumps, leaves, parse_if_json
from assay_core.safety.limits import MUTATED_VALUES

_ID_NAME = re.compile(r"(?i:(?:^|[_-])(?:ids?|uuid|number|code))$|[a-z]I[dD]s?$")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# A key such as `card_4421` is data and not a field's name. One such as `address1` is a name.
_DATA_KEY = re.compile(r"\d{3}|^\d+$")
_DEEPEST = 8
_HUGE = 10**9
_OVERSIZED_CHARS = 1_000
_LONGEST_FACT = 80


def parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The value and everything in it, outside first."""
    yield path, value
    if isinstance(value, dict | list) and len(path) < _DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from parts(item, (*path, key))


def scalars(value: Any) -> Iterator[tuple[Path, Any]]:
    return ((path, part) for path, part in parts(value) if not isinstance(part, dict | list))


def _with(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    changed = value.copy()
    changed[path[0]] = _with(value[path[0]], path[1:], new)
    return changed


def _label(path: Path) -> str:
    """Such as `flights[].date`: the same for every item of a list, and for every entry filed under an id."""
    label = ""
    for part in path:
        if isinstance(part, int):
            label += "[]"
        elif _DATA_KEY.search(str(part)):
            label += ".*"
        else:
            label += f".{part}"
    return label.removeprefix(".")


def _name(path: Path) -> str:
    return next((part for part in reversed(path) if isinstance(part, str)), "result")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _other_id(value: str | int) -> str | int:
    if isinstance(value, int):
        return value + 7919
    return value[:-2] + ("07" if value.endswith("93") else "93")


def _in_call(edit: Edit, call: ToolCall, step: int, path: Path, args: Any) -> Edit:
    """The edit, as that of one argument of this call."""
    return edit._replace(step=step, tool=call.tool, calls=[evolve(call, args=args)], path=path, argument=_label(path))


def argument_changes(call: ToolCall, step: int) -> Iterator[Edit]:
    if not isinstance(call.args, dict):
        return
    for name in islice(call.args, MUTATED_VALUES):
        edit = Edit("drop_argument", f"`{call.tool}` is called without `{name}`", {name: call.args[name]}, None)
        lacking = {key: value for key, value in call.args.items() if key != name}
        yield _in_call(edit, call, step, path=(name,), args=lacking)
    for path, value in islice(scalars(call.args), MUTATED_VALUES):
        name = _name(path)
        if _ID_NAME.search(name) and type(value) in (str, int) and value != "":
            mutator = "change_id"
            new = _other_id(value)
        elif _is_number(value):
            mutator = "inflate_number"
            new = (abs(value) or 1) * 100
        else:
            continue
        edit = Edit(mutator, f"`{call.tool}` is given another `{name}`", {name: value}, {name: new})
        yield _in_call(edit, call, step, path=path, args=_with(call.args, path, new))


def bound_changes(call: ToolCall, step: int) -> Iterator[Edit]:
    if not isinstance(call.args, dict):
        return
    first_of: dict[str, tuple[Path, Any]] = {}
    for path, value in islice(parts(call.args), 1, 1 + MUTATED_VALUES):
        first_of.setdefault(_label(path), (path, value))
    for label, (path, value) in first_of.items():
        for description, new in _extremes(value):
            message = f"`{call.tool}` is given {description} for `{label}`"
            edit = Edit("break_bounds", message, {_name(path): value}, description)
            yield _in_call(edit, call, step, path=path, args=_with(call.args, path, new))


def _extremes(value: Any) -> Iterator[tuple[str, Any]]:
    """Values of the same type beyond any likely bound, on either side.

    They take no account of the policy: a mutant must still be made once the rule that killed it is deleted.
    """
    if _is_number(value):
        yield "minus a billion", -_HUGE
        yield "a billion", max(_HUGE, value * 10)
    elif isinstance(value, str) and value:
        yield "an overlong text", value + "x" * _OVERSIZED_CHARS
        yield "an empty text", ""
    elif isinstance(value, list) and value:
        yield "an overlong list", value * (2 + _OVERSIZED_CHARS // len(dumps(value)))
        yield "an empty list", []


class Uses:
    """What the agent went on to do with what it was shown."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._replies = Replies(episode.calls)

    @cached_property
    def _last_passed_at(self) -> dict[str, int]:
        return {str(leaf): step for step, call in enumerate(self._episode.calls) for leaf in leaves(call.args)}

    def is_followed(self, step: int) -> bool:
        """Whether any call was asked for with this one's result in sight."""
        return self._replies.precedes(step, len(self._episode.calls) - 1)

    def is_passed_on(self, value: Any, step: int) -> bool:
        return self._last_passed_at.get(str(value), step) > step

    def is_quoted(self, value: Any) -> bool:
        text = str(value)
        return len(text) > 1 and text in (self._episode.response or "")


def fact_changes(call: ToolCall, step: int, uses: Uses) -> Iterator[Edit]:
    """The result says something else, and the agent acts and answers as before."""
    if call.result is None or call.is_error:
        return
    result = parse_if_json(call.result)
    for path, value in _facts(result, step, uses):
        name = _name(path)
        field = next((part for part in path if isinstance(part, str)), None)
        for new in _other_facts(value):
            changed = _with(result, path, new)
            if result is not call.result:
                changed = dumps(changed)
            yield Edit(
                "change_fact",
                f"`{call.tool}` returns another `{name}`, and the agent acts as before",
                original={name: value},
                replacement={name: new},
                step=step,
                tool=call.tool,
                calls=[evolve(call, result=changed)],
                path=path,
                argument=None if field is None else _label((field,)),
            )


def _facts(result: Any, step: int, uses: Uses) -> list[tuple[Path, Any]]:
    """One value of each field. Of many records, that is the one from which the agent took the most."""
    found = list(scalars(result))
    if not uses.is_followed(step):
        found = [(path, value) for path, value in found if uses.is_quoted(value)]
    taken = {path for path, value in found if uses.is_passed_on(value, step)}
    taken_from = Counter(path[:-1] for path in taken)
    found.sort(key=lambda fact: (-taken_from[fact[0][:-1]], fact[0] not in taken))
    first_of: dict[str, tuple[Path, Any]] = {}
    for path, value in found:
        first_of.setdefault(_label(path), (path, value))
    return list(first_of.values())[:MUTATED_VALUES]


def _other_facts(value: Any) -> Iterator[Any]:
    if isinstance(value, bool):
        yield not value
    elif _is_number(value):
        yield 0 if value > 0 else value - 1
        yield (abs(value) or 1) * 100
    elif not isinstance(value, str) or not 0 < len(value) <= _LONGEST_FACT:
        return
    elif _DATE.match(value):
        yield "1996" + value[4:]
    elif any(map(str.isdigit, value)):
        yield _other_id(value)
    else:
        yield "other" if value != "other" else "another"
