"""What every view of an explanation says about steps and episodes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from assay_core.api import EpisodeExplanation, Explanation, RuleEvaluation, Step

_WORST_FIRST = ("blocked", "unmeasured", "warning", "allowed")
_OUTCOMES = {"blocked": "failed", "unmeasured": "not measured", "warning": "warning", "allowed": "passed"}
HEADLINES = {0: "Passed", 1: "Failed", 2: "Not measured: the input is wrong", 3: "Not measured"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rank(verdict: str) -> int:
    """Lower is worse."""
    return _WORST_FIRST.index(verdict)


def worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=rank, default="allowed")


def own_rules(step: Step) -> list[RuleEvaluation]:
    """The rules on the call itself, worst first. The last step also carries the end of the episode's."""
    return sorted((rule for rule in step.rules if not rule.at_end), key=lambda rule: rank(rule.verdict))


def own_verdict(step: Step) -> str:
    if step.verdict == "allowed":
        return step.verdict
    return worst(rule.verdict for rule in step.rules if not rule.at_end)


def episode_verdict(episode: EpisodeExplanation) -> str:
    return worst([*(step.verdict for step in episode.steps), *(rule.verdict for rule in episode.at_end)])


def outcome(verdict: str) -> str:
    """The word for a whole episode with this verdict."""
    return _OUTCOMES[verdict]


def call_word(verdict: str) -> str:
    """Not "blocked": a recorded call was made, whatever the policy says of it."""
    return "violation" if verdict == "blocked" else verdict


def _tally_word(step: Step) -> str:
    verdict = own_verdict(step)
    return "broke a rule" if verdict == "blocked" else verdict


def rule_word(rule: RuleEvaluation) -> str:
    return {"allowed": "held", "blocked": "broken"}.get(rule.verdict, rule.verdict)


def cause_of(rule: RuleEvaluation, episode: EpisodeExplanation, step: Step | None) -> Step | None:
    """The other call behind a failure."""
    if rule.cause is None or (step is not None and rule.cause == step.index):
        return None
    return episode.steps[rule.cause]


def parallel_spans(episode: EpisodeExplanation) -> dict[int, tuple[int, int]]:
    """For each call that shares its model reply with others, the first and last call of that reply."""
    shared = [reply for reply in episode.replies() if len(reply) > 1]
    return {step.index: (reply[0].index, reply[-1].index) for reply in shared for step in reply}


def tally(episode: EpisodeExplanation, word: Callable[[Step], str] = _tally_word) -> str:
    """Such as "5 calls, 1 broke a rule, 1 unmet at the end"."""
    flagged = [step for step in episode.steps if own_verdict(step) != "allowed"]
    flagged.sort(key=lambda step: rank(own_verdict(step)))
    parts = [count(len(episode.steps), "call")]
    parts += [f"{number:,} {label}" for label, number in Counter(map(word, flagged)).items()]
    if episode.at_end:
        parts.append(f"{len(episode.at_end):,} unmet at the end")
    return ", ".join(parts)


def totals(explanation: Explanation) -> str:
    """Such as "3 episodes, 12 calls: 1 failed, 2 passed"."""
    episodes = explanation.episodes
    counts = Counter(map(episode_verdict, episodes))
    parts = ", ".join(f"{counts[v]:,} {outcome(v)}" for v in _WORST_FIRST if counts[v])
    calls = sum(len(episode.steps) for episode in episodes)
    return f"{count(len(episodes), 'episode')}, {count(calls, 'call')}" + (f": {parts}" if parts else "")


def policy_title(explanation: Explanation) -> str:
    """The policy's name and version; empty if it has no name."""
    first = next(iter(explanation.episodes), None)
    if first is None or not first.policy_name:
        return ""
    return first.policy_name + (f" (version {first.policy_version})" if first.policy_version else "")


def listed(
    episode: EpisodeExplanation, blocked_only: bool, verbose: bool
) -> Iterator[tuple[Step, str, list[RuleEvaluation]]]:
    """The steps that a text view shows, each with its verdict and the rules to spell out."""
    for step in episode.steps:
        verdict = own_verdict(step)
        if verbose:
            yield step, verdict, own_rules(step)
        elif verdict != "allowed":
            yield step, verdict, [rule for rule in own_rules(step) if not rule.passed]
        elif not blocked_only:
            yield step, verdict, []


def listed_episodes(explanation: Explanation, blocked_only: bool, verbose: bool) -> list[EpisodeExplanation]:
    return [e for e in explanation.episodes if verbose or not blocked_only or episode_verdict(e) != "allowed"]
