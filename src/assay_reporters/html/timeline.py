"""The episodes of a page, within caps that keep it quick to open, and where each finding is among them."""

from collections.abc import Sequence

from assay_core.api import EpisodeExplanation, Finding, Location
from assay_reporters import steps
from assay_reporters.html.addresses import Addresses, Facets, call_address, status_of
from assay_reporters.html.conversation import Conversation
from assay_reporters.html.markup import Content, Html, cap_note
from assay_reporters.html.page import section
from assay_reporters.html.selection import Caps

MOST_EPISODES = 500
ROOMY = Caps(calls=1_000, rules=50, chars=4_000)
TIGHT = Caps(calls=20, rules=5, chars=300)
ROOMY_PAGE_CHARS = 5_000_000
_MOST_OPEN = 3


class Timelines:
    """The worst come first. `sources` has the text of each rule that any of them broke, by its place."""

    def __init__(self, episodes: Sequence[EpisodeExplanation]) -> None:
        self._total = len(episodes)
        self._cards: list[Html] = []
        self._conversation_of: dict[str, Conversation] = {}
        self.sources: dict[Location | None, str] = {}
        addresses = Addresses("episode")
        listed = [(steps.episode_verdict(episode), addresses.new(episode.id), episode) for episode in episodes]
        listed.sort(key=lambda entry: steps.rank(entry[0]))
        size = 0
        for verdict, address, episode in listed[:MOST_EPISODES]:
            conversation = Conversation(episode, address, ROOMY if size < ROOMY_PAGE_CHARS else TIGHT)
            is_open = len(episodes) == 1 or (verdict != "allowed" and len(self._cards) < _MOST_OPEN)
            self._cards.append(conversation.card(is_open=is_open))
            size += len(self._cards[-1])
            self._index(conversation)

    def _index(self, conversation: Conversation) -> None:
        episode = conversation.episode
        self._conversation_of.update({finding.key: conversation for finding in episode.findings})
        on_calls = [rule for step in episode.steps if step.verdict != "allowed" for rule in step.rules]
        for rule in *on_calls, *episode.at_end:
            if rule.source and rule.rule_type != "check":
                self.sources.setdefault(rule.location, rule.source)

    def section(self, note: Content = None) -> Html:
        capped = cap_note(len(self._cards), self._total, "episodes", "Pick others with `--episode`.")
        return section("Conversations", self._total, note, capped, self._cards)

    def address_of(self, finding: Finding) -> str | None:
        """That of its call, or else of its episode."""
        conversation = self._conversation_of.get(finding.key)
        if conversation is None:
            return None
        if finding.step is not None and finding.step in conversation.shown:
            return call_address(conversation.address, finding.step)
        return conversation.address

    def facets_of(self, finding: Finding) -> Facets:
        return Facets(
            rule=finding.rule,
            tool=self._tool_of(finding),
            episode=finding.episode,
            test=finding.test,
            status=status_of(finding.kind),
        )

    def _tool_of(self, finding: Finding) -> str | None:
        if finding.step is None:
            return None
        conversation = self._conversation_of.get(finding.key)
        if conversation is not None and 0 <= finding.step < len(conversation.episode.steps):
            return conversation.episode.steps[finding.step].tool
        # A violation quotes its call: the tool, and then the arguments.
        if finding.kind == "violation" and finding.original:
            return finding.original.partition(" ")[0]
        return None
