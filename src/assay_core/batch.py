"""Working with several runs: comparing two, and joining shards."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attrs import evolve

from assay_core.engine.runfile import load_run
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath
from assay_core.model.finding import Finding
from assay_core.model.run import Plan, Result, Run, Summary, count_statuses
from assay_core.reporting import Reporters, report


class Change(NamedTuple):
    """One result in two runs; None where a run lacks it."""

    id: str
    before: Result | None
    after: Result | None


class Comparison(NamedTuple):
    """`new` results fail or err and did not before, and `fixed` ones the reverse.

    `changed` has every other difference of status, score or findings. A result that is gone is changed,
    never fixed.
    """

    new: tuple[Change, ...]
    fixed: tuple[Change, ...]
    changed: tuple[Change, ...]


def _loaded(run: Run | StrPath) -> Run:
    return run if isinstance(run, Run) else load_run(run)


def compare(before: Run | StrPath, after: Run | StrPath) -> Comparison:
    """Compare two runs, or their `run.json` files, result by result."""
    old, new = ({result.id: result for result in _loaded(run).results} for run in (before, after))
    groups: dict[str, list[Change]] = {"new": [], "fixed": [], "changed": []}
    for name in sorted(old.keys() | new.keys()):
        a, b = old.get(name), new.get(name)
        was_bad, is_bad = (result is not None and result.status in ("fail", "error") for result in (a, b))
        if is_bad and not was_bad:
            groups["new"].append(Change(name, a, b))
        elif was_bad and b is not None and b.status in ("pass", "skipped"):
            groups["fixed"].append(Change(name, a, b))
        elif a is None or b is None or _gist(a) != _gist(b):
            groups["changed"].append(Change(name, a, b))
    return Comparison(*map(tuple, groups.values()))


def _gist(result: Result) -> object:
    return (result.status.replace("skipped", "pass"), result.score, {finding.key for finding in result.findings})


def merge(
    shards: Iterable[Run | StrPath],
    *,
    reporters: Reporters | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> Run:
    """Join the runs of `--shard`, or their `run.json` files, into the run that one machine would have made.

    Unless every shard is there once, finished and from the same inputs, the run is unfinished and exits 3.
    """
    runs: list[Run] = []
    paths: list[StrPath] = []
    faults: list[Finding] = []
    for shard in shards:
        paths += [] if isinstance(shard, Run) else [shard]
        try:
            runs.append(_loaded(shard))
        except AssayError as error:
            faults += [diagnostic("E_SHARDS_INCOMPLETE", f.message, f.location) for f in error.findings]
    faults += [diagnostic("E_SHARDS_INCOMPLETE", message) for message in _faults(runs)]
    results = (
        sorted((r for run in runs for r in run.results), key=lambda r: (r.position or 0, r.id)) if not faults else []
    )
    tests = tuple(sorted({test for run in runs for test in run.plan.tests}))
    plan = evolve(runs[0].plan, shard=None, tests=tests, calls={}) if runs else Plan()
    # A replayed shard reads every episode; a live one makes only its own.
    total = sum if plan.live else lambda counts: max(counts, default=0)
    summaries = [run.summary for run in runs]
    summary = Summary(
        counts=count_statuses(results),
        episodes=total([s.episodes for s in summaries]),
        calls=total([s.calls for s in summaries]),
        unexercised_rules=tuple(rule for rule in plan.rules if all(rule in s.unexercised_rules for s in summaries)),
        cache_hits=sum(s.cache_hits for s in summaries),
        cache_misses=sum(s.cache_misses for s in summaries),
        duration=sum(s.duration for s in summaries),
    )
    diagnostics = list({f.key: f for run in runs for f in run.diagnostics}.values())
    if plan.live and plan.needs_calls and not summary.calls:
        diagnostics.append(diagnostic("E_NO_CALLS", "the policy saw no tool call in any shard"))
    merged = Run(
        plan=plan,
        results=tuple(results),
        diagnostics=tuple(faults or diagnostics),
        summary=summary,
        finished=not faults,
    )
    return report(merged, reporters=reporters or {}, inputs=paths, plugins=plugins, autoload=autoload)


def _faults(runs: list[Run]) -> Iterable[str]:
    shards = [run.plan.shard for run in runs if run.plan.shard]
    if not runs or len(shards) < len(runs):
        yield "a report is not that of a shard" if runs else "there is no report to merge"
        return
    counts = {count for _, count in shards}
    if len(counts) > 1:
        yield f"the shards are of runs that were split differently: {sorted(counts)} ways"
        return
    (count,) = counts
    numbers = [number for number, _ in shards]
    if len(numbers) != count or sorted(numbers) != list(range(1, count + 1)):
        yield f"each of {count} shards must be there once; these are {sorted(numbers)}"
    yield from (f"shard {run.plan.shard[0]} did not finish" for run in runs if run.plan.shard and not run.finished)
    if any(given.digest is None for run in runs for given in run.plan.inputs):
        yield "a shard read a stream or a missing file, so its inputs cannot be compared"
    elif len({_basis(run) for run in runs}) > 1:
        yield "the shards were run on different inputs, options or versions"


def _basis(run: Run) -> object:
    """What two shards of one run have in common, wherever their checkouts were."""
    plan = run.plan
    digests = tuple((given.role, given.digest) for given in plan.inputs)
    # The files are compared by their digests, so their paths may differ.
    words = zip(("", *plan.command), plan.command, strict=False)
    switches = tuple(
        word for flag, word in words if flag not in ("--config", "--policy", "--trace-file", "--baseline", "--db")
    )
    read = None if plan.live else (run.summary.episodes, run.summary.calls)
    shared = evolve(plan, shard=None, tests=(), inputs=(), command=(), trace_patterns=(), calls={})
    return shared, digests, switches, read
