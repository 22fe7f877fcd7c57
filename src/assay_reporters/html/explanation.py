"""The page of `assay explain`."""

from collections import Counter

from assay_core.api import Explanation
from assay_reporters import steps
from assay_reporters.html.findings import findings_section
from assay_reporters.html.markup import tone
from assay_reporters.html.page import figures, page
from assay_reporters.html.timeline import Timelines


def explanation_page(explanation: Explanation, *, problems_only: bool = False) -> str:
    episodes = explanation.episodes
    verdicts = Counter(map(steps.episode_verdict, episodes))
    counts = [(verdicts[v], steps.outcome(v), tone(v)) for v in sorted(verdicts, key=steps.rank)]
    summary = figures(counts, len(episodes), sum(len(episode.steps) for episode in episodes))
    sections = [findings_section("Notices", explanation.notices), Timelines(episodes).html]
    name = steps.policy_title(explanation) or "explain"
    return page(name, explanation.exit_code, summary, sections, problems_only=problems_only)
