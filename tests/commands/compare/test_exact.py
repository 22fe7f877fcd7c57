import random
from fractions import Fraction
from itertools import combinations, product
from math import comb

import pytest

from assay_core.commands.compare.decision import Stratum, weigh
from assay_core.commands.compare.exact import Table, adjusted, exact_test


def random_table(rng, most):
    base = rng.randint(1, most)
    head = rng.randint(1, most)
    return Table(rng.randint(0, base), base, rng.randint(0, head), head)


def test_the_p_of_one_table_is_that_of_scipys_fisher_test():
    stats = pytest.importorskip("scipy.stats")
    rng = random.Random(1)
    tables = [random_table(rng, most) for most in (4, 30, 300) for _ in range(60)]
    for table in [*tables, Table(50_500, 100_000, 50_000, 100_000)]:
        b, n, h, m = table
        expected = stats.fisher_exact([[h, m - h], [b, n - b]], alternative="less").pvalue
        assert exact_test([table]).p == pytest.approx(expected, rel=1e-9, abs=1e-190)


def test_the_p_of_a_suite_is_that_of_scipys_distributions_convolved():
    stats = pytest.importorskip("scipy.stats")
    numpy = pytest.importorskip("numpy")
    rng = random.Random(2)
    for count in 2, 10, 50, 300:
        tables = [random_table(rng, 8) for _ in range(count)]
        masses = [1.0]
        for b, n, h, m in tables:
            masses = numpy.convolve(masses, stats.hypergeom.pmf(range(m + 1), n + m, b + h, m))
        expected = masses[: sum(table.head_passed for table in tables) + 1].sum()
        assert exact_test(tables).p == pytest.approx(expected, rel=1e-9)


def test_p_values_are_shares_of_all_the_ways_to_deal_the_trials():
    tables = [Table(3, 3, 0, 3), Table(2, 2, 1, 3), Table(1, 3, 1, 2), Table(2, 2, 1, 3)]

    def deals(table):
        trials = range(table.base_trials + table.head_trials)
        return [sum(trial < table.passed for trial in hand) for hand in combinations(trials, table.head_trials)]

    ways = [deals(table) for table in tables]
    tails = [{h: Fraction(sum(other <= h for other in each), len(each)) for h in each} for each in ways]
    everything = list(product(*ways))
    assert exact_test(tables).p == pytest.approx(sum(sum(deal) <= 3 for deal in everything) / len(everything))
    smallest = [min(tail[h] for tail, h in zip(tails, deal, strict=True)) for deal in everything]
    seen = [tail[table.head_passed] for tail, table in zip(tails, tables, strict=True)]
    expected = [sum(least <= p for least in smallest) / len(everything) for p in seen]
    assert adjusted([exact_test([table]) for table in tables]) == pytest.approx(expected)


@pytest.mark.parametrize("trials", range(1, 7))
def test_from_always_to_never_is_one_deal_among_all(trials):
    assert exact_test([Table(trials, trials, 0, trials)]).p == pytest.approx(1 / comb(2 * trials, trials))


def test_the_bound_is_the_drop_with_its_error_and_room_for_what_was_not_seen():
    tables = [Table(4, 4, 3, 4), Table(2, 4, 2, 4)]
    evidence = weigh([Stratum(table, {n: table}, {}) for n, table in enumerate(tables)])
    variance = (7 * 1 + 4 * 4) / (4 * 4 * 7)
    assert evidence.bound == pytest.approx(0.125 + 1.645 * variance**0.5 / 2 + 3 / (2 * 4))
