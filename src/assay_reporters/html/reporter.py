"""The run report: the summary, what was checked, the findings and the results, above the conversations."""

from collections.abc import Iterator, Sequence

from assay_core.api import EpisodeExplanation, ReporterConfig, Run, hookimpl
from assay_reporters.html.findings import Findings
from assay_reporters.html.markup import Content, Html, prose, tag, tone
from assay_reporters.html.page import figures, page, remarks
from assay_reporters.html.rates import checked, never_exercised, rates_section
from assay_reporters.html.results import WORST_FIRST, results_section
from assay_reporters.html.timeline import Timelines
from assay_reporters.rates import STORED_TRACES, grouped, is_of_stored_traces
from assay_reporters.steps import episode_verdict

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
    # An episode comes here because something is wrong with it, so one left without a mark would mislead.
    marked = [episode for episode in episodes if episode_verdict(episode) != "allowed"]
    timelines = Timelines(marked)
    findings = Findings(grouped(run), timelines, run.plan)
    sections = [
        rates_section(run.rates, findings),
        findings.section(),
        results_section(run.results, findings, timelines),
    ]
    of_episodes = [finding for finding in run.findings if finding.episode and finding.kind != "notice"]
    if not all(map(timelines.address_of, of_episodes)):
        sections.append(timelines.section(_why_missing(bool(marked))))
    elif marked:
        sections.append(timelines.section())
    return page(run.plan.suite, run.exit_code, _summary(run), sections)


def _why_missing(has_some: bool) -> Html:
    why = "This report has no conversations: a saved run, for one, does not hold them."
    if has_some:
        why = "Some findings have no conversation: a run keeps its first 200 episodes with findings."
    return tag("p.cap", prose(f"{why} `assay explain --episode ID` shows any episode."))


def _summary(run: Run) -> Content:
    summary = run.summary
    counts = [(summary.counts[s], _LABELS.get(s, s), tone(s)) for s in WORST_FIRST if summary.counts[s]]
    return [figures(counts, summary.episodes, summary.calls), remarks(*_what_was_checked(run), *_caveats(run))]


def _what_was_checked(run: Run) -> Iterator[str | None]:
    yield checked(run.rates)
    yield never_exercised(run.rates)
    # A run saved by an earlier version has no rates.
    if not run.rates and run.summary.unexercised_rules:
        yield "Rules never exercised: " + ", ".join(f"`{rule}`" for rule in run.summary.unexercised_rules)
    if run.summary.calls and not run.plan.rules:
        yield "No policy was applied to the calls."
    if is_of_stored_traces(run):
        yield STORED_TRACES


def _caveats(run: Run) -> Iterator[str]:
    plan = run.plan
    if not run.finished:
        yield "The run stopped before its end."
    if plan.strict:
        yield "`--strict` counts warn, flaky and unstable as failures."
    filters = ("tests", plan.only_tests), ("episodes", plan.only_episodes), ("tags", plan.only_tags)
    narrowed = [f"{name} {', '.join(values)}" for name, values in filters if values]
    if plan.shard:
        narrowed.append("shard {}/{}".format(*plan.shard))
    if narrowed:
        yield f"Only part of the suite ran: {'; '.join(narrowed)}."
