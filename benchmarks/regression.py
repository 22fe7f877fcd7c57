"""How often `assay.compare` is right about a noisy agent: `python benchmarks/regression.py`.

A suite has 50 tests. Each test's pass rate is drawn from Beta(0.64, 0.86), which fits gpt-4o on tau-bench's airline
tasks, and a drop scales all rates alike. The runs are made of records, so no episode is judged; the comparison is the
real one. It exits 1 if, at 4 trials, over 5% of unchanged runs or under 95% of 20-point drops are `regressed`.
"""

import argparse
import random
import sys
from collections import Counter
from statistics import fmean

import assay
from assay_core.model.trials import Outcome

TESTS = 50


def simulated_run(rng: random.Random, rates: list[float], trials: int) -> assay.Run:
    results = []
    for number, rate in enumerate(rates):
        statuses = ["pass" if rng.random() < rate else "fail" for _ in range(trials)]
        # A real agent never answers in the same words twice.
        records = [assay.TrialRecord("", 0, Outcome(status), checksum=rng.getrandbits(32)) for status in statuses]
        result = assay.Result(
            id=f"t{number}",
            status="fail" if "fail" in statuses else "pass",
            trials_passed=statuses.count("pass"),
            trials_run=trials,
            trials=tuple(records),
        )
        results.append(result)
    return assay.Run(plan=assay.Plan(live=True), results=tuple(results))


def verdicts(*, drop: float, trials: int, runs: int, seed: int) -> Counter[str]:
    """How often each verdict is given. `new` counts the comparisons that have a new failure."""
    rng = random.Random(f"{seed} {drop} {trials}")
    counts = Counter[str]()
    for _ in range(runs):
        rates = [rng.betavariate(0.64, 0.86) for _ in range(TESTS)]
        scale = max(0.0, 1 - drop / fmean(rates))
        base = simulated_run(rng, rates, trials)
        head = simulated_run(rng, [rate * scale for rate in rates], trials)
        comparison = assay.compare(base, head)
        counts[comparison.verdict] += 1
        counts["new"] += bool(comparison.new)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="comparisons for each row")
    parser.add_argument("--trials", type=int, nargs="+", default=[4])
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print("| Trials | True drop | `regressed` | `held` | `undecided` | Has a `new` failure |")
    print("| --- " * 6 + "|")
    meets_goals = True
    for trials in args.trials:
        for drop in 0.0, 0.1, 0.2:
            counts = verdicts(drop=drop, trials=trials, runs=args.runs, seed=args.seed)
            shares = [f"{counts[name] / args.runs:.1%}" for name in ("regressed", "held", "undecided", "new")]
            print(f"| {trials} | {drop * 100:.0f} points | {' | '.join(shares)} |", flush=True)
            regressed = counts["regressed"] / args.runs
            if trials == 4 and ((drop == 0 and regressed > 0.05) or (drop == 0.2 and regressed < 0.95)):
                meets_goals = False
    return 0 if meets_goals else 1


if __name__ == "__main__":
    sys.exit(main())
