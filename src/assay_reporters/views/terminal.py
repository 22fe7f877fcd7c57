"""An explanation as lines for a terminal."""

from collections.abc import Iterator

from assay_core.api import EpisodeExplanation, Explanation, RuleEvaluation, Step
from assay_reporters import steps
from assay_reporters.escaping import clip, one_line, show
from assay_reporters.terminal import describe

# Text, and its style in `Terminal`.
Line = tuple[str, str | None]

_STYLES = {"blocked": "error", "unmeasured": "warning", "warning": "warning"}
_INDENT = " " * 8


def terminal_lines(explanation: Explanation, *, blocked_only: bool, verbose: bool) -> Iterator[Line]:
    if title := steps.policy_title(explanation):
        yield f"Policy {one_line(title)}\n", "bold"
    for episode in steps.listed_episodes(explanation, blocked_only, verbose):
        yield from _episode(episode, blocked_only, verbose)
        yield "", None
    for notice in explanation.notices:
        yield describe(notice) + "\n", notice.severity
    code = explanation.exit_code
    yield steps.totals(explanation), None
    yield steps.HEADLINES[code].upper() + (f" (exit {code})" if code else ""), "error" if code else "good"


def _episode(episode: EpisodeExplanation, blocked_only: bool, verbose: bool) -> Iterator[Line]:
    verdict = steps.episode_verdict(episode)
    spans = steps.parallel_spans(episode)
    head = f"Episode {one_line(episode.id)}: {steps.outcome(verdict)} ({steps.tally(episode)})"
    yield head, _STYLES.get(verdict, "good")
    if episode.location:
        yield f"  trace: {one_line(str(episode.location))}", "dim"
    if episode.prompt:
        yield f"  prompt: {clip(one_line(episode.prompt), None if verbose else 100)}", "dim"
    for step, verdict, rules in steps.listed(episode, blocked_only, verbose):
        args = "" if step.args is None else " " + show(step.args, None if verbose else 70)
        together = " (parallel: calls {}-{})".format(*spans[step.index]) if step.index in spans else ""
        word = steps.call_word(verdict)
        yield f"{step.index:>6}  {word:<10} {one_line(step.tool)}{args}{together}", _STYLES.get(verdict)
        if step.location and (verbose or rules):
            yield f"{_INDENT}trace: {one_line(str(step.location))}", "dim"
        if verbose and step.result is not None:
            yield f"{_INDENT}{'error' if step.is_error else 'result'}: {show(step.result, 400)}", "dim"
        for rule in rules:
            yield from _rule(rule, episode, step)
    if episode.at_end:
        verdict = steps.worst(rule.verdict for rule in episode.at_end)
        yield f"{'end':>6}  {steps.call_word(verdict):<10} the episode ends", _STYLES.get(verdict)
        for rule in episode.at_end:
            yield from _rule(rule, episode, None)


def _rule(rule: RuleEvaluation, episode: EpisodeExplanation, step: Step | None) -> Iterator[Line]:
    place = f" ({rule.location})" if rule.location else ""
    text = f"{steps.rule_word(rule)} {rule.rule_id}{place}: {rule.explanation}"
    yield _INDENT + one_line(text), "dim" if rule.passed else None
    if cause := steps.cause_of(rule, episode, step):
        place = f" ({cause.location})" if cause.location else ""
        yield _INDENT + one_line(f"  caused by call {cause.index}, {cause.tool}{place}"), None
