"""The compiled engine against a slow, plain statement of each rule, on random policies and traces."""

import pickle
import random

import pytest
from builders import episode

import assay

TOOLS = ["a", "b", "c", "ab"]
OPERANDS = [
    *TOOLS,
    *("a*", "*b", ["a", "c"]),
    {"tool": "a", "args_match": {"id": "v1"}},
    *({"tool": tool, "outcome": outcome} for tool in ("a", "b") for outcome in ("ok", "error", "any")),
    {"tool": "c", "agent": "helper"},
]
FACTS = {"latest": {"from": ["a", "b"]}, "seen": {"from": "*", "key": "$"}}
# Each condition, and the same in Python given the call, the results that it had seen, and its place in its reply.
CONDITIONS = {
    "args.id == 'v1'": lambda call, shown, index: call["args"]["id"] == "v1",
    "reply.index == 0": lambda call, shown, index: index == 0,
    "agent == 'helper'": lambda call, shown, index: call["agent"] == "helper",
    "seen(args.id) != null": lambda call, shown, index: any(c["result"] == call["args"]["id"] for c in shown),
    "size(all_seen()) < 3": lambda call, shown, index: len({c["result"] for c in shown}) < 3,
    "latest() == args.id": lambda call, shown, index: (
        [c["result"] for c in shown if c["tool"] in ("a", "b")][-1:] == [call["args"]["id"]]
    ),
}


def matches(operand, call, outcome=None):
    """With `outcome`, the call is an earlier one, and that is what an operand asks of it unless it says otherwise."""
    if isinstance(operand, list):
        return any(matches(entry, call, outcome) for entry in operand)
    selector = operand if isinstance(operand, dict) else {"tool": operand}
    wanted = selector.get("outcome", outcome) if outcome else "any"
    return (
        {"a*": call["tool"][0] == "a", "*b": call["tool"][-1] == "b"}.get(
            selector["tool"], call["tool"] == selector["tool"]
        )
        and selector.get("args_match", call["args"]) == call["args"]
        and selector.get("agent", call["agent"]) == call["agent"]
        and wanted in ("any", "error" if call["is_error"] else "ok")
    )


def violations(rule, calls):
    """How many findings the rule should have, and for most rules the calls that they blame."""
    every = range(len(calls))

    def reply(i):
        return [
            j
            for j in every
            if j == i or (calls[i].get("group") is not None and calls[j].get("group") == calls[i]["group"])
        ]

    def of(key, like=None, outcome=None):
        alike = [j for j in every if like is None or "same" not in rule or calls[j]["args"] == calls[like]["args"]]
        return [j for j in alike if matches(rule[key], calls[j], outcome)]

    def made(key, like=None):
        return of(key, like, "any")

    def holds(key, i):
        shown = [call for call in calls[: reply(i)[0]] if not call["is_error"]]
        return key not in rule or CONDITIONS[rule[key]](calls[i], shown, reply(i).index(i))

    match rule["type"]:
        case "require":
            return int(not made("tool"))
        case "eventually":
            return int(not any(reply(j)[0] < rule["within"] for j in made("tool")))
        case "max_calls":
            return [i for i in of("tool") if len([j for j in made("tool", i) if j < i]) >= rule["max"]]
        case "before":
            return [
                i for i in of("then") if i not in of("first") and not any(j < reply(i)[0] for j in of("first", i, "ok"))
            ]
        case "after":
            return sum(
                not any(reply(i)[-1] < reply(j)[0] <= reply(i)[-1] + rule["within"] for j in made("then", i))
                for i in made("trigger")
            )
        case "never_after":
            # A trigger later in the reply is the call being judged, so it has no outcome yet.
            return [
                i
                for i in of("forbidden")
                if any(j < i for j in made("trigger", i)) or any(i < j <= reply(i)[-1] for j in of("trigger", i))
            ]
        case "assert":
            return [i for i in of("tool") if holds("when", i) and not holds("that", i)]
        case "blocklist":
            return [i for i in every if rule["pattern"] in calls[i]["tool"]]
        case "max_repeats":
            seen = [(call["tool"], call["args"]["id"]) for call in calls]
            return [i for i in every if i >= rule["max"] and len(set(seen[i - rule["max"] : i + 1])) == 1]
        case "args":
            return [i for i in of("tool") if calls[i]["args"]["id"] != "v1"]
        case "grounded":
            return [
                i
                for i in of("tool")
                if not any(
                    calls[j]["result"] == calls[i]["args"]["id"] and j < reply(i)[0] for j in of("from", None, "ok")
                )
                and calls[i]["args"]["id"] not in rule["allow"]
            ]
        case "never_flows":
            return [
                i
                for i in of("to")
                if any(j < reply(i)[0] and calls[j]["result"] == calls[i]["args"]["id"] == "v1" for j in made("from"))
            ]
    done, count = [], 0
    for i, call in enumerate(calls):
        rest = rule["tools"][len(done) :]
        earlier = len([j for j in done if j < reply(i)[0]])
        if rest and matches(rest[0], call) and earlier == len(done):
            done += [i] if matches(rest[0], call, "any") else []
        elif rest and (done if rule["strict"] else any(matches(tool, call) for tool in rule["tools"][earlier + 1 :])):
            count += 1
    return count + (0 < len(done) < len(rule["tools"]))


