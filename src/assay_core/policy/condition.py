"""A condition of a rule or a check: whether it holds, and what it read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.parsing.cel import DOUBLES, Expression, Failure, Language, as_json
from assay_core.parsing.cel_text import Path
from assay_core.parsing.json import dumps, leaves
from assay_core.parsing.spelling import nearest
from assay_core.policy.facts import Entry
from assay_core.policy.names import Names, is_pattern
from assay_core.policy.numerals import orderings_in
from assay_core.policy.operand import comparable
from assay_core.safety.credentials import stand_ins

# A value that is longer goes into the finding's `actual` only.
_SHOWN_CHARS = 160
_MOST_READINGS = 12


class Scene(Protocol):
    """What conditions are evaluated against. Its methods raise `Unmeasured` for what the trace does not hold."""

    def variable(self, name: str, condition: Condition) -> Any: ...

    def fact(self, name: str, *key: Any) -> Entry | list[Entry] | None: ...


class Lookup(NamedTuple):
    """A fact that was asked for, as `order("#W1")`, with the answer and the calls that gave it."""

    name: str
    key: tuple[Any, ...]
    value: Any
    steps: Sequence[int]

    @property
    def label(self) -> str:
        return f"{self.name}({', '.join(dumps(as_json(part)) for part in self.key)})"


class Condition:
    """`key` is the field that holds it. Raises `Invalid` if it does not compile, or is not a question."""

    def __init__(self, source: str, language: Language, key: str) -> None:
        try:
            self.expression = language.compile(source)
            self.expression.require_valid_literals()
        except Invalid as error:
            error.key = key
            raise
        if self.expression.type_name not in ("BOOL", "DYN"):
            raise Invalid("the expression is not true or false", key=key, fix="compare its value with something")
        self.key = key
        self.text = " ".join(source.split())
        self.reads_facts = any(path.is_call for path in self.expression.paths)
        self.orderings = list(orderings_in(self.expression))
        self._parts: dict[str, Expression | None] = {}

    def constant(self) -> Any:
        """Its value if that depends on nothing that a trace holds; else None."""
        value = self.expression.value({}, _refuse)
        return value if isinstance(value, bool) or not self.expression.paths else None

    def require_variable(self) -> None:
        value = self.constant()
        fix = "make it depend on what the agent did"
        if value is None:
            return
        if value is (self.key != "when"):
            raise Ineffective(f"`{self.key}` is always {dumps(value)}", key=self.key, fix=fix)
        raise Invalid(f"`{self.key}` is constant: it reads nothing of the trace", key=self.key, fix=fix)

    @cached_property
    def loose_fields(self) -> list[str]:
        """The fields that it reads of values which it has bound to names of its own."""
        in_paths = Counter(field for path in self.expression.paths for field in path.fields)
        return list(Counter(self.expression.words.fields()) - in_paths)

    @cached_property
    def tools(self) -> Names:
        """What it may be comparing a tool's name with. As in any rule, that stands for the tool of any server."""
        return Names([text for text in self.expression.texts if not is_pattern(text)])

    @cached_property
    def compared_tools(self) -> list[str]:
        compared = re.findall(r"""\btool\s*(?:[=!]=\s*(['"][^'"]*['"])|in\s*(\[[^\]]*\]))""", self.expression.source)
        written = "".join(one or several for one, several in compared)
        return [text for text in self.expression.texts if f"'{text}'" in written.replace('"', "'")]

    def part(self, source: str) -> Expression | None:
        """A piece of it by itself; None if the piece uses a name that the rest binds."""
        if source not in self._parts:
            try:
                self._parts[source] = self.expression.language.compile(source)
            except Invalid:
                self._parts[source] = None
        return self._parts[source]


def _refuse(name: str, *key: Any) -> None:
    raise LookupError(name)


