"""The page of `assay explain`."""

from collections import Counter

from assay_core.api import Explanation
from assay_reporters import steps
from assay_reporters.html.findings import Findings
from assay_reporters.html.markup import tone
from assay_reporters.html.page import figures, page, remarks
from assay_reporters.html.rates import checked, never_exercised, rates_section
from assay_reporters.html.timeline import Timelines
from assay_reporters.rates import grouped


def explanation_page(explanation: Explanation, *, problems_only: bool = False) -> str:
    episodes = explanation.episodes
    rates = explanation.rates
    verdicts = Counter(map(steps.episode_verdict, episodes))
    counts = [(verdicts[v], steps.outcome(v), tone(v)) for v in sorted(verdicts, key=steps.rank)]
    summary = [
        figures(counts, len(episodes), sum(len(episode.steps) for episode in episodes)),
        remarks(checked(rates), never_exercised(rates)),
    ]
    timelines = Timelines(episodes)
    findings = Findings(grouped(explanation), timelines)
    sections = [rates_section(rates, findings), findings.section(), timelines.section()]
    name = steps.policy_title(explanation) or "explain"
    return page(name, explanation.exit_code, summary, sections, problems_only=problems_only)
