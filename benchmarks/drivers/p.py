"""Workload P inside one process: `p.py WHO WHAT` prints the CPU seconds and the failing ids as JSON.

The time is the median of up to five passes. Imports and a warm-up pass are not timed; reading the JSONL is.
Upstream's wheel imports as `assay` too.
"""

import json
import sys
import time
from statistics import median

who, what = sys.argv[1:]


def records():
    with open("trace.jsonl") as file:
        yield from map(json.loads, file)


def reference():
    """In the trajectory match, each trace is compared with itself as it was before any denied call."""
    with open("reference.jsonl") as file:
        return [json.loads(line) for line in file]


def messages(calls):
    return [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"function": {"name": c["tool"], "arguments": json.dumps(c["args"])}}],
        }
        for c in calls
    ]


if who == "agentevals":
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    match = create_trajectory_match_evaluator(trajectory_match_mode="strict")
    wanted = [messages(record["tool_calls"]) for record in reference()]

    def work():
        pairs = zip(records(), wanted, strict=True)
        return [
            r["id"]
            for r, want in pairs
            if not match(outputs=messages(r["tool_calls"]), reference_outputs=want)["score"]
        ]

else:
    import assay

if who == "upstream" and what == "verdict":

    def work():
        # It reports no violation, even for a denied tool, so there is nothing to compare but the time.
        assay.Coverage("policy.yaml").analyze([record["tool_calls"] for record in records()])

elif who == "upstream":

    def work():
        explainer = assay.Explainer("policy.yaml")
        return [record["id"] for record in records() if explainer.explain(record["tool_calls"])["blocked_steps"]]

elif who == "assay" and what == "verdict":

    def work():
        return [r.id for r in assay.evaluate(policy="policy.yaml", traces="trace.jsonl").results if r.status == "fail"]

elif who == "assay" and what == "explain":

    def work():
        return [e.id for e in assay.explain("trace.jsonl", "policy.yaml").episodes if e.to_dict()["blocked_steps"]]

elif who == "assay":
    tests = [{"id": r["id"], "expected": {"type": "trajectory", "calls": r["tool_calls"]}} for r in reference()]
    suite = assay.load_suite({"suite": "p", "tests": tests})

    def work():
        return [r.id for r in assay.evaluate(suite, traces="trace.jsonl").results if r.status == "fail"]


work()
seconds = []
while len(seconds) < 5 and sum(seconds) < 1:
    started = time.process_time()
    failed = work()
    seconds.append(time.process_time() - started)
print(json.dumps({"seconds": median(seconds), "failed": failed}))
