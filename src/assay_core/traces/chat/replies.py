"""How the model's replies ended and what they cost, kept over a whole conversation."""

from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.endings import is_known_end
from assay_core.traces.usage import Tokens, tokens_in

_NO_TOKENS = Tokens()


class ReplyKeeper(EpisodeBuilder):
    """A conversation that is told where each reply begins, why it ended and what it cost."""

    def __init__(self) -> None:
        super().__init__()
        # While a whole reply is read, its messages are not replies of their own.
        self.in_reply = False
        self.ended_strangely = False
        # For each kind of reply seen: whether it has a count of input tokens, and of output tokens.
        self._counted: set[tuple[bool, bool]] = set()

    def begin_reply(self) -> None:
        """A new reply makes up for an earlier one's early end, but not for an end that is not understood."""
        self.complete = not self.ended_strangely
        self.stop_reason = None

    def ends_for(self, reason: Any, known_calls: int) -> None:
        """Take in why a reply ended, unless the reply itself has shown that it was cut short."""
        if not reason:
            return
        if self.complete:
            self.stopped(reason)
        if not is_known_end(reason):
            self.ended_strangely = True
        if reason in ("tool_calls", "tool_use") and len(self.calls) == known_calls:
            self.complete = False

    def spent(self, usage: Any, *, surely: bool = False) -> None:
        """Add one reply's tokens. If some replies have a count and others have none, the total is unknown."""
        if usage is None or (tokens := tokens_in(usage)) == _NO_TOKENS:
            # A greeting before the user's first turn is scripted, unless it is `surely` the model's.
            if surely or (not self.in_reply and (self.turns or self.calls)):
                self._counted.add((False, False))
            return
        self.count(*tokens)
        self._counted.add((tokens.input is not None, tokens.output is not None))

    def total(self, usage: Any) -> None:
        """The tokens of the whole conversation, which count unless every reply has its own."""
        if self._counted != {(True, True)} and (tokens := tokens_in(usage)) != _NO_TOKENS:
            self._counted.clear()
            self.input_tokens = self.output_tokens = None
            self.count(*tokens)

    def episode(
        self, episode_id: str | None = None, meta: dict[str, Any] | None = None, location: Location | None = None
    ) -> Episode:
        episode = super().episode(episode_id, meta, location)
        if len(self._counted) > 1:
            if not all(has_input for has_input, _ in self._counted):
                episode.input_tokens = None
            if not all(has_output for _, has_output in self._counted):
                episode.output_tokens = None
        return episode
