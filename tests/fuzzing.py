"""Damaged input, for which the only outcomes are a result or an `AssayError`.

test_robustness.py runs a seeded share of this. For a longer, coverage-guided run, install atheris, and in an
empty folder: `python PATH/tests/fuzzing.py yaml|config|traces|reports -max_total_time=180`.
"""

import json
import random
import sys
from contextlib import suppress
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent / "samples"
JUNK = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    float("nan"),
    "",
    " ",
    "*",
    "a",
    "(",
    "$",
    "\0",
    "\ud800",
    "x" * 300,
    [],
    [[]],
    [None],
    ["a", 1],
    {},
    {"a": {}},
    {"type": 1},
]
CALL = {"tool": "a", "args": {"id": 1}, "result": '{"id": 1}', "id": "1", "index": 0, "group": 1, "error": None}
TOOL = {"name": "a", "description": "d", "input_schema": {"type": "object"}, "server_id": "s"}
META = {
    "task_id": 1,
    "tool_definitions": [TOOL],
    "tool_definition_snapshots": [[TOOL], [TOOL]],
    "assay": {
        "embeddings": {"response": [1], "reference": [1]},
        "judge": {"relevance": {"passed": True, "score": 1}},
        "retried": False,
    },
}
NATIVE = {
    "prompt": "p",
    "response": '{"n": 1}',
    "tool_calls": [CALL, CALL | {"tool": "b"}],
    "meta": META,
    "duration": 1,
    "input_tokens": 1,
    "output_tokens": 1,
    "user_turns": [{"text": "p", "step": 0}],
    "tool_specs": [{"name": "a", "schema": {}}],
}
EVENT = {"episode_id": "e", "timestamp": 1, "step_id": "s"}
FUNCTION = {"name": "a", "arguments": '{"id": 1}'}
CHAT = [
    {"role": "user", "content": "p"},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "1", "content": "r"},
]
BLOCK = {
    "role": "assistant",
    "id": "m",
    "usage": {"input_tokens": 1},
    "content": [{"type": "tool_use", "id": "1", "name": "a", "input": {}}, {"type": "text", "text": "t"}],
}
SPAN = {"trace_id": "t", "span_id": "s", "name": "n", "start_time": 1, "end_time": 2, "status": {"code": 2}}
TRACES = [
    [NATIVE],
    [
        EVENT | {"type": "episode_start", "input": {"prompt": "p"}, "meta": META},
        EVENT | {"type": "step", "kind": "model", "idx": 0, "content": "{}"},
        EVENT | {"type": "tool_call", "tool_name": "a", "args": {}},
        EVENT | {"type": "episode_end", "final_output": "r"},
    ],
    [CALL, CALL],
    [{"messages": CHAT, "model": "m", "tools": [{"function": {"name": "a", "description": "d", "parameters": {}}}]}],
    [{"task_id": 1, "trial": 0, "reward": 1, "info": {}, "traj": CHAT}],
    [
        {
            "input": [
                CHAT[0],
                FUNCTION | {"type": "function_call", "call_id": "1"},
                {"type": "function_call_output", "call_id": "1", "output": "r"},
            ]
        }
    ],
    [
        {
            "request": {"messages": CHAT},
            "response": {"choices": [{"message": CHAT[1], "finish_reason": "stop"}], "usage": {"prompt_tokens": 1}},
        }
    ],
    [
        {
            "type": "assistant",
            "uuid": "u",
            "parentUuid": None,
            "sessionId": "s",
            "timestamp": "2026-01-01T00:00:00Z",
            "message": BLOCK,
        }
    ],
    [
        {"type": "session_meta", "timestamp": "2026-01-01T00:00:00Z", "payload": {"id": "i"}},
        {"type": "response_item", "payload": FUNCTION | {"type": "function_call", "call_id": "1"}},
    ],
    [
        {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"name": "a", "arguments": {}}},
        {"jsonrpc": "2.0", "id": 0, "result": {"content": [], "isError": False}},
    ],
    [
        [
            SPAN | {"attributes": {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "a"}},
            SPAN
            | {"attributes": {"openinference.span.kind": "LLM", "llm.token_count.prompt": 1, "llm.model_name": "m"}},
        ]
    ],
    [
        {
            "values": {
                "messages": [
                    {"type": "human", "content": "p"},
                    {"type": "ai", "content": "", "tool_calls": [{"name": "a", "args": {}, "id": "1"}]},
                ]
            }
        }
    ],
    [
        {
            "schema_version": "ATIF-v1.5",
            "session_id": "s",
            "agent": {},
            "steps": [
                {
                    "source": "agent",
                    "message": "m",
                    "tool_calls": [{"tool_call_id": "1", "function_name": "a", "arguments": {}}],
                }
            ],
        }
    ],
]
SCHEMA = {"type": "object", "required": ["id"], "properties": {"id": {"maximum": 0}}}
RULES = [
    {
        "type": "before",
        "first": ["G", {"tool": "c", "args_match": {"id": "1"}}],
        "then": "b",
        "same": "id",
        "id": "r",
        "severity": "warning",
    },
    {"type": "after", "trigger": "a", "then": "c", "within": 2},
    {"type": "sequence", "tools": ["a", "b"], "strict": True},
    {"type": "blocklist", "pattern": "z"},
    {"type": "max_repeats", "max": 1},
    {"type": "args", "tool": "a", "schema": SCHEMA},
    {"type": "grounded", "tool": "b", "args": "$..id", "sources": ["user", "results"]},
    {"type": "never_flows", "from": "a", "to": "b", "pattern": "1"},
]
POLICY = {
    "version": "1.0",
    "tools": {
        "deny": ["x"],
        "allow": ["a", "b"],
        "deny_classes": ["c"],
        "require_args": {"a": ["id"]},
        "arg_constraints": {"a": {"id": {"minimum": 0}}},
    },
    "aliases": {"G": ["a"]},
    "tool_classes": {"y": ["c"]},
    "schemas": {"a": SCHEMA, "$defs": {"d": {}}},
    "constraints": [{"tool": "b", "params": {"id": {"matches": "1"}}}],
    "enforcement": {"unconstrained_tools": "warn"},
    "limits": {"max_tool_calls_total": 1},
    "sequences": RULES,
}
CHECKS = [
    {"must_contain": "n"},
    {"type": "regex_match", "pattern": "a$", "flags": ["i"], "not": True},
    {"type": "json_schema", "json_schema": SCHEMA},
    {"type": "semantic_similarity_to", "text": "t", "thresholding": {"max_drop": 0.1}},
    {"type": "relevance"},
    {"type": "args_valid", "schema": {"a": SCHEMA}},
    {"type": "sequence_valid", "sequence": ["a"], "rules": RULES[:2]},
    {"type": "tool_blocklist", "blocked": ["a"]},
    {"type": "tool_output_valid", "schemas": {"a": SCHEMA}},
    {"type": "tool_description_integrity", "pinned_tools": [{"name": "a", "schema_sha256": "0"}]},
    *(
        {"type": name}
        for name in (
            "tool_description_integrity",
            "tool_collision_detect",
            "args_match_tool_schemas",
            "no_secrets",
            "no_tool_errors",
        )
    ),
    {"type": "trajectory", "calls": ["a", [{"tool": "b", "args": {"id": 1}}]], "args_by_tool": {"b": "subset"}},
    {"type": "json_path", "path": "$.n", "equals": 1},
    {"type": "max_tokens", "max": 1},
]
INLINE = {"type": "args_valid", "tool": "a", "test_args": {}, "policy": {"schema": SCHEMA}, "expect": "fail"}
SUITE = {
    "version": 1,
    "suite": "s",
    "policy": POLICY,
    "settings": {"judge": {"samples": 1}, "thresholding": {"min_floor": 0.1}, "min_pass_rate": 0.5},
    "defaults": {"expected": CHECKS[0], "assertions": [{"type": "trace_max_steps", "max": 1}]},
    "mutation": {"ignore": [{"tool": "a", "reason": "r"}]},
    "tests": [
        {
            "id": "t",
            "input": {"prompt": "p", "context": ["c"]},
            "tags": ["x"],
            "expected": CHECKS,
            "assertions": [INLINE],
        },
        {"id": "u", "match": {"meta.task_id": 1}, "quarantine": "q", "expected": CHECKS[1]},
    ],
}
REPORTERS = {
    name: name + ".out"
    for name in ("console", "junit", "sarif", "markdown", "agent", "json", "summary", "github", "html")
}


