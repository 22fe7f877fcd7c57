"""`init`: from a folder to a policy, a suite, traces and a CI job that fit together."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from attrs import asdict, frozen

from assay_core.commands.evaluate import evaluate
from assay_core.commands.init.detection import detect
from assay_core.commands.init.drafting import draft
from assay_core.commands.init.folder import Folder
from assay_core.commands.init.policies import PACKS as PACKS
from assay_core.commands.init.policies import pack_policy
from assay_core.commands.init.text import template
from assay_core.commands.init.workflows import WORKFLOWS, Agent, installed_source, workflow
from assay_core.commands.load import read_traces
from assay_core.live.targets import split_command
from assay_core.parsing.documents import load_document
from assay_core.parsing.yaml_writer import inline
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path, project_root

POLICY = "policy.yaml"
CI_SUITE = "ci-eval.yaml"
_GITLAB_INCLUDE = ".gitlab/assay.yml"


@frozen(kw_only=True)
class InitReport:
    """What `init` did. Paths are relative to its folder, and `command` is to be run there.

    `skipped` are files that were there already. `detected` maps a file to `mcp`, `node` or `python`.
    `notes` say what is left for the user to do.
    """

    created: tuple[str, ...]
    skipped: tuple[str, ...]
    detected: dict[str, str]
    notes: tuple[str, ...]
    command: str

    def to_dict(self) -> dict[str, Any]:
        return {"schema_version": 1, **asdict(self)}


def init(
    folder: StrPath = ".",
    *,
    pack: str = "default",
    ci: str | None = None,
    gitignore: bool = False,
    from_trace: StrPath | Sequence[StrPath] | None = None,
    config: StrPath = "eval.yaml",
    hello_trace: bool = False,
    target_cmd: str | None = None,
    cassettes: StrPath | None = None,
    trace_format: str | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> InitReport:
    """Write a policy, a suite and a sample trace; with `ci`, "github" or "gitlab", also a CI job.

    `from_trace` is a file, folder, glob or a list of these, from which the policy and suite are drafted
    instead. `config` is relative to `folder`. With `target_cmd`, the job runs that agent against `cassettes`.
    No file is ever overwritten. Raises `AssayError`.
    """
    _require_known("pack", pack, PACKS)
    if ci is not None:
        _require_known("CI system", ci, WORKFLOWS)
    if from_trace is not None and hello_trace:
        raise AssayError.of(
            "E_INVALID_ARGS", "`--from-trace` and `--hello-trace` each write the suite", fix="pass only one"
        )
    agent = _agent(target_cmd, cassettes)
    project = _Project(
        Path(folder), config, pack, {"trace_format": trace_format, "plugins": plugins, "autoload": autoload}
    )
    if from_trace is None:
        project.add_starter("hello_smoke" if hello_trace else "starter", hello_trace)
    else:
        paths = [from_trace] if isinstance(from_trace, str | os.PathLike) else from_trace
        project.add_draft([os.fspath(path) for path in paths])
    if agent is not None:
        project.add_agent(agent)
    if ci is not None:
        project.add_ci(ci)
    if gitignore:
        project.add_gitignore()
    return project.write()


def _agent(command: str | None, cassettes: StrPath | None) -> Agent | None:
    if command is None:
        if cassettes is not None:
            raise AssayError.of("E_INVALID_ARGS", "`--cassettes` needs `--target-cmd`", fix="name the agent's command")
        return None
    agent = Agent(command, "cassettes" if cassettes is None else os.fspath(cassettes))
    agent.require_writable()
    split_command(command)
    return agent


def _require_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        fix = f"use one of: {', '.join(known)}"
        raise AssayError.of("E_INVALID_ARGS", f"there is no {what} `{name}`", fix=fix)


class _Project:
    def __init__(self, root: Path, config: StrPath, pack: str, reading: dict[str, Any]) -> None:
        self._folder, self._pack, self._reading = Folder(root), pack, reading
        self._config = self._relative(root / config)
        if self._config.split("/")[0] in (".", "..") or not self._config.endswith((".yaml", ".yml")):
            message = f"the suite must be a .yaml or .yml file inside the project, which {config} is not"
            raise AssayError.of("E_INVALID_ARGS", message, fix="pass a path such as `--config eval.yaml`")
        self._detected = detect(root)
        self._notes = [
            f"{name} is not an MCP config in plain JSON, so its servers are not in the policy."
            for name in self._detected.unreadable
        ]
        self._command = ["assay", "run"]
        if self._config != "eval.yaml":
            self._command.append(f"--config={self._config}")
        if reading["trace_format"]:
            self._command.append(f"--trace-format={reading['trace_format']}")
        # The traces that a policy of the user's own is tried on.
        self._traces: list[str] = []
        self._drafted = False
        self._agent: Agent | None = None

    def _relative(self, path: StrPath, start: str = ".") -> str:
        return Path(os.path.relpath(path, self._folder.root / start)).as_posix()

    def _from_suite(self, path: StrPath) -> str:
        return self._relative(path, posixpath.dirname(self._config))

    def add_starter(self, suite: str, always_sample: bool) -> None:
        folder, sample = self._folder, template("templates/hello.jsonl")
        folder.add(POLICY, pack_policy(self._pack, self._detected.servers))
        trace = posixpath.join(posixpath.dirname(self._config), "traces/hello.jsonl")
        if not folder.has(self._config):
            trace = folder.add_sample(trace, sample)
            self._traces = [os.fspath(folder.root / trace)]
        elif always_sample or "traces/hello.jsonl" in (folder.read(self._config) or ""):
            folder.add(trace, sample)
        paths = {"policy": POLICY, "trace": trace}
        named = {key: inline(self._from_suite(folder.root / path)) for key, path in paths.items()}
        folder.add(self._config, template("templates/eval.yaml", suite=suite, **named))

    def add_draft(self, traces: list[str]) -> None:
        if "-" in traces or not traces:
            message = "a suite needs traces that it can read again"
            raise AssayError.of("E_INVALID_ARGS", message, fix="give `--from-trace` a file, folder or glob")
        folder, drafted = self._folder, draft(read_traces(traces, **self._reading))
        self._drafted, self._traces = True, traces if drafted.policy else []
        self._notes += drafted.notes
        if drafted.policy and self._pack != "default":
            self._notes.append(f"The policy is drafted from the traces; the pack `{self._pack}` is not used.")
        root = project_root(folder.root)
        inside = all(Path(path).resolve().is_relative_to(root) for path in traces)
        if not inside:
            self._command += [f"--trace-file={os.path.abspath(path)}" for path in traces]
            self._notes.append(
                "The traces lie outside the project, where a suite may not look. "
                f"To run without `--trace-file`, and in CI, move them in and add `traces:` to {self._config}."
            )
        policy = self._from_suite(folder.root / POLICY) if drafted.policy else None
        folder.add(POLICY, drafted.policy or pack_policy(self._pack, self._detected.servers))
        folder.add(self._config, drafted.suite(policy, [self._from_suite(p) for p in traces if inside]))
        if folder.kept:
            self._notes.append(
                f"The draft of {' and '.join(folder.kept)} was not written. "
                "To get it, move what is there aside and run this command again."
            )

    def add_agent(self, agent: Agent) -> None:
        self._agent = agent
        self._command = [word for word in self._command if not word.startswith("--trace-")]
        self._command += [*agent.flags, "--update"]
        if self._config in self._folder.new and not self._drafted:
            self._notes.append(f"{self._config} holds a sample test. Put your agent's prompts in its place.")
        self._notes.append(f"Record with a key, and commit {agent.cassettes}. CI then needs no key.")

    def add_ci(self, ci: str) -> None:
        if self._agent is None:
            self._add_ci_sample()
        self._add_workflow(ci)

    def _add_ci_sample(self) -> None:
        folder = self._folder
        # A policy of the user's own, or one drafted for their agent, would refuse the sample's calls.
        enforced = not self._drafted and (
            POLICY in folder.new or folder.read(POLICY) in [pack_policy(pack, self._detected.servers) for pack in PACKS]
        )
        calls = json.loads(template("templates/hello.jsonl"))["tool_calls"] if enforced else []
        samples = {
            "traces/ci.jsonl": template("templates/ci.jsonl", calls=json.dumps(calls)),
            "schemas/ci_answer.schema.json": template("templates/ci_answer.schema.json"),
        }
        if existing := folder.has(CI_SUITE):
            for name in [name for name in samples if name in (folder.read(CI_SUITE) or "")]:
                folder.add(name, samples[name])
        trace, schema = samples if existing else [folder.add_sample(*sample) for sample in samples.items()]
        line = f"policy: {POLICY}" if enforced else f"# {POLICY} is for your agent, so this sample leaves it out."
        folder.add(CI_SUITE, template("templates/ci-eval.yaml", policy_line=line, trace=trace, schema=schema))

    def _add_workflow(self, ci: str) -> None:
        folder, name, source = self._folder, WORKFLOWS[ci], installed_source()
        pipeline = folder.read(name) or ""
        if ci == "gitlab" and folder.has(name) and "assay ci" not in pipeline:
            folder.add(name, "")
            if _GITLAB_INCLUDE not in pipeline:
                self._notes.append(f"Add `- local: {_GITLAB_INCLUDE}` under `include:` in {name}.")
            name = _GITLAB_INCLUDE
        suites = [self._config] if self._agent else [self._config, CI_SUITE]
        folder.add(name, workflow(ci, suites, source=source, detected=self._detected, agent=self._agent))
        if name in folder.kept:
            if not re.search(rf"(?<![\w-]){re.escape(self._config)}", folder.read(name) or ""):
                self._notes.append(f"{name} does not name {self._config}. Make it run `assay ci` on that suite.")
            if self._agent and "--cassettes" not in (folder.read(name) or ""):
                self._notes.append(
                    f"{name} does not run the agent. Give its `assay ci` {shlex.join(self._agent.flags)}."
                )
            return
        if source is None:
            self._notes.append(
                f"Fill in the line `ASSAY_SOURCE` in {name}: Assay is not on PyPI, and this copy records "
                "no URL that CI could install it from."
            )
        if project_root(folder.root) != folder.root.resolve():
            self._notes.append(
                f"CI reads {name} only at the repository's root. Move it there, and put this folder's path "
                "before the suites that it names."
            )

    def add_gitignore(self) -> None:
        text = template("templates/gitignore")
        self._folder.add(".gitignore", text)
        if ".gitignore" in self._folder.kept:
            present = (self._folder.read(".gitignore") or "").split()
            if missing := [line for line in text.splitlines()[1:] if line not in present]:
                self._notes.append(f"Add these lines to .gitignore: {' '.join(missing)}")

    def write(self) -> InitReport:
        folder = self._folder
        folder.write()
        if POLICY in folder.kept and self._pack != "default" and not self._drafted:
            self._notes.append(f"{POLICY} was kept. To get the pack `{self._pack}`, move it aside first.")
        for suite in self._config, CI_SUITE:
            if suite in folder.kept:
                self._review_kept(suite)
        if self._traces and POLICY in folder.kept:
            self._review_policy()
        return InitReport(
            created=tuple(folder.new),
            skipped=tuple(folder.kept),
            detected=self._detected.files,
            notes=tuple(self._notes),
            command=shlex.join(self._command),
        )

    def _review_kept(self, name: str) -> None:
        try:
            suite = load_document(self._folder.root / name, "E_CFG_PARSE")
        except AssayError:
            suite = None
        if not isinstance(suite, dict):
            command = shlex.join(["assay", "doctor", f"--config={name}"])
            self._notes.append(f"{name} cannot be read as a suite. Run `{command}`.")
            return
        if name == self._config and not suite.get("policy"):
            policy = self._from_suite(self._folder.root / POLICY)
            self._notes.append(f"{name} does not enforce {POLICY}. Add the line `policy: {policy}` to it.")
        if not (self._agent or suite.get("traces")) and suite.get("model", "trace") == "trace":
            self._notes.append(f"{name} names no traces. Add `traces: [PATH]` to it, or pass `--trace-file`.")

    def _review_policy(self) -> None:
        try:
            reason = evaluate(policy=self._folder.root / POLICY, traces=self._traces, **self._reading).reason
        except AssayError as error:
            reason = error.findings[0]
        if reason is not None:
            traces = ", ".join(map(display_path, self._traces))
            fix = reason.fix if self._drafted else "correct the policy, or replace the sample with a real trace"
            self._notes.append(f"{POLICY} does not pass on {traces}: {reason.message}. Next: {fix}.")
