"""Exact one-sided tests of whether the head passes less often. Nothing is sampled or approximated.

If nothing changed, the passes of a task fall on its base and head trials at random. That gives the head's share of them
a hypergeometric distribution (Fisher's test), and the sum over several tasks the convolution of these.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from math import expm1, fsum, log1p, sumprod
from typing import NamedTuple

# Two ways of summing one probability may differ in the last digits.
ROUNDING = 1 + 1e-10
# Dropping tails this thin keeps a distribution narrow, however many trials there are.
_NEGLIGIBLE = 1e-200


class Table(NamedTuple):
    """How often one task passed on each side."""

    base_passed: int
    base_trials: int
    head_passed: int
    head_trials: int

    @property
    def passed(self) -> int:
        return self.base_passed + self.head_passed

    @property
    def drop(self) -> float:
        return self.base_passed / self.base_trials - self.head_passed / self.head_trials

    @property
    def is_suspect(self) -> bool:
        """It went from always passing to never."""
        return self.base_passed == self.base_trials and not self.head_passed

    def times(self, factor: int) -> Table:
        return Table(*[count * factor for count in self])


class Distribution:
    """`masses[i]` is the chance of the value `least + i`."""

    def __init__(self, least: int, masses: Sequence[float]) -> None:
        kept = [index for index, mass in enumerate(masses) if mass > _NEGLIGIBLE]
        self.least = least + kept[0]
        self.masses = masses[kept[0] : kept[-1] + 1]

    @cached_property
    def _tails(self) -> list[float]:
        sums = list(accumulate(self.masses))
        return [partial / sums[-1] for partial in sums]

    def tail(self, value: int) -> float:
        """The chance of this value or a lower one."""
        if value < self.least:
            return 0.0
        return self._tails[min(value - self.least, len(self._tails) - 1)]

    def chance_of_p(self, p: float) -> float:
        """The chance of a tail that is at most `p`. With few trials it is far less than `p`, or nothing."""
        count = bisect_right(self._tails, p * ROUNDING)
        return self._tails[count - 1] if count else 0.0

    def plus(self, other: Distribution) -> Distribution:
        """The distribution of the sum."""
        backwards = other.masses[::-1]
        masses = []
        for shift in range(1 - len(backwards), len(self.masses)):
            start = max(shift, 0)
            stop = min(shift + len(backwards), len(self.masses))
            masses.append(sumprod(self.masses[start:stop], backwards[start - shift : stop - shift]))
        return Distribution(self.least + other.least, masses)

    def summed(self, count: int) -> Distribution:
        """The distribution of the sum of `count` such values."""
        if count == 1:
            return self
        half = self.summed(count // 2)
        even = half.plus(half)
        return even.plus(self) if count % 2 else even


@lru_cache(maxsize=1024)
def _hypergeometric(passed: int, base_trials: int, head_trials: int) -> Distribution:
    """How many of these passes fall to the head. Built outwards from the likeliest count, so nothing overflows."""

    def ratio_to_next(count: int) -> float:
        return (head_trials - count) * (passed - count) / ((count + 1) * (base_trials - passed + count + 1))

    least = max(0, passed - base_trials)
    mode = (passed + 1) * (head_trials + 1) // (base_trials + head_trials + 2)
    upwards = [1.0]
    for count in range(mode, min(passed, head_trials)):
        upwards.append(upwards[-1] * ratio_to_next(count))
    downwards = [1.0]
    for count in reversed(range(least, mode)):
        downwards.append(downwards[-1] / ratio_to_next(count))
    weights = downwards[:0:-1] + upwards
    total = fsum(weights)
    return Distribution(least, [weight / total for weight in weights])


class ExactTest(NamedTuple):
    """The head's passes, and their distribution if nothing changed."""

    observed: int
    null: Distribution

    @property
    def p(self) -> float:
        return self.null.tail(self.observed)


def exact_test(tables: Iterable[Table]) -> ExactTest:
    """The permutation test within tasks; for one table, Fisher's."""
    observed = 0
    margins = Counter[tuple[int, int, int]]()
    for table in tables:
        observed += table.head_passed
        margins[table.passed, table.base_trials, table.head_trials] += 1
    # In a fixed order, so that the order of the tasks does not change even the last digit.
    parts = [_hypergeometric(*margin).summed(count) for margin, count in sorted(margins.items())]
    null = parts.pop() if parts else Distribution(0, [1.0])
    for part in parts:
        null = null.plus(part)
    return ExactTest(observed, null)


def adjusted(tests: Sequence[ExactTest]) -> list[float]:
    """For each test, the chance that any of them gives so small a p if nothing changed."""
    nulls = Counter(test.null for test in tests)
    by_p = {p: _chance_of_any(nulls, p) for p in {test.p for test in tests}}
    return [by_p[test.p] for test in tests]


def _chance_of_any(nulls: Counter[Distribution], p: float) -> float:
    chances = [(null.chance_of_p(p), count) for null, count in nulls.items()]
    if any(chance >= 1 for chance, _ in chances):
        return 1.0
    return abs(expm1(fsum(count * log1p(-chance) for chance, count in chances)))
