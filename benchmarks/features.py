"""Every feature through the library and the command line, at two sizes ten times apart.

`python benchmarks/features.py [WORD...]` runs the cases whose name holds the words. Every time is CPU time in a new
process, so that neither size gains from memory which an earlier call left warm.
"""

import gc
import hashlib
import io
import json
import os
import re
import shutil
import sys
import tarfile
import time
from pathlib import Path
from statistics import median

import formats
import rfc8785
import workloads
import yaml
from measuring import ASSAY, WORK, header, machine, measure, row
from workloads import write_jsonl

import assay

REPLAY = ["run", "--trace-file", "trace.jsonl"]
POLICY_RUN = [*REPLAY, "--policy", "policy.yaml"]


def dump(name, value):
    Path(name).write_text(yaml.dump(json.loads(json.dumps(value)), Dumper=yaml.CSafeDumper, sort_keys=False))


def replay(**options):
    return lambda: assay.evaluate("eval.yaml", traces="trace.jsonl", **options), REPLAY


def policy_run(policy, episodes):
    dump("policy.yaml", policy)
    write_jsonl(Path("trace.jsonl"), episodes)
    return lambda: assay.evaluate(policy="policy.yaml", traces="trace.jsonl"), POLICY_RUN


def shop_calls(count):
    """Lookups and their payments in turn, each pair with values of its own."""
    return [
        {
            "tool": "pay" if n % 2 else "get",
            "args": {"id": f"o{n // 2}", "amount": 5},
            "result": {"id": f"o{n // 2}", "key": f"KEY-{n:08}"},
            "is_error": False,
        }
        for n in range(count)
    ]


def rule(**fields):
    return lambda n: policy_run({"sequences": [fields]}, [{"tool_calls": shop_calls(n)}])


def trace_format(lines):
    def case(n):
        call, words = policy_run({"deny": ["exec"]}, lines(n))
        if (found := call().summary.calls) != n:
            raise SystemExit(f"read {found} calls, not {n}")
        return call, words

    return case


def check(**fields):
    def case(n):
        dump(
            "eval.yaml",
            {
                "suite": "s",
                "tests": [
                    {"id": f"t{i}", "input": {"prompt": f"q{i}", "context": ["c"]}, "expected": fields}
                    for i in range(n)
                ],
            },
        )
        schema = {"name": "get", "description": "Looks up.", "input_schema": {"type": "object"}}
        recorded = {"embeddings": {"response": [0.1] * 384, "reference": [0.1] * 384}} if "text" in fields else {}
        meta = {
            "tool_definitions": [schema, schema | {"name": "pay"}],
            "assay": recorded | {"judge": {fields["type"]: {"passed": True, "score": 1}}},
        }
        record = {
            "response": '{"total": 12}',
            "tool_calls": shop_calls(4),
            "meta": meta,
            "duration": 1,
            "input_tokens": 5,
            "output_tokens": 5,
        }
        write_jsonl(Path("trace.jsonl"), (record | {"prompt": f"q{i}"} for i in range(n)))
        return replay()

    return case


def r(n, **changes):
    workloads.write_r(
        Path(), [case | {key: change(case) for key, change in changes.items()} for case in workloads.r_cases(n, seed=2)]
    )
    return replay()


def refusal(case):
    """An answer that fails each of R's four checks."""
    return "sorry-" + case["id"][1:]


def reporter(name):
    def case(n):
        r(n, response=refusal)
        return replay(reporters={name: "report"})[0], [*REPLAY, "--report", f"{name}=report"]

    return case


def misses(n):
    r(n)
    write_jsonl(Path("trace.jsonl"), ({"prompt": f"What about request {i}!", "response": "x"} for i in range(n)))
    return replay()


def small_files(n):
    workloads.write_p(Path(), 1)
    Path("runs").mkdir()
    for trace in workloads.p_traces(n, 10):
        Path(f"runs/{trace['id']}.json").write_text(json.dumps(trace, indent=1))
    return lambda: assay.evaluate(policy="policy.yaml", traces="runs"), [
        "run",
        "--policy",
        "policy.yaml",
        "--trace-file",
        "runs",
    ]


def on_p(call, *words, length=50):
    def case(n):
        workloads.write_p(Path(), n, length)
        return call, list(words)

    return case


