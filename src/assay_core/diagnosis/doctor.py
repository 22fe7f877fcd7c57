"""`doctor` and `validate`. They load and replay with a run's own code, so they cannot disagree with one."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions
from typing import Any

from attrs import evolve

from assay_core.diagnosis.repairs import Repairs
from assay_core.diagnosis.report import DoctorReport
from assay_core.engine.events import Events
from assay_core.engine.examiner import Outcome
from assay_core.engine.inputs import Inputs
from assay_core.engine.request import DEFAULT_DB, Request
from assay_core.engine.runner import Runner
from assay_core.evaluation import load_plugins
from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.masking import presentable
from assay_core.policy.loader import PolicyLike
from assay_core.providers.store import store_figures
from assay_core.suite.loader import SuiteLike
from assay_core.traces.reading import EpisodeReader, Formats
from assay_core.traces.sources import TraceFile, with_line

_MOST_LISTED = 20
_MOST_ROUNDS = 10


def doctor(
    suite: SuiteLike | None = None,
    *,
    traces: Any = None,
    policy: PolicyLike | None = None,
    baseline: StrPath | None = None,
    db: StrPath | None = None,
    trace_format: str | None = None,
    replay_strict: bool = False,
    deny_deprecations: bool = False,
    allow_no_calls: bool = False,
    fix: bool = False,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> DoctorReport:
    """Find everything that would stop a run from measuring. Bad input is reported, never raised.

    It calls no model and writes nothing, unless `fix` lets it repair mistyped words in place.
    """
    request = Request(
        suite, traces, policy, trace_format, baseline=baseline, db=db, replay_strict=replay_strict,
        deny_deprecations=deny_deprecations, allow_no_calls=allow_no_calls, autoload=autoload,
    )  # fmt: skip
    report, repaired = _examine(request, plugins, replay=True), ""
    # Repairing a check's type can bring a mistyped key inside it to light.
    for _ in range(_MOST_ROUNDS if fix else 0):
        if not report.patch:
            break
        try:
            Repairs(report.diagnostics).apply()
        except AssayError as error:
            return evolve(report, diagnostics=(*error.findings, *report.diagnostics), repaired=repaired)
        repaired, report = repaired + report.patch, _examine(request, plugins, replay=True)
    return evolve(report, repaired=repaired)


def validate(
    suite: SuiteLike | None = None,
    *,
    traces: Any = None,
    policy: PolicyLike | None = None,
    baseline: StrPath | None = None,
    trace_format: str | None = None,
    replay_strict: bool = False,
    deny_deprecations: bool = False,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> DoctorReport:
    """The static part of `doctor`. Traces are read only if they are given here."""
    request = Request(
        suite, traces, policy, trace_format, baseline=baseline, replay_strict=replay_strict,
        deny_deprecations=deny_deprecations, allow_no_calls=True, autoload=autoload,
    )  # fmt: skip
    return _examine(request, plugins, replay=False)


def _examine(request: Request, plugins: Sequence[object], *, replay: bool) -> DoctorReport:
    registry, found = load_plugins(plugins, request.autoload)
    inputs = Inputs(request).load(lambda: registry.checks)
    # Checking a suite without its traces is a fair thing to ask for.
    untraced = [
        e
        for e in inputs.errors
        if e.code == "E_TRACE_NOT_FOUND"
        and request.traces is None
        and not (replay and inputs.suite and inputs.suite.traces)
    ]
    found += [error for error in inputs.errors if error not in untraced]
    found += [evolve(error, kind="notice", severity="warning") for error in untraced if replay]
    found += [*inputs.notices, *_loose_checks(inputs)]
    survey = _Survey(inputs, registry.trace_formats)
    if inputs.sources and (replay or request.traces is not None):
        found += survey.run(judge=not any(finding.severity == "error" for finding in found))
    db = str(request.db or DEFAULT_DB)
    store = store_figures(db) if replay else None
    if store and "damage" in store:
        message = f"the store cannot be used: {store['damage']}"
        found.append(diagnostic("W_STORE_REBUILT", message, Location(db), severity="warning"))
    if replay and any(distributions(name="assay-it")):
        found.append(
            diagnostic("E_NAME_CLASH", "upstream's `assay-it` is installed here too, and both provide `import assay`")
        )
    distinct = tuple({(f.code, f.location, f.message, f.episode): f for f in found}.values())
    files = {role: path for path, role in reversed(inputs.files.items())}
    return DoctorReport(
        diagnostics=tuple(sorted(distinct, key=lambda finding: finding.severity != "error")),
        inputs={
            "config_path": files.get("suite"),
            "policy_path": files.get("policy"),
            "trace_file": files.get("trace"),
            "baseline_file": files.get("baseline"),
            "db_path": db,
            "replay_strict": request.replay_strict,
        },
        config=_config_figures(inputs),
        policy={"name": inputs.policy.name, "rules": [rule.id for rule in inputs.policy.rules]}
        if inputs.policy
        else None,
        trace=survey.figures(),
        baseline=_baseline_figures(inputs),
        db=store and {"path": db, **store},
        caches=store and {"cache_size_bytes": store["size_bytes"], "entries": store.get("entries", {})},
        plugins=tuple(registry.plugins),
        notes=tuple(survey.notes),
        files=tuple(dict.fromkeys(inputs.protected((), registry.trace_formats))),
        patch=Repairs(distinct).patch(),
    )


def _loose_checks(inputs: Inputs) -> Iterator[Finding]:
    for test in inputs.suite.tests if inputs.suite else ():
        for bound in test.checks:
            if not bound.negated and (why := getattr(bound.check, "looseness", None)):
                yield diagnostic("W_CFG_VACUOUS_EXPECTED", why, bound.node.at(), severity="warning", test=test.id)


def _config_figures(inputs: Inputs) -> dict[str, Any] | None:
    if (suite := inputs.suite) is None:
        return None
    thresholding = suite.settings.thresholding
    return {
        "suite": suite.name,
        "model": suite.model,
        "test_count": len(suite.tests),
        "metric_counts": dict(Counter(check.type for test in suite.tests for check in (*test.checks, *test.inline))),
        "thresholding_mode": thresholding.mode,
        "max_drop": thresholding.max_drop,
        "min_floor": thresholding.min_floor,
    }


def _baseline_figures(inputs: Inputs) -> dict[str, Any] | None:
    if (baseline := inputs.baseline) is None:
        return None
    stated = {key: presentable(baseline.data.get(key)) for key in ("suite", "schema_version", "assay_version")}
    return {"path": baseline.location.file, **stated, "entry_count": len(baseline.data["entries"])}


class _Survey:
    """Reads the traces once: for their figures and, if all else loaded, for what a run would say."""

    def __init__(self, inputs: Inputs, formats: Formats) -> None:
        self._inputs, self._formats = inputs, formats
        self._counts: Counter[str] = Counter()
        self._formats_seen: list[str] | None = None
        self._unpaired: list[tuple[str, Location | None, str | None]] = []
        self._owning: set[str] = set()
        self.notes: list[str] = []

    def _count(self, episode: Episode) -> None:
        judged = episode.marks.get("judge")
        names = {str(name).partition(":")[0] for name in judged} if isinstance(judged, dict) else set()
        self._counts.update(["entries", *(f"judge_{name}" for name in names)])
        self._counts.update(
            calls=len(episode.calls), meta="assay" in episode.meta, embeddings=bool(episode.marks.get("embeddings"))
        )

    def _watch(self, episode: Episode, outcome: Outcome) -> None:
        self._count(episode)
        self._owning.update(outcome.owners)
        if not outcome.owners:
            self._unpaired.append((outcome.id, episode.location, outcome.prompt))

    def run(self, *, judge: bool) -> list[Finding]:
        if judge:
            try:
                return list(self._replay())
            except AssayError:
                self._counts.clear()
        # Each file by itself, so that one broken file does not hide the next.
        found: list[Finding] = []
        try:
            reader = EpisodeReader(self._formats, self._inputs.request.trace_format)
        except AssayError as error:
            return list(error.findings)
        for source in self._inputs.sources:
            try:
                for episode in reader.read(source):
                    self._count(episode)
            except AssayError as error:
                found += error.findings
        self._formats_seen = list(reader.formats_seen)
        return [*found, *reader.notices.values()]

    def _replay(self) -> Iterator[Finding]:
        inputs = self._inputs
        runner = Runner(inputs, inputs.plan(), self._formats, Events())
        runner.watch = self._watch
        runner.execute()
        run, self._formats_seen = runner.run(finished=True), list(runner.reader.formats_seen)
        self.notes.append(f"A run would exit {run.exit_code}: {run.summary}.")
        yield from (
            f
            for f in run.findings
            if f.kind in ("unverified", "notice") or (f.code[0] == "W" and f.code != "W_CFG_VACUOUS_EXPECTED")
        )
        for rule in inputs.policy.rules if inputs.policy else ():
            if rule.id in run.summary.unexercised_rules:
                message = f"no episode exercises the rule `{rule.id}`"
                yield diagnostic("W_NOT_EXERCISED", message, rule.location, severity="warning", rule=rule.id)
        if inputs.suite is not None:
            taken = {test.prompt for test in inputs.suite.tests if not test.match and test.id not in self._owning} - {
                None
            }
            uncovered = [(name, place) for name, place, prompt in self._unpaired if prompt not in taken]
            for name, place in uncovered[:_MOST_LISTED]:
                yield diagnostic(
                    "W_UNCOVERED_EPISODE",
                    f"no test covers the episode `{name}`",
                    with_line(place),
                    severity="warning",
                    episode=name,
                )
            if len(uncovered) > _MOST_LISTED:
                yield diagnostic(
                    "W_UNCOVERED_EPISODE",
                    f"no test covers {len(uncovered) - _MOST_LISTED} more episodes",
                    severity="warning",
                )

    def figures(self) -> dict[str, Any] | None:
        if self._formats_seen is None:
            return None
        counts, paths = (
            self._counts,
            [source.path for source in self._inputs.sources if isinstance(source, TraceFile)],
        )
        kinds = ("embeddings", "judge_faithfulness", "judge_relevance", "judge_rubric")
        return {
            "path": paths[0] if paths else None,
            "files": len(paths),
            "formats": self._formats_seen,
            "entries": counts["entries"],
            "calls": counts["calls"],
            "schema_version": 2
            if "assay-events" in self._formats_seen
            else 1
            if "assay" in self._formats_seen
            else None,
            "has_assay_meta": counts["meta"] > 0,
            "approx_size_bytes": sum(os.path.getsize(path) for path in paths if os.path.isfile(path)),
            "coverage": {f"has_{kind}": counts[kind] > 0 for kind in kinds} | {kind: counts[kind] for kind in kinds},
        }
