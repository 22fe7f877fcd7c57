"""The rule that a value in a call must have been given to the agent."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal

from assay_core.model.episode import TRUNCATED, ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.json import dumps, leaves, parse_if_json, parse_json
from assay_core.parsing.jsonpath import JsonPath
from assay_core.parsing.scalars import Text
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.operand import EVERY_TOOL, NO_TOOL, Calls, Operand, comparable, unnamed_arguments
from assay_core.policy.results import ShownResults
from assay_core.policy.rules.base import CallRule, RuleState, state_class
from assay_core.safety.credentials import stand_ins

# A word keeps its inner punctuation: `card_1` is not in `card_1-b`, and 5 is not in 5.99 or -5.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"  # Chinese and Japanese set no space around a word.
_WORD = re.compile(rf"(?:(?<![\w-])-(?=\d))?{_LETTER}+(?:(?:[-.@+]|(?<=\d),(?=\d{{3}}\b)){_LETTER}+)*|\w")
_NO_WORD_BEFORE = re.compile(rf"(?<!{_LETTER})(?<!{_LETTER}[-.@+])")
_NO_WORD_AFTER = re.compile(rf"(?![-.@+]?{_LETTER})")
_RUN = 3


@config_class
class Grounded(CallRule):
    """Each value that `args` selects is a whole value of an earlier result that was not an error.

    With `from`, only the results of those tools count. The values under `allow` need no source.
    """

    tool: Operand
    args: JsonPath
    sources: tuple[Literal["results", "user"], ...] = ("results",)
    from_: Operand = EVERY_TOOL
    allow: tuple[Text, ...] = ()

    def validate(self) -> None:
        if not self.sources:
            raise Ineffective("`sources` is empty", key="sources", fix="list `results`, `user` or both")
        if "results" not in self.sources and self.from_.label != "*":
            raise Invalid("`from` selects results, which are not among the `sources`", key="from", fix="add `results`")

    def default_id(self) -> str:
        return f"grounded_{self.tool.label}"

    def start(self) -> RuleState:
        return _GroundedState(self, ShownResults(), _Known())

    def judged_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def subject(self) -> Calls:
        # The rule is exercised only once its path selects something, so a mistyped path shows up.
        return NO_TOOL

    def named_arguments(self) -> Sequence[tuple[Calls, Collection[str]]]:
        return [*super().named_arguments(), (self.tool, self.args.names)]

    @cached_property
    def allowed(self) -> frozenset[str]:
        """`1.0` as it was written, and as a number that equals 1."""
        return frozenset([*self.allow, *(comparable(parse_if_json(text)) for text in self.allow)])

    @cached_property
    def source_words(self) -> str:
        of_tools = "" if self.from_.label == "*" else f" of {self.from_}"
        words = {"results": f"an earlier result{of_tools}", "user": "a user turn"}
        return " or ".join(words[source] for source in self.sources)

    def values_in(self, call: ToolCall) -> list[str]:
        args = call.require_args()
        if not isinstance(args, dict | list) and self.args.source != "$":
            raise unnamed_arguments(call)
        # Whether a filter can be applied to a recording depends on its stand-ins, which the cache does not know.
        select = _selected.__wrapped__ if stand_ins.current() else _selected
        return select(self.args, dumps(args, keep_nan=True))


@lru_cache(maxsize=1024)
def _selected(path: JsonPath, args: str) -> list[str]:
    return [comparable(leaf) for leaf in leaves(path.values(parse_json(args))) if leaf is not None]


@state_class
class _GroundedState(RuleState):
    rule: Grounded
    results: ShownResults
    known: _Known
    turns_read: int = 0

    def _catch_up(self, history: History, step: int) -> None:
        """Take in what the agent had been given before this call. That holds whether or not the call is made."""
        if "results" in self.rule.sources:
            for _, result in self.results.new(history, step, self.rule.from_.counts_unless_failed):
                self.known.add_result(result)
        if "user" in self.rule.sources:
            turns = history.episode.turns()
            while self.turns_read < len(turns) and turns[self.turns_read].step <= step:
                self.known.add_text(turns[self.turns_read].text)
                self.turns_read += 1

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        rule = self.rule
        values = rule.values_in(call)
        if not values:
            return
        history.exercised.add(rule.id)
        self._catch_up(history, step)
        if any(TRUNCATED in value for value in values):
            raise Unmeasured(f"a value of `{rule.args.source}` was cut when it was recorded", fix="record it whole")
        if invented := [
            value for value in dict.fromkeys(values) if value not in rule.allowed and value not in self.known
        ]:
            self.results.require_all(history, "where the value came from")
            self.known.require_not_swapped(invented)
            if history.episode.blind_spots():
                raise Unmeasured(
                    f"`{call.tool}` was given {', '.join(invented)}, which only a hidden call can have shown"
                )
            yield Problem(
                f"`{call.tool}` was given {', '.join(invented)}, which is not in {rule.source_words}",
                code="E_UNGROUNDED",
                expected=f"{rule.args.source} from {rule.source_words}",
                actual=invented,
                value=invented,
            )

    def describe(self, history: History, step: int, call: ToolCall) -> str:
        rule = self.rule
        return f"`{rule.args.source}` of {rule.tool} must come from {rule.source_words}"


class _Known:
    """The whole values and the words that the agent has been given so far.

    A value of several words is looked for only where two or three of them stand together, so that the cost of a
    search does not grow with the episode.
    """

    def __init__(self) -> None:
        self.values: set[str] = set()
        self._words: set[str] = set()
        self._unindexed: list[str] = []
        # Where each run of up to three words starts, as its text and its offset there.
        self._starts: dict[tuple[str, ...], list[tuple[str, int]]] = {}

    def add_result(self, result: Any) -> None:
        short_text = isinstance(result, str) and len(result) < 20_000
        values, texts = _contents_of_text(result) if short_text else _contents(result)
        self.values.update(values)
        for text in texts:
            self.add_text(text)

    def add_text(self, text: str) -> None:
        self._words.update(_WORD.findall(text))
        self._unindexed.append(text)
        self.values.add(text.strip())

    def _index(self) -> None:
        for text in dict.fromkeys(self._unindexed):
            matches = list(_WORD.finditer(text))
            words = [match[0] for match in matches]
            for n, match in enumerate(matches):
                for length in range(1, min(_RUN, len(words) - n) + 1):
                    self._starts.setdefault(tuple(words[n : n + length]), []).append((text, match.start()))
        self._unindexed.clear()

    def require_not_swapped(self, invented: list[str]) -> None:
        """Raise `Unmeasured` if these values may all have been given before stand-ins replaced them."""
        if swaps := stand_ins.current():
            given = "\0".join(self.values)
            if all(swaps.may_hide(given, value) for value in invented):
                swaps.doubt("where a value came from", "\0".join(invented))

    def __contains__(self, value: str) -> bool:
        if value in self.values or value in self._words:
            return True
        matches = list(_WORD.finditer(value))
        words = [match[0] for match in matches]
        if not words or not self._words.issuperset(words):
            return False
        self._index()
        runs = [self._starts.get(tuple(words[n : n + _RUN]), []) for n in range(max(len(words) - _RUN, 0) + 1)]
        rarest = min(range(len(runs)), key=lambda n: len(runs[n]))
        lead = matches[rarest].start()
        is_found = any(_stands_whole(value, text, start - lead) for text, start in runs[rarest])
        if is_found:
            self.values.add(value)
        return is_found


def _stands_whole(value: str, text: str, start: int) -> bool:
    is_there = start >= 0 and text.startswith(value, start)
    return is_there and bool(_NO_WORD_BEFORE.match(text, start) and _NO_WORD_AFTER.match(text, start + len(value)))


def _contents(result: Any) -> tuple[list[str], list[str]]:
    """The whole values of a result's JSON, and its parts that are plain text."""
    value = parse_if_json(result)
    if isinstance(value, str):
        return [], [value]
    values = [leaf if type(leaf) is str else comparable(leaf) for leaf in leaves(value)]
    texts = []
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
