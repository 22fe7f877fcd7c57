"""One policy on a tau2-bench result file: `conditions.py WHO POLICY FILE` prints CPU seconds and verdicts as JSON.

The time is the median of five passes. Imports, loading the policy and a warm-up pass are not timed; reading is.
A verdict is a rule, an episode and the index of the call that broke it.
"""

import json
import os
import sys
import time
from statistics import median

who, policy_file, trace_file = sys.argv[1:]


def as_event(message):
    event = {"role": message["role"], "content": message["content"]}
    if message["role"] == "tool":
        event["tool_call_id"] = message["id"]
    if calls := message.get("tool_calls"):
        event["tool_calls"] = [
            {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": call["arguments"]}}
            for call in calls
        ]
    return event


if who == "invariant":
    # The default of 100 ends the analysis of an ordinary conversation.
    os.environ["INVARIANT_MAX_ITERATIONS"] = "100000000"
    # Its default `Policy` sends the trace to a server.
    from invariant.analyzer import LocalPolicy

    policy = LocalPolicy.from_file(policy_file)

    def work():
        with open(trace_file, "rb") as file:
            simulations = json.load(file)["simulations"]
        for simulation in simulations:
            events = [as_event(message) for message in simulation["messages"]]
            ids = [call["id"] for event in events for call in event.get("tool_calls", [])]
            for error in policy.analyze(events).errors:
                yield error.args[0], f"{simulation['task_id']}-{simulation['trial']}", ids.index(error.kwargs["call"])

else:
    import assay

    policy = assay.load_policy(policy_file)

    def work():
        for result in assay.evaluate(policy=policy, traces=trace_file).results:
            for finding in result.findings:
                if finding.code == "E_CONDITION":
                    yield finding.rule, result.id, finding.step


broken = sorted(work())
seconds = []
for _ in range(5):
    started = time.process_time()
    list(work())
    seconds.append(time.process_time() - started)
print(json.dumps({"seconds": median(seconds), "broken": broken}))
