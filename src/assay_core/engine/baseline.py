"""Score baselines, in upstream's format."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import md5
from typing import Any, TypedDict

import orjson
from attrs import frozen

from assay_core import __version__
from assay_core.model.exit_codes import FAILED, PASSED
from assay_core.model.finding import Finding, Problem
from assay_core.model.location import Location
from assay_core.model.run import Run
from assay_core.parsing.json import JsonError, parse_json
from assay_core.parsing.nodes import Document
from assay_core.parsing.saved import read_saved
from assay_core.parsing.stored import Malformed, read_as
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import StrPath, display_path, write_output
from assay_core.suite.model import BoundCheck, Suite, Test

# By test and metric: the score, and whether the check had anything to read.
Entries = dict[tuple[str, str], tuple[float, bool]]


def _fingerprint(document: Document) -> str:
    return "md5:" + md5((document.text or "").encode(), usedforsecurity=False).hexdigest()


@frozen
class _Meta:
    exercised: Any = None


@frozen
class _Entry:
    test_id: str
    metric: str
    score: float
    meta: _Meta | None = None


@frozen
class StoredBaseline:
    entries: list[_Entry]
    suite: Any = None
    schema_version: int = 1
    assay_version: Any = None
    config_fingerprint: Any = None

    def scores(self) -> Entries:
        return {
            (entry.test_id, entry.metric): (entry.score, entry.meta is not None and entry.meta.exercised == "exercised")
            for entry in self.entries
        }


class _Versioned(TypedDict):
    schema_version: Any


def read_baseline(path: StrPath) -> StoredBaseline:
    place = Location(display_path(path), 1)
    try:
        data = parse_json(read_saved(path))
        if (version := read_as(data, _Versioned)["schema_version"]) != 1:
            raise AssayError.of("E_BASE_MISMATCH", f"the baseline has schema {version!r}, not 1", place)
        return read_as(data, StoredBaseline)
    except OSError as error:
        raise AssayError.of("E_BASELINE_INVALID", f"cannot read {place.file}: {error.strerror}", place) from None
    except JsonError as error:
        place = Location(place.file, error.line, error.column)
        raise AssayError.of("E_BASELINE_INVALID", f"the baseline is not valid JSON: {error}", place) from None
    except Malformed as error:
        raise AssayError.of("E_BASELINE_INVALID", f"this is not a baseline: {error}", place) from None


class Baseline:
    """A suite's earlier scores. `notices` says where they may not be comparable."""

    def __init__(self, path: StrPath, suite: Suite) -> None:
        self.location = Location(display_path(path), 1)
        self.stored = read_baseline(path)
        self._entries = self.stored.scores()
        self._thresholding = suite.settings.thresholding
        if self.stored.suite != suite.name:
            message = f"the baseline is of suite `{self.stored.suite}`, and this is `{suite.name}`"
            raise AssayError.of("E_BASE_MISMATCH", message, self.location)
        self.notices = list(self._notices(suite))

    def _notices(self, suite: Suite) -> Iterator[Finding]:
        def notice(message: str, fix: str | None = None) -> Finding:
            return diagnostic("W_BASELINE", message, self.location, fix=fix, severity="warning")

        if self.stored.assay_version != __version__:
            yield notice(f"the baseline was written by version {self.stored.assay_version}; this is {__version__}")
        if self.stored.config_fingerprint != _fingerprint(suite.source.document):
            yield notice("the suite has changed since the baseline was written")
        if not any((test.id, check.metric) in self._entries for test in suite.tests for check in test.checks):
            yield notice("the baseline compares nothing: no check has an entry in it")

    def _max_drop(self, check: BoundCheck) -> float:
        own = check.extras.max_drop
        return self._thresholding.max_drop if own is None else own

    def compare(
        self, test: Test, scores: dict[str, float], unexercised: tuple[str, ...]
    ) -> Iterator[tuple[Problem, BoundCheck]]:
        for metric, check in {check.metric: check for check in test.checks if check.metric}.items():
            if metric in scores:
                for problem in self._problems(test, metric, scores[metric], metric not in unexercised):
                    yield problem, check

    def _problems(self, test: Test, metric: str, score: float, is_exercised: bool) -> Iterator[Problem]:
        if (test.id, metric) not in self._entries:
            yield Problem(f"the baseline has no entry for `{metric}`", severity="warning", code="W_BASELINE")
            return
        before, was_exercised = self._entries[test.id, metric]
        if was_exercised and not is_exercised:
            message = f"`{metric}` was exercised in the baseline, and no longer is"
            yield Problem(message, severity="warning", code="W_NOT_EXERCISED")
        most = min(self._max_drop(check) for check in test.checks if check.metric == metric)
        if score < before - most - 1e-9:
            yield Problem(
                f"`{metric}` fell from {before:.3f} to {score:.3f}, by more than {most}",
                code="E_REGRESSION",
                expected=f"at least {before - most:.3f}",
                actual=score,
                related=self.location,
            )


def export_baseline(path: StrPath, suite: Suite, run: Run) -> Sequence[Finding]:
    """Write the run's scores, or say why not. The old baseline is better than one that lacks some."""
    if run.exit_code not in (PASSED, FAILED):
        message = "the baseline was not written: the run could not measure everything"
        return [diagnostic("W_BASELINE", message, fix="fix the errors above", severity="warning")]
    scores = [
        (result.id, metric, score, metric not in result.unexercised)
        for result in run.results
        for metric, score in result.scores.items()
    ]
    try:
        write_baseline(path, suite.name, suite.source.document, scores)
    except AssayError as error:
        return error.findings
    return ()


def write_baseline(path: StrPath, name: str, source: Document, scores: Iterable[tuple[str, str, float, bool]]) -> None:
    """Each score is given as test, metric, value, and whether it was exercised."""
    entries = [
        {
            "test_id": test,
            "metric": metric,
            "score": score,
            "meta": {"exercised": "exercised" if used else "not_exercised"},
        }
        for test, metric, score, used in sorted(scores)
    ]
    baseline = {
        "schema_version": 1,
        "suite": name,
        "assay_version": __version__,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "config_fingerprint": _fingerprint(source),
        "entries": entries,
    }
    write_output(path, orjson.dumps(baseline, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