class Evaluation:
    """One condition in one scene. Making it raises `Unmeasured` unless the answer is true or false."""

    __slots__ = ("_condition", "_data", "_gaps", "_scene", "holds", "lookups")

    def __init__(self, condition: Condition, scene: Scene) -> None:
        self._condition = condition
        self._scene = scene
        self._data: dict[str, Any] = {}
        # What could not be had, by the name of the variable or the fact.
        self._gaps: dict[str, BaseException] = {}
        self.lookups: list[Lookup] = []
        expression = condition.expression
        for name in expression.variables:
            try:
                self._data[name] = scene.variable(name, condition)
            except Unmeasured as gap:
                self._gaps[name] = gap
        value = expression.value(self._data, self._look_up if condition.reads_facts else None)
        for raised in self._gaps.values():
            if not isinstance(raised, Unmeasured):
                raise raised
        if value is not True and value is not False:
            raise self._unmeasured(value)
        self.holds: bool = value
        for lookup in self.lookups:
            if type(lookup.value) is float:
                self._require_same_as_text(lookup)
                break
        for ordering in condition.orderings:
            if ordering.may_be_of_text(self._data):
                ordering.require_order_of_numbers(*map(self._whole_value, ordering.sides))
        if known := stand_ins.current():
            self._require_decided(known)

    def _look_up(self, name: str, *key: Any) -> Any:
        try:
            found = self._scene.fact(name, *key)
            if isinstance(found, list):
                lookup = Lookup(name, key, [entry.value() for entry in found], [entry.step for entry in found])
            elif found is None:
                lookup = Lookup(name, key, None, ())
            else:
                lookup = Lookup(name, key, found.value(), (found.step,))
        except BaseException as error:
            # The library turns any exception into a value, an interrupt too.
            self._gaps[f"{name}()"] = error
            raise
        self.lookups.append(lookup)
        return lookup.value

    def _require_same_as_text(self, digits: Lookup) -> None:
        """A result that is only digits may be an id. That matters where the same digits stand as text."""
        expression = self._condition.expression
        read = [self._data, [lookup.value for lookup in self.lookups], expression.texts]
        texts = {leaf for leaf in leaves(read) if isinstance(leaf, str)}
        if texts.isdisjoint(comparable(lookup.value) for lookup in self.lookups if type(lookup.value) is float):
            return

        def as_text(name: str, *key: Any) -> Any:
            value = self._look_up(name, *key)
            return comparable(value) if type(value) is float and comparable(value) in texts else value

        before = len(self.lookups)
        other = expression.value(self._data, as_text)
        del self.lookups[before:]
        if other is (not self.holds):
            message = f"`{self._condition.text}` depends on whether {digits.label} is a number or text"
            raise Unmeasured(message, fix="write `string(int(..))` around the fact for text, or `double(..)`")

    def _whole_value(self, path: Path | str) -> Any:
        if isinstance(path, str):
            return path
        length, value = self._longest_value(path)
        return value if length == len(path.parts) else None

    def _require_decided(self, known: stand_ins.StandIns) -> None:
        read = dumps([self.readings(), [self._data.get("messages"), self._data.get("calls")]])
        source = self._condition.expression.source
        if known.blurred(read) != read or known.swapped(source) != source:
            known.doubt("a condition", source)

    def sources(self) -> list[int]:
        """The calls that supplied the facts which it read."""
        return list(dict.fromkeys(step for lookup in self.lookups for step in lookup.steps))[:_MOST_READINGS]

    def readings(self) -> dict[str, Any]:
        """The values that it read, each under the way to it, with the keys of facts filled in."""
        asked = {lookup.label: lookup for lookup in self.lookups}
        found: dict[str, Any] = {}
        followed = set()
        for path in self._condition.expression.paths:
            label = self._root_label(path)
            if label is None or (path.is_call and label not in asked):
                continue
            length, value = self._longest_value(path)
            if length:
                way = label + "".join(path.parts[1:length])
                found |= self._named_parts(way, value) if _is_bulk(value) else {way: as_json(value)}
                followed.add(label)
        for total in self._condition.expression.words.paths((), ["sum"]):
            length, value = self._longest_value(total)
            if length:
                found[" ".join(total.text(1).split())] = as_json(value)
        # These were asked for with a key that the expression binds, so only the way on from them is known.
        for label, lookup in asked.items():
            if label not in followed:
                ways = [path.fields for path in self._condition.expression.paths if path.root == lookup.name]
                found |= self._named_parts(label, lookup.value, *(field for way in ways for field in way))
        return dict(sorted(found.items(), key=lambda pair: "(" not in pair[0]))

    def _named_parts(self, label: str, value: Any, *more_fields: str) -> dict[str, Any]:
        """Of a value that is read under another name, as in `cel.bind`, the fields that the expression has."""
        fields = [*self._condition.loose_fields, *more_fields]
        if isinstance(value, dict) and any(field in value for field in fields):
            return {f"{label}.{field}": _only(fields, value[field]) for field in fields if field in value}
        return {} if label in ("messages", "calls", "meta", "reply") else {label: _only(fields, value)}

    def _root_label(self, path: Path) -> str | None:
        if not path.is_call:
            return path.root
        before = len(self.lookups)
        value = self._value_of(path.text(1))
        asked = self.lookups[before:]
        del self.lookups[before:]
        return None if isinstance(value, Failure) else asked[-1].label

    def _value_of(self, source: str) -> Any:
        part = self._condition.part(source)
        return Failure(source) if part is None else part.value(self._data, self._look_up)

    def _longest_value(self, path: Path) -> tuple[int, Any]:
        """How many parts of the path can be followed, and to what."""
        before = len(self.lookups)
        values = ((length, self._value_of(path.text(length))) for length in range(len(path.parts), 0, -1))
        found = next((pair for pair in values if not isinstance(pair[1], Failure)), (0, None))
        del self.lookups[before:]
        return found

    def _unmeasured(self, value: Any) -> Unmeasured:
        cause = Unmeasured(f"it is {dumps(as_json(value))}, not true or false", fix="compare it with something")
        if isinstance(value, Failure):
            cause = self._cause(value.message)
        return Unmeasured(f"`{self._condition.text}` cannot be evaluated: {cause}", fix=cause.fix, code=cause.code)

    def _cause(self, failure: str) -> Unmeasured:
        for name, gap in self._gaps.items():
            if isinstance(gap, Unmeasured) and (f'name "{name}"' in failure or str(gap) in failure):
                return gap
        if missing := re.search(r'Key not found in map : "?(.*?)"?\Z', failure):
            return self._missing(missing[1])
        unseen = [lookup.label for lookup in self.lookups if lookup.value is None]
        if unseen and ("SELECT" in failure or "null" in failure):
            fix = "make the agent look it up first; to fail a call that has not, begin with `FACT(KEY) != null &&`"
            return Unmeasured(f"the agent had not been shown {unseen[-1]}", fix=fix)
        why = re.sub(r"^[A-Z_]+: | \[[A-Z_]+\]\Z", "", failure)
        fix = "guard the part that fails with `when`, `has(..)` or `!= null`"
        if keyless := re.search(r"(\w+)\(null_type\)", failure):
            why = f"`{keyless[1]}` was given null"
        elif "_%_" in failure:
            fix = "`%` takes integers: write `int(x) % 2`"
        elif "double" in failure and "int64" in failure:
            fix = DOUBLES
        elif "string" in failure and ("double" in failure or "int64" in failure):
            why = "text stands where a number is needed"
            fix = "make the agent send a number, or convert the text with `double(..)`"
        return Unmeasured(why + in_words(self.readings(), "; "), fix=fix)

    def _missing(self, field: str) -> Unmeasured:
        fix = "if it may be absent, test for it with `has(..)`"
        for path in self._condition.expression.paths:
            length, holder = self._longest_value(path)
            if length < len(path.parts) and isinstance(holder, dict) and field not in holder and field in path.fields:
                label = f"{self._root_label(path)}{''.join(path.parts[1:length])}"
                near = nearest(field, list(holder), 0.7)
                return Unmeasured(f"{label} has no field `{field}`", fix=f"did you mean `{near}`?" if near else fix)
        return Unmeasured(f"a value has no field `{field}`", fix=fix)


def _is_bulk(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def _only(fields: Sequence[str], value: Any) -> Any:
    """The value with only these fields in its objects, wherever an object has any of them."""
    if isinstance(value, list):
        return [_only(fields, item) for item in value]
    if isinstance(value, dict) and any(field in value for field in fields):
        return {field: _only(fields, value[field]) for field in fields if field in value}
    return as_json(value)


def in_words(readings: dict[str, Any], lead: str) -> str:
    """The readings that are short enough for a message, after `lead`."""
    said = list(_phrases(readings))[:_MOST_READINGS]
    return lead + ", ".join(said) if said else ""


def _phrases(readings: dict[str, Any]) -> Iterator[str]:
    for label, value in readings.items():
        # A text goes as it is: escaped or cut, it might not be known for one that must be hidden.
        text = f'"{value}"' if isinstance(value, str) else dumps(value)
        if len(text) <= _SHOWN_CHARS or isinstance(value, str):
            yield f"{label} was {text}"
