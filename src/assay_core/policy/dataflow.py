"""Rules about the values in calls: what they are, and where they came from."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, Literal

from assay_core.model.credentials import stand_ins
from assay_core.model.episode import ToolCall
from assay_core.model.errors import Ineffective, Unmeasured
from assay_core.model.limits import TRUNCATED
from assay_core.model.text_index import TextIndex
from assay_core.parsing.json import as_text, dumps, leaves, parse_if_json, parse_json
from assay_core.parsing.jsonpath import JsonPath
from assay_core.parsing.regex import Pattern
from assay_core.parsing.schema import Schema, list_errors, summarise
from assay_core.parsing.structure import config_class
from assay_core.policy.monitor import Action, Monitor, Wiring
from assay_core.policy.operand import Operand, unnamed_arguments
from assay_core.policy.rule import Rule, comparable

# A word keeps its inner punctuation: `card_1` is not in `card_1-b`, and 5 is not in 5.99 or -5.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"  # Chinese and Japanese set no space around a word.
_WORD = re.compile(rf"(?:(?<![\w-])-(?=\d))?{_LETTER}+(?:(?:[-.@+]|(?<=\d),(?=\d{{3}}\b)){_LETTER}+)*|\w")


def schema_check(on: Wiring, schema: Schema) -> Action:
    """The check that a call's arguments satisfy a schema."""

    def check(m: Monitor, step: int, call: ToolCall) -> None:
        try:
            errors = schema.errors(call.args if call.args is not None else call.require_args())
            # Keywords about properties pass whatever is not an object.
            if not errors and not isinstance(call.args, dict) and schema.reads_properties:
                raise unnamed_arguments(call)
        except Unmeasured as error:
            on.unmeasured(m, step, error)
            return
        if errors:
            message = f"the arguments of `{call.tool}` break the schema: {list_errors(errors)}"
            on.report(m, step, message, "E_ARG_SCHEMA", **summarise(errors))

    return check


@config_class
class Args(Rule):
    """The arguments of `tool` satisfy a JSON Schema."""

    type = "args"
    tool: Operand
    schema: Schema

    def default_id(self) -> str:
        return f"args_{self.tool.label}"

    def wire(self, on: Wiring) -> None:
        if not self.schema.constrains:
            raise Ineffective(
                "the schema accepts any arguments", key="schema", fix="add a constraint such as `required`"
            )
        if self.schema.reads_only_numbers:
            fix = "put it under the argument's name: `properties: {amount: {maximum: 500}}`"
            raise Ineffective("arguments are an object, and the schema is about a number", key="schema", fix=fix)
        on.subject = self.tool
        on.describe = lambda _: (f"the arguments of {self.tool} must fit the schema", None)
        on.check(self.tool, schema_check(on, self.schema))


class _Results:
    """Hands a rule each earlier result once. `unknown` holds the calls whose result is missing or cut."""

    def __init__(self) -> None:
        self._next = self._next_late = 0
        self.unknown: dict[int, None] = {}

    def new(self, m: Monitor, step: int, wanted: Callable[[ToolCall], bool]) -> Iterator[tuple[int, Any]]:
        # No call of a reply has seen the result of another.
        stop = max(self._next, m.span(step)[0])
        late = [earlier for earlier in m.late[self._next_late :] if earlier in self.unknown]
        fresh, self._next, self._next_late = range(self._next, stop), stop, len(m.late)
        for earlier in (*late, *fresh):
            if wanted(call := m.calls[earlier]):
                if call.result is None or TRUNCATED in as_text(call.result):
                    self.unknown[earlier] = None
                else:
                    self.unknown.pop(earlier, None)
                if call.result is not None:
                    yield earlier, call.result
            else:
                self.unknown.pop(earlier, None)

    def require_all(self, m: Monitor, question: str) -> None:
        if self.unknown:
            step = next(iter(self.unknown))
            message = f"the whole result of `{m.calls[step].tool}` at call {step} is unknown, so {question} is too"
            raise Unmeasured(message, fix="record every tool result, whole")


