"""`compare`: whether a change made the agent worse, and why."""

from assay_core.commands.compare.comparing import compare
from assay_core.commands.compare.report import (
    BehaviourDiff,
    CallChange,
    Change,
    Comparison,
    Passes,
    RateChange,
    TaskChange,
)

__all__ = ["BehaviourDiff", "CallChange", "Change", "Comparison", "Passes", "RateChange", "TaskChange", "compare"]
