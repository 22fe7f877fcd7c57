"""Episodes as timelines of calls, within caps that keep the page quick to open."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import orjson

from assay_core.api import EpisodeExplanation, RuleEvaluation, Step
from assay_reporters import steps
from assay_reporters.escaping import clip, show
from assay_reporters.html.markup import Content, Html, badge, cap_note, facts, places, prose, tag, tone
from assay_reporters.html.page import section


class Caps(NamedTuple):
    """How much of one episode is shown: its calls, the rules of a call, and the characters of a value."""

    calls: int
    rules: int
    chars: int


MOST_EPISODES = 500
ROOMY, TIGHT = Caps(1_000, 50, 4_000), Caps(20, 5, 300)
ROOMY_PAGE_CHARS = 5_000_000
_MOST_OPEN = 10
_ELSEWHERE = "`assay explain --format json` has them all."


class Timelines:
    """The section of a page with these episodes, worst first. `anchors` are the ids that it holds."""

    def __init__(self, episodes: Sequence[EpisodeExplanation], note: Content = None) -> None:
        self.anchors: set[str] = set()
        order = sorted(range(len(episodes)), key=lambda n: steps.rank(steps.episode_verdict(episodes[n])))
        cards: list[Html] = []
        size = 0
        for n in order[:MOST_EPISODES]:
            timeline = _Timeline(episodes[n], n, ROOMY if size < ROOMY_PAGE_CHARS else TIGHT)
            cards.append(timeline.card(len(cards), alone=len(episodes) == 1))
            size += len(cards[-1])
            self.anchors.update([anchor(n), *(anchor(n, index) for index in timeline.shown)])
        capped = cap_note(len(cards), len(episodes), "episodes", "Pick others with `--episode`.")
        self.html = section("Timelines", len(episodes), note, capped, cards)


def anchor(episode: int, step: int | None = None) -> str:
    return f"e{episode}" if step is None else f"e{episode}-{step}"


def _chosen(episode: EpisodeExplanation, most: int) -> list[int]:
    """The calls to show: failures with their causes, then their neighbours, then the first ones."""
    flagged = [step for step in episode.steps if step.verdict != "allowed"]
    flagged.sort(key=lambda step: steps.rank(step.verdict))
    wanted = chain(
        (index for step in flagged for index in (step.index, *(rule.cause for rule in step.rules))),
        (step.index + offset for step in flagged for offset in (-1, 1, -2, 2)),
        range(len(episode.steps)),
    )
    chosen: set[int] = set()
    for index in wanted:
        if len(chosen) == most:
            break
        if index is not None and 0 <= index < len(episode.steps):
            chosen.add(index)
    return sorted(chosen)


class _Timeline:
    def __init__(self, episode: EpisodeExplanation, number: int, caps: Caps) -> None:
        self._episode, self._number, self._caps = episode, number, caps
        self.shown = dict.fromkeys(_chosen(episode, caps.calls))
        self._effects: dict[int, dict[int, None]] = {}
        for step in (episode.steps[index] for index in self.shown):
            for rule in step.rules:
                if not rule.at_end and (cause := steps.cause_of(rule, episode, step)):
                    self._effects.setdefault(cause.index, {})[step.index] = None

    def card(self, position: int, *, alone: bool) -> Html:
        episode = self._episode
        verdict = steps.episode_verdict(episode)
        head = tag(
            "summary", badge(steps.outcome(verdict)), tag("b.grow", episode.id), tag("small", steps.tally(episode))
        )
        about = [
            ("Trace", places(episode.location)),
            ("Prompt", episode.prompt and self._cut(episode.prompt)),
            ("Response", episode.response and self._cut(episode.response)),
        ]
        body = [
            facts(about),
            cap_note(len(self.shown), len(episode.steps), "calls", _ELSEWHERE),
            None if episode.steps else tag("p.muted", "This episode has no tool call."),
            tag("ol.timeline", self._rows(), self._end()),
        ]
        return tag(
            f"details.card.episode.{tone(verdict)}",
            head,
            tag("div.body", body),
            id=anchor(self._number),
            open=alone or (verdict != "allowed" and position < _MOST_OPEN),
            data_item="fine" if verdict == "allowed" else "problem",
        )

    def _rows(self) -> Iterator[Html | None]:
        calls, previous = self._episode.steps, -1
        spans = steps.parallel_spans(self._episode)
        for _, members in groupby(self.shown, key=lambda index: spans.get(index, index)):
            rows: list[Html | None] = []
            for index in members:
                rows += _gap(index - previous - 1), self._step(calls[index])
                previous = index
            if previous in spans:
                label = "Parallel: calls {} to {} came in one reply".format(*spans[previous])
                rows = [rows[0], tag("li.parallel", tag("p", label), tag("ol", rows[1:]))]
            yield from rows
        yield _gap(len(calls) - previous - 1)

    def _step(self, step: Step) -> Html:
        verdict, rules = steps.own_verdict(step), steps.own_rules(step)
        head = tag(
            "summary",
            tag("b", step.tool),
            tag("span.grow.preview", None if step.args is None else show(step.args, 140)),
            tag("small", "tool error") if step.is_error else None,
            badge(verdict),
        )
        values = [
            tag("div", tag("h4", name), tag("p.muted", "not recorded") if v is None else self._value(v))
            for name, v in (("Arguments", step.args), ("Error" if step.is_error else "Result", step.result))
        ]
        folded = [
            tag("div.pair", values),
            tag("p.muted", "Trace: ", places(step.location)) if step.location else None,
            self._rules([rule for rule in rules if rule.passed], step),
        ]
        effects = list(self._effects.get(step.index, ()))
        links = [[" ", self._link(index)] for index in effects[:5]]
        more = f" and {len(effects) - 5:,} more" if len(effects) > 5 else None
        return tag(
            f"li.step.{tone(verdict)}",
            tag("span.index", str(step.index)),
            tag("details", head, tag("div.folded", folded)),
            self._rules([rule for rule in rules if not rule.passed], step),
            links and tag("p.effect", "Leads to", links, more),
            id=anchor(self._number, step.index),
            data_step="fine" if verdict == "allowed" else "problem",
        )

    def _end(self) -> Html | None:
        if not (rules := sorted(self._episode.at_end, key=lambda rule: steps.rank(rule.verdict))):
            return None
        return tag(
            f"li.step.{tone(rules[0].verdict)}",
            tag("span.index", "end"),
            tag("p.ending", tag("b.grow", "The episode as a whole"), badge(steps.outcome(rules[0].verdict))),
            self._rules(rules, None),
            data_step="problem",
        )

    def _rules(self, rules: Sequence[RuleEvaluation], step: Step | None) -> Html | None:
        if not rules:
            return None
        items = [self._rule(rule, step) for rule in rules[: self._caps.rules]]
        return tag("div.rules", items, cap_note(len(items), len(rules), "rules", _ELSEWHERE))

    def _rule(self, rule: RuleEvaluation, step: Step | None) -> Html:
        cause = steps.cause_of(rule, self._episode, step)
        return tag(
            f"p.rule.{tone(rule.verdict)}",
            tag("b", steps.rule_word(rule), " ", tag("code", rule.rule_id)),
            [" ", prose(self._cut(rule.explanation))],
            [" ", tag("span.cause", "Caused by ", self._link(cause.index))] if cause else None,
            [" ", tag("small", str(rule.location))] if rule.location else None,
        )

    def _link(self, index: int) -> str:
        text = f"call {index} ({self._episode.steps[index].tool})"
        return tag("a", text, href=f"#{anchor(self._number, index)}") if index in self.shown else text

    def _value(self, value: Any) -> Html:
        if not isinstance(value, str):
            value = orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2).decode()
        return tag("pre", self._cut(value))

    def _cut(self, text: str) -> str:
        extra = len(text) - self._caps.chars
        return text if extra <= 0 else f"{clip(text, self._caps.chars + 1)} ({extra:,} more characters)"


def _gap(calls: int) -> Html | None:
    return tag("li.gap", f"{steps.count(calls, 'call')} not shown") if calls else None
