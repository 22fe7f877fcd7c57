"""Findings as cards, grouped by their rule or check."""

from collections.abc import Sequence

from assay_core.api import Finding, Plan
from assay_reporters.escaping import clip, show
from assay_reporters.html.addresses import Addresses, encode_facets
from assay_reporters.html.markup import Content, Html, badge, cap_note, facts, name, places, prose, tag, tone
from assay_reporters.html.page import section
from assay_reporters.html.timeline import Timelines
from assay_reporters.rates import Group, first_of_each
from assay_reporters.steps import count
from assay_reporters.terminal import subject

MOST_FINDINGS = 1_000
_MOST_OPEN = 3
_MOST_SOURCES = 3


class Findings:
    """`groups` has all of them, by name. The addresses are of those within the cap."""

    def __init__(self, groups: Sequence[Group], timelines: Timelines, plan: Plan | None = None) -> None:
        self.groups = {group.name: group.findings for group in groups}
        self._total = sum(group.total for group in groups)
        self._timelines = timelines
        self._plan = plan
        shown = first_of_each(groups, MOST_FINDINGS)
        cards = Addresses("finding")
        self._card_addresses = {id(finding): cards.new(finding.key) for group in shown for finding in group.findings}
        rules = Addresses("rule")
        self.group_addresses = {group.name: rules.new(group.name) for group in shown}

    def address_of(self, finding: Finding) -> str | None:
        return self._card_addresses.get(id(finding))

    def section(self) -> Html | None:
        if not self._total:
            return None
        note = cap_note(len(self._card_addresses), self._total, "findings", "The `json` report has them all.")
        return section("Findings", self._total, note, map(self._group, self.group_addresses))

    def _group(self, title: str) -> Html:
        group = self.groups[title]
        episodes = {finding.episode for finding in group if finding.episode}
        tally = count(len(group), "finding")
        if episodes:
            tally += f" in {count(len(episodes), 'episode')}"
        return tag(
            "div.group",
            tag("h3", tag("code", name(title)), " ", tag("small", tally)),
            self._sources(group),
            [self._card(finding) for finding in group if self.address_of(finding)],
            id=self.group_addresses[title],
        )

    def _sources(self, group: Sequence[Finding]) -> Content:
        sources = self._timelines.sources
        named = [place for finding in group for place in (finding.location, *finding.related)]
        written = dict.fromkeys(place for place in named if place in sources)
        return [
            tag("figure", tag("figcaption", str(place)), tag("pre", sources[place]))
            for place in list(written)[:_MOST_SOURCES]
        ]

    def _card(self, finding: Finding) -> Html:
        head = tag(
            "summary",
            badge(finding.kind),
            tag("b", self._whereabouts(finding)),
            tag("span.grow", prose(finding.message)),
        )
        compared = [
            tag(f"div.{colour}", tag("h4", side), tag("pre", value if isinstance(value, str) else show(value, 2000)))
            for side, colour, value in (("Expected", "good", finding.expected), ("Actual", "bad", finding.actual))
            if value is not None
        ]
        return tag(
            f"details.card.finding.{tone(finding.kind)}",
            head,
            tag("div.body", compared and tag("div.pair", compared), self._details(finding)),
            id=self.address_of(finding),
            open=self._total <= _MOST_OPEN or (finding.severity == "error" and not finding.episode),
            data_item="fine" if finding.kind == "notice" else "problem",
            data_facets=encode_facets([self._timelines.facets_of(finding)]),
        )

    def _whereabouts(self, finding: Finding) -> str:
        text = clip(finding.test or finding.episode or "", 60)
        if finding.step is not None:
            text += f", call {finding.step}"
        address = self._timelines.address_of(finding)
        return tag("a", text or "episode", href=f"#{address}") if address else text

    def _details(self, finding: Finding) -> Html:
        rerun = self._plan.rerun(finding, exact=True) if self._plan and (finding.test or finding.episode) else None
        place = places(finding.location)
        return facts(
            [
                ("At", place and [place, finding.original and tag("pre", clip(finding.original, 400))]),
                ("In", subject(finding)),
                ("See", places(*[each for each in finding.related if each not in self._timelines.sources])),
                ("Code", tag("code", finding.code)),
                ("Fix", finding.fix and prose(finding.fix)),
                ("Patch", finding.fix_patch and tag("pre", finding.fix_patch)),
                ("Rerun", rerun and tag("pre.command.unsearched", rerun)),
            ]
        )
