"""One change to an episode, and how it is made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import evolve

from assay_core.model.episode import Episode, Message, ToolCall, Turn

Path = tuple[str | int, ...]


class Edit(NamedTuple):
    """`calls` take the place of the `replaces` calls from `step` on; or `response` that of the answer.

    With `turn`, the user says `replacement` in that turn instead, and `step` is the call that followed.
    `original` and `replacement` show the part that changes. `path` leads to a changed value, and `argument` is
    its name in the report.
    """

    mutator: str
    message: str
    original: Any
    replacement: Any
    step: int | None = None
    tool: str | None = None
    calls: Sequence[ToolCall] = ()
    replaces: int = 1
    response: str | None = None
    path: Path = ()
    argument: str | None = None
    turn: int | None = None

    @property
    def target(self) -> tuple[str, int | None, Path]:
        return self.mutator, self.step, self.path

    def apply(self, episode: Episode) -> Episode:
        if self.turn is not None:
            return _with_turn(episode, self.turn, self.replacement)
        if self.step is None:
            return _with_answer(episode, self.response or "")
        step = self.step
        grown = len(self.calls) - self.replaces

        def moved[Said: (Turn, Message)](said: Said) -> Said:
            return said._replace(step=said.step + grown) if said.step > step else said

        return evolve(
            episode,
            calls=[*episode.calls[:step], *self.calls, *episode.calls[step + self.replaces :]],
            user_turns=[moved(turn) for turn in episode.user_turns],
            messages=[moved(message) for message in episode.recorded_messages] if grown else episode.recorded_messages,
            # Where each call is a step of its own, the count of steps follows.
            steps=episode.steps + grown if episode.steps and episode.steps > 1 else episode.steps,
        )


def _with_answer(episode: Episode, answer: str) -> Episode:
    messages = list(episode.recorded_messages)
    answers = [n for n, said in enumerate(messages) if said.role == "assistant" and said.text == episode.response]
    if answers:
        messages[answers[-1]] = messages[answers[-1]]._replace(text=answer)
    changed = evolve(episode, response=answer, messages=messages)
    # Upstream's embeddings and votes do not say which answer they are of. Ours do, so those of other turns hold.
    embeddings = episode.marks.get("embeddings")
    if embeddings and not isinstance(embeddings.get("references"), dict):
        changed.mark(embeddings={})
    if votes := episode.marks.get("judge"):
        changed.mark(judge={key: vote for key, vote in votes.items() if ":" in key})
    return changed


def _with_turn(episode: Episode, number: int, text: str) -> Episode:
    turns = list(episode.user_turns)
    turn = turns[number]
    turns[number] = turn._replace(text=text)
    said = Message("user", turn.text, turn.step)
    messages = [each._replace(text=text) if each == said else each for each in episode.recorded_messages]
    return evolve(episode, user_turns=turns, messages=messages)
