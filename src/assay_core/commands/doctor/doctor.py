"""`doctor` and `validate`. They load and replay with a run's own code, so they cannot disagree with one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions
from typing import Any

from attrs import evolve

from assay_core.commands.doctor.repairs import Repairs
from assay_core.commands.doctor.report import DoctorReport
from assay_core.commands.doctor.survey import Survey
from assay_core.engine.inputs import Inputs
from assay_core.engine.options import DEFAULT_DB, Options
from assay_core.engine.protection import protected_files
from assay_core.live.store import store_figures
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.plugins.registry import load_plugins
from assay_core.policy.loader import PolicyLike
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import StrPath
from assay_core.safety.masking import presentable
from assay_core.suite.loader import SuiteLike
from assay_core.traces.sources import Traces

_MOST_ROUNDS = 10


def doctor(
    suite: SuiteLike | None = None,
    *,
    traces: Traces | None = None,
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
    options = Options(
        suite,
        traces=traces,
        policy=policy,
        baseline=baseline,
        db=db,
        trace_format=trace_format,
        replay_strict=replay_strict,
        deny_deprecations=deny_deprecations,
        allow_no_calls=allow_no_calls,
        plugins=plugins,
        autoload=autoload,
    )
    report = _examine(options, replay=True)
    repaired = ""
    # Repairing a check's type can bring a mistyped key inside it to light.
    for _ in range(_MOST_ROUNDS if fix else 0):
        if not report.patch:
            break
        try:
            Repairs(report.diagnostics).apply()
        except AssayError as error:
            return evolve(report, diagnostics=(*error.findings, *report.diagnostics), repaired=repaired)
        repaired += report.patch
        report = _examine(options, replay=True)
    return evolve(report, repaired=repaired)


def validate(
    suite: SuiteLike | None = None,
    *,
    traces: Traces | None = None,
    policy: PolicyLike | None = None,
    baseline: StrPath | None = None,
    trace_format: str | None = None,
    replay_strict: bool = False,
    deny_deprecations: bool = False,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> DoctorReport:
    """The static part of `doctor`. Traces are read only if they are given here."""
    options = Options(
        suite,
        traces=traces,
        policy=policy,
        baseline=baseline,
        trace_format=trace_format,
        replay_strict=replay_strict,
        deny_deprecations=deny_deprecations,
        allow_no_calls=True,
        plugins=plugins,
        autoload=autoload,
    )
    return _examine(options, replay=False)


def _load_errors(inputs: Inputs, *, replay: bool) -> Iterator[Finding]:
    """Checking a suite without its traces is a fair thing to ask for."""
    needs_traces = inputs.options.traces is not None or (replay and inputs.suite and inputs.suite.traces)
    for error in inputs.errors:
        if needs_traces or error.code != "E_TRACE_NOT_FOUND":
            yield error
        elif replay:
            yield evolve(error, kind="notice", severity="warning")


def _examine(options: Options, *, replay: bool) -> DoctorReport:
    registry, found = load_plugins(options.plugins, options.autoload)
    inputs = Inputs(options, registry.extensions).load()
    found += [*_load_errors(inputs, replay=replay), *inputs.notices, *_loose_checks(inputs)]
    survey = Survey(inputs)
    if inputs.sources and (replay or options.traces is not None):
        found += survey.run(judge=not any(finding.severity == "error" for finding in found))
    db = str(options.db or DEFAULT_DB)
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
            "replay_strict": options.replay_strict,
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
        files=tuple(dict.fromkeys(protected_files(inputs))),
        patch=Repairs(distinct).patch(),
    )


def _loose_checks(inputs: Inputs) -> Iterator[Finding]:
    for test in inputs.suite.tests if inputs.suite else ():
        for bound in test.checks:
            if not bound.negated and (why := bound.extras.looseness):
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
    stated = {key: presentable(getattr(baseline.stored, key)) for key in ("suite", "schema_version", "assay_version")}
    return {"path": baseline.location.file, **stated, "entry_count": len(baseline.stored.entries)}
