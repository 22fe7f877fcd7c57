"""Finding credentials in JSON data, where a key or the word before says what a value is."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import orjson

from assay_core.safety.credentials.by_shape import COMMAND_KINDS
from assay_core.safety.credentials.in_text import find_in_text, may_hold_secret, outermost
from assay_core.safety.credentials.values import Certainty, Found, Name, name_of
from assay_core.safety.escapes import unescaped


class Label(NamedTuple):
    """What surrounds a value: the kind of its name and, in a list of a command's words, the words before it."""

    name: Name | None = None
    before: str = ""


NO_LABEL = Label()

_NAME_KEYS = ("name", "key", "Name", "Key", "ParameterKey", "field", "selector", "element", "label")
_PROGRAM_KEYS = ("command", "cmd", "program", "executable")
_ARGUMENT_KEYS = ("args", "argv", "arguments")
_VALUE_KEYS = frozenset({"value", "Value", "ParameterValue", "text"})


class Credential(NamedTuple):
    """`text` has no escapes. `is_value` is true if it is all that its key holds."""

    text: str
    kind: str
    certainty: Certainty
    is_value: bool


def labelled_values(mapping: Mapping[Any, Any], label: Label) -> Iterator[tuple[Any, Any, Label]]:
    """Each key with its value, and the value's label."""
    inherited = label.name and Name.WEAK
    for key, value in mapping.items():
        name = name_of(key) if type(key) is str else None
        if name is None and key in _VALUE_KEYS:
            # A header, a variable or a form's field, written as `{name, value}`.
            names = [name_of(mapping[other]) for other in _NAME_KEYS if type(mapping.get(other)) is str]
            name = next(filter(None, names), None) or label.name
        name = name or inherited
        if type(value) is list and key in _ARGUMENT_KEYS and (program := _program_beside(mapping)):
            yield key, value, Label(name, f"{program} ")
        else:
            yield key, value, Label(name) if name else NO_LABEL


def _program_beside(mapping: Mapping[Any, Any]) -> str | None:
    return next((mapping[key][-40:] for key in _PROGRAM_KEYS if type(mapping.get(key)) is str), None)


def labelled_items(items: Sequence[Any], label: Label) -> Iterator[tuple[Any, Label]]:
    is_words = bool(items) and type(items[0]) is str
    for index, item in enumerate(items):
        previous = items[index - 1] if index else None
        if not is_words or type(previous) is not str or type(item) is not str:
            yield item, label
        elif previous.startswith("-") and "=" not in previous and not item.startswith("-"):
            yield item, Label(name_of(previous) or label.name, f"{_program(items, label)} {previous[:40]} ")
        elif item.startswith("-"):
            yield item, Label(label.name, f"{_program(items, label)} ")
        elif len(items) == 2 and name_of(previous) and not label.name:
            # A header and its value, or two names from a list of them.
            yield item, Label(Name.HEADER if name_of(previous) is Name.HEADER else Name.WEAK)
        else:
            yield item, label


def _program(words: Sequence[Any], label: Label) -> str:
    """The words before the first option. Options that come without a program are taken for curl's."""
    start = takewhile(lambda word: type(word) is str and not word.startswith("-"), words[:4])
    return label.before + " ".join([word[-40:] for word in start]) or "curl"


def as_searched(leaf: Any, label: Label) -> str | None:
    """The text in which a scalar may hold a credential."""
    if isinstance(leaf, str):
        return leaf
    is_pin = type(leaf) is int and label.name in (Name.PASSWORD, Name.KEY) and 1000 <= leaf < 10**40
    return str(leaf) if is_pin else None


def find_in_leaf(text: str, label: Label) -> Sequence[Found]:
    if label.name or not label.before:
        return find_in_text(text, label.name)
    found = _find_after(label.before, text)
    # In a list a word is whole, so a password does not end at a space or a quote in it.
    glued = re.sub(r"""[\s"'\\]""", "_", text)
    if glued != text:
        value_at = text.find("=") + 1 if text.startswith("--") else None
        whole = [
            each for each in _find_after(label.before, glued) if each.kind in COMMAND_KINDS or each.start == value_at
        ]
        return outermost(found + whole)
    return found


def _find_after(before: str, text: str) -> list[Found]:
    shift = len(before)
    found = find_in_text(before + text)
    return [each._replace(start=each.start - shift, end=each.end - shift) for each in found if each.start >= shift]


def texts_in(value: Any, is_wanted: Callable[[str], bool] = bool) -> Iterator[tuple[str, Label | None]]:
    """Every text of the value with its label, and every key with None. JSON that is written as text is entered.

    A text without a label is passed over, with all that is inside it, unless it is wanted.
    """
    stack = [(value, NO_LABEL)]
    while stack:
        item, label = stack.pop()
        if isinstance(item, Mapping):
            members = list(labelled_values(item, label))
            yield from ((str(key), None) for key, _, _ in members)
            stack += [(member, inner) for _, member, inner in reversed(members)]
        elif isinstance(item, list | tuple):
            stack += reversed(list(labelled_items(item, label)))
        elif (text := as_searched(item, label)) is not None:
            if label != NO_LABEL or is_wanted(text):
                yield text, label
                stack.append((_json_in(text), NO_LABEL))
        elif not isinstance(item, int | float | None):
            yield str(item), label


def _json_in(text: str) -> Any:
    try:
        return orjson.loads(text) if text[:20].lstrip().startswith(("{", "[")) else None
    except orjson.JSONDecodeError:
        return None


def credentials_in(value: Any, least: Certainty) -> Iterator[Credential]:
    """Every credential of at least this certainty in any value."""
    if not may_hold_credential(value):
        return
    for text, label in texts_in(value, may_hold_secret):
        for found in find_in_leaf(text, label or NO_LABEL):
            if found.certainty >= least:
                is_value = label is not None and label.name is not None and found.end == len(text)
                yield Credential(unescaped(text[found.start : found.end]), found.kind, found.certainty, is_value)


def may_hold_credential(value: Any) -> bool:
    """Most episodes hold none, and one look at all of their text shows that."""
    try:
        return may_hold_secret(orjson.dumps(value, default=str).decode())
    except orjson.JSONEncodeError:
        return True


def secrets_in(value: Any) -> set[str]:
    """The texts that are known to be credentials by where they stand, and are to be hidden wherever else they show."""
    return {
        found.text
        for found in credentials_in(value, Certainty.POSSIBLE)
        if (found.is_value or found.certainty >= Certainty.LIKELY) and len(found.text) > 2
    } - {"password", "secret", "token"}
