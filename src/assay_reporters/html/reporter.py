"""The run report: the summary, a table of results and the findings, above the timelines."""

from collections.abc import Mapping, Sequence

from assay_core.api import EpisodeExplanation, Finding, ReporterConfig, Result, Run, hookimpl
from assay_reporters.escaping import clip
from assay_reporters.html.findings import MOST_FINDINGS, findings_section
from assay_reporters.html.markup import Content, Html, badge, cap_note, prose, tag, tone
from assay_reporters.html.page import figures, page, section
from assay_reporters.html.timeline import Timelines, anchor
from assay_reporters.ordering import worst_first
from assay_reporters.steps import episode_verdict

MOST_RESULTS = 10_000
_WORST_FIRST = ("fail", "error", "flaky", "unstable", "warn", "allowed_on_error", "skipped", "pass")
_LABELS = {"pass": "passed", "fail": "failed", "allowed_on_error": "allowed on error"}


class HtmlReporter:
    def __init__(self, config: ReporterConfig) -> None:
        self._config = config
        self._episodes: list[EpisodeExplanation] = []

    @hookimpl
    def assay_timeline(self, episode: EpisodeExplanation) -> None:
        self._episodes.append(episode)

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        self._config.write(run_page(run, self._episodes))


def run_page(run: Run, episodes: Sequence[EpisodeExplanation]) -> str:
    findings = worst_first(run.findings)
    # An episode comes here because something is wrong with it, so one left without a mark would mislead.
    marked = [episode for episode in episodes if episode_verdict(episode) != "allowed"]
    episode_of = {finding.key: number for number, episode in enumerate(marked) for finding in episode.findings}
    missing = any(f.episode and f.kind != "notice" and f.key not in episode_of for f in findings)
    timelines = Timelines(marked, _timelines_note(bool(marked)) if missing else None)

    def anchor_of(finding: Finding) -> str | None:
        if (number := episode_of.get(finding.key)) is None:
            return None
        return exact if (exact := anchor(number, finding.step)) in timelines.anchors else anchor(number)

    cards = {id(finding): n for n, finding in enumerate(findings[:MOST_FINDINGS])}
    sections = [
        _results(run.results, cards),
        findings_section("Findings", findings, run.plan, anchor_of),
        timelines.html if marked or missing else None,
    ]
    return page(run.plan.suite, run.exit_code, _summary(run), sections)


def _timelines_note(has_some: bool) -> Html:
    why = (
        "Some findings have no timeline: a run keeps the calls of its first 200 episodes with findings."
        if has_some
        else "This report has no timelines: a saved run, for one, does not hold the calls."
    )
    return tag("p.cap", prose(f"{why} `assay explain --episode ID` shows any episode."))


def _summary(run: Run) -> Content:
    summary, plan = run.summary, run.plan
    counts = [(summary.counts[s], _LABELS.get(s, s), tone(s)) for s in _WORST_FIRST if summary.counts[s]]
    filters = ("tests", plan.only_tests), ("episodes", plan.only_episodes), ("tags", plan.only_tags)
    narrowed = [f"{name} {', '.join(values)}" for name, values in filters if values]
    if plan.shard:
        narrowed.append("shard {}/{}".format(*plan.shard))
    remarks = [
        "" if run.finished else "The run stopped before its end.",
        "`--strict` counts warn, flaky and unstable as failures." if plan.strict else "",
        f"Only part of the suite ran: {'; '.join(narrowed)}." if narrowed else "",
        "Rules never exercised: " + ", ".join(f"`{rule}`" for rule in summary.unexercised_rules)
        if summary.unexercised_rules
        else "",
    ]
    return [
        figures(counts, summary.episodes, summary.calls),
        (tag("p.remark", prose(clip(remark, 2000))) for remark in remarks if remark),
    ]


def _results(results: Sequence[Result], cards: Mapping[int, int]) -> Html | None:
    if not results:
        return None
    shown = sorted(results, key=lambda result: _WORST_FIRST.index(result.status))[:MOST_RESULTS]
    names = "Status", "Test or episode", "Trials", "Score", "Why"
    table = tag(
        "table",
        tag("thead", tag("tr", (tag("th", name, scope="col") for name in names))),
        tag("tbody", (_row(result, cards) for result in shown)),
    )
    return section(
        "Results",
        len(results),
        cap_note(len(shown), len(results), "results", "The `json` report has them all."),
        tag("div.card.scroll", table, tabindex="0", role="group", aria_label="Results"),
    )


def _row(result: Result, cards: Mapping[int, int]) -> Html:
    card = min((cards[id(f)] for f in result.findings if id(f) in cards), default=None)
    fine = result.status in ("pass", "skipped")
    return tag(
        "tr",
        tag("td", badge(result.status)),
        tag("td", result.id if card is None else tag("a", result.id, href=f"#f{card}")),
        tag("td", f"{result.trials_passed}/{result.trials_run}" if result.trials_run else None),
        tag("td", None if result.score is None else f"{result.score:.2f}"),
        tag("td", None if result.status == "pass" else prose(clip(result.message, 200))),
        data_item="fine" if fine else "problem",
    )
