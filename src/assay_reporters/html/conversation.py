"""One episode: what was said, with the calls in their places and the failures marked."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from assay_core.api import EpisodeExplanation, Message, RuleEvaluation, Step
from assay_reporters import steps
from assay_reporters.escaping import clip, show
from assay_reporters.html.addresses import Facets, call_address, encode_facets, status_of
from assay_reporters.html.markup import Content, Html, badge, cap_note, name, places, prose, tag, tone
from assay_reporters.html.selection import Caps, chosen_calls, chosen_messages, everything_said, origins
from assay_reporters.html.values import cut, laid_out

_ELSEWHERE = "`assay explain --format json` has them all."
_SPEAKERS = {"system": "Instructions", "user": "User", "assistant": "Agent"}
_MOST_EFFECTS = 5


class Conversation:
    """`address` is the episode's id in the page, and `shown` has the indexes of the calls that are in it."""

    def __init__(self, episode: EpisodeExplanation, address: str, caps: Caps) -> None:
        self.episode = episode
        self.address = address
        self._caps = caps
        calls = chosen_calls(episode, caps.calls)
        self.shown = dict.fromkeys(sorted(calls))
        self._said = everything_said(episode)
        self._said_before = chosen_messages(self._said, calls, end=len(episode.steps), most=caps.calls)
        self._effects: dict[int, dict[int, None]] = {}
        for step in (episode.steps[index] for index in self.shown):
            for rule in step.rules:
                if not rule.at_end and (cause := steps.cause_of(rule, episode, step)):
                    self._effects.setdefault(cause.index, {})[step.index] = None

    def card(self, *, is_open: bool) -> Html:
        episode = self.episode
        verdict = steps.episode_verdict(episode)
        head = tag(
            "summary",
            badge(steps.outcome(verdict)),
            tag("b", name(episode.id)),
            tag("span.grow.about", clip(episode.prompt or "", 140)),
            tag("small", steps.tally(episode, _call_word)),
        )
        trace = [" · Trace: ", places(episode.location)] if episode.location else None
        body = [
            tag("p.muted", tag("a", "Whole conversation", href=f"#{self.address}"), trace),
            cap_note(len(self.shown), len(episode.steps), "calls", _ELSEWHERE),
            cap_note(sum(map(len, self._said_before.values())), len(self._said), "messages", "The trace has them all."),
            None if episode.steps else tag("p.muted", "This episode has no tool call."),
            tag("ol.timeline", self._rows(), self._end()),
        ]
        tests = [finding.test for finding in episode.findings] or [None]
        return tag(
            f"details.card.episode.{tone(verdict)}",
            head,
            tag("div.body", body),
            id=self.address,
            open=is_open,
            data_item="fine" if verdict == "allowed" else "problem",
            data_facets=encode_facets(Facets(episode=episode.id, test=t, status=status_of(verdict)) for t in tests),
        )

    def link(self, index: int) -> str:
        text = f"call {index} ({self.episode.steps[index].tool})"
        return tag("a", text, href=f"#{call_address(self.address, index)}") if index in self.shown else text

    def _links(self, indexes: Sequence[int]) -> Content:
        return [[", " if n else None, self.link(index)] for n, index in enumerate(indexes)]

    def _rows(self) -> Iterator[Content]:
        calls = self.episode.steps
        spans = steps.parallel_spans(self.episode)
        previous = -1
        for _, members in groupby(self.shown, key=lambda index: spans.get(index, index)):
            rows: list[Content] = []
            for index in members:
                rows.append([_gap(index - previous - 1), self._messages(index)])
                rows.append(self._step(calls[index]))
                previous = index
            if previous in spans:
                label = "Parallel: calls {} to {} came in one reply".format(*spans[previous])
                rows = [rows[0], tag("li.parallel", tag("p", label), tag("ol", rows[1:]))]
            yield rows
        yield _gap(len(calls) - previous - 1)
        yield self._messages(len(calls))

    def _messages(self, step: int) -> Content:
        return [self._message(message) for message in self._said_before.get(step, ())]

    def _message(self, message: Message) -> Html:
        speaker = _SPEAKERS[message.role]
        if message.agent and message.role == "user":
            speaker = "Task"
        head = [tag("b", speaker), _agent_mark(message.agent)]
        text = tag("p.text", cut(message.text, self._caps.chars))
        body: Content = [tag("p.speaker", head), text]
        if message.role == "system":
            body = tag("details", tag("summary.speaker", head), text)
        return tag(f"li.said.{message.role}{_nesting(message.agent)}", body, data_row="fine")

    def _step(self, step: Step) -> Html:
        verdict = steps.own_verdict(step)
        rules = steps.own_rules(step)
        failed = [rule for rule in rules if not rule.passed]
        address = call_address(self.address, step.index)
        head = tag(
            "summary",
            tag("b", name(step.tool)),
            _agent_mark(step.agent),
            tag("span.grow.preview", None if step.args is None else show(step.args, 140)),
            tag("small", "tool error") if step.is_error else None,
            badge(verdict, _call_word(step)) if failed else None,
        )
        values = [self._value("Arguments", step.args), self._value("Error" if step.is_error else "Result", step.result)]
        folded = [
            tag("div.pair", values),
            tag("p.muted.unsearched", "Trace: ", places(step.location)) if step.location else None,
            self._rules([rule for rule in rules if rule.passed], step),
        ]
        return tag(
            f"li.step.{tone(verdict)}{_nesting(step.agent)}",
            tag("a.index", str(step.index), href=f"#{address}", aria_label=f"Link to call {step.index}"),
            tag("details", head, tag("div.folded", folded)),
            self._rules(failed, step),
            self._origins(step, failed),
            self._effects_of(step),
            id=address,
            data_row="problem" if failed else "fine",
            data_facets=encode_facets([Facets(rule.rule_id, step.tool) for rule in failed] or [Facets(tool=step.tool)]),
        )

    def _origins(self, step: Step, failed: Sequence[RuleEvaluation]) -> Html | None:
        """A guess at the calls that mattered, for a failure that names none."""
        if all(rule.cause is not None for rule in failed):
            return None
        earlier = origins(self.episode, step)
        return tag("p.effect", "Its arguments hold values from ", self._links(earlier)) if earlier else None

    def _effects_of(self, step: Step) -> Html | None:
        effects = list(self._effects.get(step.index, ()))
        if not effects:
            return None
        extra = len(effects) - _MOST_EFFECTS
        more = f" and {extra:,} more" if extra > 0 else None
        return tag("p.effect", "Leads to ", self._links(effects[:_MOST_EFFECTS]), more)

    def _end(self) -> Html | None:
        if not (rules := sorted(self.episode.at_end, key=lambda rule: steps.rank(rule.verdict))):
            return None
        return tag(
            f"li.step.{tone(rules[0].verdict)}",
            tag("span.index", "end"),
            tag("p.ending", tag("b.grow", "The episode as a whole"), badge(steps.outcome(rules[0].verdict))),
            self._rules(rules, None),
            data_row="problem",
            data_facets=encode_facets(Facets(rule.rule_id) for rule in rules),
        )

    def _rules(self, rules: Sequence[RuleEvaluation], step: Step | None) -> Html | None:
        if not rules:
            return None
        items = [self._rule(rule, step) for rule in rules[: self._caps.rules]]
        return tag("div.rules", items, cap_note(len(items), len(rules), "rules", _ELSEWHERE))

    def _rule(self, rule: RuleEvaluation, step: Step | None) -> Html:
        explanation = cut(rule.explanation, self._caps.chars)
        if rule.passed:
            return _held(rule.rule_id, explanation)
        words = _rule_words(steps.rule_word(rule), rule.rule_id, explanation)
        place = places(rule.location)
        if rule.source:
            source = tag("pre", cut(rule.source, self._caps.chars))
            place = tag("details.source.unsearched", tag("summary", "As written in ", str(rule.location)), source)
        return tag(f"div.rule.{tone(rule.verdict)}", tag("p", words), self._other_call(rule, step), place)

    def _other_call(self, rule: RuleEvaluation, step: Step | None) -> Html | None:
        if cause := steps.cause_of(rule, self.episode, step):
            return tag("p.cause", "Caused by ", self.link(cause.index))
        if rule.nearest is None:
            return None
        is_late = step is not None and rule.nearest > step.index
        return tag("p.cause", "Came too late: " if is_late else "The rule last saw ", self.link(rule.nearest))

    def _value(self, title: str, value: Any) -> Html:
        if value is None:
            return tag("div", tag("h4", title), tag("p.muted", "not recorded"))
        return tag("div", tag("h4", title), tag("pre", cut(laid_out(value), self._caps.chars)))


def _rule_words(word: str, rule_id: str, explanation: str) -> Content:
    return [tag("b", word, " ", tag("code", name(rule_id))), " ", prose(explanation)]


# Every call lists every rule that held, mostly in the same words: that is over half the time of a large page.
@lru_cache(maxsize=4096)
def _held(rule_id: str, explanation: str) -> Html:
    return tag("p.rule.good.unsearched", _rule_words("held", rule_id, explanation))


def _call_word(step: Step) -> str:
    worst = steps.own_rules(step)[0]
    if worst.verdict != "blocked":
        return steps.outcome(worst.verdict)
    return "failed a check" if worst.rule_type == "check" else "broke a rule"


def _agent_mark(agent: str | None) -> Html | None:
    return tag("span.agent", f"sub-agent {agent}") if agent else None


def _nesting(agent: str | None) -> str:
    return ".nested" if agent else ""


def _gap(calls: int) -> Html | None:
    return tag("li.gap", f"{steps.count(calls, 'call')} not shown") if calls else None
