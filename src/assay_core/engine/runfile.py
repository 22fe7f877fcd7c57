"""`run.json`: upstream's keys, and under `assay` and `findings` all that is needed to read the run back."""

from collections.abc import Iterator, Sequence
from typing import Any, NotRequired, TypedDict

import attrs
import orjson

from assay_core.engine.garbage import rare_collections
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.run import STATUSES, Input, Plan, Result, Run, Summary
from assay_core.model.trials import Behaviour, Details, Outcome, TrialRecord
from assay_core.parsing.json import JsonError, parse_json
from assay_core.parsing.saved import read_saved
from assay_core.parsing.stored import Malformed, read_as
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path

SCHEMA = "assay.run/1"
# With this much, the file stays within the limits of a saved one.
_BEHAVIOUR_BYTES = 4_000_000


def _fields(value: Any) -> dict[str, Any]:
    """The fields of a model value that are set, as JSON."""
    return {
        field.name: item if type(item) is str else _plain(item)
        for field in attrs.fields(type(value))
        if (item := getattr(value, field.name)) is not None
    }


def _plain(item: Any) -> Any:
    if type(item) is tuple:
        return [entry if type(entry) is str else _plain(entry) for entry in item]
    return _location(item) if type(item) is Location else item._asdict() if type(item) is Input else item


def _location(place: Location) -> dict[str, Any]:
    fields: dict[str, Any] = {"file": place.file, "line": place.line, "column": place.column}
    if place.end_line or place.end_column or place.pointer:
        fields |= {"end_line": place.end_line, "end_column": place.end_column, "pointer": place.pointer}
    return fields


def _outcome(outcome: Outcome) -> dict[str, Any]:
    status, rules, checks = outcome
    return {
        "status": status,
        "rules": {name: list(ids) for name, ids in rules._asdict().items()},
        "checks": {name: list(types) for name, types in checks._asdict().items()},
    }


class _TrialWriter:
    """Episodes have few different outcomes, so each is stored once and a trial gives its number."""

    def __init__(self, run: Run) -> None:
        outcomes = dict.fromkeys([trial.outcome for result in run.results for trial in result.trials])
        self.outcomes = {outcome: number for number, outcome in enumerate(outcomes)}
        self._room = _BEHAVIOUR_BYTES

    def stored(self, trial: TrialRecord) -> dict[str, Any]:
        episode, position, outcome, checksum, details, is_retry = trial
        stored = {"episode": episode, "position": position, "outcome": self.outcomes[outcome], "checksum": checksum}
        task, meta, behaviour = details.ready()
        if task:
            stored["task"] = task
        if meta:
            stored["meta"] = meta
        if behaviour and self._room > 0:
            stored["behaviour"] = behaviour._asdict() | {"calls": [call._asdict() for call in behaviour.calls]}
            self._room -= len(orjson.dumps(stored["behaviour"]))
        if is_retry:
            stored["is_retry"] = True
        return stored


def _result(result: Result, trials: _TrialWriter) -> dict[str, Any]:
    failed = {f.rule for f in result.findings if f.severity == "error"} if result.findings else ()
    metrics = {name: {"score": score, "passed": name not in failed} for name, score in result.scores.items()}
    place = result.location
    return {
        "test_id": result.id,
        "status": result.status,
        "score": result.score,
        "cached": result.status == "skipped",
        "message": result.message if result.status != "pass" else "ok",
        "details": {"metrics": metrics, "prompt": result.prompt},
        "duration_ms": round(result.duration * 1000),
        "fingerprint": result.fingerprint,
        "skip_reason": result.skip_reason,
        "findings": [_fields(finding) for finding in result.findings] if result.findings else [],
        "assay": {
            "duration": result.duration,
            "trials_passed": result.trials_passed,
            "trials_run": result.trials_run,
            "attempts": result.attempts,
            "unexercised": list(result.unexercised),
            "tags": list(result.tags),
            "position": result.position,
            "location": place and _location(place),
            "trials": [trials.stored(trial) for trial in result.trials],
        },
    }


def resolution(run: Run) -> dict[str, Any]:
    """The verdict in the keys that upstream's `run.json` and `summary.json` share."""
    reason = run.reason
    message = str(run.summary) if reason is None or run.exit_code < 2 else reason.message
    next_step = reason and (reason.fix if run.exit_code > 1 else run.plan.rerun(reason) or reason.fix)
    verdict = {"exit_code": run.exit_code, "reason_code": run.reason_code, "message": message}
    return verdict | ({"next_step": next_step} if next_step else {})


def dump_run(run: Run) -> dict[str, Any]:
    """The run as the JSON of `run.json`."""
    trials = _TrialWriter(run)
    return _head(run, trials) | {"results": [_result(result, trials) for result in run.results]}


