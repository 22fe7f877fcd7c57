"""Findings and episodes as flat rows, for data frames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from assay_core.model.finding import Finding
from assay_core.model.trials import TrialRecord

Row = dict[str, Any]


def meta_columns(trials: Sequence[TrialRecord]) -> Row:
    """The values on which all of these episodes agree."""
    metas = [trial.meta or {} for trial in trials]
    if not metas:
        return {}
    return {f"meta.{path}": value for path, value in metas[0].items() if all(m.get(path) == value for m in metas)}


def finding_rows(findings: Iterable[Finding], trials: Sequence[TrialRecord] = ()) -> Iterator[Row]:
    by_episode: dict[str | None, list[TrialRecord]] = {}
    for trial in trials:
        by_episode.setdefault(trial.episode, []).append(trial)
    for finding in findings:
        yield {
            "key": finding.key,
            "code": finding.code,
            "kind": finding.kind,
            "severity": finding.severity,
            "rule": finding.rule,
            "test": finding.test,
            "episode": finding.episode,
            "step": finding.step,
            "message": finding.message,
            "location": str(finding.location or ""),
            **meta_columns(by_episode.get(finding.episode, ())),
        }


def rule_rows(trial: TrialRecord, rules: Sequence[str]) -> Iterator[Row]:
    """A row for each of these rules, and for each type of check that was tried on the episode."""
    meta = meta_columns([trial])
    checks = trial.outcome.checks
    types = sorted({*checks.exercised, *checks.unmeasured, *checks.idle})
    for kind, names, exercise in ("rule", rules, trial.outcome.rules), ("check", types, checks):
        for name in names:
            yield {
                "episode": trial.episode,
                "kind": kind,
                "name": name,
                "exercised": name in exercise.exercised,
                "broken": name in exercise.broken,
                "unmeasured": name in exercise.unmeasured,
                **meta,
            }


def with_all_columns(rows: Sequence[Row]) -> list[Row]:
    """polars takes its columns from the first rows alone."""
    empty = dict.fromkeys(column for row in rows for column in row)
    return [empty | row for row in rows]