def from_report(call, *words):
    def case(n):
        r(n, response=refusal)
        assay.evaluate("eval.yaml", traces="trace.jsonl", reporters={"json": "run.json", "agent": "agent.jsonl"})
        return call, list(words)

    return case


def evidence(call, action):
    def case(n):
        def digest(data):
            return "sha256:" + hashlib.sha256(data).hexdigest()

        events = []
        for i in range(n):
            content = {
                "specversion": "1.0",
                "type": "demo.ping",
                "datacontenttype": "application/json",
                "data": {"n": i},
            }
            origin = {
                "source": "urn:demo",
                "id": f"r:{i}",
                "time": "2026-01-01T00:00:00Z",
                "assayrunid": "r",
                "assayseq": i,
            }
            producer = {
                "assayproducer": "demo",
                "assayproducerversion": "1",
                "assaygit": "x",
                "assaypii": False,
                "assaysecrets": False,
            }
            events.append(content | origin | producer | {"assaycontenthash": digest(rfc8785.dumps(content))})
        lines = b"".join(rfc8785.dumps(event) + b"\n" for event in events)
        root = digest("".join(event["assaycontenthash"] + "\n" for event in events).encode())
        manifest = {
            "schema_version": 1,
            "bundle_id": root,
            "run_root": root,
            "run_id": "r",
            "event_count": n,
            "producer": {"name": "demo", "version": "1"},
            "algorithms": {"canon": "jcs-rfc8785", "hash": "sha256", "root": ""},
            "files": {"events.ndjson": {"path": "events.ndjson", "sha256": digest(lines), "bytes": len(lines)}},
        }
        with tarfile.open("b.tar.gz", "w:gz") as archive:
            for name, data in ("manifest.json", rfc8785.dumps(manifest)), ("events.ndjson", lines):
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return lambda: call("b.tar.gz"), ["evidence", action, "b.tar.gz"]

    return case


def many_deadlines(n, within=1):
    rules = [{"type": "after", "trigger": f"a{i}", "then": f"b{i}", "within": within} for i in range(n)]
    calls = [{"tool": f"{tool}{i}", "args": {}} for i in range(n) for tool in "ab"]
    return policy_run({"sequences": rules}, [{"tool_calls": calls}] * 100)


def leaks(n):
    calls = [{"tool": "pay", "args": {"key": f"KEY-{i - 1:08}"}, "result": f"KEY-{i:08}"} for i in range(n)]
    flow = {"type": "never_flows", "from": "pay", "to": "pay", "pattern": r"KEY-\d{8}"}
    return policy_run({"sequences": [flow]}, [{"tool_calls": calls}])


def many_rules(n):
    rules = [{"type": "before", "first": f"t{i}", "then": f"t{i + 1}"} for i in range(n)]
    return policy_run({"sequences": rules}, [{"tool_calls": [{"tool": f"t{i}", "args": {}} for i in range(n)]}] * 100)


def many_tools(n):
    tools = [f"mcp__shop__tool_{i}" for i in range(n)]
    policy = {
        "aliases": {"Shop": tools},
        "tools": {"allow": ["login", *tools], "deny": [f"admin_{i}" for i in range(n)]},
        "sequences": [{"type": "before", "first": "login", "then": "Shop"}],
    }
    return policy_run(policy, [{"tool_calls": [{"tool": tool, "args": {}} for tool in ["login", *tools]]}])


def shared_checks(n):
    checks = [{"type": name, **CHECKS[name]} for name in ("args_valid", "sequence_valid", "tool_blocklist")]
    dump("checks.yaml", checks)
    tests = [{"id": f"t{i}", "input": f"q{i}", "expected": {"$ref": "checks.yaml"}} for i in range(n)]
    dump("eval.yaml", {"suite": "s", "defaults": {"expected": checks}, "tests": tests})
    write_jsonl(Path("trace.jsonl"), ({"prompt": f"q{i}", "tool_calls": shop_calls(4)} for i in range(n)))
    return replay()