def damaged(value, rng):
    """A copy with one to three values replaced by junk or by another of its values, or removed."""
    root = [json.loads(json.dumps(value))]
    for _ in range(rng.randint(1, 3)):
        slots, stack = [], [root[0]]
        while stack:
            node = stack.pop()
            for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
                slots.append((node, key))
                stack.append(node[key])
        if slots:
            (node, key), (other, other_key), choice = rng.choice(slots), rng.choice(slots), rng.random()
            if choice < 0.15:
                del node[key]
            else:
                node[key] = json.loads(json.dumps(other[other_key] if choice < 0.35 else rng.choice(JUNK)))
    return root[0]


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def gate(*args, **options):
    """The exit code of a run with every reporter, or None if the input is refused."""
    import assay

    try:
        run = assay.evaluate(*args, reporters=REPORTERS, **options)
    except assay.AssayError:
        run = assay.load_run("json.out")
    crashes = [f for f in run.findings if f.code in ("E_REPORTER_CRASHED", "E_CHECK_CRASHED", "E_INTERNAL")]
    assert not crashes, crashes[0].message
    return run.exit_code


def config(rng):
    Path("eval.json").write_text(json.dumps(suite := damaged(SUITE, rng)))
    return gate("eval.json" if rng.random() < 0.7 else suite, traces=NATIVE)


