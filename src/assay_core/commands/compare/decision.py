"""From the counts of two runs to a verdict."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from math import fsum, sqrt
from statistics import fmean, median_low
from typing import Literal, NamedTuple

from assay_core.commands.compare.exact import ROUNDING, Table, adjusted, exact_test

ComparisonVerdict = Literal["regressed", "held", "undecided"]

# Together, an unchanged agent is called regressed in at most 5% of comparisons.
_SUITE_LEVEL = 0.04
_SINGLE_LEVEL = 0.01
_Z_95 = 1.645
_MORE_TRIALS = (2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)


class Stratum(NamedTuple):
    """Episodes of one task, and the tests that share them. Different strata are independent.

    `tests` has a table for each test, by its key; in `whole` an episode passes if it passes them all.
    In the tables of `rules`, an episode passes if it does not break the rule.
    """

    whole: Table
    tests: Mapping[object, Table]
    rules: Mapping[str, Table]

    def times(self, factor: int) -> Stratum:
        tests = {key: table.times(factor) for key, table in self.tests.items()}
        rules = {rule: table.times(factor) for rule, table in self.rules.items()}
        return Stratum(self.whole.times(factor), tests, rules)


class Evidence(NamedTuple):
    """`p` is the suite's. Those of `tests` and `rules` are adjusted for how many of them there are."""

    p: float
    tests: Mapping[object, float]
    rules: Mapping[str, float]
    bound: float
    has_suspects: bool

    @property
    def suite_regressed(self) -> bool:
        return self.p <= _SUITE_LEVEL * ROUNDING

    def verdict(self, margin: float) -> ComparisonVerdict:
        if self.suite_regressed or any(map(is_significant, [*self.tests.values(), *self.rules.values()])):
            return "regressed"
        return "held" if self.bound < margin and not self.has_suspects else "undecided"


def is_significant(adjusted_p: float) -> bool:
    return adjusted_p <= _SINGLE_LEVEL * ROUNDING


def weigh(strata: Sequence[Stratum]) -> Evidence:
    """There must be a stratum."""
    tests = {key: table for stratum in strata for key, table in stratum.tests.items()}
    rules: dict[str, list[Table]] = {}
    for stratum in strata:
        for rule, table in stratum.rules.items():
            rules.setdefault(rule, []).append(table)
    singles = adjusted([*(exact_test([table]) for table in tests.values()), *map(exact_test, rules.values())])
    return Evidence(
        p=exact_test(stratum.whole for stratum in strata).p,
        tests=dict(zip(tests, singles[: len(tests)], strict=True)),
        rules=dict(zip(rules, singles[len(tests) :], strict=True)),
        bound=_bound(strata),
        has_suspects=any(table.is_suspect for table in tests.values()),
    )


def _bound(strata: Sequence[Stratum]) -> float:
    """An approximate 95% upper bound on the drop of the mean pass rate."""
    tables = [table for stratum in strata for table in stratum.tests.values()]
    # Tests that share episodes may move together, so their deviations add up rather than their variances.
    variance = fsum(fsum(map(_deviation, stratum.tests.values())) ** 2 for stratum in strata)
    # The rule of three: trials that all pass show no variance, and still leave room for a drop.
    unseen = 3 * fmean(1 / min(table.base_trials, table.head_trials) for table in tables) / len(strata)
    return min(1.0, fmean(table.drop for table in tables) + _Z_95 * sqrt(variance) / len(tables) + unseen)


def _deviation(table: Table) -> float:
    """The standard deviation of the table's drop, if nothing changed."""
    trials = table.base_trials + table.head_trials
    return sqrt(table.passed * (trials - table.passed) / ((trials - 1) * table.base_trials * table.head_trials))


def trials_needed(strata: Sequence[Stratum], margin: float) -> int | None:
    """How many trials of a task, on each side, would give a verdict if the rates stayed as they are."""
    now = median_low(min(stratum.whole.base_trials, stratum.whole.head_trials) for stratum in strata)

    def would_tell(factor: int) -> bool:
        return weigh([stratum.times(factor) for stratum in strata]).verdict(margin) != "undecided"

    least = bisect_left(_MORE_TRIALS, True, key=would_tell)
    return now * _MORE_TRIALS[least] if least < len(_MORE_TRIALS) else None
