"""Swapping the credentials of a record for stand-ins, and nothing else in it."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from assay_core.safety.credentials.in_data import (
    NO_LABEL,
    Label,
    as_searched,
    credentials_in,
    find_in_leaf,
    labelled_items,
    labelled_values,
    texts_in,
)
from assay_core.safety.credentials.stand_ins import stand_ins_for
from assay_core.safety.credentials.values import Certainty, is_ordinary, looks_random
from assay_core.safety.escapes import respelled, unescaped
from assay_core.safety.text_index import Spellings, replace_spans

Path = tuple[str, ...]

# What a replay goes by. The items of a list have the path of the list.
_NAMES: set[Path] = {
    ("type",),
    ("model",),
    ("tool_calls", "tool_name"),
    ("tool_calls", "id"),
    ("tool_calls", "agent"),
    ("tool_calls", "server"),
    *[(messages, key) for messages in ("recorded_messages", "recorded_reasoning") for key in ("role", "agent")],
    ("tool_specs", "name"),
    ("tool_specs", "server"),
    ("meta", "test_id"),
}
# Down to here the keys are those of the format, but for the user's own in `meta`.
_OWN_OBJECTS: set[Path] = {
    (),
    ("tool_calls",),
    ("tool_specs",),
    ("user_turns",),
    ("recorded_messages",),
    ("recorded_reasoning",),
    ("meta",),
}
_MOST_ATTEMPTS = 100


def with_stand_ins(record: dict[str, Any], known: Collection[str] = ()) -> dict[str, Any]:
    """The record with its credentials swapped and `meta.assay` saying so; the same object if it holds none.

    `known` are credentials that came from elsewhere.
    """
    secrets = {found.text for found in credentials_in(record, Certainty.LIKELY)}.union(known)
    if not secrets:
        return record
    swap = _Swap(record, secrets)
    safe: dict[str, Any] = swap.value(record, NO_LABEL, ())
    if not swap.stand_ins:
        return record
    meta = safe.setdefault("meta", {})
    marks = meta["assay"] if isinstance(meta.get("assay"), dict) else {}
    meta["assay"] = marks | {"stand_ins": True, "swapped": sorted(swap.stand_ins.values())}
    return safe


class _Swap:
    """A credential is swapped where it is marked as one, and elsewhere too unless it may be a word or a name there."""

    def __init__(self, record: dict[str, Any], secrets: set[str]) -> None:
        self._secrets = secrets
        self._taken = set(secrets)
        self.stand_ins: dict[str, str] = {}
        names = {text for text, label in texts_in(record) if label is None}
        names.update(call["tool_name"] for call in record.get("tool_calls", ()))
        self._in_keys = Spellings(filter(looks_random, secrets))
        self._anywhere = Spellings(s for s in secrets if looks_random(s) or not (is_ordinary(s) or s in names))

    def value(self, value: Any, label: Label, path: Path | None) -> Any:
        """`path` is None inside the episode's own data."""
        if path in _NAMES:
            return value
        if isinstance(value, dict):
            members = labelled_values(value, label)
            if path is not None and path in _OWN_OBJECTS:
                name = self._key if path == ("meta",) else str
                return {name(key): self.value(item, inner, (*path, key)) for key, item, inner in members}
            return {self._key(key): self.value(item, inner, None) for key, item, inner in members}
        if isinstance(value, list):
            return [self.value(item, inner, path) for item, inner in labelled_items(value, label)]
        if isinstance(value, str):
            return self._text(value, label)
        if type(value) is int and path is None and (as_searched(value, label) or self._is_long_pin(value)):
            return int(self._text(str(value), label))
        return value

    def _is_long_pin(self, number: int) -> bool:
        return 100_000 <= number < 10**40 and str(number) in self._secrets

    def _key(self, key: str) -> str:
        """A key stays, unless it is itself a token."""
        spans = [(f.start, f.end) for f in find_in_leaf(key, NO_LABEL) if f.certainty is Certainty.CERTAIN]
        return self._replaced(key, [*spans, *self._in_keys.spans_in(key)])

    def _text(self, text: str, label: Label) -> str:
        marked = [
            (found.start, found.end)
            for found in find_in_leaf(text, label)
            if found.certainty >= Certainty.LIKELY or unescaped(text[found.start : found.end]) in self._secrets
        ]
        return self._replaced(text, [*marked, *self._anywhere.spans_in(text)])

    def _replaced(self, text: str, spans: list[tuple[int, int]]) -> str:
        return replace_spans(text, spans, lambda start, end: respelled(text[start:end], self._stand_in))

    def _stand_in(self, secret: str) -> str:
        if secret not in self.stand_ins:
            for text in islice(stand_ins_for(secret), _MOST_ATTEMPTS):
                # Different credentials stay different, and a number stays valid JSON.
                if text not in self._taken and not (text.isdigit() and text[0] == "0" != secret[0]):
                    break
            self._taken.add(text)
            self.stand_ins[secret] = text
        return self.stand_ins[secret]