def traces(rng):
    import assay

    path = write_lines("t.jsonl", damaged(rng.choice([TRACES[0], *TRACES]), rng))
    with suppress(assay.AssayError):
        assay.render_explanation(assay.explain(path, POLICY), "json")
        assay.ingest(path, output="ingested.jsonl")
    return gate(SUITE, traces=path)


def reports(rng):
    import assay

    lines = [json.loads(line) for line in (SAMPLES / "agent-v1.jsonl").read_text().splitlines()]
    Path("run.json").write_text(json.dumps(damaged(json.loads((SAMPLES / "run-v1.json").read_text()), rng)))
    Path("base.json").write_text(json.dumps(damaged(json.loads((SAMPLES / "baseline-v1.json").read_text()), rng)))
    with suppress(assay.AssayError):
        assay.convert("run.json", reporters=REPORTERS)
    with suppress(assay.AssayError):
        assay.merge(["run.json"])
    with suppress(assay.AssayError):
        assert not assay.gate(write_lines("agent.jsonl", damaged(lines, rng))).passed
    return gate(SAMPLES / "eval.yaml", traces=SAMPLES / "recording-v1.jsonl", baseline="base.json")


def raw(data):
    """Bytes as a suite, a policy, a trace and a report."""
    import assay

    Path("f.yaml").write_bytes(data)
    for read in assay.load_suite, assay.load_policy, lambda path: list(assay.read_traces(path)), assay.gate:
        with suppress(assay.AssayError):
            read("f.yaml")


if __name__ == "__main__":
    import atheris

    atheris.instrument_imports(include=["assay_core", "assay_reporters"]).__enter__()
    kind = sys.argv.pop(1)
    atheris.Setup(sys.argv, raw if kind == "yaml" else lambda data: globals()[kind](random.Random(data)))
    atheris.Fuzz()