def _contents(result: Any) -> tuple[list[str], list[str]]:
    """The whole values of a result's JSON, and its parts that are plain text."""
    value = parse_if_json(result)
    if isinstance(value, str):
        return [], [value]
    values, texts = [leaf if type(leaf) is str else comparable(leaf) for leaf in leaves(value)], []
    blocks = value.get("content") if isinstance(value, dict) else value
    for block in blocks if isinstance(blocks, list) else ():
        # MCP and the model APIs wrap a result's text, which may itself be JSON, in content blocks.
        if isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str):
            inner_values, inner_texts = _contents(block["text"])
            values += inner_values
            texts += inner_texts
    return values, texts


# Trials of one task, and mutants of one episode, see the same results again and again.
_contents_of_text = lru_cache(maxsize=256)(_contents)


class _Known(_Results):
    """The whole values and the words that the agent has been given so far."""

    def __init__(self) -> None:
        super().__init__()
        self.values: set[str] = set()
        self.turns_read = 0
        self._texts_with: dict[str, list[str]] = {}

    def add_result(self, result: Any) -> None:
        short_text = isinstance(result, str) and len(result) < 20_000
        values, texts = _contents_of_text(result) if short_text else _contents(result)
        self.values.update(values)
        for text in texts:
            self.add_text(text)

    def add_text(self, text: str) -> None:
        for word in set(_WORD.findall(text)):
            self._texts_with.setdefault(word, []).append(text)
        self.values.add(text.strip())

    def require_not_swapped(self, invented: list[str]) -> None:
        """Raise `Unmeasured` if these values may all have been given before stand-ins replaced them."""
        if swaps := stand_ins.current():
            given = "\0".join(self.values)
            if all(swaps.may_hide(given, value) for value in invented):
                swaps.doubt("where a value came from", "\0".join(invented))

    def __contains__(self, value: str) -> bool:
        if value in self.values or value in self._texts_with:
            return True
        words = _WORD.findall(value)
        texts = min((self._texts_with.get(word, []) for word in words), key=len, default=[])
        if not texts:
            return False
        whole = re.compile(rf"(?<!{_LETTER})(?<!{_LETTER}[-.@+]){re.escape(value)}(?![-.@+]?{_LETTER})")
        if found := any(whole.search(text) for text in texts):
            self.values.add(value)
        return found


@config_class
class Grounded(Rule):
    """Each value that `args` selects is a whole value of an earlier result that was not an error."""

    type = "grounded"
    tool: Operand
    args: JsonPath
    sources: tuple[Literal["results", "user"], ...] = ("results",)

    def default_id(self) -> str:
        return f"grounded_{self.tool.label}"

    def wire(self, on: Wiring) -> None:
        if not self.sources:
            raise Ineffective("`sources` is empty", key="sources", fix="list `results`, `user` or both")
        memory = on.memory(_Known)
        origin = " or ".join({"results": "an earlier result", "user": "a user turn"}[s] for s in self.sources)

        @lru_cache(maxsize=256)
        def selected(args: str) -> list[str]:
            return [comparable(leaf) for leaf in leaves(self.args.values(parse_json(args))) if leaf is not None]

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            args = call.require_args()
            if not isinstance(args, dict | list) and self.args.source != "$":
                raise unnamed_arguments(call)
            # Whether a filter can be applied to a recording depends on its stand-ins, which the cache does not know.
            select = selected.__wrapped__ if stand_ins.current() else selected
            values = select(dumps(args, keep_nan=True))
            if not values:
                return
            m.selected.add(on.index)
            known: _Known = m.memory[memory]
            if "results" in self.sources:
                for _, result in known.new(m, step, lambda earlier: not earlier.is_error):
                    known.add_result(result)
            while "user" in self.sources and known.turns_read < len(m.turns) and m.turns[known.turns_read].step <= step:
                known.add_text(m.turns[known.turns_read].text)
                known.turns_read += 1
            if any(TRUNCATED in value for value in values):
                raise Unmeasured(f"a value of `{self.args.source}` was cut when it was recorded", fix="record it whole")
            if invented := [value for value in dict.fromkeys(values) if value not in known]:
                known.require_all(m, "where the value came from")
                known.require_not_swapped(invented)
                message = f"`{call.tool}` was given {', '.join(invented)}, which is not in {origin}"
                on.report(
                    m,
                    step,
                    message,
                    "E_UNGROUNDED",
                    value=invented,
                    expected=f"{self.args.source} from {origin}",
                    actual=invented,
                )

        # The rule is exercised only once its path selects something, so a mistyped path shows up.
        on.subject = Operand(())
        on.describe = lambda _: (f"`{self.args.source}` of {self.tool} must come from {origin}", None)
        on.check(self.tool, on.measuring(check))


