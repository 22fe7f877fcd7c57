"""A gate on recorded files, against parsing them: `python benchmarks/real_files.py TRACES [WORD...]`.

TRACES is a folder with the folders `tau-bench` (result files of its airline domain), `otel-genai`, `openinference`,
`claude-code` and `codex`. Words select rows. Each kind is timed at two sizes, which are made of copies with new ids.
"""

import gc
import json
import re
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import orjson
import yaml
from measuring import ASSAY, WORK, header, machine, measure, row

import assay

ROUNDS = 9
SMALLEST_LOG = 25_000
AIRLINE = yaml.safe_load((Path(__file__).parent.parent / "examples/airline/policy.yaml").read_text())
# With this denied, about half of the recorded airline episodes fail.
HALF_FAILING = AIRLINE | {"tools": {"deny": ["think"]}}
ANY_AGENT = {
    "tools": {"deny": ["drop_table", "delete_*"]},
    "sequences": [
        {"type": "max_calls", "tool": "*", "max": 1000},
        {"type": "never_after", "trigger": "logout", "forbidden": "*"},
    ],
}
_ID_START = re.compile(r"(?<![0-9A-Za-wyz])(?=[0-9]*[a-f])[0-9a-f]{4}(?=[0-9a-f]{12}|[0-9a-f]{4}-[0-9a-f]{4}-)")
# Protobuf's JSON has ids in base64. The digits that replace a trace id's first four characters are base64 too.
_BASE64_ID_START = re.compile(r'(?<="traceId": ")[\w+/]{4}(?=[\w+/]{18}==")')


def airline_runs(corpus, copies):
    runs = [run for path in sorted(corpus.glob("tau-bench/airline-*.json")) for run in json.loads(path.read_text())]
    return [run | {"task_id": run["task_id"] + 100 * copy} for copy in range(copies) for run in runs]


def one_large_file(corpus, folder, copies):
    (folder / "results.json").write_text(json.dumps(airline_runs(corpus, copies)))


def small_files(corpus, folder, copies):
    for number, run in enumerate(airline_runs(corpus, copies)):
        (folder / f"{number}.json").write_text(json.dumps({"messages": run["traj"]}, indent=2))


def copies_of(path):
    def write(corpus, folder, copies):
        text = path.read_text()
        for copy in range(copies):
            renamed = _ID_START.sub(lambda found, copy=copy: f"{int(found[0], 16) ^ copy:04x}", text)
            renamed = _BASE64_ID_START.sub(f"{copy:04}", renamed)
            (folder / f"{copy}{path.suffix}").write_text(renamed)

    return write


def kinds(corpus):
    yield "one large chat file", one_large_file, AIRLINE, (2, 20)
    yield "small indented chat files", small_files, HALF_FAILING, (2, 20)
    for name in "otel-genai", "openinference", "claude-code", "codex":
        for path in sorted((corpus / name).iterdir()):
            if path.stat().st_size >= SMALLEST_LOG:
                yield f"{name}/{path.name}", copies_of(path), ANY_AGENT, (5, 50)


def parse(paths):
    for path in paths:
        data = path.read_bytes()
        for text in data.splitlines() if path.suffix == ".jsonl" else [data]:
            orjson.loads(text)


def seconds(work):
    gc.collect()
    started = time.process_time()
    work()
    return time.process_time() - started


def time_kind(name, folder, rules):
    traces = folder / "traces"
    paths = sorted(traces.iterdir())
    (folder / "policy.yaml").write_text(yaml.safe_dump(rules))
    policy = assay.load_policy(folder / "policy.yaml")

    def gate():
        return assay.evaluate(policy=policy, traces=traces)

    run = gate()
    summary = run.summary
    pairs = [(seconds(lambda: parse(paths)), seconds(gate)) for _ in range(ROUNDS)]
    command = [ASSAY, "run", "--no-config", "--policy", "policy.yaml", "--trace-file", "traces"]
    usages = [measure(command, folder) for _ in range(3)]
    if any(usage.code != run.exit_code or "Traceback" in usage.output for usage in usages):
        raise SystemExit(f"the command does not exit {run.exit_code}, as the library does:\n{usages[0].output[-2000:]}")
    whole = min(usage.cpu for usage in usages)
    row(
        name,
        f"{sum(path.stat().st_size for path in paths) / 1e6:.1f}",
        f"{summary.episodes} ({summary.counts['fail']})",
        f"{median(parsing for parsing, _ in pairs) * 1000:.1f}",
        f"{median(gating for _, gating in pairs) * 1000:.1f}",
        f"{median(gating / parsing for parsing, gating in pairs):.1f}x",
        f"{whole * 1000:.0f}",
    )


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    words = sys.argv[2:]
    print(f"{machine()}; CPU time, medians of {ROUNDS}")
    header("Files", "MB", "Episodes (failing)", "Parse, ms", "Library, ms", "Times the parse", "Command, ms")
    for name, write, rules, sizes in kinds(corpus):
        if words and not any(word in name for word in words):
            continue
        for copies in sizes:
            folder = WORK / "real" / f"{re.sub(r'\W+', '-', name)}-{copies}"
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "traces").mkdir(parents=True)
            write(corpus, folder / "traces", copies)
            time_kind(name, folder, rules)
