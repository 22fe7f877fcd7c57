"""What `doctor` learns from the traces: their figures and, if all else loaded, what a run would say."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from assay_core.engine.evaluation import Evaluation
from assay_core.engine.inputs import Inputs
from assay_core.model.codes import CODES
from assay_core.model.episode import Episode
from assay_core.model.exit_codes import PASSED
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.run import Run
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.traces.lines import with_line
from assay_core.traces.reader import EpisodeReader
from assay_core.traces.sources import TraceFile

_MOST_LISTED = 20
_GRADED = ("embeddings", "judge_faithfulness", "judge_relevance", "judge_rubric")
# Upstream's numbers for its own formats.
_SCHEMA_VERSIONS = {"assay-events": 2, "assay": 1}


class Survey:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._counts: Counter[str] = Counter()
        self._formats_seen: list[str] | None = None
        self.notes: list[str] = []

    def run(self, *, judge: bool) -> list[Finding]:
        if judge:
            try:
                return self._replay()
            except AssayError:
                self._counts.clear()
        # Each file by itself, so that one broken file does not hide the next.
        found: list[Finding] = []
        try:
            reader = EpisodeReader(self._inputs.extensions.trace_formats, self._inputs.options.trace_format)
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

    def _count(self, episode: Episode) -> None:
        marks = episode.marks
        judged = {str(name).partition(":")[0] for name in marks.get("judge", ())}
        self._counts.update(["entries", *(f"judge_{name}" for name in judged)])
        self._counts.update(calls=len(episode.calls), meta="assay" in episode.meta)
        self._counts.update(embeddings=bool(marks.get("embeddings")))

    def _replay(self) -> list[Finding]:
        evaluation = Evaluation(self._inputs)
        unowned = []
        with evaluation.running():
            for episode, judged in evaluation.replay():
                self._count(episode)
                if self._inputs.suite is not None and not judged.owners:
                    unowned.append((judged, episode.location))
            evaluation.finish()
        run = evaluation.conclude()
        self._formats_seen = list(evaluation.reader.formats_seen)
        self.notes.append(f"A run would exit {run.exit_code}: {run.summary}.")
        claims = evaluation.collector.claims
        uncovered = [(judged.id, place) for judged, place in unowned if not claims.tests_of(judged)]
        return [*filter(_is_about_set_up, run.findings), *self._idle_rules(run), *_uncovered(uncovered)]

    def _idle_rules(self, run: Run) -> Iterator[Finding]:
        idle = set(run.summary.unexercised_rules)
        for rule in self._inputs.policy.rules if self._inputs.policy else ():
            if rule.id in idle:
                message = f"no episode exercises the rule `{rule.id}`"
                yield diagnostic("W_NOT_EXERCISED", message, rule.location, severity="warning", rule=rule.id)

    def figures(self) -> dict[str, Any] | None:
        formats = self._formats_seen
        if formats is None:
            return None
        counts = self._counts
        paths = [source.path for source in self._inputs.sources if isinstance(source, TraceFile)]
        graded = {kind: counts[kind] for kind in _GRADED}
        return {
            "path": paths[0] if paths else None,
            "files": len(paths),
            "formats": formats,
            "entries": counts["entries"],
            "calls": counts["calls"],
            "schema_version": next((number for name, number in _SCHEMA_VERSIONS.items() if name in formats), None),
            "has_assay_meta": counts["meta"] > 0,
            "approx_size_bytes": sum(os.path.getsize(path) for path in paths if os.path.isfile(path)),
            "coverage": {f"has_{kind}": count > 0 for kind, count in graded.items()} | graded,
        }


def _is_about_set_up(finding: Finding) -> bool:
    """What the agent did wrong is for a run to say. A loose check is reported once, not for each episode."""
    is_remark = finding.code in CODES and CODES[finding.code].exit_code == PASSED
    return finding.kind in ("unverified", "notice") or (is_remark and finding.code != "W_CFG_VACUOUS_EXPECTED")


def _uncovered(episodes: list[tuple[str, Location | None]]) -> Iterator[Finding]:
    for name, place in episodes[:_MOST_LISTED]:
        message = f"no test covers the episode `{name}`"
        yield diagnostic("W_UNCOVERED_EPISODE", message, with_line(place), severity="warning", episode=name)
    if len(episodes) > _MOST_LISTED:
        message = f"no test covers {len(episodes) - _MOST_LISTED} more episodes"
        yield diagnostic("W_UNCOVERED_EPISODE", message, severity="warning")
