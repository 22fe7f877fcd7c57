"""Findings as cards: the place, expected against actual, the fix and the rerun command."""

from collections.abc import Callable, Sequence

from assay_core.api import Finding, Plan
from assay_reporters.escaping import clip, show
from assay_reporters.html.markup import Html, badge, cap_note, facts, places, prose, tag, tone
from assay_reporters.html.page import section
from assay_reporters.terminal import subject

MOST_FINDINGS = 1_000
_MOST_OPEN = 10


def findings_section(
    title: str,
    findings: Sequence[Finding],
    plan: Plan | None = None,
    anchor_of: Callable[[Finding], str | None] = lambda _: None,
) -> Html | None:
    """Card `n` has the id `fn`. `anchor_of` gives a finding's place in the timelines."""
    if not findings:
        return None
    cards = [_card(n, f, plan, anchor_of(f)) for n, f in enumerate(findings[:MOST_FINDINGS])]
    note = cap_note(len(cards), len(findings), title.lower(), "The `json` report has them all.")
    return section(title, len(findings), note, cards)


def _card(n: int, finding: Finding, plan: Plan | None, anchor: str | None) -> Html:
    rerun = plan.rerun(finding, exact=True) if plan and (finding.test or finding.episode) else None
    link = anchor and tag("a", "show in the timeline", href=f"#{anchor}")
    compared = [
        tag(f"div.{colour}", tag("h4", name), tag("pre", value if isinstance(value, str) else show(value, 2000)))
        for name, colour, value in (("Expected", "good", finding.expected), ("Actual", "bad", finding.actual))
        if value is not None
    ]
    place = places(finding.location)
    details = facts(
        [
            ("At", place and [place, finding.original and tag("pre", clip(finding.original, 400))]),
            ("In", subject(finding) and [subject(finding), link and [" · ", link]]),
            ("See", places(*finding.related)),
            ("Fix", finding.fix and prose(finding.fix)),
            ("Patch", finding.fix_patch and tag("pre", finding.fix_patch)),
            ("Rerun", rerun and tag("pre.command", rerun)),
        ]
    )
    return tag(
        f"details.card.finding.{tone(finding.kind)}",
        tag("summary", badge(finding.kind), tag("span.grow", prose(finding.message)), tag("small", finding.code)),
        tag("div.body", compared and tag("div.pair", compared), details),
        id=f"f{n}",
        open=n < _MOST_OPEN,
        data_item="fine" if finding.kind == "notice" else "problem",
    )