def encode_run(run: Run) -> Iterator[bytes]:
    """The text of `run.json` in pieces, so that a large run is never in memory twice."""
    trials = _TrialWriter(run)
    yield orjson.dumps(_head(run, trials))[:-1] + b',"results":['
    for start in range(0, len(run.results), 500):
        results = [_result(result, trials) for result in run.results[start : start + 500]]
        yield b"," * bool(start) + orjson.dumps(results)[1:-1]
    yield b"]}\n"


def _head(run: Run, trials: _TrialWriter) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "exit_code": run.exit_code,
        "reason_code": run.reason_code,
        "reason_code_version": 1,
        "seed_version": 1,
        "order_seed": None,
        "judge_seed": None,
        "resolution": resolution(run),
        "suite": run.plan.suite,
        "warnings": [finding.message for finding in run.diagnostics if finding.severity != "error"],
        "findings": [_fields(finding) for finding in run.diagnostics],
        "assay": {
            "finished": run.finished,
            "plan": _fields(run.plan),
            "summary": _fields(run.summary),
            "outcomes": list(map(_outcome, trials.outcomes)),
        },
    }


class _Metric(TypedDict):
    score: float


class _Details(TypedDict):
    prompt: str | None
    metrics: dict[str, _Metric]


class _StoredResult(TypedDict):
    """Upstream's keys. Those that go into a `Result` as they are get their types there."""

    test_id: str
    status: Any
    score: Any
    findings: Any
    fingerprint: Any
    skip_reason: Any
    details: _Details
    assay: dict[str, Any]


class _StoredTrial(TypedDict):
    episode: str
    position: int
    outcome: int
    checksum: int
    task: NotRequired[str]
    meta: NotRequired[dict[str, Any]]
    behaviour: NotRequired[Behaviour]
    is_retry: NotRequired[bool]


class _Own(TypedDict):
    finished: bool
    plan: Plan
    summary: Summary
    outcomes: NotRequired[list[Outcome]]


class _StoredRun(TypedDict):
    exit_code: int
    findings: list[Finding]
    assay: _Own
    results: list[_StoredResult]


def as_run(run: Run | StrPath) -> Run:
    return run if isinstance(run, Run) else load_run(run)


@rare_collections()
def load_run(source: StrPath | dict[str, Any]) -> Run:
    """The `Run` in a `run.json`, or in what `dump_run` returned. Raises `AssayError`."""
    place = Location("<run>" if isinstance(source, dict) else display_path(source))
    try:
        data = source if isinstance(source, dict) else parse_json(read_saved(source, may_be_run=True))
        if not isinstance(data, dict) or data.get("schema") != SCHEMA:
            fix = "pass a report written by `--report json=PATH` or by `assay ci`"
            raise AssayError.of("E_REPORT_INVALID", f"{place.file} is not a run in the format {SCHEMA}", place, fix=fix)
        return _run_of(read_as(data, _StoredRun))
    except OSError as error:
        raise AssayError.of("E_REPORT_INVALID", f"cannot read {place.file}: {error.strerror}", place) from None
    except (JsonError, Malformed) as error:
        raise AssayError.of("E_REPORT_INVALID", f"{place.file} is damaged: {error}", place) from None


def _run_of(stored: _StoredRun) -> Run:
    own = stored["assay"]
    outcomes = own.get("outcomes", ())
    run = Run(
        plan=own["plan"],
        results=tuple([_result_of(result, outcomes) for result in stored["results"]]),
        diagnostics=tuple(stored["findings"]),
        summary=own["summary"],
        finished=own["finished"],
    )
    has_all_counts = run.summary.counts.keys() >= set(STATUSES)
    if not has_all_counts or run.exit_code != stored["exit_code"] or run.summary.total != len(run.results):
        raise Malformed("its results do not add up to its verdict")
    return run


def _result_of(stored: _StoredResult, outcomes: Sequence[Outcome]) -> Result:
    details = stored["details"]
    scores = {name: metric["score"] for name, metric in details["metrics"].items()}
    renamed = {"id": stored["test_id"], "prompt": details["prompt"], "scores": scores}
    own = stored["assay"]
    result = read_as({**stored, **renamed, **own, "trials": ()}, Result)
    trials = read_as(own.get("trials", []), list[_StoredTrial])
    return attrs.evolve(result, trials=tuple([_trial_of(trial, outcomes) for trial in trials]))


def _trial_of(stored: _StoredTrial, outcomes: Sequence[Outcome]) -> TrialRecord:
    if not 0 <= stored["outcome"] < len(outcomes):
        raise Malformed("a trial has no known `outcome`")
    return TrialRecord(
        episode=stored["episode"],
        position=stored["position"],
        outcome=outcomes[stored["outcome"]],
        checksum=stored["checksum"],
        details=Details(stored.get("task", ""), stored.get("meta"), stored.get("behaviour")),
        is_retry=stored.get("is_retry", False),
    )
