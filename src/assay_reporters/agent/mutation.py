"""`mutate`, and the agent report of a mutation run."""

import shlex
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from assay_core.api import (
    Mutant,
    Mutation,
    MutationPlan,
    MutationReport,
    Options,
    PolicyLike,
    SuiteLike,
    Traces,
    is_stream,
    write_output,
)
from assay_reporters.agent.jsonl import Line, encode, known
from assay_reporters.agent.writer import PartialFile, head_line, place_fields, rests_on, scope_lines

DEFAULT_OUTPUT = "reports/mutation/agent.jsonl"
_KINDS = ("survivor", "unverified", "noCoverage", "ignored")


def mutate(
    suite: SuiteLike | None = None,
    *,
    traces: Traces | None = None,
    policy: PolicyLike | None = None,
    output: str | PathLike[str] | None = None,
    mutators: Sequence[str] = (),
    mutants: Sequence[str] = (),
    tests: Sequence[str] = (),
    episodes: Sequence[str] = (),
    tags: Sequence[str] = (),
    strict: bool = False,
    trace_format: str | None = None,
    allow_no_calls: bool = False,
    allow_ineffective_assertions: bool = False,
    redact_prompts: bool = False,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> MutationReport:
    """Put one small misbehaviour at a time into the passing episodes, and see whether the gate notices.

    The inputs are as for `evaluate`. `mutators` and `mutants` (keys) narrow the run. With `output`, the
    agent report is written there, and beside it a normalised copy of any trace that patches need.
    """
    options = Options(
        suite,
        traces=traces,
        policy=policy,
        tests=tests,
        episodes=episodes,
        tags=tags,
        strict=strict,
        trace_format=trace_format,
        allow_no_calls=allow_no_calls,
        allow_ineffective_assertions=allow_ineffective_assertions,
        redact_prompts=redact_prompts,
        plugins=plugins,
        autoload=autoload,
    )
    mutation = Mutation(options)
    path = None if output is None else Path(output)
    to_file = path is not None and not is_stream(path)
    if path is not None and to_file:
        mutation.refuse_overwrite(path)
        path.unlink(missing_ok=True)
    partial = PartialFile(path, mutation.run_plan)
    try:
        plan = mutation.start(mutators, mutants)
        lines = _Lines(plan, path)
        partial.append(*lines.head())

        def tried(mutant: Mutant) -> None:
            if mutant.status != "killed":
                partial.append(lines.item(mutant, patch=False))

        copy = path.with_suffix(".traces.jsonl") if path is not None and to_file else None
        report = mutation.finish(copy, tried if to_file else None)
    finally:
        partial.close()
    if path is not None:
        write_output(path, encode(lines.whole(report), for_log=not to_file))
    return report


class _Lines:
    def __init__(self, plan: MutationPlan, output: Path | None) -> None:
        self._plan = plan
        elsewhere = [] if output in (None, Path(DEFAULT_OUTPUT)) else ["--output", str(output)]
        self._command = shlex.join([*plan.command, *elsewhere]) if plan.command else None

    def head(self) -> Iterator[Line]:
        plan = self._plan
        yield known(
            **head_line(plan.run, "mutation", mutants=plan.only["mutants"])
            | {
                "mutators": list(plan.mutators),
                "mutatorsLeftOut": bool(plan.only["mutators"]) or None,
                "rerun": self._command,
            }
        )
        scopes = scope_lines(plan.run)
        scopes += [
            {"kind": "scope", "file": file, "role": "trace"} for file in plan.keys.keys() - {s["file"] for s in scopes}
        ]
        yield from (scope | {"keys": plan.keys.get(scope["file"], [])} for scope in scopes)

    def item(self, mutant: Mutant, *, patch: bool = True) -> Line:
        return known(
            **{
                "kind": mutant.status,
                "key": mutant.key,
                **place_fields(mutant.location),
                "mutatorName": mutant.mutator,
                "episode": mutant.episode,
                "step": mutant.step,
                "tool": mutant.tool,
                "message": mutant.message,
                "original": mutant.original,
                "replacement": mutant.replacement,
                "reason": mutant.reason,
                "patch": mutant.patch if patch else None,
                "fixPatch": mutant.fix_patch,
                "restsOn": rests_on(mutant.rests_on),
                "rerun": self._command and f"{self._command} {shlex.quote('--episode=' + mutant.episode)}",
                "rerunExact": self._command and f"{self._command} --mutant {mutant.key}",
            }
        )

    def whole(self, report: MutationReport) -> Iterator[Line]:
        yield from (line | {"pending": []} if line["kind"] == "scope" else line for line in self.head())
        risk = {name: rank for rank, name in enumerate(self._plan.mutators)}
        shown = [mutant for mutant in report.mutants if mutant.status != "killed"]
        yield from map(self.item, sorted(shown, key=lambda m: (_KINDS.index(m.status), risk[m.mutator])))
        for idle in report.without_kills:
            place = {"file": idle.location.file, "line": idle.location.line} if idle.location else {}
            yield known(
                **{
                    "kind": "testWithoutKills",
                    "name": idle.name,
                    "type": idle.kind,
                    **place,
                    "coveredMutants": idle.covered_mutants,
                }
            )
        counts = report.counts
        survived = counts["survivor"] + counts["unverified"]
        yield {
            "kind": "summary",
            "exitCode": report.exit_code,
            "reasonCode": "E_NO_MUTANTS" if report.exit_code else "",
            "total": len(report.mutants),
            "killed": counts["killed"],
            "survived": survived,
            **{status: counts[status] for status in ("noCoverage", "unverified", "ignored")},
            "pending": 0,
            "episodes": report.episodes,
            "failingEpisodes": report.failing_episodes,
            "mutationScore": report.score,
            "mutationScoreBasedOnCoveredCode": report.score and 100 * counts["killed"] / (counts["killed"] + survived),
        }
