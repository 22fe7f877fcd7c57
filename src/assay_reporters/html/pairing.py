"""Which timeline a run's finding belongs to, and marking it there."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from assay_core.api import EpisodeExplanation, Finding, Location, RuleEvaluation
from assay_reporters.views.steps import rank


class Pairing:
    """Episodes may share an id, so a finding is paired by its place in the trace as well."""

    def __init__(self, episodes: Sequence[EpisodeExplanation]) -> None:
        self._episodes = episodes
        self._by_id: dict[str | None, list[int]] = {}
        for number, episode in enumerate(episodes):
            self._by_id.setdefault(episode.id, []).append(number)

    def episode_of(self, finding: Finding) -> int | None:
        found = [n for n in self._by_id.get(finding.episode, ()) if _lies_in(finding, self._episodes[n])]
        return found[0] if len(found) == 1 else None

    def marked(self, findings: Iterable[Finding]) -> list[EpisodeExplanation]:
        """The episodes with the suite's failed checks added: they come with the policy's verdicts alone."""
        own: list[list[Finding]] = [[] for _ in self._episodes]
        for finding in findings:
            if (number := self.episode_of(finding)) is not None:
                own[number].append(finding)
        return list(map(_marked, self._episodes, own, strict=True))


def _lies_in(finding: Finding, episode: EpisodeExplanation) -> bool:
    place = episode.location
    if finding.step is not None:
        if not 0 <= finding.step < len(episode.steps):
            return False
        place = episode.steps[finding.step].location or place
    if place is None or place.file == "<memory>":
        return True
    return any(other is not None and _is_same(place, other) for other in (finding.location, *finding.related))


def _is_same(place: Location, other: Location) -> bool:
    # A place inside a JSON document has a line only once a finding has needed it.
    return (place.file, place.pointer) == (other.file, other.pointer) and place.line in (None, other.line)


def _marked(episode: EpisodeExplanation, findings: Iterable[Finding]) -> EpisodeExplanation:
    known = {(finding.rule, finding.step, finding.message) for finding in episode.findings}
    steps, at_end = list(episode.steps), list(episode.at_end)
    for finding in findings:
        if (finding.rule, finding.step, finding.message) in known:
            continue
        rule = RuleEvaluation(finding.rule or finding.code, "check", "warning", finding.message, None, finding.location)
        if finding.severity == "error":
            rule.verdict = "unmeasured" if finding.kind == "unverified" else "blocked"
        if finding.step is None:
            at_end.append(rule)
        else:
            step = steps[finding.step]
            verdict = min(step.verdict, rule.verdict, key=rank)
            steps[finding.step] = evolve(step, rules=[*step.rules, rule], verdict=verdict)
    return evolve(episode, steps=steps, at_end=at_end)
