"""Facts: what the agent has been shown, by the name that a policy gives it."""

import re
from collections.abc import Mapping
from typing import Any

from assay_core.model.errors import Invalid, Unmeasured
from assay_core.parsing.cel import TAKEN, as_cel
from assay_core.parsing.jsonpath import JsonPath
from assay_core.parsing.spelling import is_slip
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.operand import Operand, comparable
from assay_core.policy.results import ShownResults, data_of

ALL = "all_"
# A result with one of these keys may be saying that there is no such thing.
_NO_DATA = frozenset({"error", "message", "detail", "found"})


@config_class
class Fact:
    """The results of `from`, or the parts of them that `each` selects, filed by what `key` selects in each."""

    from_: Operand
    each: JsonPath | None = None
    key: JsonPath | None = None


type Facts = Mapping[str, Fact]


def require_fact_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise Invalid(f"`{name}` cannot be written in an expression", fix="use only letters, digits and `_`")
    if name in TAKEN or name.startswith(ALL):
        raise Invalid(f"`{name}` is taken: a fact is not named like a function, or `{ALL}…`", fix="choose another name")


def functions_of(facts: Facts) -> dict[str, bool]:
    """The functions by which expressions read these facts, and whether each takes a key."""
    return {name: fact.key is not None for name, fact in facts.items()} | {ALL + name: False for name in facts}


class Entry:
    """One value of a fact, with the step of the call that gave it."""

    __slots__ = ("_converted", "_value", "step")

    def __init__(self, value: Any, step: int) -> None:
        self.step = step
        self._value = value
        self._converted = False

    def value(self) -> Any:
        if not self._converted:
            self._value = as_cel(self._value, f"the result of call {self.step}")
            self._converted = True
        return self._value


class KnownFact:
    """What one episode has shown of one fact. A result is read only once the fact is asked for."""

    def __init__(self, name: str, fact: Fact) -> None:
        self._name = name
        self._fact = fact
        self._results = ShownResults()
        self._by_key: dict[object, Entry] = {}
        self._latest: Entry | None = None
        self._misspelt: Unmeasured | None = None

    def latest(self, history: History, step: int, *key: Any) -> Entry | None:
        """The latest value, of all or with this key, that the agent had when it made the call at `step`."""
        self._catch_up(history, step)
        entry = self._by_key.get(comparable(key[0])) if key else self._latest
        self._require_known(history, after=-1 if entry is None else entry.step)
        return entry

    def all(self, history: History, step: int) -> list[Entry]:
        self._catch_up(history, step)
        self._require_known(history, after=-1)
        return list(self._by_key.values())

    def _require_known(self, history: History, after: int) -> None:
        if self._results.unknown:
            self._results.require_all(history, f"the fact `{self._name}`", after)
        if self._misspelt is not None and self._latest is None:
            raise self._misspelt

    def _catch_up(self, history: History, step: int) -> None:
        for source, result in self._results.new(history, step, self._fact.from_.counts_unless_failed):
            try:
                self._take(source, data_of(result))
            except Unmeasured:
                self._results.unknown[source] = None

    def _take(self, source: int, data: Any) -> None:
        fact = self._fact
        for number, value in enumerate(self._select(fact.each, data) if fact.each else [data]):
            entry = Entry(value, source)
            keys: list[object] = [(source, number)]
            if fact.key is not None:
                keys = [comparable(key) for key in self._select(fact.key, value) if key is not None]
            # In a `Guard`, results may be handed in out of order.
            for key in keys:
                if key not in self._by_key or self._by_key[key].step <= source:
                    self._by_key[key] = entry
            if keys and (self._latest is None or self._latest.step <= source):
                self._latest = entry

    def _select(self, path: JsonPath, value: Any) -> list[Any]:
        """A path that is wrong selects nothing, which must not pass for a fact that was never shown."""
        found = path.values(value)
        if found or not path.names:
            return found
        written = path.names[0]
        if isinstance(value, str) and "{" in value and written in value:
            raise Unmeasured("the result holds an object among other text")
        if isinstance(value, dict) and value and written not in value and _NO_DATA.isdisjoint(value):
            missing = f"the fact `{self._name}` names `{written}`, which no result shows"
            self._misspelt = Unmeasured(
                missing, fix=f"correct `{path.source}`; a result has {', '.join(list(value)[:8])}"
            )
            if meant := next((key for key in value if is_slip(written, str(key))), None):
                self._misspelt = Unmeasured(missing, fix=f"did you mean `{meant}`?", code="E_NAME_MISMATCH")
        elif isinstance(value, list) and value and path is self._fact.key:
            message = f"the results that give the fact `{self._name}` are lists"
            self._misspelt = Unmeasured(message, fix="add `each: $.*` to the fact")
        return found
