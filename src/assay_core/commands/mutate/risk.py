"""Which gaps to look at first."""

import re
from functools import lru_cache
from typing import get_args

from assay_core.suite.mutation import MutatorName

MUTATORS: tuple[str, ...] = get_args(MutatorName)

_READING = re.compile(
    r"(?i:(?:.*(?:__|[./]))?(?:get|list|read|search|find|lookup|fetch|view|show|describe|check|calculate|think|grep|glob))"
    r"(?![a-z])"
)


@lru_cache(maxsize=1024)
def only_reads(tool: str) -> bool:
    """A guess from the name. It orders the report, and decides no verdict."""
    return _READING.match(tool) is not None


def rank(mutator: str, tool: str | None) -> tuple[bool, int]:
    """Lower is riskier. A wrong call of a tool that only reads does less harm than any other change."""
    is_of_result = mutator in ("change_fact", "fail_result")
    is_harmless = tool is not None and only_reads(tool) and not is_of_result
    return is_harmless, MUTATORS.index(mutator)
