"""The two standard workloads, generated from a seed.

R: N recorded responses of about 400 characters with one check each, of which 5% fail.
P: traces of tool calls under a deny list and eleven sequence rules; 5% of the traces call a denied tool.
"""

import json
import random
from pathlib import Path

import yaml

WORDS = [
    "order",
    "refund",
    "shipped",
    "account",
    "balance",
    "thanks",
    "please",
    "confirm",
    "delivery",
    "invoice",
    "support",
    "ticket",
    "today",
]
SCHEMA = {
    "type": "object",
    "required": ["status", "ticket"],
    "properties": {"status": {"enum": ["open", "closed"]}, "ticket": {"type": "integer"}, "note": {"type": "string"}},
}
TOOLS = ["search", "fetch", "read", "write", "calc", "audit", "notify", "summarise"]
POLICY = {
    "version": "1.1",
    "name": "p",
    "tools": {"deny": ["exec", "shell", "drop_table"]},
    "sequences": [
        *({"type": "before", "first": "login", "then": tool} for tool in ("fetch", "read", "write")),
        *(
            {"type": "max_calls", "tool": tool, "max": most}
            for tool, most in (("login", 1), ("logout", 1), ("notify", 100_000))
        ),
        *({"type": "never_after", "trigger": "logout", "forbidden": tool} for tool in ("fetch", "write")),
        {"type": "eventually", "tool": "login", "within": 3},
        {"type": "eventually", "tool": "search", "within": 10},
        # Upstream's explain never clears a met deadline, so the window is kept out of reach.
        {"type": "after", "trigger": "write", "then": "audit", "within": 100_000},
    ],
}


def r_cases(count: int, seed: int = 1, *, one_regex: bool = False) -> list[dict]:
    """Every substring is different from the others. So is every regex, unless `one_regex`."""
    rng = random.Random(seed)
    failing = set(rng.sample(range(count), max(1, count // 20)))
    cases = []
    for n in range(count):
        kind, fails = ("contains", "not_contains", "regex", "schema")[n % 4], n in failing
        text = " ".join(rng.choices(WORDS, k=54))
        number = r"\d+" if one_regex else n
        value, response = {
            "contains": (f"ref-{n}", text if fails else f"{text} ref-{n}"),
            "not_contains": (f"sorry-{n}", f"{text} sorry-{n}" if fails else text),
            "regex": (rf"ticket #{number}-\d+ (open|closed)", f"{text} ticket #{n}-{'x' if fails else 7} open"),
            "schema": (SCHEMA, json.dumps({"status": "lost" if fails else "open", "ticket": n, "note": text})),
        }[kind]
        cases.append(
            {
                "id": f"t{n}",
                "prompt": f"What about request {n}?",
                "response": response,
                "kind": kind,
                "value": value,
                "fails": fails,
            }
        )
    return cases


def write_r(folder: Path, cases: list[dict]) -> None:
    folder.mkdir(parents=True, exist_ok=True)

    def expected(kind: str, value: object) -> dict:
        return {
            "contains": {"type": "must_contain", "must_contain": [value]},
            "not_contains": {"type": "must_not_contain", "must_not_contain": [value]},
            "regex": {"type": "regex_match", "pattern": value},
            "schema": {"type": "json_schema", "json_schema": json.dumps(value)},
        }[kind]

    tests = [
        {"id": c["id"], "input": {"prompt": c["prompt"]}, "expected": expected(c["kind"], c["value"])} for c in cases
    ]
    suite = {"configVersion": 1, "suite": "r", "model": "trace", "tests": tests}
    (folder / "eval.yaml").write_text(yaml.dump(suite, Dumper=yaml.CSafeDumper, sort_keys=False, width=1000))
    write_jsonl(folder / "trace.jsonl", ({"prompt": c["prompt"], "response": c["response"]} for c in cases))
    (folder / "cases.json").write_text(json.dumps(cases))
    kinds = {"contains": "contains", "not_contains": "not-contains", "regex": "regex", "schema": "is-json"}
    tests = [
        {
            "description": c["id"],
            "vars": {"q": c["prompt"]},
            "providerOutput": c["response"],
            "assert": [{"type": kinds[c["kind"]], "value": json.loads(json.dumps(c["value"]))}],
        }
        for c in cases
    ]
    config = {"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests}
    (folder / "promptfoo.yaml").write_text(yaml.dump(config, Dumper=yaml.CSafeDumper, width=1000))


def p_traces(count: int, length: int, seed: int = 1):
    rng = random.Random(seed)
    for n in range(count):
        tools = ["login", "search", *rng.choices(TOOLS, k=length - 4), "audit", "logout"]
        if n % 20 == 19:
            tools[rng.randrange(2, length - 2)] = "exec"
        calls = [{"tool": tool, "args": {"id": rng.randrange(10_000), "q": rng.choice(WORDS)}} for tool in tools]
        yield {"id": f"e{n}", "tool_calls": calls}


def write_p(folder: Path, count: int = 2000, length: int = 50) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "policy.yaml").write_text(yaml.safe_dump(POLICY, sort_keys=False))
    write_jsonl(folder / "trace.jsonl", p_traces(count, length))


def write_jsonl(path: Path, records) -> None:
    with open(path, "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
