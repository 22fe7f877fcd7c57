"""The blocks of a tool's result. Each format has a few types of them, and any other may hide calls."""

from collections.abc import Collection
from typing import Any

from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder


def flag_unknown_blocks(conversation: EpisodeBuilder, content: Any, place: Location, *, known: Collection[str]) -> None:
    """`content` is a list of blocks or a single one. What has no `type` is the tool's own data."""
    for block in content if type(content) is list else [content]:
        if type(block) is dict and block.get("type", "text") not in known:
            conversation.warn(f"a block of the type `{block['type']}` was not read", place)
