"""The rule that a condition holds at each call."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

from attrs import field

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.cel import Language
from assay_core.parsing.errors import unknown
from assay_core.parsing.scalars import Text
from assay_core.parsing.structure import config_class
from assay_core.policy.condition import Condition, Evaluation, in_words
from assay_core.policy.facts import ALL, Facts, functions_of
from assay_core.policy.history import History
from assay_core.policy.operand import EVERY_TOOL, NO_TOOL, Calls, Operand
from assay_core.policy.rules.base import CallRule
from assay_core.policy.scene import REPLY_FIELDS, VARIABLES, CallScene


@config_class
class Assert(CallRule):
    """`that` is true at each call of `tool` at which `when` is."""

    that: Text
    when: Text | None = None
    tool: Operand = EVERY_TOOL
    facts: Facts = field(factory=dict, metadata={"internal": True})

    def with_facts(self, facts: Facts) -> Self:
        return self.but(facts=facts)

    @cached_property
    def _conditions(self) -> list[Condition]:
        """`when`, if there is one, and `that`."""
        language = Language(VARIABLES, functions_of(self.facts))
        written = [("when", self.when), ("that", self.that)]
        return [Condition(source, language, key) for key, source in written if source is not None]

    def validate(self) -> None:
        for condition in self._conditions:
            # `that: false` says that `when` must never be true.
            if self.when is None or condition.key == "when" or condition.constant() is not False:
                condition.require_variable()
            for path in condition.expression.paths:
                if path.root == "reply" and not path.is_call and path.fields and path.fields[0] not in REPLY_FIELDS:
                    error = unknown("field", path.fields[0], REPLY_FIELDS, " of `reply`")
                    error.key = condition.key
                    error.offset = path.start
                    raise error

    def default_id(self) -> str:
        return "assert" if self.tool.label == "*" else f"assert_{self.tool.label}"

    def judged_calls(self) -> Sequence[Calls]:
        return (self.tool,)

    def subject(self) -> Calls:
        return self.tool if self.when is None else NO_TOOL

    def named_tools(self) -> Sequence[str]:
        paths = [path for condition in self._conditions for path in condition.expression.paths]
        facts = [self.facts[path.root.removeprefix(ALL)] for path in paths if path.is_call]
        sources = [name for fact in facts for name in fact.from_.tools if name != "*"]
        return list(dict.fromkeys([*super().named_tools(), *sources]))

    def spelt_tools(self) -> Sequence[str]:
        return [*self.named_tools(), *(name for condition in self._conditions for name in condition.compared_tools)]

    def named_arguments(self) -> Sequence[tuple[Calls, Collection[str]]]:
        return [*super().named_arguments(), *self._tested_arguments]

    @cached_property
    def _tested_arguments(self) -> list[tuple[Calls, Collection[str]]]:
        """Reading an argument that is absent fails. Testing for it does not."""
        names = {
            name
            for expression in [condition.expression for condition in self._conditions]
            for path in expression.paths
            if path.root == "args" and ("?" in path.text() or expression.source[: path.start].rstrip().endswith("has("))
            for name in path.fields
        }
        for condition in self._conditions:
            names.update(re.findall(r"""['"](\w+)['"]\s+in\s+args\b(?!\s*[.[])""", condition.text))
        return [(self.tool, names)] if names else []

    def check(self, history: History, step: int, call: ToolCall) -> list[Problem] | None:
        scene = CallScene.at(history, self.facts, step, call)
        evaluations = []
        if self.when is not None:
            evaluations.append(Evaluation(self._conditions[0], scene))
            if not evaluations[0].holds:
                return None
            history.exercised.add(self.id)
        verdict = Evaluation(self._conditions[-1], scene)
        return None if verdict.holds else [self._broken(history, call, [verdict, *evaluations])]

    def _broken(self, history: History, call: ToolCall, evaluations: list[Evaluation]) -> Problem:
        readings = {label: value for evaluation in evaluations for label, value in evaluation.readings().items()}
        sources = list(dict.fromkeys(step for evaluation in evaluations for step in evaluation.sources()))
        message = f"`{call.tool}` breaks {self._in_words}{in_words(readings, ': ')}"
        is_for_want = any(not lookup.steps for evaluation in evaluations for lookup in evaluation.lookups)
        if is_for_want and history.episode.blind_spots():
            raise Unmeasured(f"{message}, unless a hidden call showed it")
        return Problem(
            message,
            code="E_CONDITION",
            expected=self._conditions[-1].text,
            actual=readings,
            cause=sources[0] if sources else None,
            other_causes=tuple(sources[1:]),
            value={label: value for label, value in readings.items() if label.startswith("args")},
        )

    @cached_property
    def _in_words(self) -> str:
        return " when ".join(f"`{condition.text}`" for condition in reversed(self._conditions))

    def describe(self, history: History, step: int, call: ToolCall) -> str:
        return f"{'each call' if self.tool.label == '*' else self.tool} must meet {self._in_words}"