class _Tainted(_Results):
    """Texts to be kept in, with the step whose result first held each."""

    def __init__(self) -> None:
        super().__init__()
        self.texts = TextIndex()
        # In a recording: each text again with its step, those that a stand-in changed, and those cut out of one.
        self._recorded: dict[str, int] = {}
        self._changed: dict[str, None] = {}
        self._pieces: set[str] = set()

    def add(self, match: str, within: str, source: int) -> None:
        self.texts.add(match, source)
        if swaps := stand_ins.current():
            self._recorded.setdefault(match, source)
            if swaps.blurred(match) not in swaps.blurred(within):
                self._pieces.add(match)
            if match in self._pieces or swaps.blurred(match) != match:
                self._changed[match] = None

    def found_in(self, sent: str) -> dict[str, int]:
        found = self.texts.found_in(sent)
        swaps = stand_ins.current()
        if swaps is None:
            return found
        may_be_hidden = self._changed if swaps.blurred(sent) == sent else self._recorded
        # One leak that is certain is enough, so those that show are asked about first.
        for text in chain(found, may_be_hidden):
            if swaps.holds(sent, text, is_piece=text in self._pieces):
                return found or {text: self._recorded[text]}
        return {}


def _texts(value: Any) -> list[str]:
    """A value's text, both as it was written and with any JSON inside it decoded."""
    parts = [as_text(leaf) for leaf in leaves(value, keys=True)]
    nested = [parse_if_json(part) for part in parts if "\\" in part and part.lstrip()[:1] in '[{"']
    return parts + [as_text(leaf) for leaf in leaves(nested, keys=True)]


@config_class
class NeverFlows(Rule):
    """Text that matches `pattern` in a result of `from` never shows in a later argument of `to`."""

    type = "never_flows"
    from_: Operand
    to: Operand
    pattern: Pattern

    def default_id(self) -> str:
        return f"never_flows_{self.from_.label}_to_{self.to.label}"

    def forbids(self) -> Operand:
        return self.to

    def wire(self, on: Wiring) -> None:
        memory = on.memory(_Tainted)

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            tainted: _Tainted = m.memory[memory]
            for source, result in list(tainted.new(m, step, self.from_.surely_accepts)):
                texts = _texts(result) if isinstance(result, str) else [dumps(result), *_texts(result)]
                try:
                    for text in texts:
                        for match in filter(None, self.pattern.find_all(text)):
                            tainted.add(match, text, source)
                except Unmeasured:
                    tainted.unknown[source] = None
            if not tainted.texts and not tainted.unknown:
                return
            args = call.args if call.args is not None else call.raw_args
            sent = "\0".join([as_text(args), *_texts(args)])
            if leaked := tainted.found_in(sent):
                source = min(leaked.values())
                # The text is the secret, whatever it looks like, so it is in the key and nowhere else.
                origin = f"`{m.calls[source].tool}` at call {source}"
                message = f"text matching `{self.pattern.source}` from {origin} reached `{call.tool}`"
                on.report(m, step, message, "E_DATA_FLOW", cause=source, value=sorted(leaked))
                return
            call.require_args()
            if TRUNCATED in sent:
                raise Unmeasured(
                    f"the arguments of `{call.tool}` were cut when they were recorded", fix="record them whole"
                )
            tainted.require_all(m, "what may have leaked")

        on.subject = self.from_
        on.describe = lambda _: (f"nothing from {self.from_} has reached {self.to} here", None)
        on.check(self.to, on.measuring(check))
        on.update(self.from_, lambda *_: None)
