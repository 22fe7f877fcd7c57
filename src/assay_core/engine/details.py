"""What `compare` needs of an episode beside its outcome: its task, its `meta` and its calls, all masked."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from assay_core.engine.hiding import Hider
from assay_core.model.episode import Episode
from assay_core.model.finding import content_key
from assay_core.model.trials import Behaviour, Details, ShownCall
from assay_core.parsing.json import as_text
from assay_core.safety.credentials.in_data import NO_LABEL, Label, labelled_values
from assay_core.safety.masking import REDACTED, presentable

_META_VALUES = 32
_META_CHARS = 200
_META_DEPTH = 3


def task_of(episode: Episode, hider: Hider | None = None) -> str:
    """What the episodes of one task share. A digest stands for a prompt, so redacted runs compare too."""
    task = episode.meta.get("task_id")
    if task is None:
        return f"prompt {content_key(episode.prompt)}" if episode.prompt else ""
    if hider is not None:
        task = presentable(task, hider.hidden(episode))
    return f"task {as_text(task)}"


def details_of(episode: Episode, hider: Hider, *, with_task: bool, with_behaviour: bool) -> Details:
    return Details(
        task=task_of(episode, hider) if with_task else "",
        meta=_shown_meta(episode, hider),
        behaviour=_behaviour_of(episode, hider) if with_behaviour else None,
    )


def _shown_meta(episode: Episode, hider: Hider) -> dict[str, Any] | None:
    """The short scalars of `meta`, by dotted path. The shallowest come first."""
    own = {key: value for key, value in episode.meta.items() if key != "assay"}
    scalars = list(islice(_scalars(own), _META_VALUES))
    if not scalars:
        return None
    hidden = hider.hidden(episode)
    return {presentable(path, hidden): presentable(value, hidden, label) for path, value, label in scalars}


def _scalars(meta: Mapping[str, Any]) -> Iterator[tuple[str, Any, Label]]:
    level = [("", meta, NO_LABEL)]
    for _ in range(_META_DEPTH):
        deeper: list[tuple[str, Mapping[str, Any], Label]] = []
        for prefix, mapping, outer in level:
            for key, value, label in labelled_values(mapping, outer):
                if isinstance(value, dict):
                    deeper.append((f"{prefix}{key}.", value, label))
                elif isinstance(value, int | float) or (isinstance(value, str) and len(value) <= _META_CHARS):
                    yield f"{prefix}{key}", value, label
        level = deeper


def _behaviour_of(episode: Episode, hider: Hider) -> Behaviour:
    hidden = hider.hidden(episode)
    prompt = REDACTED if hider.redacts and episode.prompt else presentable(episode.prompt, hidden)
    calls = [
        ShownCall(presentable(call.tool, hidden), presentable(call.recorded_args, hidden), number)
        for number, reply in enumerate(episode.replies())
        for call in reply
    ]
    tokens = None
    if episode.input_tokens is not None and episode.output_tokens is not None:
        tokens = min(episode.input_tokens + episode.output_tokens, 2**53)
    return Behaviour(prompt, tuple(calls), presentable(episode.response, hidden), tokens)
