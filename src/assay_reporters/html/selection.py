"""Which parts of an episode are shown, and which earlier calls bear on a failure."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from assay_core.api import EpisodeExplanation, Message, Step
from assay_reporters import steps
from assay_reporters.escaping import show

_LOOKS_BACK = 50
_MOST_ORIGINS = 3
_WORD = re.compile(r"[\w.@/-]{4,}")


class Caps(NamedTuple):
    """How much of one episode is shown: its calls and as many messages, a call's rules, a value's characters."""

    calls: int
    rules: int
    chars: int


def chosen_calls(episode: EpisodeExplanation, most: int) -> list[int]:
    """The most wanted first: failures with their causes, then their neighbours, then the first calls."""
    flagged = [step for step in episode.steps if step.verdict != "allowed"]
    flagged.sort(key=lambda step: steps.rank(step.verdict))
    wanted = chain(
        chain.from_iterable(map(_with_causes, flagged)),
        (step.index + offset for step in flagged for offset in (-1, 1, -2, 2)),
        range(len(episode.steps)),
    )
    chosen: dict[int, None] = {}
    for index in wanted:
        if len(chosen) == most:
            break
        if index is not None and 0 <= index < len(episode.steps):
            chosen[index] = None
    return list(chosen)


def _with_causes(step: Step) -> Iterator[int | None]:
    yield step.index
    for rule in step.rules:
        yield rule.cause
        yield rule.nearest


def everything_said(episode: EpisodeExplanation) -> list[Message]:
    """The messages, with the prompt and the answer where a format records those apart from them."""
    said = list(episode.messages)
    roles = {message.role for message in said}
    if episode.prompt and "user" not in roles:
        said.insert(0, Message("user", episode.prompt))
    if episode.response and "assistant" not in roles:
        said.append(Message("assistant", episode.response, len(episode.steps)))
    return said


def chosen_messages(said: Sequence[Message], calls: Sequence[int], end: int, most: int) -> dict[int, list[Message]]:
    """What was said before each of these calls, and under `end` after the last one. The nearest are kept."""
    priority = {step: rank for rank, step in enumerate([*calls[:1], end, *calls[1:]])}
    before = [min(max(message.step, 0), end) for message in said]
    candidates = [n for n, step in enumerate(before) if step in priority]
    candidates.sort(key=lambda n: (priority[before[n]], -n))
    chosen: dict[int, list[Message]] = {}
    for n in sorted(candidates[:most]):
        chosen.setdefault(before[n], []).append(said[n])
    return chosen


def origins(episode: EpisodeExplanation, step: Step) -> list[int]:
    """The latest earlier calls whose results hold the ids and dates among this call's arguments."""
    wanted = _telling_words(step.args)
    found: list[int] = []
    for earlier in reversed(episode.steps[max(0, step.index - _LOOKS_BACK) : step.index]):
        if not wanted or len(found) == _MOST_ORIGINS:
            break
        is_same_reply = earlier.group is not None and earlier.group == step.group
        if is_same_reply or earlier.is_error:
            continue
        if shared := wanted & _telling_words(earlier.result):
            found.append(earlier.index)
            wanted -= shared
    return sorted(found)


def _telling_words(value: object) -> set[str]:
    """A word in capitals or with a digit, such as an id or a date, is seldom shared by chance."""
    text = value if isinstance(value, str) else show(value)
    return {word for word in _WORD.findall(text) if word.isupper() or any(map(str.isdigit, word))}
