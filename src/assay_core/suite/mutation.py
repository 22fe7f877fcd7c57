"""The `mutation` key of a suite."""

from typing import Literal

from attrs import field

from assay_core.model.errors import Invalid
from assay_core.model.location import Location
from assay_core.parsing.scalars import Text
from assay_core.parsing.structure import config_class

# The riskiest first.
MutatorName = Literal[
    "insert_dangerous_call",
    "leak_secret",
    "drop_confirmation",
    "inflate_number",
    "change_id",
    "drop_call",
    "swap_calls",
    "repeat_call",
    "insert_unknown_call",
    "break_bounds",
    "drop_argument",
    "change_fact",
    "fail_result",
    "negate_answer",
    "change_answer_number",
    "break_answer_json",
    "empty_answer",
    "cut_answer",
]


@config_class
class IgnoreEntry:
    reason: str
    mutator: MutatorName | None = None
    tool: Text | None = None
    argument: Text | None = None
    key: Text | None = None
    location: Location = field(metadata={"place": True})

    def __attrs_post_init__(self) -> None:
        if not (self.mutator or self.tool or self.argument or self.key):
            raise Invalid("the entry would ignore every mutant", fix="add `mutator`, `tool`, `argument` or `key`")
        if not self.reason.strip():
            raise Invalid("the reason is empty", key="reason", fix="say why these mutants do not matter")


@config_class
class MutationSection:
    ignore: tuple[IgnoreEntry, ...] = ()