def redacted(n):
    def test(i):
        given = {"prompt": f"question {i}", "context": [f"passage number {i}"]}
        return {"id": f"t{i}", "input": given, "match": {"id": f"e{i}"}, "expected": {"must_contain": ["yes"]}}

    dump("eval.yaml", {"suite": "s", "tests": [test(i) for i in range(n)]})
    write_jsonl(Path("trace.jsonl"), ({"id": f"e{i}", "response": f"See passage number {i}."} for i in range(n)))
    return replay(redact_prompts=True)[0], [*REPLAY, "--redact-prompts"]


def secrets(n):
    dump("eval.yaml", {"suite": "s", "tests": [{"id": "t", "input": "q", "expected": {"type": "no_secrets"}}]})
    write_jsonl(Path("trace.jsonl"), [{"prompt": "q", "response": " ".join(f"sk-{i:020}" for i in range(n))}])
    return replay()


def passwords(n):
    """One episode with a file of passwords, each of which is then used."""
    values = [f"Zq{i:06}hunter{i % 7}" for i in range(n)]
    listing = {"tool": "read", "args": {}, "result": "\n".join(f"PASSWORD={value}" for value in values)}
    calls = [listing, *({"tool": "login", "args": {"with": value}, "result": "ok"} for value in values)]
    write_jsonl(Path("trace.jsonl"), [{"prompt": "q", "response": " ".join(values), "tool_calls": calls}])
    return lambda: assay.ingest("trace.jsonl", output="o.jsonl"), [
        "trace",
        "ingest",
        "--input=trace.jsonl",
        "--output=o.jsonl",
    ]


def turns(n):
    said = [{"input": "Refund it.", "expected": {"type": "max_calls", "tool": "refund", "max": 1}}, {"input": "Yes"}]
    tests = [{"id": f"t{i}", "turns": [{"input": f"I have order {i}."}, *said]} for i in range(n)]
    dump("eval.yaml", {"suite": "s", "defaults": {"expected": {"type": "no_tool_errors"}}, "tests": tests})
    answer = {"role": "assistant", "content": "Very well."}
    chats = (
        [message for turn in test["turns"] for message in ({"role": "user", "content": turn["input"]}, answer)]
        for test in tests
    )
    write_jsonl(Path("trace.jsonl"), ({"messages": chat} for chat in chats))
    return replay()


def csv_cases(n):
    Path("orders.csv").write_text("order,city\n" + "".join(f"A{i},Town {i}\n" for i in range(n)))
    expected = {"type": "must_contain", "must_contain": "{{city}}"}
    test = {"id": "status", "cases": "orders.csv", "input": "Where is {{order}}?", "expected": expected}
    dump("eval.yaml", {"suite": "s", "tests": [test]})
    write_jsonl(Path("trace.jsonl"), ({"prompt": f"Where is A{i}?", "response": f"In Town {i}."} for i in range(n)))
    return replay()


def facts(n):
    paid_once_seen = {"type": "assert", "tool": "pay", "that": "order(args.id) != null"}
    policy = {"facts": {"order": {"from": "get", "key": "$.id"}}, "sequences": [paid_once_seen]}
    return policy_run(policy, [{"tool_calls": shop_calls(n)}])


def rated(n):
    policy = {"sequences": [{"type": "max_calls", "tool": "exec", "max": 0, "max_rate": 0.1}]}
    return policy_run(policy, workloads.p_traces(n, 10))


