"""Assay against its peers: `python benchmarks/peers.py [--runs N] [--only start,r,p]`.

Installs each peer in an environment of its own under benchmarks/.work, runs them and Assay in turn without
network or telemetry, checks that each found the same failures, and prints ratios of median CPU time.
Needs Linux with `unshare`, and Node.js 26 for promptfoo.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

import workloads
from lxml import etree
from measuring import WORK, header, machine, measure, row

HERE = Path(__file__).resolve().parent
PACKAGES = {
    "pydantic-evals": ["pydantic-evals==2.85.0", "jsonschema"],
    "deepeval": ["deepeval==4.3.7", "jsonschema"],
    "upstream": ["assay-it==6.17.0"],
    "agentevals": ["agentevals==0.0.9"],
    "invariant": ["invariant-ai==0.3.5"],
}
PROMPTFOO = "promptfoo@0.126.0"
QUIET = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    **{f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")},
}


def python_of(peer: str) -> Path:
    """Every Python contender, Assay too, runs on the same interpreter in an environment of its own."""
    folder = WORK / "envs" / peer
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *PACKAGES.get(peer, [HERE.parent])], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def promptfoo() -> list:
    folder = WORK / "envs" / "promptfoo"
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, PROMPTFOO], check=True)
        (folder / "ready").touch()
    return [folder / "node_modules/.bin/promptfoo"]


def offline(command: list, folder: Path):
    (WORK / "home").mkdir(exist_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(WORK / "home"), "LANG": "C.UTF-8", **QUIET}
    return measure(command, folder, env, ("unshare", "-n" if os.geteuid() == 0 else "-rn"))


def in_turn(commands: dict, folder: Path, runs: int, check=None) -> dict:
    """Each contender's usages, after a first round that is not counted."""
    usages = {name: [] for name in commands}
    for _ in range(runs + 1):
        for name, command in commands.items():
            usages[name].append(usage := offline(command, folder))
            if check is not None:
                check(name, usage)
    return {name: measured[1:] for name, measured in usages.items()}


def start_up(runs: int) -> None:
    python = python_of("assay")
    commands = {
        "the bare interpreter": [python, "-c", "pass"],
        "`import assay`": [python, "-c", "import assay"],
        "`assay --help`": [python.with_name("assay"), "--help"],
        "importing the six required libraries": [
            python,
            "-c",
            "import attrs, cattrs, yaml, pluggy, lxml.etree, orjson",
        ],
    }
    cpu = {name: median(u.cpu for u in usages) for name, usages in in_turn(commands, WORK, 5 * runs).items()}
    header("Start-up", "CPU ms", "Times the bare interpreter")
    for name, seconds in cpu.items():
        row(name, f"{seconds * 1000:.0f}", f"{seconds / cpu['the bare interpreter']:.1f}")


def r_failures(name: str, folder: Path) -> set:
    report = folder / {"assay": "junit.xml", "promptfoo": "r.junit.xml"}.get(name, "failed.json")
    if report.suffix == ".json":
        failed = set(json.loads(report.read_text()))
    else:
        cases = [case for case in etree.parse(report).iter("testcase") if case.find("failure") is not None]
        failed = {re.search(r"\bt\d+", case.get("name"))[0] for case in cases}
    report.unlink()
    return failed


def workload_r(runs: int) -> None:
    flags = "eval -c promptfoo.yaml --no-cache --no-write --no-table --no-progress-bar -o r.junit.xml"
    commands = {
        "assay": [python_of("assay").with_name("assay"), "ci", "--trace-file", "trace.jsonl"],
        "pydantic-evals": [python_of("pydantic-evals"), HERE / "drivers/r_pydantic_evals.py"],
        "deepeval": [python_of("deepeval"), HERE / "drivers/r_deepeval.py"],
        "promptfoo": [*promptfoo(), *flags.split()],
    }
    header("R, whole process: CPU s (peak MiB)", *commands, "Fastest peer / Assay")
    for count, one_regex in (10, False), (1000, False), (10_000, False), (1000, True), (10_000, True):
        folder, cases = WORK / f"r{count}{'-one' * one_regex}", workloads.r_cases(count, one_regex=one_regex)
        workloads.write_r(folder, cases)

        def check(name, usage, folder=folder, cases=cases):
            if r_failures(name, folder) != {case["id"] for case in cases if case["fails"]}:
                raise SystemExit(f"{name} found other failures than were planted:\n{usage.output}")

        usages = in_turn(commands, folder, runs, check)
        fastest = min(usages.keys() - {"assay"}, key=lambda name: median(u.cpu for u in usages[name]))
        # The ratio rests on these two, and a few rounds on a shared machine leave it a fifth off.
        pair = {name: commands[name] for name in ("assay", fastest)}
        for name, more in in_turn(pair, folder, 4 * runs, check).items():
            usages[name] += more
        cpu = {name: median(u.cpu for u in measured) for name, measured in usages.items()}
        cells = [f"{cpu[name]:.2f} ({median(u.mib for u in usages[name]):.0f})" for name in commands]
        row(f"{count:,} tests" + ", one regex" * one_regex, *cells, f"{cpu[fastest] / cpu['assay']:.1f}x")


def workload_p(runs: int) -> None:
    header("P, in process with the JSONL read", "Peer", "Peer calls/s", "Assay calls/s", "Ratio")
    for count, length in (2000, 50), (1, 10_000):
        folder = WORK / f"p{count}"
        workloads.write_p(folder, count, length)
        traces = list(workloads.p_traces(count, length))
        planted = {t["id"] for t in traces if any(call["tool"] == "exec" for call in t["tool_calls"])}
        originals = (
            t | {"tool_calls": [c | {"tool": c["tool"].replace("exec", "calc")} for c in t["tool_calls"]]}
            for t in traces
        )
        workloads.write_jsonl(folder / "reference.jsonl", originals)

        def check(name, usage, planted=planted):
            if usage.code or ((failed := json.loads(usage.output)["failed"]) is not None and set(failed) != planted):
                raise SystemExit(f"{name} found other failures than were planted:\n{usage.output}")

        for what, peer in ("verdict", "upstream"), ("explain", "upstream"), ("trajectory", "agentevals"):
            commands = {name: [python_of(name), HERE / "drivers/p.py", name, what] for name in (peer, "assay")}
            theirs, ours = (
                count * length / median(json.loads(usage.output)["seconds"] for usage in usages)
                for usages in in_turn(commands, folder, runs, check).values()
            )
            row(
                f"{what}, {count:,} x {length:,} calls",
                PACKAGES[peer][0].replace("==", " "),
                f"{theirs:,.0f}",
                f"{ours:,.0f}",
                f"{ours / theirs:.1f}x",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="start,r,p")
    args = parser.parse_args()
    subprocess.run(
        [python_of("assay"), "-m", "pip", "install", "-q", "--force-reinstall", "--no-deps", HERE.parent], check=True
    )
    print(f"{machine()}; medians of {args.runs}")
    for part in args.only.split(","):
        {"start": start_up, "r": workload_r, "p": workload_p}[part](args.runs)
