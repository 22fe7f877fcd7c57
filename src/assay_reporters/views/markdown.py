"""An explanation as Markdown. All text from users stands in code spans, where it can do nothing."""

from collections.abc import Iterator

from assay_core.api import EpisodeExplanation, Explanation, Finding, RuleEvaluation, Step
from assay_reporters import steps
from assay_reporters.escaping import clip, show
from assay_reporters.escaping import markdown_code as code

ICONS = {0: "✅", 1: "❌", 2: "⚠️", 3: "⚠️"}


def markdown_lines(explanation: Explanation, *, blocked_only: bool, verbose: bool) -> Iterator[str]:
    exit_code, title = explanation.exit_code, steps.policy_title(explanation)
    yield f"## {ICONS[exit_code]} {steps.HEADLINES[exit_code]}\n"
    yield (f"Policy {code(title)}. " if title else "") + steps.totals(explanation) + "."
    if explanation.notices:
        yield ""
        yield from map(finding_item, explanation.notices)
    for episode in steps.listed_episodes(explanation, blocked_only, verbose):
        yield from _episode(episode, blocked_only, verbose)


def finding_item(finding: Finding) -> str:
    place = f" at {code(str(finding.location))}" if finding.location else ""
    return f"- **{finding.severity}** {code(finding.rule or finding.code)}{place}: {code(finding.message)}"


def _episode(episode: EpisodeExplanation, blocked_only: bool, verbose: bool) -> Iterator[str]:
    spans = steps.parallel_spans(episode)
    yield f"\n### Episode {code(episode.id)}: {steps.outcome(steps.episode_verdict(episode))}\n"
    yield (steps.tally(episode) + (f". Trace: {code(str(episode.location))}" if episode.location else "") + "\n")
    if episode.prompt:
        yield f"> {code(clip(episode.prompt, None if verbose else 200))}\n"
    for step, verdict, rules in steps.listed(episode, blocked_only, verbose):
        line = f"- Call {step.index}, {_marked(verdict)}: {code(step.tool)}"
        if step.args is not None:
            line += " " + code(show(step.args, None if verbose else 120))
        if step.index in spans:
            line += " (parallel: calls {}-{})".format(*spans[step.index])
        yield line + (f" at {code(str(step.location))}" if step.location and (verbose or rules) else "")
        if verbose and step.result is not None:
            yield f"  - {'error' if step.is_error else 'result'}: {code(show(step.result, 400))}"
        yield from (_rule(rule, episode, step) for rule in rules)
    if episode.at_end:
        yield f"- End of the episode, {_marked(steps.worst(rule.verdict for rule in episode.at_end))}"
        yield from (_rule(rule, episode, None) for rule in episode.at_end)


def _marked(verdict: str) -> str:
    word = steps.call_word(verdict)
    return word if verdict == "allowed" else f"**{word}**"


def _rule(rule: RuleEvaluation, episode: EpisodeExplanation, step: Step | None) -> str:
    place = f" ({code(str(rule.location))})" if rule.location else ""
    line = f"  - {steps.rule_word(rule)} {code(rule.rule_id)}{place}: {code(rule.explanation)}"
    if cause := steps.cause_of(rule, episode, step):
        line += f"; caused by call {cause.index}, {code(cause.tool)}"
    return line