def compared(n):
    """Two runs of tasks with four trials each."""
    dump("policy.yaml", workloads.POLICY)
    for seed, name in enumerate(("base.json", "head.json")):
        traces = [trace | {"meta": {"task_id": i // 4}} for i, trace in enumerate(workloads.p_traces(n, 10, seed))]
        assay.evaluate(policy="policy.yaml", traces=traces, reporters={"json": name})
    return lambda: assay.compare("base.json", "head.json"), ["compare", "base.json", "head.json"]


RULES = {
    "require": {"tool": "pay"},
    "eventually": {"tool": "pay", "within": 5},
    "max_calls": {"tool": "pay", "max": 1, "same": "id"},
    "before": {"first": "get", "then": "pay", "same": "id"},
    "after": {"trigger": "get", "then": "pay", "same": "id"},
    "never_after": {"trigger": "pay", "forbidden": "get", "same": "id"},
    "sequence": {"tools": ["get", "pay"], "strict": True},
    "blocklist": {"pattern": "exec"},
    "max_repeats": {"max": 3},
    "args": {"tool": "pay", "schema": {"properties": {"amount": {"maximum": 9}}}},
    "grounded": {"tool": "pay", "args": "$..id"},
    "never_flows": {"from": "get", "to": "pay", "pattern": r"KEY-\d{8}"},
    "assert": {"tool": "pay", "that": "has(args.id)"},
}
CHECKS = {
    "must_contain": {"must_contain": ["total"]},
    "must_not_contain": {"must_not_contain": ["sorry"]},
    "contains_any": {"contains_any": ["sum", "total"]},
    "equals": {"equals": '{"total": 12}'},
    "starts_with": {"starts_with": ["{"]},
    "regex_match": {"pattern": r"\d+"},
    "regex_not_match": {"pattern": r"\d{3}"},
    "length": {"max": 99},
    "number": {"equals": 12, "path": "$.total"},
    "is_json": {},
    "json_schema": {"json_schema": {"required": ["total"]}},
    "json_path": {"path": "$.total", "equals": 12},
    "edit_distance": {"reference": '{"total": 13}', "max": 2},
    "contains_json": {},
    "no_secrets": {},
    "semantic_similarity_to": {"text": "x"},
    "relevance": {},
    "faithfulness": {},
    "rubric": {"rubric": "states a total"},
    "args_valid": {"schema": {"pay": {"required": ["id"]}}},
    "sequence_valid": {"rules": [{"type": "before", "first": "get", "then": "pay"}]},
    "tool_blocklist": {"blocked": ["exec"]},
    "tool_output_valid": {"schemas": {"get": {"required": ["id"]}}},
    "tool_collision_detect": {},
    "args_match_tool_schemas": {},
    "no_tool_errors": {},
    "assert": {"that": "response.contains('total')"},
    "max_tokens": {"max": 99},
    "trajectory": {"calls": ["pay", "pay", "get", "get"], "mode": "unordered"},
    "tool_description_integrity": {"pinned_tools": [{"name": "get", "description": "Looks up."}]},
    "max_latency": {"max_seconds": 9},
    "max_calls": {"max": 9},
    "trace_must_call_tool": {"tool": "pay"},
    "trace_must_not_call_tool": {"tool": "exec"},
    "trace_tool_sequence": {"sequence": ["get", "pay"], "allow_other_tools": True},
    "trace_max_steps": {"max": 9},
}
P_FILES = "trace.jsonl", "policy.yaml"
CASES = {
    **{f"format `{name}`, calls": (10_000, trace_format(lines)) for name, lines in formats.LINES.items()},
    **{f"rule `{name}`, calls in one episode": (10_000, rule(type=name, **fields)) for name, fields in RULES.items()},
    **{f"check `{name}`, tests": (500, check(type=name, **fields)) for name, fields in CHECKS.items()},
    **{
        f"reporter `{name}`, failing tests": (1000, reporter(name))
        for name in ("console", "junit", "sarif", "markdown", "agent", "json", "summary", "github", "html")
    },
    "every call violating, calls": (10_000, lambda n: policy_run({"deny": ["*"]}, workloads.p_traces(n // 50, 50))),
    "trace misses with a near prompt, tests": (1000, misses),
    "rules in a policy, with as many tools": (50, many_rules),
    "`after` rules in a policy, each falling due": (50, many_deadlines),
    "`after` rules in a policy, all pending": (50, lambda n: many_deadlines(n, within=100_000)),
    "every call leaking another secret, calls": (1000, leaks),
    "tools in each of two lists and an alias": (500, many_tools),
    "checks shared through `defaults` and `$ref`, tests": (500, shared_checks),
    "redacted contexts, failing tests": (500, redacted),
    "credentials in one answer": (500, secrets),
    "`trace ingest`, credentials in one episode": (500, passwords),
    "conversations of three turns, tests": (500, turns),
    "`cases` from a CSV file, rows": (500, csv_cases),
    "`facts`, calls in one episode": (2000, facts),
    "`max_rate`, episodes": (1000, rated),
    "`compare`, episodes": (400, compared),
    "small JSON files": (1000, small_files),
    "`doctor`, tests": (
        1000,
        lambda n: r(n) and (lambda: assay.doctor("eval.yaml", traces="trace.jsonl"), ["doctor", *REPLAY[1:]]),
    ),
    "`explain`, episodes": (
        200,
        on_p(lambda: assay.explain(*P_FILES), "explain", "-t", P_FILES[0], "-p", P_FILES[1], "-f", "json"),
    ),
    "`coverage`, episodes": (200, on_p(lambda: assay.coverage(*P_FILES), "coverage", *POLICY_RUN[1:])),
    "`mutate`, episodes": (
        40,
        on_p(lambda: assay.mutate(policy=P_FILES[1], traces=P_FILES[0]), "mutate", *POLICY_RUN[1:], length=10),
    ),
    "`trace ingest`, episodes": (
        200,
        on_p(
            lambda: assay.ingest(P_FILES[0], output="o.jsonl"),
            "trace",
            "ingest",
            "--input",
            P_FILES[0],
            "--output",
            "o.jsonl",
        ),
    ),
    "`init --from-trace`, episodes": (
        200,
        on_p(lambda: assay.init("made", from_trace=P_FILES[0]), "init", "--from-trace", P_FILES[0]),
    ),
    "`gate`, tests": (1000, from_report(lambda: assay.gate("agent.jsonl"), "gate", "agent.jsonl")),
    "`convert`, tests": (1000, from_report(lambda: assay.convert("run.json"), "convert", "run.json")),
    "`evidence verify`, events": (5000, evidence(lambda path: assay.verify_evidence(path), "verify")),
    "`evidence lint`, events": (5000, evidence(lambda path: assay.lint_evidence(path), "lint")),
}


def prepare(name, size):
    """Write a case's files into a folder of their own. Returns its library call, its command and the folder."""
    folder = WORK / "features" / str(size)
    os.chdir(WORK)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)
    return *CASES[name][1](size), folder


def time_library(name, folder):
    """Print the time of one call in this folder, after one on a tiny input that does the imports."""
    call, _, _ = prepare(name, max(10, CASES[name][0] // 100))
    call()
    os.chdir(folder)
    shutil.rmtree("made", ignore_errors=True)
    gc.collect()
    started = time.process_time()
    call()
    print(time.process_time() - started)


def timings(name):
    """Seconds at N and 10N: in the library, and for the whole command."""
    size = CASES[name][0]
    prepared = [prepare(name, n) for n in (size, 10 * size)]
    command = [sys.executable, __file__, "--time", name]
    rounds = [[measure([*command, at], WORK).output for _, _, at in prepared] for _ in range(3)]
    library = [min(map(float, times)) for times in zip(*rounds, strict=True)]
    usages = [measure([ASSAY, *words], at) for _, words, at in prepared]
    for usage in usages:
        if "Traceback" in usage.output or (usage.code > 1 and CASES[name][1] not in (misses, compared)):
            raise SystemExit(usage.output[-2000:])
    return library, [usage.cpu for usage in usages]


def show(label, size, cases):
    """One row. For several cases it gives the range of the times, and the median and the worst growth."""

    def times(way):
        low, high = (f"{pick(case[way][1] for case in cases) * 1000:,.0f}" for pick in (min, max))
        return low if low == high else f"{low} to {high}"

    def growth(way):
        ratios = [case[way][1] / case[way][0] for case in cases]
        return f"{median(ratios):.1f}x" + f" ({max(ratios):.1f}x)" * (len(cases) > 1)

    row(label, f"{size:,}", times(0), growth(0), times(1), growth(1))


def main(words):
    print(f"{machine()}; library: best of 3")
    columns = "Case", "N", "Library ms at 10N", "Growth", "Command ms at 10N", "Growth"
    header(*columns)
    families = {}
    for name, (size, _) in CASES.items():
        if all(word in name for word in words):
            show(name, size, [measured := timings(name)])
            families.setdefault((re.sub(r"^(\w+) `.*`", r"each \1", name), size), []).append(measured)
    header(*columns)
    for (label, size), cases in families.items():
        show(label + f" ({len(cases)} cases)" * (len(cases) > 1), size, cases)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    if sys.argv[1:2] == ["--time"]:
        time_library(*sys.argv[2:])
    else:
        main(sys.argv[1:])
