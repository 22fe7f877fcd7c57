"""`merge`: the shards of a run, joined."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from assay_core.commands.report import report
from assay_core.engine.max_rates import exceeded_rates
from assay_core.engine.notices import unrepeated
from assay_core.engine.options import Reporters
from assay_core.engine.runfile import as_run
from assay_core.model.finding import Finding
from assay_core.model.run import Plan, Run, Summary, count_statuses
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import StrPath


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
        if not isinstance(shard, Run):
            paths.append(shard)
        try:
            runs.append(as_run(shard))
        except AssayError as error:
            faults += [diagnostic("E_SHARDS_INCOMPLETE", f.message, f.location) for f in error.findings]
    faults += [diagnostic("E_SHARDS_INCOMPLETE", message) for message in _faults(runs)]
    merged = _joined(runs, faults)
    return report(merged, reporters=reporters or {}, inputs=paths, plugins=plugins, autoload=autoload)


def _joined(runs: list[Run], faults: list[Finding]) -> Run:
    results = [] if faults else [result for run in runs for result in run.results]
    results.sort(key=lambda result: (result.position or 0, result.id))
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
    diagnostics = unrepeated({f.key: f for run in runs for f in run.diagnostics}.values(), results)
    if plan.live and plan.needs_calls and not summary.calls and not summary.counts.get("error"):
        diagnostics.append(diagnostic("E_NO_CALLS", "the policy saw no tool call in any shard"))
    run = Run(
        plan=plan,
        results=tuple(results),
        diagnostics=tuple(faults or diagnostics),
        summary=summary,
        finished=not faults,
    )
    return evolve(run, diagnostics=(*run.diagnostics, *exceeded_rates(run, {}))) if plan.max_rates else run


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
    read = None if plan.live else (run.summary.episodes, run.summary.calls)
    shared = evolve(plan, shard=None, tests=(), inputs=(), command=(), trace_patterns=(), calls={})
    return shared, digests, read
