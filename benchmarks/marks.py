"""Single figures: `python benchmarks/marks.py [AIRLINE_TRACES]`. It writes, and removes, a file of 1 GB.

With a glob of tau-bench airline traces, it also times `mutate` on them.
"""

import sys
import time
from pathlib import Path
from statistics import median

import workloads
from measuring import ASSAY, WORK, header, machine, measure, row

import assay


def seconds(work, clock=time.process_time, runs=5):
    times = []
    for _ in range(runs + 1):
        started = clock()
        work()
        times.append(clock() - started)
    return median(times[1:])


def in_process():
    policy, traces = assay.load_policy(workloads.POLICY), list(workloads.p_traces(1000, 50))

    def guard_all():
        for trace in traces:
            guard = assay.Guard(policy)
            for call in trace["tool_calls"]:
                guard.check(call["tool"], call["args"])

    row("`Guard.check` on P's policy", f"{seconds(guard_all) / 50_000 * 1e6:.1f} µs a call")
    each = seconds(lambda: [assay.evaluate(policy=policy, traces=trace).passed for trace in traces]) / len(traces)
    row("`evaluate`, loaded policy, one 50-call episode in memory", f"{each * 1e6:.0f} µs")

    suite = assay.load_suite(
        {
            "suite": "s",
            "tests": [{"id": f"t{n}", "input": f"q{n}", "expected": {"must_contain": "ok"}} for n in range(200)],
        }
    )
    wall = seconds(
        lambda: assay.evaluate(suite, target=lambda _: time.sleep(0.1) or "ok", concurrency=50).raise_for_failures(),
        time.perf_counter,
    )
    row("200 live tests of 100 ms, 50 at a time", f"{wall:.2f} s wall, {wall / 0.4:.2f}x the ideal")


def mutation(traces):
    policy = Path(__file__).parent.parent / "examples/airline/policy.yaml"
    options = {"policy": policy, "traces": traces, "output": WORK / "mutation.jsonl"}
    count = len(assay.mutate(**options).mutants)
    row(
        f"`mutate` on the airline episodes, {count:,} mutants, report written",
        f"{count / seconds(lambda: assay.mutate(**options)):,.0f} mutants/s",
    )


def gigabyte():
    folder = WORK / "gigabyte"
    workloads.write_p(folder, 20_000)
    trace = folder / "trace.jsonl"
    block = trace.read_bytes()
    with open(trace, "ab") as file:
        while file.tell() < 10**9:
            file.write(block)
    command = [ASSAY, "run", "--policy", "policy.yaml", "--trace-file", "trace.jsonl"]
    try:
        serial, parallel = measure(command, folder), measure([*command, "--jobs", "2"], folder)
    finally:
        trace.unlink()
    summaries = {usage.output.rpartition("Summary: ")[2].rpartition(" calls")[0] for usage in (serial, parallel)}
    if len(summaries) != 1 or serial.code != 1:
        raise SystemExit(f"the two runs differ: {summaries}")
    row(f"1 GB of P ({summaries.pop().partition('(')[2]} calls)", f"{serial.wall:.1f} s wall, {serial.mib:.0f} MiB")
    row("the same with `--jobs 2`", f"{parallel.wall:.1f} s wall, {serial.wall / parallel.wall:.2f}x")


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    print(machine())
    header("Work", "Measured")
    in_process()
    for pattern in sys.argv[1:]:
        mutation(pattern)
    gigabyte()
