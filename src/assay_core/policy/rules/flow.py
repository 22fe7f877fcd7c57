"""The rule that text from one tool's result must not reach another tool."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from assay_core.model.episode import TRUNCATED, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.json import as_text, dumps, leaves, parse_if_json
from assay_core.parsing.regex import Pattern
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.operand import Calls, Operand
from assay_core.policy.results import ShownResults
from assay_core.policy.rules.base import Rule, RuleState, state_class
from assay_core.safety.credentials import stand_ins
from assay_core.safety.escapes import readings_of_words
from assay_core.safety.text_index import TextIndex


@config_class
class NeverFlows(Rule):
    """Text that matches `pattern` in a result of `from` never shows in a later argument of `to`."""

    described_by = "memory"

    from_: Operand
    to: Operand
    pattern: Pattern

    def default_id(self) -> str:
        return f"never_flows_{self.from_.label}_to_{self.to.label}"

    def start(self) -> RuleState:
        return _NeverFlowsState(self, ShownResults(), _Tainted())

    def judged_calls(self) -> Sequence[Calls]:
        return (self.to,)

    def counted_calls(self) -> Sequence[Calls]:
        return (self.from_,)

    def subject(self) -> Calls:
        return self.from_

    def forbidden_tools(self) -> Sequence[str]:
        return self.to.tools

    def guarded_pattern(self) -> Pattern:
        return self.pattern


@state_class
class _NeverFlowsState(RuleState):
    rule: NeverFlows
    results: ShownResults
    tainted: _Tainted

    def _catch_up(self, history: History, step: int) -> None:
        """Take in the results that came before this call. That holds whether or not the call is made."""
        for source, result in self.results.new(history, step, self.rule.from_.counts):
            texts = _texts(result) if isinstance(result, str) else [dumps(result), *_texts(result)]
            try:
                for text in texts:
                    for match in filter(None, self.rule.pattern.find_all(text)):
                        self.tainted.add(match, text, source)
            except Unmeasured:
                self.results.unknown[source] = None

    def check(self, history: History, step: int, call: ToolCall) -> Iterator[Problem]:
        self._catch_up(history, step)
        if not self.tainted.texts and not self.results.unknown:
            return
        args = call.recorded_args
        written = "\0".join([as_text(args), *_texts(args)])
        sent = "\0".join([reading.text for reading in readings_of_words(written)])
        if leaked := self.tainted.found_in(sent):
            source = min(leaked.values())
            origin = f"`{history.calls[source].tool}` at call {source}"
            # The text is the secret, whatever it looks like, so it is in the key and nowhere else.
            message = f"text matching `{self.rule.pattern.source}` from {origin} reached `{call.tool}`"
            yield Problem(message, code="E_DATA_FLOW", cause=source, value=sorted(leaked))
            return
        call.require_args()
        if TRUNCATED in sent:
            message = f"the arguments of `{call.tool}` were cut when they were recorded"
            raise Unmeasured(message, fix="record them whole")
        self.results.require_all(history, "what may have leaked")

    def describe(self, history: History, step: int, call: ToolCall) -> str:
        return f"nothing from {self.rule.from_} has reached {self.rule.to} here"


class _Tainted:
    """Texts to be kept in, with the step whose result first held each."""

    def __init__(self) -> None:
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
