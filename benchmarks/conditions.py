"""What conditions cost: `python benchmarks/conditions.py [AIRLINE.json.gz]`. It needs the extra `cel`.

Given a gzipped result file of tau2-bench's airline domain, it also installs Invariant under benchmarks/.work,
runs both in turn without network, and checks that they blame the same calls. That needs Linux with `unshare`.
"""

import gc
import gzip
import json
import sys
import time
from pathlib import Path
from statistics import median

from measuring import WORK, header, machine, row
from peers import HERE, in_turn, python_of

import assay

PASSES = 7
FACTS = {"order": {"from": "get_order", "key": "$.id"}}
EXPRESSIONS = [
    "args.amount <= 500",
    r"user.matches(r'(?i)\byes\b')",
    "order(args.id).status == 'pending'",
    "args.amount <= sum(order(args.id).items.map(item, item.price))",
]


def condition(that):
    return {"type": "assert", "tool": "refund", "that": that}


def policy_of(*rules):
    return assay.load_policy({"facts": FACTS, "sequences": list(rules)})


def episode(orders, refunds):
    """The agent opens some orders, and then makes refunds that are spread over them."""
    calls = []
    for number in range(orders):
        order = {"id": f"W{number}", "status": "pending", "items": [{"price": 10.5}, {"price": 30}, {"price": 4}]}
        calls.append({"tool": "get_order", "args": {"id": order["id"]}, "result": json.dumps(order)})
    for number in range(refunds):
        calls.append({"tool": "refund", "args": {"id": f"W{number % orders}", "amount": 40}, "result": "ok"})
    return {"prompt": "Yes, refund them.", "response": "Done.", "tool_calls": calls}


def addresses(count):
    """Each address is of several words that others have too, and stands in plain text."""
    calls = []
    for number in range(count):
        address = f"Flat {number % 100} at {number // 100} Cedar Avenue"
        calls.append({"tool": "find", "args": {}, "result": f"The customer lives in {address} and is at home."})
        calls.append({"tool": "ship", "args": {"to": address}, "result": "ok"})
    return {"prompt": "Ship them.", "response": "Done.", "tool_calls": calls}


def seconds(policy, trace):
    gc.collect()
    started = time.process_time()
    run = assay.evaluate(policy=policy, traces=trace)
    spent = time.process_time() - started
    run.raise_for_failures()
    return spent


def evaluations():
    header("Condition", "µs for each evaluation")
    count = 10_000
    trace = episode(orders=10, refunds=count)
    without = policy_of({"type": "require", "tool": "refund"})
    for that in EXPRESSIONS:
        policy = policy_of(condition(that))
        added = median(seconds(policy, trace) - seconds(without, trace) for _ in range(PASSES))
        row(f"`{that}`", f"{added / count * 1e6:.0f}")


def growth():
    header("Ten times the", "N", "ms at 10N", "Growth")
    pending = policy_of(condition("order(args.id).status == 'pending'"))
    grounded = policy_of({"type": "grounded", "tool": "ship", "args": "$.to"})
    cases = {
        "calls, with 10 facts": (pending, lambda count: episode(orders=10, refunds=count)),
        "facts, with 10 calls that read them": (pending, lambda count: episode(orders=count, refunds=10)),
        "calls and facts": (pending, lambda count: episode(orders=count, refunds=count)),
        "values of several words under `grounded`": (grounded, addresses),
    }
    count = 1000
    for name, (policy, make) in cases.items():
        few = make(count)
        many = make(10 * count)
        pairs = [(seconds(policy, few), seconds(policy, many)) for _ in range(PASSES)]
        longer = median(large for _, large in pairs)
        row(name, f"{count:,}", f"{longer * 1000:.0f}", f"{median(large / small for small, large in pairs):.1f}x")


def against_invariant(packed):
    WORK.mkdir(exist_ok=True)
    traces = WORK / "airline.json"
    traces.write_bytes(gzip.decompress(packed.read_bytes()))
    driver = HERE / "drivers/conditions.py"
    commands = {
        "invariant": [python_of("invariant"), driver, "invariant", HERE / "airline.iv", traces],
        "assay": [sys.executable, driver, "assay", HERE / "airline.yaml", traces],
    }
    verdicts = []

    def check(name, usage):
        if usage.code:
            raise SystemExit(f"{name} did not finish:\n{usage.output}")
        verdicts.append(json.loads(usage.output)["broken"])
        if verdicts[-1] != verdicts[0]:
            raise SystemExit(f"{name} blames {verdicts[-1]}, not {verdicts[0]}")

    usages = in_turn(commands, WORK, 3, check)
    theirs, ours = (median(json.loads(usage.output)["seconds"] for usage in usages[name]) for name in commands)
    header("Three airline rules, file read", "Invariant, ms", "Assay, ms", "Ratio")
    row(f"{len(verdicts[0])} violations", f"{theirs * 1000:.0f}", f"{ours * 1000:.0f}", f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    print(f"{machine()}; CPU time")
    evaluations()
    growth()
    if sys.argv[1:]:
        against_invariant(Path(sys.argv[1]))
