"""From trials and findings to a score and a status, and the ways in which a failure can be excused."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from assay_core.engine.findings import Draft
from assay_core.engine.judged import Judged, Trial
from assay_core.model.finding import Finding
from assay_core.model.run import Status

if TYPE_CHECKING:
    from assay_core.suite.model import Test

_WORST_FIRST: tuple[tuple[str, Status], ...] = (
    ("failure", "fail"),
    ("violation", "fail"),
    ("unverified", "error"),
    ("flaky", "flaky"),
    ("warning", "warn"),
    ("ignored", "allowed_on_error"),
)


class Tally:
    """A test's trials added up. An attempt that was tried again is not a trial, if a later one is there.

    `scores` has each metric's mean and `score` the lowest; `troubled` is whether anything was found.
    """

    __slots__ = (
        "duration",
        "passed",
        "retries",
        "run",
        "score",
        "scores",
        "superseded",
        "trials",
        "troubled",
        "unexercised",
    )

    def __init__(self, attempts: Sequence[tuple[Judged, Trial]]) -> None:
        self.trials: list[Trial] = []
        self.superseded: tuple[Judged, ...] = ()
        self.duration = 0.0
        self.passed = 0
        self.troubled = False
        # Only an attempt before the last one that stands can have been tried again.
        last = _last_standing(attempts) if len(attempts) > 1 else 0
        for n, (judged, trial) in enumerate(attempts):
            self.duration += judged.duration + trial.duration
            clean = not (trial.drafts or judged.violations)
            self.troubled = self.troubled or not clean
            if judged.retried and n < last:
                self.superseded += (judged,)
            else:
                self.trials.append(trial)
                self.passed += clean or _passes(judged, trial)
        self.run = len(self.trials)
        self.retries = len(self.superseded)
        scores = self.trials[0].scores if self.run == 1 else _means(self.trials)
        self.score = min(scores.values()) if scores else None
        # Assertions count for the score, but are no metric of a baseline.
        self.scores = {metric: score for metric, score in scores.items() if metric} if "" in scores else scores
        self.unexercised = _unexercised(self.scores, self.trials) if self.run and self.trials[0].unexercised else ()

    def add_inline(self, trial: Trial) -> None:
        """Count the assertions on inline data. They are the one trial of a test that has no other."""
        self.duration += trial.duration
        self.score = min([*trial.scores.values(), *([] if self.score is None else [self.score])], default=None)
        if not self.run:
            self.run = 1
            self.passed = int(trial.passed)


def _last_standing(attempts: Sequence[tuple[Judged, Trial]]) -> int:
    return max([n for n, (judged, _) in enumerate(attempts) if not judged.retried], default=0)


def _passes(judged: Judged, trial: Trial) -> bool:
    return trial.passed and all(draft.kind not in ("violation", "unverified") for draft in judged.violations)


def _unexercised(metrics: Iterable[str], trials: Sequence[Trial]) -> tuple[str, ...]:
    return tuple(metric for metric in metrics if all(metric in trial.unexercised for trial in trials))


def _means(trials: Sequence[Trial]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for trial in trials:
        for metric, score in trial.scores.items():
            values.setdefault(metric, []).append(score)
    return {metric: sum(scores) / len(scores) for metric, scores in values.items()}


def status_of(findings: Sequence[Finding], *, retried: bool = False) -> Status:
    if not findings:
        return "pass"
    kinds = {finding.kind for finding in findings}
    status: Status = next((status for kind, status in _WORST_FIRST if kind in kinds), "pass")
    return "unstable" if retried and status == "flaky" and "warning" in kinds else status


def rate_is_met(test: Test, passed: int, run: int) -> bool:
    return test.min_pass_rate is not None and run > 0 and passed / run + 1e-9 >= test.min_pass_rate


def excuse(
    drafts: Iterable[Draft], *, flaky: str | None = None, retried: bool = False, quarantine: str | None = None
) -> list[Draft]:
    """A check's drafts once a pass rate, a later attempt or a quarantine has had its say.

    Violations of the policy never come through here: nothing excuses them.
    """
    excused = []
    for draft in drafts:
        if retried and draft.kind in ("failure", "unverified", "ignored", "warning"):
            draft = draft.excused("flaky", "in an earlier attempt: ")
        elif flaky is not None and draft.kind == "failure":
            draft = draft.excused("flaky", f"{flaky}; in this one: ")
        elif quarantine is not None and draft.kind == "failure":
            draft = draft.excused("warning", f"quarantined: {quarantine}: ")
        excused.append(draft)
    return excused
