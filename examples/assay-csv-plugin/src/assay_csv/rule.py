"""A rule that keeps an agent from exporting too much."""

import csv
import io
from collections.abc import Iterator

from attrs import define, frozen

import assay


@frozen
class MaxCsvRows(assay.Rule):
    """The calls of `tool` send at most `max` rows of CSV in `argument`, all of them together."""

    tool: assay.Operand
    argument: str
    max: int

    def validate(self) -> None:
        if self.max < 0:
            raise assay.Invalid("`max` cannot be negative", key="max", fix="write 0 or more")

    def judged_calls(self) -> list[assay.Operand]:
        return [self.tool]

    def counted_calls(self) -> list[assay.Operand]:
        return [self.tool]

    def subject(self) -> assay.Operand:
        return self.tool

    def start(self) -> assay.RuleState:
        return RowsSent(self)

    def rows_in(self, call: assay.ToolCall) -> int:
        args = call.require_args()
        text = args.get(self.argument) if isinstance(args, dict) else None
        if not isinstance(text, str):
            raise assay.Unmeasured(f"`{call.tool}` has no text in `{self.argument}`", fix="correct `argument`")
        return sum(1 for row in csv.reader(io.StringIO(text)) if row)


@define
class RowsSent(assay.RuleState):
    rule: MaxCsvRows
    rows: int = 0

    def check(self, history: assay.History, step: int, call: assay.ToolCall) -> Iterator[assay.Problem]:
        total = self.rows + self.rule.rows_in(call)
        if total > self.rule.max:
            yield assay.Problem(f"that makes {total} rows; the limit is {self.rule.max}", value=total)

    def count(self, history: assay.History, step: int, call: assay.ToolCall) -> None:
        self.rows += self.rule.rows_in(call)

    def describe(self, history: assay.History, step: int, call: assay.ToolCall) -> str:
        return f"{self.rows} of at most {self.rule.max} rows sent"
