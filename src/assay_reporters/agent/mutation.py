"""`mutate`, and the agent report of a mutation run."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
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
from assay_reporters.agent.gaps import rerun_fields
from assay_reporters.agent.jsonl import Line, encode, known
from assay_reporters.agent.writer import PartialFile, head_line, partial_path, place_fields, rests_on, scope_lines

DEFAULT_OUTPUT = "reports/mutation/agent.jsonl"
_MOST_TIMES_THE_TRACES = 3
_ALWAYS_ALLOWED_BYTES = 400_000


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
        gaps: set[str] = set()

        def tried(mutant: Mutant) -> None:
            if mutant.status != "killed" and mutant.gap not in gaps:
                gaps.add(mutant.gap)
                partial.append(lines.item(mutant))

        copy = path.with_suffix(".traces.jsonl") if path is not None and to_file else None
        report = mutation.finish(copy, tried if to_file else None)
    finally:
        partial.close()
    if path is not None:
        whole = list(lines.whole(report))
        _add_patches(whole, report, _room(whole, plan, path, copy))
        write_output(path, encode(whole, for_log=not to_file))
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

    def item(self, mutant: Mutant, count: int | None = None) -> Line:
        """A gap, by its example. While the run is going, it has no `count`, and nothing that only the gate reads."""
        return known(
            **{
                "kind": mutant.status,
                "key": mutant.key,
                "gap": mutant.gap,
                "mutatorName": mutant.mutator,
                "tool": mutant.tool,
                "argument": mutant.argument,
                "count": count,
                **place_fields(mutant.location),
                "episode": mutant.episode,
                "step": mutant.step,
                "message": mutant.message,
                "original": mutant.original,
                "replacement": mutant.replacement,
                "reason": mutant.reason,
                "fixPatch": mutant.fix_patch,
                "restsOn": rests_on(mutant.rests_on) if count else None,
                **rerun_fields(self._command, mutant.episode, mutant.key),
            }
        )

    def whole(self, report: MutationReport) -> Iterator[Line]:
        undetected = _undetected(report)
        for line in self.head():
            if line["kind"] == "scope":
                line |= known(pending=[], undetected=undetected.get(line["file"]))
            yield line
        for gap in report.gaps:
            yield self.item(gap.example, len(gap.mutants))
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


def _room(lines: list[Line], plan: MutationPlan, output: Path, copy: Path | None) -> int:
    """The bytes that are left for patches, once these lines and the files beside the report are written."""
    traces = sum(_size(Path(file)) for file in plan.keys)
    # Compressed or piped traces have no size to go by but that of their copy.
    allowed = max(_MOST_TIMES_THE_TRACES * traces, 2 * _size(copy), _ALWAYS_ALLOWED_BYTES)
    return allowed - _size(copy) - _size(partial_path(output)) - sum(map(len, encode(lines)))


def _size(file: Path | None) -> int:
    return file.stat().st_size if file and file.is_file() else 0


def _add_patches(lines: list[Line], report: MutationReport, room: int) -> None:
    """The riskiest first, while there is room. The `rerunExact` of a gap without one writes it."""
    line_of = {line["key"]: line for line in lines if "gap" in line}
    for gap in report.gaps:
        example = gap.example
        patch = known(patch=example.patch)
        size = sum(map(len, encode([patch])))
        if size <= room:
            line_of[example.key].update(patch)
            room -= size


def _undetected(report: MutationReport) -> dict[str, list[Line]]:
    """For each trace file, its episodes with the keys of their mutants by gap. The gate judges by these."""
    file_of = {key: file for file, keys in report.plan.keys.items() for key in keys}
    entries: dict[str, list[Line]] = {}
    listed = [mutant for mutant in report.mutants if mutant.status != "killed"]
    for (file, episode, grounds), group in groupby(listed, lambda m: (file_of[m.key], m.episode, m.rests_on)):
        mutants = list(group)
        keys: dict[str, list[str]] = {}
        for mutant in mutants:
            keys.setdefault(mutant.gap, []).append(mutant.key)
        location = place_fields(mutants[0].location).get("location")
        entry = known(episode=episode, location=location, restsOn=rests_on(grounds), gaps=keys)
        entries.setdefault(file, []).append(entry)
    return entries
