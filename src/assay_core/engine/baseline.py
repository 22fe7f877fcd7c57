"""Score baselines, in upstream's format."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from hashlib import md5
from typing import Any

import orjson

from assay_core import __version__
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath, display_path, write_output
from assay_core.model.finding import Finding, Problem
from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, parse_json
from assay_core.parsing.nodes import Document
from assay_core.parsing.saved import read_saved
from assay_core.suite.model import BoundCheck, Suite, Test

# By test and metric: the score, and whether the check had anything to read.
Entries = dict[tuple[str, str], tuple[float, bool]]


def _fingerprint(document: Document) -> str:
    return "md5:" + md5((document.text or "").encode(), usedforsecurity=False).hexdigest()


def read_baseline(path: StrPath) -> tuple[dict[str, Any], Entries]:
    place = Location(display_path(path), 1)
    try:
        data = parse_json(read_saved(path))
        if data["schema_version"] != 1:
            raise AssayError.of("E_BASE_MISMATCH", f"the baseline has schema {data['schema_version']!r}, not 1", place)
        return data, {(e["test_id"], e["metric"]): _entry(e) for e in data["entries"]}
    except OSError as error:
        raise AssayError.of("E_BASELINE_INVALID", f"cannot read {place.file}: {error.strerror}", place) from None
    except JsonError as error:
        place = Location(place.file, error.line, error.column)
        raise AssayError.of("E_BASELINE_INVALID", f"the baseline is not valid JSON: {error}", place) from None
    except (KeyError, TypeError, AttributeError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise AssayError.of("E_BASELINE_INVALID", f"this is not a baseline: {why}", place) from None


class Baseline:
    """A suite's earlier scores. `notices` says where they may not be comparable."""

    def __init__(self, path: StrPath, suite: Suite) -> None:
        self.location, self._thresholding = Location(display_path(path), 1), suite.settings.thresholding
        self.data, self._entries = read_baseline(path)
        if self.data.get("suite") != suite.name:
            message = f"the baseline is of suite `{self.data.get('suite')}`, and this is `{suite.name}`"
            raise AssayError.of("E_BASE_MISMATCH", message, self.location)
        self.notices = list(self._notices(suite))

    def _notices(self, suite: Suite) -> Iterator[Finding]:
        def notice(message: str, fix: str | None = None) -> Finding:
            return diagnostic("W_BASELINE", message, self.location, fix=fix, severity="warning")

        if self.data.get("assay_version") != __version__:
            yield notice(f"the baseline was written by version {self.data.get('assay_version')}; this is {__version__}")
        if self.data.get("config_fingerprint") != _fingerprint(suite.source.document):
            yield notice("the suite has changed since the baseline was written")
        if self._thresholding.mode != "relative":
            fix = "set `settings.thresholding` to `{mode: relative, max_drop: 0.05}`"
            yield notice("the baseline compares nothing: the suite's thresholding mode is not `relative`", fix)
        elif not any(
            self._max_drop(c) is not None and (t.id, c.metric) in self._entries for t in suite.tests for c in t.checks
        ):
            fix = "set `settings.thresholding.max_drop`, and write the baseline again with `--export-baseline`"
            yield notice("the baseline compares nothing: no check has both an entry in it and a `max_drop`", fix)

    def _max_drop(self, check: BoundCheck) -> float | None:
        own = getattr(getattr(check.check, "thresholding", None), "max_drop", None)
        return self._thresholding.max_drop if own is None else own

    def compare(
        self, test: Test, scores: dict[str, float], unexercised: tuple[str, ...]
    ) -> Iterator[tuple[Problem, BoundCheck]]:
        relative = self._thresholding.mode == "relative"
        for metric, check in {check.metric: check for check in test.checks if check.metric}.items():
            if metric not in scores:
                continue
            if (test.id, metric) not in self._entries:
                if relative:
                    yield (
                        Problem(f"the baseline has no entry for `{metric}`", severity="warning", code="W_BASELINE"),
                        check,
                    )
                continue
            (before, was_exercised), score = self._entries[test.id, metric], scores[metric]
            if was_exercised and metric in unexercised:
                yield (
                    Problem(
                        f"`{metric}` was exercised in the baseline, and no longer is",
                        severity="warning",
                        code="W_NOT_EXERCISED",
                    ),
                    check,
                )
            drops = [drop for c in test.checks if c.metric == metric and (drop := self._max_drop(c)) is not None]
            if relative and drops and score - before < -min(drops) - 1e-9:
                message = f"`{metric}` fell from {before:.3f} to {score:.3f}, by more than {min(drops)}"
                expected = f"at least {before - min(drops):.3f}"
                yield (
                    Problem(message, code="E_REGRESSION", expected=expected, actual=score, related=self.location),
                    check,
                )


def _entry(entry: dict[str, Any]) -> tuple[float, bool]:
    if type(entry["score"]) not in (int, float) or not -1e150 < entry["score"] < 1e150:
        raise TypeError(f"the score of `{entry['test_id']}` is not a finite number")
    return entry["score"], (entry.get("meta") or {}).get("exercised") == "exercised"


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