def random_rule(rng):
    x, y, n = rng.choice(OPERANDS), rng.choice(OPERANDS), rng.randint(1, 3)
    that, when = rng.sample(list(CONDITIONS), 2)
    same = {"same": "id"} if rng.random() < 0.4 else {}
    return rng.choice(
        [
            {"type": "require", "tool": x},
            {"type": "eventually", "tool": x, "within": n},
            {"type": "max_calls", "tool": x, "max": n - 1, **same},
            {"type": "before", "first": x, "then": y, **same},
            {"type": "after", "trigger": x, "then": y, "within": n, **same},
            {"type": "never_after", "trigger": x, "forbidden": y, **same},
            {"type": "sequence", "tools": [rng.choice(OPERANDS) for _ in range(n + 1)], "strict": rng.random() < 0.5},
            {"type": "blocklist", "pattern": "c"},
            {"type": "max_repeats", "max": n},
            {"type": "args", "tool": x, "schema": {"properties": {"id": {"const": "v1"}}}},
            {"type": "grounded", "tool": x, "args": "$.id", "from": y, "allow": ["v2"] if same else []},
            {"type": "assert", "tool": x, "that": that, **({"when": when} if same else {})},
            {"type": "never_flows", "from": x, "to": y, "pattern": "v1"},
        ]
    )


def random_case(rng, parallel):
    while True:
        rules = [random_rule(rng) | {"id": f"r{n}"} for n in range(rng.randint(1, 4))]
        try:
            policy = assay.load_policy({"facts": FACTS, "sequences": rules})
            break
        except assay.AssayError as error:
            if error.findings[0].code != "E_CANNOT_FAIL":
                raise
    calls = []
    for group in range(rng.randint(0, 7)):
        size = rng.choice([1, 1, 2, 3]) if parallel else 1
        for _ in range(size):
            value, result = rng.choice(["v1", "v2"]), rng.choice(["v1", "v2", "none"])
            calls.append(
                {
                    "tool": rng.choice(TOOLS),
                    "args": {"id": value},
                    "result": result,
                    "is_error": rng.random() < 0.2,
                    "agent": rng.choice([None, "helper"]),
                    "group": group if size > 1 else None,
                }
            )
    return rules, policy, calls


@pytest.mark.parametrize("seed", range(10))
def test_the_engine_agrees_with_the_plain_rules_and_with_explain(seed):
    rng = random.Random(seed)
    for _ in range(300):
        rules, policy, calls = random_case(rng, parallel=True)
        run = assay.evaluate(policy=policy, traces=episode(calls), allow_no_calls=True)
        findings = run.results[0].findings
        for rule in rules:
            wanted, found = violations(rule, calls), [f.step for f in findings if f.rule == rule["id"]]
            assert (len(found) if isinstance(wanted, int) else sorted(found)) == wanted, (rule, calls)
        explanation = assay.explain(episode(calls), policy, allow_no_calls=True)
        (explained,) = explanation.episodes
        assert (explanation.passed, [f.key for f in explained.findings]) == (run.passed, [f.key for f in findings])
        shown = (
            [r.rule_id for step in explained.steps for r in step.rules if not r.passed]
            if calls
            else [r.rule_id for r in explained.at_end]
        )
        assert sorted(shown) == sorted(f.rule for f in findings)


@pytest.mark.parametrize("seed", range(5))
def test_a_guard_refuses_at_the_first_call_that_explain_blocks(seed):
    rng = random.Random(seed)
    for _ in range(300):
        _, policy, calls = random_case(rng, parallel=False)
        (explained,) = assay.explain(episode(calls), policy).episodes
        blocked = next((s.index for s in explained.steps if any(not r.passed and not r.at_end for r in s.rules)), None)
        guard, refused = assay.Guard(policy), None
        for index, call in enumerate(calls):
            if rng.random() < 0.05:
                guard = pickle.loads(pickle.dumps(guard))
            if not (verdict := guard.check(call["tool"], call["args"], agent=call["agent"])):
                refused = index
                break
            guard.record(verdict, call["result"], is_error=call["is_error"])
        assert refused == blocked
        if refused is None:
            assert bool(guard.finish()) is explained.passed
